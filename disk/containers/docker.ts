// The flags that shell/docker-wrapper.sh adds when the runner creates a job's container.
import { mkdirSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { isSwitchedOff, JOB_PATH, SCRIPTS_PATH, SWITCH } from '../../lib/api/disk';
import { asList, asMap } from '../../lib/api/job-containers';
import { parseJson } from '../../lib/api/job-report';
import { isWithin, type Variables } from '../actions/step';
import { overlap, viewOf } from './view';

/** The runner gives each job's container an empty home, so a mount there hides nothing. */
const HOME = '/github/home';

export interface Creation {
  /** The runner's arguments, which end in `--entrypoint tail IMAGE -f /dev/null`. */
  readonly args: readonly string[];
  readonly variables: Variables;
  /** Runs the real client, and returns what it printed. */
  readonly docker: (...args: string[]) => string;
  readonly say: (line: string) => void;
}

/** Each value of a flag, in any of its spellings. */
function valuesOf(args: readonly string[], long: string, short = long): string[] {
  const joined = new RegExp(`^(?:${long}=|${short === long ? `${long}=` : `${short}=?`})(.+)`, 's');
  return args.flatMap((arg, index) => (arg === long || arg === short ? args[index + 1] : joined.exec(arg)?.[1]) ?? []);
}

function variablesIn(entries: readonly unknown[]): Variables {
  return Object.fromEntries(
    entries.map((entry) => String(entry).split('=')).map(([name = '', ...value]) => [name, value.join('=')]),
  );
}

export function containerFlags({ args, variables, docker, say }: Creation): string[] {
  const [flag, , image = ''] = args.slice(-5);
  const volumes = valuesOf(args, '--volume', '-v').map((volume) => volume.split(':'));
  const [home] = volumes.find(([, target]) => target === HOME) ?? [];
  const own = variablesIn(valuesOf(args, '--env', '-e'));
  if (flag !== '--entrypoint' || home === undefined || isSwitchedOff({ ...variables, ...own })) return [];

  const config = asMap(parseJson(docker('image', 'inspect', '--format={{json .Config}}', '--', image)));
  const inImage = typeof config.User === 'string' ? config.User : '';
  const [user = ''] = (valuesOf(args, '--user', '-u').at(-1) ?? inImage).split(':');
  if (!['', 'root', '0', String(process.getuid?.())].includes(user)) {
    say("this job's container gets no kept folder, as it runs neither as root nor with the runner's uid.");
    return [];
  }
  const env = { ...variablesIn(asList(config.Env)), ...own };
  const taken = [
    ...[...volumes, ...valuesOf(args, '--tmpfs').map((value) => value.split(':', 1))].map(
      ([only, path]) => path ?? only,
    ),
    ...valuesOf(args, '--mount').map((value) => /(?:^|,)(?:target|destination|dst)=([^,]*)/.exec(value)?.[1]),
  ].flatMap((path) => (path && path !== HOME ? resolve('/', path) : []));
  const view = viewOf(variables, {
    homeFor: () => HOME,
    cargoHome: env.CARGO_HOME?.startsWith('/') ? resolve(env.CARGO_HOME) : `${HOME}/.cargo`,
    hasAliases: true,
    sets: (name) => Object.keys(env).some((each) => each.toLowerCase() === name.toLowerCase()),
    mountsAt: (path) => taken.some((each) => overlap(each, path)),
  });
  const flags = [
    ...view.scratch.map((path) => `--tmpfs=${path}:mode=1777`),
    ...view.mounts.map(({ source, target }) => bind(source, target)),
    // With these, the job's actions are adapted in the container as they are outside it.
    ...[SCRIPTS_PATH, JOB_PATH].map((path) => `${bind(path, path)},readonly`),
    ...Object.entries(view.env).map(([name, value]) => `--env=${name}=${value}`),
  ];
  // The wrapper reads a flag from each line.
  if (view.folders.length === 0 || flags.some((each) => each.includes('\n'))) return [];
  // dockerd would make the folders above a mount as root's.
  for (const { target } of view.mounts.filter((mount) => isWithin(mount.target, HOME))) {
    mkdirSync(join(home, dirname(target).slice(HOME.length)), { recursive: true });
  }
  say(
    `this job's container gets the kept folders ${view.folders.join(', ')}. ` +
      `To leave it as it is, set ${SWITCH}: false in container.env.`,
  );
  return flags;
}

/** Unlike `--volume`, this fails on a source that dockerd lacks. Its fields are CSV. */
function bind(source: string, target: string): string {
  const fields = [`source=${source}`, `target=${target}`].map((field) => `"${field.replaceAll('"', '""')}"`);
  return `--mount=type=bind,${fields.join()}`;
}
