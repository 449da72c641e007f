// The legacy controller wires its Docker sidecar itself. In a scale set, the template does.
import { isDindImage, isGitHubsImage } from '../../arc/names';
import { type Fault, show } from '../../manifest/field';
import { type Container, fleets, isPrivileged, isSandboxed, pathOf, type Fleet, variable } from '../../arc/fleet';
import { commandLineOf, isInit, locate, pathBelow, startsDirectly } from '../../arc/pod';
import { listed } from '../../manifest/spelling';
import { each, type Rule } from '../rule';

const DEFAULT_HOST = 'unix:///var/run/docker.sock';
const LOCAL_PORT = /^tcp:\/\/(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\])?:(\d+)\/?$/;

const socketOf = (host: string) => /^unix:\/\/(\/.*)$/.exec(host)?.[1];

/** The addresses that dockerd listens on, or undefined if a script, a variable or a daemon.json may decide. */
function hostsOf(dockerd: Container): string[] | undefined {
  const all = commandLineOf(dockerd);
  // A wrapper, such as the one for a cache, comes before the program.
  const words = all.slice(Math.max(0, all.indexOf('dockerd')));
  const line = words.join(' ');
  const image = dockerd.declared?.get('image').text ?? '';
  const named = [...line.matchAll(/(?:^|\s)(?:--host[= ]|-H[= ]?)(\S+)/g)].map(([, host = '']) => host);
  const configured = line.includes('--config-file') || locate(dockerd, '/etc/docker/daemon.json') !== undefined;
  if (named.some((host) => /[$"']/.test(host)) || (configured && named.length === 0)) return undefined;
  if (words[0] === 'dockerd' && named.length > 0) return named;
  if (!isDindImage(image) || image.includes('rootless')) return undefined;
  if (words[0] === 'dockerd') return [DEFAULT_HOST];
  if (dockerd.declared?.get('command').isEmpty !== true || !/^(-|$)/.test(line)) return undefined;
  // Given only flags, the image's entrypoint adds a socket, and a port with or without TLS.
  const own = variable(dockerd, 'DOCKER_HOST')?.get('value').text ?? '';
  return [socketOf(own) ? own : DEFAULT_HOST, 'tcp://0.0.0.0:2375', 'tcp://0.0.0.0:2376', ...named];
}

function* socketFaults({ pod, runner, dockerd, image, containers }: Fleet): Iterable<Fault> {
  const hosts = dockerd && hostsOf(dockerd);
  const entry = variable(runner, 'DOCKER_HOST');
  const wanted = entry ? entry.get('value').text : DEFAULT_HOST;
  if (!dockerd || !hosts || !runner.declared || wanted === undefined || wanted.includes('$')) return;
  if (commandLineOf(runner).some((word) => /DOCKER_HOST|docker\.sock/.test(word))) return;
  const at = entry?.get('value') ?? runner.declared.get('env');
  const says = entry ? `is ${show(wanted)}` : `has no DOCKER_HOST, which means ${DEFAULT_HOST}`;
  const theirs = hosts.flatMap((host) => socketOf(host) ?? []).flatMap((path) => locate(dockerd, path) ?? []);
  // A runner that neither names nor mounts the socket may be meant for jobs without Docker.
  const mountsIt = runner.mounts.some((mount) => theirs.some(({ volume }) => volume === mount.get('name').text));
  const warningOnly =
    !entry && !(mountsIt && isGitHubsImage(image.text ?? '') && runner.declared.get('envFrom').isEmpty);
  const unreachable = (why: string, remedy: string) =>
    at.fault(`${says}, but ${why}, so no Docker step works.`, remedy, { warningOnly });
  const listens = `dockerd listens on ${listed(hosts, 'and')}`;

  const port = LOCAL_PORT.exec(wanted)?.[1];
  if (
    port !== undefined &&
    !hosts.some((host) => host.startsWith('tcp:') && (host.endsWith(`:${port}`) || !/:\d+$/.test(host)))
  ) {
    yield unreachable(listens, 'Give both containers the same address.');
  }
  const socket = socketOf(wanted);
  if (socket === undefined) return;
  const ours = locate(runner, socket);
  const volume = ours && pod.get('volumes').named(ours.volume);
  if (volume?.get('hostPath').isSet || ours?.mount.get('subPathExpr').isSet) return;
  if (!ours || !theirs.some((one) => one.volume === ours.volume && one.onVolume === ours.onVolume)) {
    const samePath = hosts.some((host) => pathBelow(socket, socketOf(host) ?? '') === '');
    yield unreachable(
      samePath ? "the two containers do not share a volume at the socket's folder" : listens,
      "Name one socket in DOCKER_HOST and in dockerd's --host, and mount one emptyDir at its folder in both containers.",
    );
  } else if (pathBelow(pathOf(ours.mount), socket) === '' && !isInit(dockerd)) {
    yield ours.mount
      .get('subPath')
      .fault(
        'mounts the socket itself, and if that is not there yet the kubelet makes a folder in its place, so no Docker step works.',
        "Mount the socket's folder instead.",
        { warningOnly: containers.indexOf(dockerd) < containers.indexOf(runner) },
      );
  }
}

/** Whether something other than a known dockerd may listen at a local address: another container, or the node. */
function mayBeServed(host: string, { pod, runner, containers }: Fleet): boolean {
  const others = containers.filter((one) => one !== runner);
  const socket = socketOf(host);
  if (socket === undefined) return pod.get('hostNetwork').value === true || others.some(({ prepares }) => !prepares);
  const found = locate(runner, socket);
  if (!found) return false;
  const isShared = others.some(({ mounts }) => mounts.some((mount) => mount.get('name').text === found.volume));
  return isShared || !pod.get('volumes').named(found.volume)?.get('emptyDir').isSet;
}

/** Jobs without Docker still run, and an image may start a daemon of its own, so this only warns. */
function* missingDaemon(fleet: Fleet): Iterable<Fault> {
  const { runner, dockerd } = fleet;
  const host = variable(runner, 'DOCKER_HOST')?.get('value');
  if (dockerd || host?.text === undefined || host.text.includes('$')) return;
  const isLocal = socketOf(host.text) !== undefined || LOCAL_PORT.test(host.text);
  const hasScript = commandLineOf(runner).length > 0 && !startsDirectly(fleet);
  const mayStartOne =
    hasScript || isPrivileged(runner) || isSandboxed(fleet) || runner.declared?.get('lifecycle', 'postStart').isSet;
  if (!isLocal || mayStartOne || mayBeServed(host.text, fleet)) return;
  yield host.warning(
    `is ${host.shown}, but no container runs dockerd, and nothing else in the pod can provide that address, so no Docker step works.`,
    'Add a Docker sidecar, or remove the variable.',
  );
}

/** Kubernetes leaves `$(NAME)` as it is if the container has no such variable. */
function* groupFaults({ dockerd }: Fleet): Iterable<Fault> {
  if (!dockerd?.declared?.get('envFrom').isEmpty) return;
  for (const arg of dockerd.declared.get('args').items) {
    const name = /^--group=\$\((\w+)\)$/.exec(arg.text ?? '')?.[1];
    if (name === undefined || variable(dockerd, name)) continue;
    yield arg.fault(
      `is ${arg.shown}, but the container has no variable ${name}, so dockerd finds no such group for its socket, and exits.`,
      `Set ${name} to the gid of the runner's docker group, which is 123 in GitHub's image.`,
    );
  }
}

export const DOCKER_SOCKET_RULE: Rule = {
  id: 'docker-socket-unshared',
  severity: 'error',
  summary:
    "In a scale set, the runner's `DOCKER_HOST` is not an address that its dockerd listens on, the socket is on no shared volume, or its group is a variable that is not set. A warning if the runner names no address, or any fleet names a local one and has no dockerd.",
  check: each(fleets, function* (fleet) {
    if (fleet.isScaleSet) yield* [...socketFaults(fleet), ...groupFaults(fleet)];
    yield* missingDaemon(fleet);
  }),
};
