// What a fleet keeps on a disk, read from a pod of any release of warmfleet, or from one that was wired by hand.
import { folderAt, parsePlan } from '../api/disk';
import { PREPARE_CONTAINER } from '../api/job-report';
import type { FleetClaim } from './claim';
import type { Fleet } from './fleet';
import { heldTo } from './pod';

export interface KeptFolder {
  /** The empty name stands for the whole disk. */
  readonly name: string;
  /** Its owner, if the pod drops a folder of another. */
  readonly uid?: number;
  /** Whether a daemon keeps its images there. */
  readonly isStore: boolean;
}

/** A pod that has no plan has no scopes: all its jobs get the folders at the top of the disk. */
export function cacheOn({ fleet, mounts }: FleetClaim): { folders: KeptFolder[]; scopes?: 'shared' | 'apart' } {
  const args = fleet.pod.get('initContainers').named(PREPARE_CONTAINER)?.get('args').texts ?? [];
  const plan = parsePlan(args[0]);
  if (plan && mounts.some(({ container }) => container.name === PREPARE_CONTAINER)) {
    const folders = plan.folders.map(({ name, uid, daemon }) => ({ name, uid, isStore: daemon !== undefined }));
    return { folders, scopes: plan.shared ? 'shared' : 'apart' };
  }
  const used = mounts.filter(({ container }) => container.name !== PREPARE_CONTAINER);
  const folders = used.map(({ mount }) => {
    // Release 0.2 gave prepare-cache an action, a name, a uid and a gid for each folder.
    const name = folderAt(mount.get('subPath').text);
    const at = args.findIndex((arg, index) => /^(folder|store)$/.test(arg) && args[index + 1] === name);
    return { name, uid: at < 0 ? undefined : Number(args[at + 2]), isStore: args[at] === 'store' };
  });
  return { folders };
}

/** The architecture that a fleet's node selector, required node affinity or labels hold it to, or else the usual one. */
export function architectureOf({ pod, config }: Fleet): string {
  const labels = config.get('labels').texts.map((label) => label.toLowerCase().replace(/^x64$/, 'amd64'));
  const held = heldTo(pod, /^kubernetes\.io\/arch$/)?.map(({ text }) => text);
  const [only, ...others] = new Set(held ?? labels.filter((label) => ['amd64', 'arm64', 'arm'].includes(label)));
  return only !== undefined && others.length === 0 ? only : 'amd64';
}
