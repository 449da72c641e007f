// Readies a disk on which the last job may have left anything. It only renames, so it takes no longer for more files.
import { chmodSync, chownSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { LIVE, NOTES, OLD_NOTES, type Plan, RECORD, ROOT, SCOPES, UNSYNCED } from '../lib/api/disk';
import { asName } from '../lib/api/job-report';
import { evictions, percentUsed } from './decide/evict';
import { SHARED_DEFAULT } from './decide/scope';
import { Disk, recordIn } from './files/disk';
import { isFolder, isRoot, makeWritable, perform, statOf } from './files/folder';
import { readNote } from './files/notes';

/** What the live area, the records and a daemon's empty store need. */
const LEAST_FREE = { bytes: 2 << 20, inodes: 128 };

/** Leaves the last job's files in their scope, room for the next job, and an empty live area. */
export async function prepare(path: string, plan: Plan, say: (line: string) => void): Promise<Disk> {
  try {
    return await prepareOnce(new Disk(path, say), plan);
  } catch (error) {
    // Only a disk that cannot be written to fails here again, and with it the pod.
    const disk = new Disk(path, say);
    disk.trash.add(disk.at(ROOT));
    disk.noteLoss({ id: '' }, [], 'Damaged', `all scopes, after ${String(error)}`);
    return prepareOnce(disk, plan);
  }
}

async function prepareOnce(disk: Disk, plan: Plan): Promise<Disk> {
  const { trash } = disk;
  for (const folder of [ROOT, SCOPES, LIVE].map((each) => disk.at(each))) {
    if (!isFolder(folder) || !(isRoot() || statOf(folder)?.uid === process.geteuid?.())) trash.add(folder);
  }
  putAway(disk);
  disk.load();
  // A pod of release 0.2 was cut short. Its successor deletes in place, and may have been killed among our folders too.
  if (isFolder(disk.at(OLD_NOTES)) && statOf(disk.at(OLD_NOTES, UNSYNCED))) {
    disk.dropOldFolders('CutShort');
    for (const scope of disk.scopes.values()) disk.dropScope(scope, 'CutShort');
    trash.add(disk.at(OLD_NOTES));
  }

  // What little an ordinary job leaves is gone at once, so that it is not taken for the cause of a full disk.
  let slices = 0;
  await perform(trash.empty(), () => slices++ === 5);
  if (percentUsed(disk.usage()) > plan.limit) disk.dropOldFolders('Full');
  const hadTrash = !trash.isEmpty;
  await makeRoom(disk, plan);
  // The trash was taken for the cause, and was not.
  if (hadTrash && trash.isEmpty && !trash.isStuck) await makeRoom(disk, plan);

  for (const folder of [ROOT, SCOPES]) if (!statOf(disk.at(folder))) mkdirSync(disk.at(folder));
  if (plan.shared && !disk.history.adopted) adoptOldFolders(disk, plan);
  disk.remember();
  makeLiveArea(disk, plan);
  return disk;
}

async function makeRoom(disk: Disk, { limit }: Plan): Promise<void> {
  for (const scope of evictions([...disk.scopes.values()], disk.usage(), limit, !disk.trash.isEmpty)) {
    disk.dropScope(scope, 'Full');
  }
  await perform(disk.trash.empty(), () => {
    const { free } = disk.usage();
    return free.bytes >= LEAST_FREE.bytes && free.inodes >= LEAST_FREE.inodes;
  });
}

/** Moves the last job's folders back into their scope. */
function putAway(disk: Disk): void {
  const record = recordIn(disk.at(LIVE));
  // If the node died before the job's files reached the disk, any new file may be empty, and tools trust it for good.
  if (record && statOf(disk.at(NOTES, UNSYNCED))) disk.dropScope(record, 'CutShort');
  else if (record && isFolder(disk.at(SCOPES, record.id))) {
    for (const { name, path } of disk.list(LIVE)) {
      const isWanted = record.untidySince === undefined ? record.folders.includes(name) : asName(name);
      // A store that stayed in its scope, since its daemon was not started on it, is the better one.
      if (!isWanted || statOf(disk.at(SCOPES, record.id, name))) continue;
      makeWritable(path);
      renameSync(path, disk.at(SCOPES, record.id, name));
    }
    renameSync(disk.at(LIVE, RECORD), disk.at(SCOPES, record.id, RECORD));
  }
  disk.trash.add(disk.at(LIVE));
}

/** Where repositories share their scopes, the folders of releases 0.1 and 0.2 become the default branch's. */
function adoptOldFolders(disk: Disk, plan: Plan): void {
  const note = (name: string) => (isFolder(disk.at(OLD_NOTES)) ? disk.at(OLD_NOTES, name) : '');
  const isDamaged = (name: string) => name.startsWith('docker') && note('') !== '' && statOf(note('docker-damaged'));
  const old = disk.oldFolders().filter(({ name, path }) => asName(name) && isFolder(path) && !isDamaged(name));
  if (old.length > 0 && !disk.scopes.has(SHARED_DEFAULT)) {
    const folders = old.map(({ name }) => name);
    const isPlain = (name: string) => plan.folders.some((each) => each.name === name && each.daemon === undefined);
    const stores = folders.filter((name) => /^(docker|path)\b/.test(name) && !isPlain(name));
    const machine = asName(readNote(note('machine')).trim());
    disk.save({
      id: SHARED_DEFAULT,
      lastUsed: Date.now(),
      ...disk.usage().used,
      folders,
      stores,
      machine,
      untidySince: 0,
    });
  }
  for (const { name, path } of old) {
    const target = disk.at(SCOPES, SHARED_DEFAULT, name);
    if (statOf(target)) continue;
    makeWritable(path);
    if (name === 'yarn') nestYarnCache(disk, disk.at(name));
    renameSync(path, target);
  }
  disk.remember({ adopted: true, jobs: disk.history.jobs || parseInt(readNote(note('jobs')), 10) || 0 });
}

/** Yarn must be able to remove its cache, so that is one level down. A disk may have it at the top of the folder. */
function nestYarnCache(disk: Disk, folder: string): void {
  const { uid = 0, gid = 0 } = statOf(folder) ?? {};
  if (statOf(`${folder}/cache`)) return;
  const cache = disk.at(ROOT, 'yarn');
  disk.trash.add(cache);
  renameSync(folder, cache);
  mkdirSync(folder);
  chownSync(folder, uid, gid);
  renameSync(cache, `${folder}/cache`);
}

function makeLiveArea(disk: Disk, { folders }: Plan): void {
  mkdirSync(disk.at(NOTES), { recursive: true });
  chmodSync(disk.at(NOTES), 0o777);
  writeFileSync(disk.at(NOTES, UNSYNCED), '');
  for (const { name, uid, gid, daemon } of folders) {
    const path = disk.at(LIVE, name);
    mkdirSync(path);
    if (isRoot()) chownSync(path, uid, gid);
    // A store that inherits setgid from an fsGroup would pass that group on to the files in its images.
    if (daemon !== undefined) chmodSync(path, 0o755);
  }
}
