// The one place where a PersistentVolume, and the objects around it, become the state of a disk.
import type { Claim } from '../model/claim';
import type { Volume } from '../model/volume';
import { type ClassOwner, whyNotOurs } from './ownership';

/** What the informers say about the objects that may use a volume. */
export interface VolumeUsers {
  /** The claim that now has the name in the volume's `claimRef`. */
  readonly claim: Claim | undefined;
  /** A live pod that may have the disk mounted. */
  readonly pod: string | undefined;
  /** A node that the disk is attached to. */
  readonly node: string | undefined;
  /** The claim or its pod is being deleted, or the pod has ended. */
  readonly ending: boolean;
}

export type DiskState =
  /** The volume is of the pool's class, but not the pool's to touch. */
  | { readonly is: 'left_alone'; readonly why: string }
  /** `claimRef` names a claim, and the PV controller has yet to bind the two. */
  | { readonly is: 'reserved' }
  | { readonly is: 'in_use' }
  /** Still Bound, but its job is over. */
  | { readonly is: 'ending' }
  /** Its claim is gone, but something may still write to the disk. */
  | { readonly is: 'held'; readonly why: string }
  /** Nothing uses the disk, and its `claimRef` is all that keeps it from the next job. */
  | { readonly is: 'released' }
  /** It waits for the PV controller, to become Available or to be bound to a claim that it names without a uid. */
  | { readonly is: 'settling' }
  | { readonly is: 'idle' }
  /** Its reclaim policy is Delete, and its driver has yet to act. */
  | { readonly is: 'retiring' };

export const DISK_GROUPS = ['in_use', 'returning', 'idle', 'retiring', 'left_alone'] as const;

/** What the status and the metrics call a state. */
export type DiskGroup = (typeof DISK_GROUPS)[number];

export const GROUP_OF: Readonly<Record<DiskState['is'], DiskGroup>> = {
  left_alone: 'left_alone',
  reserved: 'in_use',
  in_use: 'in_use',
  ending: 'returning',
  held: 'returning',
  released: 'returning',
  settling: 'returning',
  idle: 'idle',
  retiring: 'retiring',
};

export function diskStateOf(volume: Volume, owner: ClassOwner, users: VolumeUsers): DiskState {
  const { claim, phase } = volume;
  if (volume.retired && !volume.retained && volume.poolLabel === owner.pool.name) return { is: 'retiring' };
  const why = whyNotOurs(volume, owner);
  if (why) return { is: 'left_alone', why };

  if (claim?.uid && phase !== 'Released') {
    return { is: phase !== 'Bound' ? 'reserved' : users.ending ? 'ending' : 'in_use' };
  }
  if (!claim?.uid && phase !== 'Available') return { is: 'settling' };
  if (users.node) return { is: 'held', why: `it is still attached to node ${users.node}` };
  if (!claim) return { is: 'idle' };
  if (!claim.uid) {
    // When a claim is bound to another volume while its new disk is being made, the PV controller drops only the uid.
    const wanted = users.claim && (users.claim.volumeName ?? volume.name) === volume.name;
    return { is: wanted ? 'settling' : 'released' };
  }
  if (users.pod) return { is: 'held', why: `pod ${users.pod} still names its claim` };
  if (users.claim?.uid === claim.uid) return { is: 'held', why: `its claim ${users.claim.name} still exists` };
  return { is: 'released' };
}
