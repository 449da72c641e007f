// What the runner does for `container:` and `services:`, with its arguments to `docker` in its order.
import { spawn } from 'node:child_process';
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { text } from 'node:stream/consumers';

const { RUNNER_TEMP: temp, GITHUB_WORKSPACE: workspace } = process.env;
const work = dirname(temp);
const prefix = dirname(dirname(process.execPath));

const inside = (word: string) => word.replaceAll(work, '/__w');
const flags = (flag: string, values: string[]) => values.flatMap((value) => [flag, value]);
const pairs = (env: object) => Object.entries(env).map(([name, value]) => `${name}=${value}`);

async function docker(...args: string[]) {
  const child = spawn('docker', args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const [output, [status]] = await Promise.all([text(child.stdout), once(child, 'exit')]);
  assert.equal(status, 0, args.join(' '));
  return output;
}

async function start(given, isJob: boolean) {
  const { image, options, env = {}, volumes = [] } = typeof given === 'string' ? { image: given } : given;
  await docker('pull', image);
  mkdirSync(`${temp}/_github_home`, { recursive: true });
  const own = isJob ? [`${work}:/__w`, `${temp}/_github_home:/github/home`] : [];
  const printed = await docker(
    'create',
    '--network=host',
    ...(options?.split(' ') ?? []),
    ...flags('-e', pairs({ ...env, ...(isJob && { HOME: '/github/home' }) })),
    ...flags('-v', [...volumes, ...own, '/usr:/usr:ro', `${prefix}:${prefix}:ro`]),
    ...(isJob ? ['--entrypoint', 'tail', image, '-f', '/dev/null'] : [image]),
  );
  const [id] = printed.split('\n');
  await docker('start', id);
  if (!isJob)
    console.log(`service's mounts: ${await docker('inspect', '--format={{range .Mounts}}{{.Source}} {{end}}', id)}`);
  return id;
}

/** Returns what puts a step's command into the job's container, which gets none of the runner's own variables. */
export async function startContainers({ container, services = {} }) {
  const id = container && (await start(container, true));
  for (const service of Object.values(services)) await start(service, false);
  return (command: string[], env: object) => {
    if (!id) return command;
    const passed = pairs(env).filter((pair) => /^(GIT|GITHUB|RUNNER|INPUT|STATE|ACTIONS)_/.test(pair));
    return ['docker', ...['exec', '--workdir', workspace, ...flags('-e', passed), id, ...command].map(inside)];
  };
}
