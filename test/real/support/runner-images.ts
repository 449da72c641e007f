import { join } from 'node:path';
import { Layer, publishImage } from './images';
import { program, source } from './programs';

const PATH = 'PATH=/usr/local/bin:/usr/bin:/bin';
const GNU_PROGRAMS =
  `bash dash cat chmod chown cp date du env find grep head id ls mkdir mktemp mv pgrep readlink rm sed
  setpriv sleep sort stat sync tail timeout touch`.split(/\s+/);

/** The docker group is 123 in GitHub's image and 121 in ARC's. */
const GROUPS = 'root:x:0:\ndocker:x:123:runner\narc-docker:x:121:runner\nrunner:x:1001:\n';

/** Like Ubuntu: bash, dash as sh, GNU's tools, and a user `runner` who may sudo. */
function ubuntuLayer() {
  return new Layer()
    .addBusyBox()
    .addPrograms(...GNU_PROGRAMS)
    .write('/etc/passwd', 'root:x:0:0::/root:/bin/sh\nrunner:x:1001:1001::/home/runner:/bin/sh\n', 0o644)
    .write('/etc/group', GROUPS, 0o644)
    .write('/etc/environment', `${PATH}\n`, 0o644)
    .write('/usr/bin/sudo', '#!/bin/sh\nexec setpriv --reuid=0 --regid=0 --clear-groups "$@"\n')
    .write('/usr/bin/dumb-init', '#!/bin/sh\nexec "$@"\n')
    .run('chmod u+s usr/bin/setpriv; ln -s /usr/bin/bash bin/bash; ln -sf /usr/bin/dash bin/sh')
    .run('mkdir -p home/runner opt/hostedtoolcache; chown 1001:1001 home/runner opt/hostedtoolcache');
}

/** The real runner's shell scripts and a Node, around stand-ins for its two .NET programs. */
function runnerLayer(folder: string, externals: string) {
  const layer = new Layer().copyProgram(process.execPath, join(folder, externals, 'node20/bin/node'));
  for (const file of ['run.sh', 'run-helper.sh.template', 'safe_sleep.sh']) {
    layer.copy(source('runner', 'src/Misc/layoutroot', file), join(folder, file));
  }
  for (const file of ['config.sh', 'bin/Runner.Listener', 'bin/Runner.Worker']) {
    layer.copy(join(__dirname, 'runner', file.replace('bin/', '')), join(folder, file));
  }
  return layer.run(`chmod -R +x .${folder}; chown -R 1001:1001 .${folder}`);
}

/** The real entry point and hooks of ARC's legacy images. */
function arcScriptsLayer() {
  const layer = new Layer().copy(source('actions-runner-controller', 'runner/hooks'), '/etc/arc/hooks');
  for (const file of 'entrypoint.sh entrypoint-dind.sh startup.sh logger.sh wait.sh graceful-stop.sh update-status'.split(
    ' ',
  )) {
    layer.copy(source('actions-runner-controller', 'runner', file), `/usr/bin/${file}`);
  }
  return layer;
}

const dockerClientLayer = () =>
  new Layer()
    .copyProgram(program('docker'), '/usr/bin/docker')
    .copyProgram(program('docker-buildx'), '/usr/local/lib/docker/cli-plugins/docker-buildx');

/**
 * The image has no iptables, so docker-proxy publishes ports. An older runc knows no time namespaces. Before Docker 29
 * the containerd store must be asked for.
 */
export const DAEMON_SETTINGS = {
  iptables: false,
  ip6tables: false,
  features: { 'time-namespaces': false, 'containerd-snapshotter': true },
};

const dockerDaemonLayer = () =>
  new Layer()
    .copyProgram(program('dockerd'), '/usr/bin/dockerd')
    .copyProgram(program('docker-proxy'), '/usr/bin/docker-proxy')
    .copyProgram(program('docker-containerd'), '/usr/bin/containerd')
    .copyProgram(program('docker-containerd-shim'), '/usr/bin/containerd-shim-runc-v2')
    .addPrograms('runc', 'pgrep')
    .write('/etc/docker/daemon.json', JSON.stringify(DAEMON_SETTINGS), 0o644);

/** Does what docker-library's does: it takes flags alone for dockerd's, and removes old `docker*.pid` files. */
const DIND_ENTRYPOINT = `#!/bin/sh
case "\${1:--}" in -*) set -- dockerd "$@" ;; esac
find /run /var/run -iname 'docker*.pid' -delete
exec "$@"
`;

/**
 * Publishes stand-ins under the names of GitHub's and ARC's runner images. With `docker` they have Docker's client, and
 * `docker:dind` and ARC's `-dind` image have a real dockerd. `layers` and `env` are added to each runner image.
 */
export function publishRunnerImages({ docker = false, layers = [], env: more = [] } = {}) {
  const client = docker ? [dockerClientLayer()] : [];
  const base = [ubuntuLayer(), ...client, ...layers];
  const env = [PATH, 'HOME=/home/runner', ...more];
  publishImage('actions/actions-runner', [...base, runnerLayer('/home/runner', 'externals')], {
    User: 'runner',
    Env: [...env, 'RUNNER_MANUALLY_TRAP_SIG=1'],
    WorkingDir: '/home/runner',
  });

  const legacy = [...base, runnerLayer('/runnertmp', 'externalstmp'), arcScriptsLayer()];
  const config = { User: 'runner', Env: [...env, 'RUNNER_TOOL_CACHE=/opt/hostedtoolcache'] };
  publishImage('summerwind/actions-runner', legacy, { ...config, Cmd: ['entrypoint.sh'] });
  if (!docker) return;

  const daemon = dockerDaemonLayer();
  const store = { Volumes: { '/var/lib/docker': {} } };
  publishImage('summerwind/actions-runner-dind', [...legacy, daemon], {
    ...config,
    ...store,
    Cmd: ['entrypoint-dind.sh'],
  });
  const alpine = new Layer()
    .addBusyBox()
    .write('/etc/group', 'root:x:0:\ndocker:x:2375:\n', 0o644)
    .write('/usr/local/bin/dockerd-entrypoint.sh', DIND_ENTRYPOINT);
  publishImage('library/docker', [alpine, ...client, daemon], {
    ...store,
    Env: [PATH],
    Entrypoint: ['dockerd-entrypoint.sh'],
  });
}
