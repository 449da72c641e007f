import { Kubectl } from '../cluster/kubectl';
import { NotFound, poolsNamed, readPools } from '../cluster/pools';
import { type PoolStatus, statusOf } from '../cluster/status';
import { counted, readableAge, readableBytes } from '../lib/readable';
import { CLUSTER_FLAGS, CLUSTER_USAGE, type Output, printable, readCommandLine } from './command';

const USAGE = `Usage: warmfleet status [POOL] [--repo OWNER/NAME | --run ID | --disk VOLUME] [flags]

Shows which repositories fill a pool's disks, and how warm their jobs are. With a filter it lists the jobs.

  --format table|json
${CLUSTER_USAGE}

Exits 0 when it has shown something, 1 when nothing matches, and 2 when the usage is wrong or the cluster does not answer.`;

const FLAGS = {
  ...CLUSTER_FLAGS,
  repo: { type: 'string' },
  run: { type: 'string' },
  disk: { type: 'string' },
  format: { type: 'string', default: 'table' },
} as const;

/** A table has the newest jobs, and JSON all. */
const MOST_ROWS = 50;

/** Runs `warmfleet status`, and returns its exit code. */
export async function runStatus(args: string[], output: Output = console, now = Date.now()): Promise<number> {
  const line = readCommandLine({ name: 'status', usage: USAGE, flags: FLAGS }, args, output);
  if (typeof line === 'number') return line;
  const { flags, paths, refuse } = line;
  const { repo, run, disk, format } = flags;
  if (paths.length > 1) return refuse('name at most one pool.');
  if (format !== 'table' && format !== 'json') return refuse('--format is table or json.');
  if ([repo, run, disk].filter((each) => each !== undefined).length > 1)
    return refuse('give only one of --repo, --run and --disk.');
  if (run !== undefined && !/^\d+$/.test(run))
    return refuse("--run takes a run's id, which is the number at the end of its URL.");

  try {
    const pools = poolsNamed(await readPools(new Kubectl(flags)), paths[0]);
    const statuses = statusOf(pools, { repo, disk, run: run === undefined ? undefined : Number(run) });
    const text = () => statuses.map((status) => linesOf(status, now).map(printable).join('\n')).join('\n\n');
    output.log(format === 'json' ? JSON.stringify({ pools: statuses }, undefined, 2) : text());
    return 0;
  } catch (error) {
    if (!(error instanceof NotFound)) throw error;
    output.error(printable(`warmfleet status: ${error.message}`));
    return 1;
  }
}

function linesOf(
  { name, ready, disks, bytes, usedBytes, recordsSince, purge, repositories, jobs = [] }: PoolStatus,
  now: number,
): string[] {
  const ago = (seconds = 0) => readableAge(now - seconds * 1000);
  const size = (amount: number | undefined) => (amount === undefined ? '?' : readableBytes(amount));
  const time = (seconds: number | undefined) =>
    seconds === undefined ? '?' : seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m${seconds % 60}s`;
  const states = Object.entries(disks).map(([state, count]) => `${count} ${state}`);
  const summary = [
    `${name}: ${ready.status === 'True' ? 'Ready.' : `Not ready. ${ready.message ?? 'The controller has not seen it.'}`}`,
    `${counted(
      Object.values(disks).reduce((sum, count) => sum + count, 0),
      'disk',
    )}${states.length > 0 ? `: ${states.join(', ')}` : ''}.`,
    `${size(bytes)} paid for, ${size(usedBytes)} used.`,
    ...(recordsSince === undefined ? [] : [`Records go back ${ago(recordsSince)}.`]),
    ...(purge?.disksLeft ? [`Purge ${purge.number} has ${counted(purge.disksLeft, 'disk')} left.`] : []),
  ];
  return [
    summary.join(' '),
    ...table(
      ['REPOSITORY', 'DISKS', 'SIZE', 'LARGEST', 'JOBS', 'WARM', 'EVICTED', 'LAST JOB'],
      repositories.map((each) => [
        each.name || '(shared)',
        each.disks,
        size(each.bytes),
        size(each.largestBytes),
        each.jobs,
        each.jobs > 0 ? `${Math.floor((100 * each.warm) / each.jobs)}%` : '',
        each.evicted,
        `${ago(each.lastJob)} ago`,
      ]),
    ),
    ...table(
      ['REPOSITORY', 'RUN', 'JOB', 'SCOPE', 'DISK', 'START', 'WAITED', 'RAN', 'SIZE', 'RESULT'],
      jobs
        .slice(0, MOST_ROWS)
        .map((job) => [
          job.repository ?? '?',
          `${job.run ?? '?'}${(job.attempt ?? 1) > 1 ? `#${job.attempt}` : ''}`,
          job.job ?? '?',
          job.scope?.replace(/^protected-.*/, 'protected') ?? '?',
          job.disk,
          job.warm ? 'warm' : `cold (${job.why ?? 'Unknown'})`,
          time(job.waited),
          time(job.seconds),
          `${size(job.bytesBefore)} -> ${size(job.bytes)}`,
          job.result === 'started' ? 'cut short' : job.result,
        ]),
    ),
    ...(jobs.length > MOST_ROWS ? [`--format json has ${jobs.length - MOST_ROWS} older ones.`] : []),
  ];
}

function table(headings: readonly string[], rows: readonly (readonly (string | number)[])[]): string[] {
  if (rows.length === 0) return [];
  const cells = [headings, ...rows].map((row) => row.map(String));
  const widths = headings.map((_, column) =>
    cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return [
    '',
    ...cells.map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    ),
  ];
}
