import { createInterface } from 'node:readline/promises';
import { setTimeout } from 'node:timers/promises';
import { Kubectl } from '../cluster/kubectl';
import { type ClusterDisk, NotFound, readPools, unpurgedIn } from '../cluster/pools';
import { planPurge, type PurgePlan, reachPods, recordPurge } from '../cluster/purge';
import { asRepository } from '../lib/api/job-report';
import { parseDuration } from '../lib/duration';
import { listed } from '../lib/manifest/spelling';
import { counted } from '../lib/readable';
import { CLUSTER_FLAGS, CLUSTER_USAGE, type Output, printable, readCommandLine } from './command';

const USAGE = `Usage: warmfleet purge (--repo OWNER/NAME | --all) [flags]

Throws caches away. Once it has returned, no new job gets those files, from any disk, runner, snapshot or clone.

  --pool POOL      only this pool, and those that it shares snapshots with
  --delete-disks   delete the disks too, so that nothing stays in their free blocks; --all implies it
  --force          purge a repository that no disk has on record
  --dry-run        only show what would happen
  --yes            do not ask
  --wait DURATION  wait this long, such as 30m, until the files are gone from every disk
${CLUSTER_USAGE}

Exits 0 when it is done, 1 for an unknown pool or repository, a pod that it could not reach or a wait that ran out, and 2
when the usage is wrong or the cluster refuses.`;

const FLAGS = {
  ...CLUSTER_FLAGS,
  repo: { type: 'string' },
  all: { type: 'boolean', default: false },
  pool: { type: 'string' },
  'delete-disks': { type: 'boolean', default: false },
  force: { type: 'boolean', default: false },
  'dry-run': { type: 'boolean', default: false },
  yes: { type: 'boolean', short: 'y', default: false },
  wait: { type: 'string' },
} as const;

/** Longer than the kubelet takes to refresh a ConfigMap by itself. */
const POD_PATIENCE = 150_000;

/** Runs `warmfleet purge`, and returns its exit code. */
export async function runPurge(args: string[], output: Output = console, podPatience = POD_PATIENCE): Promise<number> {
  const line = readCommandLine({ name: 'purge', usage: USAGE, flags: FLAGS }, args, output);
  if (typeof line === 'number') return line;
  const { flags, paths, refuse } = line;
  const { repo, all, pool, force, yes, 'dry-run': dryRun } = flags;
  const wait = flags.wait === undefined ? 0 : parseDuration(flags.wait);
  if (paths.length > 0 || all === (repo !== undefined)) return refuse('give either --repo or --all.');
  if (repo !== undefined && !asRepository(repo)) return refuse('write --repo as OWNER/NAME.');
  if (wait === undefined) return refuse('write --wait as a duration, such as 30m.');
  if (!yes && !dryRun && !process.stdin.isTTY)
    return refuse('there is no terminal to ask on. Add --yes, or --dry-run.');

  const kubectl = new Kubectl(flags);
  const say = (text: string) => output.log(printable(text));
  const fail = (why: string) => (output.error(printable(`warmfleet purge: ${why}`)), 1);
  let plan: PurgePlan;
  try {
    plan = await planPurge(kubectl, { repo, pool, force, deleteDisks: flags['delete-disks'] });
  } catch (error) {
    if (error instanceof NotFound) return fail(error.message);
    throw error;
  }
  say(
    `This throws away ${repo ? `the caches of ${repo}` : 'every cache'} in ${listed(
      plan.pools.map(({ name }) => name),
      'and',
    )}.`,
  );
  for (const text of effectsOf(plan)) say(`  ${text}`);
  if (dryRun) return 0;
  if (!yes && !(await agrees())) return fail('nothing was changed.');

  await recordPurge(kubectl, plan);
  const { silent, unchecked } = await reachPods(kubectl, plan, podPatience);
  if (silent.length + unchecked.length > 0) {
    return fail(
      `purge ${plan.number} is recorded, but these pods may still give a job the files: ${[...silent, ...unchecked].join(', ')}. ` +
        `Delete them.${unchecked.length > 0 ? ' Some have no serve-cache, and neither will their successors: use --delete-disks.' : ''}`,
    );
  }
  say(
    `Purge ${plan.number} is recorded, and no new job gets these files. If a secret leaked, rotate it: jobs may have read it.`,
  );
  return wait === 0 || (await untilGone(kubectl, plan, Date.now() + wait, say))
    ? 0
    : fail('the wait ran out. The purge goes on.');
}

function effectsOf({ pools, deleteDisks }: PurgePlan): string[] {
  const count = (...states: ClusterDisk['state'][]) =>
    pools.flatMap(({ disks }) => disks).filter(({ state }) => states.includes(state)).length;
  const effects = [
    [count('parked'), 'parked disk', 'deleted, with any snapshot'],
    [
      count('idle', 'returning'),
      'idle disk',
      deleteDisks ? 'deleted' : 'cleaned by the next pod; --delete-disks deletes them now',
    ],
    [
      count('in use'),
      'disk',
      `in use: ${deleteDisks ? 'deleted' : 'cleaned'} later, and a job that is running can still read its own files`,
    ],
  ] as const;
  return effects
    .filter(([number]) => number > 0)
    .map(([number, noun, fate]) => `${counted(number, noun)}${noun === 'disk' ? '' : ':'} ${fate}`);
}

async function agrees(): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const answer = await terminal.question('Go on? [y/N] ').catch(() => '');
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

async function untilGone(
  kubectl: Kubectl,
  plan: PurgePlan,
  deadline: number,
  say: (text: string) => void,
): Promise<boolean> {
  const doomed = new Set(plan.deleteDisks ? plan.pools.flatMap(({ disks }) => disks.map(({ name }) => name)) : []);
  for (let told = ''; ; await setTimeout(2000)) {
    const pools = (await readPools(kubectl)).filter((pool) => plan.pools.some(({ name }) => name === pool.name));
    const left = new Set(
      pools.flatMap((pool) => [...unpurgedIn(pool), ...pool.disks.filter(({ name }) => doomed.has(name))]),
    );
    const progress =
      left.size === 0
        ? 'The files are gone from every disk and snapshot.'
        : `${counted(left.size, 'disk')} left, ${[...left].filter(({ state }) => state === 'idle').length} of them idle.`;
    if (progress !== told) say((told = progress));
    if (left.size === 0 || Date.now() > deadline) return left.size === 0;
  }
}
