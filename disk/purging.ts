import { lastOf, type Purges } from '../lib/api/purges';
import { isPurged } from './decide/purge';
import type { Disk } from './files/disk';

/** What the operator has asked to be thrown away. */
export interface Orders {
  readonly purges: Purges;
  /** The pool's epoch, and then that of the pool which it clones, each as `POOL/EPOCH`. */
  readonly epochs: readonly string[];
}

/** Drops what is put away and purged, or of an old epoch. Returns the number of the last purge. */
export function applyOrders(disk: Disk, { purges, epochs }: Orders): number {
  const { epoch = '', purge = 0 } = disk.history;
  const poolOf = (text: string) => text.split('/')[0];
  const isOldEpoch = epochs.some((each) => poolOf(each) === poolOf(epoch) && each !== epoch);
  const last = lastOf(purges);
  for (const scope of disk.scopes.values()) if (isOldEpoch || isPurged(scope, purges)) disk.dropScope(scope, 'Purged');
  if (isOldEpoch || last > purge) disk.dropOldFolders('Purged');
  if (last > purge || disk.history.epoch !== epochs[0])
    disk.remember({ purge: Math.max(last, purge), epoch: epochs[0] });
  return last;
}
