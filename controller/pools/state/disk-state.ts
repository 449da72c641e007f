// The one place where a PersistentVolume, and the objects around it, become the state of a disk.
import type { Claim } from '../model/claim';
import { roleIn } from '../model/helper';
import type { Volume } from '../model/volume';
import { type ClassOwner, whyNotOurs } from './ownership';

/** What the informers say about the objects that may use a volume. */
export interface VolumeUsers {
  /** The controller's namespace, where the helper claims are. */
  readonly ownNamespace: string;
  /** The claim that now has the name in the volume's `claimRef`. */
  readonly claim: Claim | undefined;
  /** A live pod that may have the disk mounted. */
  readonly pod: string | undefined;
  /** A node that the disk is attached to. */
  readonly node: string | undefined;
  /** Every container of its last pod has exited, on a node that could take the next. So it need not be detached. */
  readonly exitedOn?: string;
  /** A pod that was deleted by force so lately that it may still write, where no attachment would show that. */
  readonly forced?: string;
  /** A helper claim that still names the volume. */
  readonly helper?: string;
  /** The claim or its pod is being deleted, or the pod's runner has exited. */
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
  /** The same, but two pods in a row could not start on it. */
  | { readonly is: 'quarantined' }
  /** It waits for the PV controller to change its phase, or to bind it to a claim that it names without a uid. */
  | { readonly is: 'settling' }
  | { readonly is: 'idle' }
  /** On the work class, as the source of a snapshot. */
  | { readonly is: 'parked' }
  /** Made for a helper claim, and not yet handed over. */
  | { readonly is: 'cloning' }
  /** Its reclaim policy is Delete, and its driver has yet to act. */
  | { readonly is: 'retiring' };

export const DISK_GROUPS = ['in_use', 'returning', 'idle', 'retiring', 'left_alone', 'parked', 'cloning'] as const;

/** What the status and the metrics call a state. */
export type DiskGroup = (typeof DISK_GROUPS)[number];

export const GROUP_OF: Readonly<Record<DiskState['is'], DiskGroup>> = {
  left_alone: 'left_alone',
  reserved: 'in_use',
  in_use: 'in_use',
  ending: 'returning',
  held: 'returning',
  released: 'returning',
  quarantined: 'returning',
  settling: 'returning',
  parked: 'parked',
  cloning: 'cloning',
  idle: 'idle',
  retiring: 'retiring',
};

export function diskStateOf(volume: Volume, owner: ClassOwner, users: VolumeUsers): DiskState {
  const { claim, phase } = volume;
  if (volume.className !== owner.pool.className) return workStateOf(volume, users.ownNamespace);
  if (volume.retired && !volume.retained && volume.poolLabel === owner.pool.name) return { is: 'retiring' };
  // If the PV controller undoes a hand-over while the helper claim still exists, it binds the disk to that again.
  if (users.claim?.helper && users.claim.uid === claim?.uid) return { is: 'cloning' };
  const why = whyNotOurs(volume, owner);
  if (why) return { is: 'left_alone', why };

  if (volume.spare && phase !== 'Released') return { is: 'settling' };
  if (claim?.uid && phase !== 'Released') {
    return { is: phase !== 'Bound' ? 'reserved' : users.ending ? 'ending' : 'in_use' };
  }
  if (!claim?.uid && phase !== 'Available') return { is: 'settling' };
  const { node, exitedOn = volume.lastNode } = users;
  if (node && node !== exitedOn) return { is: 'held', why: `it is still attached to node ${node}` };
  if (!claim) return { is: 'idle' };
  if (!claim.uid) {
    // When a claim is bound to another volume while its new disk is being made, the PV controller drops only the uid.
    const wanted = users.claim && (users.claim.volumeName ?? volume.name) === volume.name;
    return { is: wanted ? 'settling' : 'released' };
  }
  if (users.pod) return { is: 'held', why: `pod ${users.pod} still names its claim` };
  if (users.forced) return { is: 'held', why: `pod ${users.forced} was deleted by force, and may still be running` };
  if (users.claim?.uid === claim.uid) return { is: 'held', why: `its claim ${users.claim.name} still exists` };
  return { is: volume.result === 'cannot-start' && volume.failedStarts.length > 1 ? 'quarantined' : 'released' };
}

function workStateOf({ claim, phase, retained }: Volume, ownNamespace: string): DiskState {
  const role = claim?.namespace === ownNamespace ? roleIn(claim.name) : undefined;
  if (!role) return { is: 'left_alone', why: 'it is on the work class, and no helper claim holds it' };
  if (phase === 'Released' && !retained && claim?.uid) return { is: 'retiring' };
  return { is: role === 'snapshot' ? 'parked' : 'cloning' };
}
