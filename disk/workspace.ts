// A Tekton workspace. Its steps mount the whole disk and no sidecar runs beside them, so one step does all at once.
import { rmSync, symlinkSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { LIVE, NOTES, type Plan, UNSYNCED } from '../lib/api/disk';
import { SHARED_DEFAULT } from './decide/scope';
import { lineOf } from './decide/warmth';
import { Disk } from './files/disk';
import { perform, statOf } from './files/folder';
import { LiveScope } from './live-scope';
import { prepare } from './prepare';
import { lateTidier } from './tidying';

/** Leaves a link at the top of the workspace for each folder. */
export async function prepareWorkspace(path: string, plan: Plan, say: (line: string) => void): Promise<void> {
  for (const entry of new Disk(path, say).oldFolders())
    if (statOf(entry.path)?.isSymbolicLink()) unlinkSync(entry.path);
  const disk = await prepare(path, plan, say);
  const scope = { id: SHARED_DEFAULT, level: 'default', base: undefined, isKept: true, isFork: false };
  await lateTidier(disk)(scope.id);
  const visit = await new LiveScope(disk, plan, scope, undefined, () => Promise.resolve(undefined)).enter();
  // Nothing runs after the last step, so it is the controller that keeps a crashed run's disk from the next.
  rmSync(disk.at(NOTES, UNSYNCED));
  for (const { name } of plan.folders) {
    disk.trash.add(disk.at(name));
    symlinkSync(join(LIVE, name), disk.at(name));
  }
  await perform(disk.trash.empty());
  say(lineOf(visit));
}
