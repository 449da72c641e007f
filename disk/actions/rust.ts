// Swatinem/rust-cache. Its entry has target/, which is in the workspace and so cannot be a kept folder. The disk keeps
// a copy of the entry instead. The action still chooses the key and asks GitHub for it, so a deleted entry stays deleted.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { basename, isAbsolute, join } from 'node:path';
import { sparing } from './copy';
import { type Change, inputVariable, type Run, type Step, type Variables } from './step';

/** The copies of one scope take at most this share of the disk. */
const MOST_SHARE = 0.3;

/** GitHub deletes an entry that is unused for this long. */
const LONGEST_UNUSED = 7 * 86_400_000;

/** What the action has printed of its entry. */
interface Entry {
  readonly status: number;
  /** It has found the entry by its whole key, or has packed it. */
  readonly exists: boolean;
  /** Its paths that are in no kept folder. */
  readonly paths: readonly string[];
  /** `JOB.KEY`, where a job has one copy at most. It is undefined if the log was not understood. */
  readonly name: string | undefined;
}

const cargoHome = (step: Step) => step.env.CARGO_HOME ?? join(step.home, '.cargo');

/** Where the copies are. Without the crates beside it, a copy would be only a part of its entry. */
function folderOf(step: Step): string | undefined {
  const isUsable = step.input('lookup-only') === 'false' && step.folderOf(join(cargoHome(step), 'registry'));
  return isUsable ? step.pathsOf('rust-cache')?.[0] : undefined;
}

export function restoreFromDisk(step: Step): Change | undefined {
  const folder = folderOf(step);
  const isWarm = [folder, join(cargoHome(step), 'registry')].every((path) => step.isWarm(path));
  if (folder === undefined || !(isWarm || step.grant.isKept)) return undefined;
  return {
    says: isWarm
      ? "if the disk has a copy of this action's entry, it is not downloaded"
      : "the disk keeps a copy of this action's entry",
    async around(run) {
      if (isWarm) {
        const { exists, name } = await entryOf(step, run, { [inputVariable('lookup-only')]: 'true' });
        if (exists && name && unpack(join(folder, name))) return 0;
      }
      // A file's time comes from a clock that can be a tick behind.
      const since = new Date(Date.now() - 20);
      const entry = await entryOf(step, run);
      if (entry.exists && step.grant.isKept) pack(entry, folder, [`--newer=${since.toISOString()}`]);
      return entry.status;
    },
  };
}

/** The action leaves its state only if it is going to save. It first deletes all that it does not want in the entry. */
export function saveToDisk(step: Step): Change | undefined {
  const saves = Boolean(step.env.STATE_RUST_CACHE_CONFIG) && step.input('save-if') !== 'false';
  const folder = folderOf(step);
  const warm = ['registry/index', 'registry/cache', 'git/db']
    .map((name) => join(cargoHome(step), name))
    .filter((path) => step.isWarm(path));
  if (!saves || !step.grant.isKept || (folder === undefined && warm.length === 0)) return undefined;
  return {
    says: "the disk keeps what this action saves, and other jobs' crates, which it deletes",
    around: (run) =>
      sparing(
        step,
        warm,
      )(async () => {
        const entry = await entryOf(step, run);
        if (folder !== undefined && entry.exists) pack(entry, folder);
        return entry.status;
      }),
  };
}

async function entryOf(step: Step, run: Run, env?: Variables): Promise<Entry> {
  let log = '';
  const status = await run({ env, onLine: (line) => (log += `${line}\n`) });
  const [all = [], [job] = [], [key] = []] = ['Cache Paths', 'Restore Key', 'Cache Key'].map(
    (title) => new RegExp(`^${title}:\n((?: {4}.+\n)+)`, 'm').exec(log)?.[1]?.match(/\S.*/g) ?? undefined,
  );
  const isUnderstood = job && key && all.length > 0 && all.every((path) => isAbsolute(path) && !/[*?[]/.test(path));
  const hash = (text = '') =>
    createHash('sha256')
      .update(JSON.stringify([step.env.GITHUB_REPOSITORY_ID, all, text]))
      .digest('hex')
      .slice(0, 32);
  return {
    status,
    exists: status === 0 && / full match: true\.$|^\.\.\. Saving cache/m.test(log),
    paths: all.filter((path) => !step.folderOf(path)?.startsWith('cargo-')),
    name: isUnderstood ? `${hash(job)}.${hash(key)}` : undefined,
  };
}

const tar = (...args: string[]) => execFileSync('tar', ['--posix', '--absolute-names', ...args], { stdio: 'pipe' });

function unpack(copy: string): boolean {
  try {
    fs.utimesSync(copy, new Date(), new Date());
    tar('--extract', `--file=${copy}`);
    return true;
  } catch {
    fs.rmSync(copy, { force: true });
    return false;
  }
}

/** One file that is not compressed, which a cloud's disk reads fastest. */
function pack({ name, paths }: Entry, folder: string, flags: readonly string[] = []): void {
  const present = paths.filter((path) => fs.existsSync(path));
  if (name === undefined || present.length === 0) return;
  const { blocks, bsize } = fs.statfsSync(folder);
  const total = /(\d+)\s+total\s*$/.exec(
    execFileSync('du', ['-sck', ...present], { encoding: 'utf8', env: { PATH: process.env.PATH } }),
  );
  let room = MOST_SHARE * blocks * bsize - 1024 * Number(total?.[1]);
  if (!(room >= 0)) return;
  const others = fs
    .readdirSync(folder)
    .map((each) => ({ path: join(folder, each), stats: fs.lstatSync(join(folder, each)) }));
  for (const { path, stats } of others.sort((a, b) => b.stats.mtimeMs - a.stats.mtimeMs)) {
    const isStale = basename(path).slice(0, 32) === name.slice(0, 32) || stats.mtimeMs < Date.now() - LONGEST_UNUSED;
    if (isStale || (room -= stats.size) < 0) fs.rmSync(path, { force: true, recursive: true });
  }
  const [copy, partial] = [join(folder, name), join(folder, `${name}.new`)];
  try {
    tar('--create', `--file=${partial}`, ...flags, ...present);
    fs.renameSync(partial, copy);
  } finally {
    fs.rmSync(partial, { force: true });
  }
}
