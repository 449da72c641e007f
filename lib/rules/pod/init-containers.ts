// Init containers that keep the rest of the pod from starting.
import { isDindImage } from '../../arc/names';
import type { Container } from '../../arc/fleet';
import { commandLineOf, pods } from '../../arc/pod';
import { each, type Rule } from '../rule';

const SERVER_IMAGE =
  /^(docker\.io\/|(.*\/)?library\/)?(redis|postgres|mysql|mariadb|mongo|memcached|nginx|registry|moby\/buildkit)([:@]|$)/;
const PROXY_IMAGE = /\/cloud-sql-proxy([:@]|$)/;
const SERVER_COMMAND =
  /^(\S*\/)?((ba)?sh -c )?(exec )?((dockerd|dockerd-entrypoint\.sh|buildkitd|redis-server)( [^&;|\n]*)?|podman system service [^&;|]*(--time|-t)[= ]0( [^&;|]*)?|sleep infinity|tail -f \/dev\/null)$/;

function runsForEver(container: Container): boolean {
  const line = commandLineOf(container).join(' ');
  if (/ (--version|--validate|--help|--daemonize)\b/.test(` ${line}`)) return false;
  // A script ends only when its last command does.
  const last =
    line
      .replaceAll('\\\n', '')
      .trim()
      .split(/\n|;|&&/)
      .at(-1) ?? '';
  if (SERVER_COMMAND.test(last.trim())) return true;
  const image = container.declared?.get('image').text ?? '';
  if (container.declared?.get('command').isEmpty !== true) return false;
  // These images give flags to their server, and run anything else in its place.
  return (
    PROXY_IMAGE.test(image) ||
    (/^(--|$)/.test(line) && SERVER_IMAGE.test(image)) ||
    (/^(-|$)/.test(line) && isDindImage(image))
  );
}

export const INIT_CONTAINER_RULE: Rule = {
  id: 'init-container-never-ends',
  severity: 'error',
  summary: 'An init container without `restartPolicy: Always` runs dockerd or another well-known server.',
  check: each(pods, function* ({ containers, fleet }) {
    for (const container of containers) {
      if (!container.declared || !container.prepares || !runsForEver(container)) continue;
      yield container.declared.fault(
        'runs a server, but as an init container it has to end before the next container starts, so the pod waits for ever.',
        fleet.isScaleSet ? 'Set its restartPolicy to Always, which makes it a sidecar.' : 'Move it to containers.',
      );
    }
  }),
};
