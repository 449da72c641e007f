// A Tekton workspace. Its steps mount the whole disk and no sidecar runs beside them, so one step does all at once.
import { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { LIVE, NOTES, type Plan, RECORD, ROOT, UNSYNCED } from '../lib/api/disk';
import { asRepository, parseJson } from '../lib/api/job-report';
import type { RunSource } from '../lib/api/run-source';
import { isMap } from '../lib/manifest/field';
import { less } from './decide/records';
import { scopeOfRun } from './decide/scope';
import { lineOf } from './decide/warmth';
import { Disk, recordIn } from './files/disk';
import { isFolder, perform, statOf } from './files/folder';
import { readNote, writeNote } from './files/notes';
import { LiveScope } from './live-scope';
import { prepare } from './prepare';
import { applyOrders, type Orders } from './purging';
import { lateTidier } from './tidying';

/** A note of how much of the disk was not the live scope's when its run began. */
const OTHERS = join(NOTES, 'others.json');

/** Moves the run's scope in, and leaves a link at the top of the workspace for each of its folders. */
export async function prepareWorkspace(
  path: string,
  plan: Plan,
  source: RunSource,
  say: (line: string) => void,
  orders: Orders = { purges: {}, epochs: [] },
): Promise<void> {
  await clearUp(new Disk(path, say), plan);
  const disk = await prepare(path, plan, say);
  applyOrders(disk, orders);
  const scope = scopeOfRun(source, plan);
  await Promise.all([scope.id, scope.base].map(lateTidier(disk)));
  await perform(disk.trash.empty());
  const others = less(disk.usage().used, disk.scopes.get(scope.id ?? ''));
  writeNote(disk.at(OTHERS), JSON.stringify(others));

  // A clone URL can hold a password, so the log gets only its end.
  const name = asRepository(/([^/:]+\/[^/]+?)(\.git)?\/*$/.exec(source.repository ?? '')?.[1]);
  const visit = await new LiveScope(disk, plan, scope, name, () => Promise.resolve(undefined)).enter();
  // Nothing runs after the last step, so it is the controller that keeps a crashed run's disk from the next.
  rmSync(disk.at(NOTES, UNSYNCED));
  for (const folder of plan.folders) {
    disk.trash.add(disk.at(folder.name));
    symlinkSync(join(LIVE, folder.name), disk.at(folder.name));
  }
  await perform(disk.trash.empty());
  say(lineOf(visit));
}

/** Removes what the last run left outside its scope, and gives that scope its size, by which a full disk drops scopes. */
async function clearUp(disk: Disk, { shared }: Plan): Promise<void> {
  for (const { path } of disk.oldFolders()) if (!shared || statOf(path)?.isSymbolicLink()) disk.trash.add(path);
  await perform(disk.trash.empty());
  // A step can put a link in the place of any of these.
  if (![ROOT, LIVE, NOTES].every((folder) => isFolder(disk.at(folder)))) return;
  const [record, others] = [recordIn(disk.at(LIVE)), parseJson(readNote(disk.at(OTHERS)))];
  if (!record || !isMap(others) || typeof others.bytes !== 'number' || typeof others.inodes !== 'number') return;
  const size = less(disk.usage().used, { bytes: others.bytes, inodes: others.inodes });
  try {
    writeNote(disk.at(LIVE, RECORD), JSON.stringify({ ...record, ...size }));
  } catch {
    // The disk is too full to take it. What no scope's size explains is put down to this one anyway.
  }
}
