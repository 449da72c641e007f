// Swatinem/rust-cache. Its entry has target/, which is in the workspace and so cannot be a kept folder. The disk keeps
// a copy of what the action has downloaded instead. The action still chooses the key, and asks whether GitHub has it.
import { execFile, execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { basename, isAbsolute, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { statOf } from '../files/folder';
import { sparing } from './copy';
import { type Change, inputVariable, isWithin, type Run, type Step, type Variables } from './step';

/** The copies of one scope take at most this share of the disk. */
const MOST_SHARE = 0.3;

/** An entry can be deleted and saved again under its key, which nothing shows. So a copy is made anew after a day. */
const MOST_AGE = 86_400_000;

/** In the step's state, if its entry came from the disk. */
const UNPACKED = 'warmfleet_unpacked';

/** What the action has printed of an entry that it found by its whole key. */
interface Entry {
  readonly paths: readonly string[];
  /** `JOB.KEY`, where a job has one copy at most. */
  readonly name: string;
}

export function restoreFromDisk(step: Step): Change | undefined {
  const [folder] = step.pathsOf('rust-cache') ?? [];
  const isWarm = step.isWarm(folder);
  if (folder === undefined || step.input('lookup-only') !== 'false' || !(isWarm || step.grant.isKept)) return undefined;
  return {
    says: isWarm
      ? "if the disk has a copy of this action's entry, it is not downloaded"
      : 'the disk keeps a copy of what this action downloads',
    async around(run) {
      const found = isWarm ? await entryOf(step, run, { [inputVariable('lookup-only')]: 'true' }) : undefined;
      if (found?.entry && (await unpack(step, found.entry, folder))) {
        fs.appendFileSync(step.env.GITHUB_STATE ?? '', `${UNPACKED}=true\n`);
        return 0;
      }
      // A file's time comes from a clock that can be a tick behind.
      const since = Date.now() - 20;
      const { status, entry } = await entryOf(step, run);
      if (entry && step.grant.isKept) pack(entry, since, folder);
      return status;
    },
  };
}

export function beforeSave(step: Step): Change | false {
  if (step.env[`STATE_${UNPACKED}`]) return { says: 'GitHub has this entry, so there is nothing to save', skips: true };
  const cargo = step.env.CARGO_HOME ?? join(step.home, '.cargo');
  const warm = ['registry/index', 'registry/cache', 'git/db']
    .map((name) => join(cargo, name))
    .filter((path) => step.isWarm(path));
  // The action leaves its state only if it is going to save.
  const saves = Boolean(step.env.STATE_RUST_CACHE_CONFIG) && step.input('save-if') !== 'false';
  const says = "other jobs' crates, which this action deletes as it saves, are put back";
  return saves && step.grant.isKept && warm.length > 0 && { says, around: sparing(step, warm) };
}

async function entryOf(step: Step, run: Run, env?: Variables): Promise<{ status: number; entry?: Entry }> {
  let log = '';
  const status = await run({ env, onLine: (line) => (log += `${line}\n`) });
  const [paths = [], [job] = [], [key] = []] = ['Cache Paths', 'Restore Key', 'Cache Key'].map(
    (title) => new RegExp(`^${title}:\n((?: {4}.+\n)+)`, 'm').exec(log)?.[1]?.match(/\S.*/g) ?? undefined,
  );
  const arePlain = paths.length > 0 && paths.every((path) => isAbsolute(path) && !/[*?[]/.test(path));
  if (status !== 0 || !/ full match: true\.$/m.test(log) || !job || !key || !arePlain) return { status };
  const hash = (text: string) =>
    createHash('sha256')
      .update(JSON.stringify([step.env.GITHUB_REPOSITORY_ID, paths, text]))
      .digest('hex')
      .slice(0, 32);
  return { status, entry: { paths, name: `${hash(job)}.${hash(key)}` } };
}

const isFresh = ({ mtimeMs }: fs.Stats) => mtimeMs > Date.now() - MOST_AGE;

const TAR_FLAGS = ['--posix', '--absolute-names'];

/** The disk has the registry's files already, and a cloud's disk is slow to write, so only missing ones are unpacked. */
async function unpack(step: Step, { name, paths }: Entry, folder: string): Promise<boolean> {
  const copy = join(folder, name);
  const stats = statOf(copy);
  if (!stats || !isFresh(stats)) return false;
  // Only a download would replace a crate that is half written, so an unpacking that fails or is killed costs the copy.
  const open = `${copy}.open`;
  fs.renameSync(copy, open);
  const extract = (without: readonly string[], ...flags: string[]) => {
    const excludes = ['--anchored', '--no-wildcards', ...without.map((path) => `--exclude=${path}`)];
    return promisify(execFile)('tar', [...TAR_FLAGS, '--extract', `--file=${open}`, ...excludes, ...flags]);
  };
  const isAlone = (path: string) => paths.every((other) => other === path || !isWithin(path, resolve(other)));
  const registry = paths.filter((path) => step.pathsOf('cargo-registry')?.includes(path) && isAlone(path));
  const others = paths.filter((path) => !registry.includes(path));
  const results = await Promise.allSettled([
    extract(registry),
    registry.length > 0 && extract(others, '--skip-old-files'),
  ]);
  const isWhole = results.every(({ status }) => status === 'fulfilled');
  if (isWhole) fs.renameSync(open, copy);
  else fs.rmSync(open, { force: true });
  return isWhole;
}

/** Packs what was written since that time into one file that is not compressed, which a cloud's disk reads fastest. */
function pack({ name, paths }: Entry, since: number, folder: string): void {
  const present = paths.filter((path) => fs.existsSync(path));
  if (present.length === 0) return;
  const search = [...present, '-newerct', `@${since / 1000}`, '-printf', '%k %p\\0'];
  const files = execFileSync('find', search, { encoding: 'latin1', maxBuffer: Infinity }).split('\0').slice(0, -1);
  const { blocks, bsize } = fs.statfsSync(folder);
  const room = MOST_SHARE * blocks * bsize - files.reduce((sum, file) => sum + 1024 * parseInt(file, 10), 0);
  if (room < 0) return;
  dropCopies(folder, name, room);
  const input = Buffer.from(files.map((file) => `${file.slice(file.indexOf(' ') + 1)}\0`).join(''), 'latin1');
  const partial = join(folder, `${name}.new`);
  try {
    const flags = ['--create', `--file=${partial}`, '--no-recursion', '--null', '--files-from=-'];
    execFileSync('tar', [...TAR_FLAGS, ...flags], { input, stdio: 'pipe' });
    fs.renameSync(partial, join(folder, name));
  } finally {
    fs.rmSync(partial, { force: true });
  }
}

/** Leaves the newest copies of other jobs, as far as they fit in the room. */
function dropCopies(folder: string, name: string, room: number): void {
  const copies = fs.readdirSync(folder).map((each) => join(folder, each));
  const newestFirst = copies
    .map((path) => ({ path, stats: fs.lstatSync(path) }))
    .sort((a, b) => b.stats.mtimeMs - a.stats.mtimeMs);
  let left = room;
  for (const { path, stats } of newestFirst) {
    const isReplaced = basename(path).split('.')[0] === name.split('.')[0];
    if (!isReplaced && isFresh(stats) && stats.size <= left) left -= stats.size;
    else fs.rmSync(path, { force: true, recursive: true });
  }
}
