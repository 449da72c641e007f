// Tidies a scope's folders, whether they are in the live area or were put away before that was done.
import type { PathLike } from 'node:fs';
import { join } from 'node:path';
import { SCOPES } from '../lib/api/disk';
import { asName } from '../lib/api/job-report';
import { type Amount, less, type ScopeRecord } from './decide/records';
import type { Disk } from './files/disk';
import { perform, someEntry, statOf, type Work } from './files/folder';
import { holdsFiles, tidy } from './files/tidy';

export interface Tidied {
  /** Whether it came to the last folder before it was told to stop. */
  readonly isDone: boolean;
  /** The folders that hold a job's files afterwards. */
  readonly filled: readonly string[];
  /** The error that each of the damaged folders gave. */
  readonly failures: ReadonlyMap<string, unknown>;
  /** What it put in the trash. */
  readonly discarded: Amount;
}

export async function tidyFolders(
  disk: Disk,
  { untidySince = 0 }: ScopeRecord,
  parent: string,
  names: readonly string[],
  shouldStop: () => boolean,
): Promise<Tidied> {
  const filled: string[] = [];
  const failures = new Map<string, unknown>();
  const discarded = { bytes: 0, inodes: 0 };

  function* discard(path: PathLike): Work {
    const size = { bytes: 0, inodes: 0 };
    const count = (each: PathLike) => {
      size.bytes += (statOf(each)?.blocks ?? 0) * 512;
      size.inodes++;
      return false;
    };
    count(path);
    try {
      yield* someEntry(path, ({ name }, folder) => count(folder.pathOf(name)));
    } catch {
      // What cannot be measured can still be thrown away.
    }
    disk.trash.add(path);
    discarded.bytes += size.bytes;
    discarded.inodes += size.inodes;
  }

  function* work(): Work<boolean> {
    for (const name of names) {
      try {
        yield* tidy(join(parent, name), name, untidySince, discard);
        if (yield* holdsFiles(join(parent, name))) filled.push(name);
      } catch (error) {
        failures.set(name, error);
      }
    }
    return true;
  }
  return { isDone: (await perform(work(), shouldStop)) ?? false, filled, failures, discarded };
}

/** For a scope that is put away. Two calls for one scope share their work. */
export function lateTidier(disk: Disk): (id: string | undefined) => Promise<void> {
  const begun = new Map<string, Promise<void>>();

  async function tidyScope(record: ScopeRecord): Promise<void> {
    const folder = disk.at(SCOPES, record.id);
    const names = disk.list(join(SCOPES, record.id)).flatMap(({ name }) => asName(name) ?? []);
    const plain = names.filter((name) => !record.stores.includes(name));
    const isDropped = () => !disk.scopes.has(record.id);
    const { filled, failures, discarded } = await tidyFolders(disk, record, folder, plain, isDropped);
    if (isDropped()) return;
    for (const [name, error] of failures)
      disk.noteLoss(record, [name], 'Damaged', `${name} of the scope ${record.id}, after ${String(error)}`);
    const folders = [...filled, ...names.filter((name) => !plain.includes(name) && record.folders.includes(name))];
    for (const name of names) if (!folders.includes(name)) disk.trash.add(join(folder, name));
    disk.save({ ...record, ...less(record, discarded), folders, untidySince: undefined });
  }

  return (id = '') => {
    const record = disk.scopes.get(id);
    if (record?.untidySince !== undefined && !begun.has(id)) {
      begun.set(
        id,
        tidyScope(record).catch(() => disk.dropScope(record, 'Damaged')),
      );
    }
    return begun.get(id) ?? Promise.resolve();
  };
}
