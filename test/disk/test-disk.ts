// Runs the pod's program in this process, on a folder that stands in for a disk of a given size. It needs no root.
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { Disk } from '../../disk/files/disk';
import { jobCompleted, jobStarted } from '../../disk/hooks';
import { prepare } from '../../disk/prepare';
import type { Orders } from '../../disk/purging';
import { issueTicket, serve } from '../../disk/serve';
import { LIVE, NOTES, type Plan } from '../../lib/api/disk';
import type { JobReport, Report } from '../../lib/api/job-report';
import type { JobEvent } from '../support/job-events';
import { scratchFolder } from '../support/processes';

export const KB = 1024;
export const OWNER = { uid: process.getuid(), gid: process.getgid() };

/** In memory, so that the hooks' `sync` waits for no other test's files. */
const top = scratchFolder('/dev/shm');

/** Each of these folders counts as a filesystem of this size. */
export const sizes = new Map<string, { bytes: number; inodes: number }>();

function measure(path: Buffer, sum = { bytes: 0, inodes: 0 }) {
  try {
    const stats = fs.lstatSync(path);
    sum.bytes += stats.blocks * 512;
    sum.inodes++;
    if (!stats.isDirectory()) return sum;
    for (const name of fs.readdirSync(path, 'buffer')) measure(Buffer.concat([path, Buffer.from('/'), name]), sum);
  } catch {}
  return sum;
}

fs.statfsSync = (path: string) => {
  const [size, used] = [sizes.get(path), measure(Buffer.from(path))];
  const free = Math.max(0, size.bytes - used.bytes);
  return {
    bsize: 1,
    blocks: size.bytes,
    bfree: free,
    bavail: free,
    files: size.inodes,
    ffree: size.inodes - used.inodes,
  };
};

export function write(path: string, text: string | Buffer = 'x') {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, text);
}

export const filesIn = (folder: string) =>
  fs
    .readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isDirectory())
    .map((entry) => join(entry.parentPath, entry.name).slice(folder.length + 1))
    .filter((path) => !path.startsWith('.'))
    .sort();

/** A step that leaves files in the kept folders. */
export const leave =
  (...paths: string[]) =>
  (live: string) =>
    paths.forEach((path) => write(join(live, path)));

export const fill = (path: string, kilobytes: number) => (live: string) =>
  write(join(live, path), Buffer.alloc(kilobytes * KB, 1));

export const planOf = (folders: string[], more: Partial<Plan> = {}): Plan => ({
  limit: 85,
  shared: false,
  discards: false,
  dockerForForks: false,
  folders: folders.map((name) => ({ name, ...OWNER })),
  ...more,
});

export const PASSED = "[2030-01-01 00:00:00Z INFO StepsRunner] Current state: job state = ''\n";

export class TestDisk {
  readonly path = fs.mkdtempSync(join(top, 'disk-'));
  readonly live = join(this.path, LIVE);
  orders: Orders = { purges: {}, epochs: ['ci-builds/1'] };
  private runs = 0;

  constructor(
    public plan = planOf(['npm', 'go']),
    { bytes = 20_000 * KB, inodes = 10_000 } = {},
  ) {
    sizes.set(this.path, { bytes, inodes });
  }

  scopes = () => fs.readdirSync(join(this.path, '.warmfleet/scopes')).sort();

  /** Runs prepare-cache, and starts serve-cache. */
  async pod() {
    const folder = fs.mkdtempSync(join(top, 'pod-'));
    const [jobFolder, notes] = [join(folder, 'job'), join(this.path, NOTES)];
    write(join(jobFolder, 'plan.json'), JSON.stringify(this.plan));
    const seen: { log: string[]; lines: string[]; job?: JobReport; after?: Report } = { log: [], lines: [] };
    const say = (line: string) => seen.log.push(line);
    const prepared = await prepare(this.path, this.plan, say);
    issueTicket(prepared, folder);
    const stop = new AbortController();
    const report = (after: Report) => (seen.after = after);
    const served = serve(new Disk(this.path, say), this.plan, {
      folder,
      clonedFrom: undefined,
      orders: () => this.orders,
      report,
      signal: stop.signal,
    });
    served.catch(() => {});
    const GITHUB_RUN_ID = String(++this.runs);
    const runner = (variables = {}) => ({
      notes,
      jobFolder,
      variables: {
        GITHUB_RUN_ID,
        GITHUB_JOB: 'build',
        GITHUB_STEP_SUMMARY: join(folder, 'summary'),
        GITHUB_EVENT_PATH: join(folder, 'event.json'),
        ...variables,
      },
      report: (job: JobReport) => (seen.job = job),
      say: (line: string) => seen.lines.push(line),
    });
    return {
      seen,
      jobFolder,
      notes,
      summary: () => fs.readFileSync(join(folder, 'summary'), 'utf8'),
      before: prepared.report(),
      started({ variables, payload }: { variables: object; payload: unknown }) {
        write(join(folder, 'event.json'), typeof payload === 'string' ? payload : JSON.stringify(payload));
        return jobStarted(runner(variables));
      },
      completed(log = PASSED) {
        write(join(folder, '_diag/Worker_1.log'), log);
        return jobCompleted(runner(), folder, true);
      },
      async end() {
        stop.abort();
        await served;
      },
    };
  }

  /** Runs one job. `found` is the files that its step found in the kept folders. */
  async job(
    event: JobEvent,
    step: (live: string) => unknown = () => {},
    { cutShort = false, sidecarLost = false } = {},
  ) {
    const pod = await this.pod();
    try {
      const mayRun = await pod.started(event);
      const found = filesIn(this.live);
      await step(this.live);
      if (sidecarLost) await pod.end();
      if (!cutShort) await pod.completed();
      await pod.end();
      return { ...pod.seen, mayRun, found, before: pod.before, summary: pod.summary };
    } finally {
      await pod.end();
    }
  }
}
