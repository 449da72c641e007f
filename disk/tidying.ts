// Tidies a scope's folders, whether they are in the live area or were put away before that was done.
import { join } from 'node:path';
import { SCOPES } from '../lib/api/disk';
import { asName } from '../lib/api/job-report';
import type { ScopeRecord } from './decide/records';
import type { Disk } from './files/disk';
import { perform } from './files/folder';
import { holdsFiles, tidy } from './files/tidy';

/** Resolves to those of the folders that hold a job's files afterwards, or to nothing if it was told to stop. */
export function tidyFolders(
  disk: Disk,
  record: ScopeRecord,
  parent: string,
  names: readonly string[],
  shouldStop?: () => boolean,
): Promise<string[] | undefined> {
  function* work() {
    const filled: string[] = [];
    for (const name of names) {
      try {
        yield* tidy(join(parent, name), name, record.untidySince ?? 0, disk.trash);
        if (yield* holdsFiles(join(parent, name))) filled.push(name);
      } catch (error) {
        disk.noteLoss(record, [name], 'Damaged', `${name} of the scope ${record.id}, after ${String(error)}`);
      }
    }
    return filled;
  }
  return perform(work(), shouldStop);
}

/** For a scope that is put away. Two calls for one scope share their work. */
export function lateTidier(disk: Disk): (id: string | undefined) => Promise<void> {
  const begun = new Map<string, Promise<void>>();

  async function tidyScope(record: ScopeRecord): Promise<void> {
    const folder = disk.at(SCOPES, record.id);
    const names = disk.list(join(SCOPES, record.id)).flatMap(({ name }) => asName(name) ?? []);
    const plain = names.filter((name) => !record.stores.includes(name));
    const filled = (await tidyFolders(disk, record, folder, plain)) ?? [];
    if (!disk.scopes.has(record.id)) return;
    for (const name of plain) if (!filled.includes(name)) disk.trash.add(join(folder, name));
    const stores = names.filter((name) => !plain.includes(name) && record.folders.includes(name));
    disk.save({ ...record, folders: [...filled, ...stores], untidySince: undefined });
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
