import type { ColdReason } from '../../../lib/api/cold-reasons';
import { wait, type Wait } from '../../kube/requeue';
import { TIMESTAMP_STEP } from '../../kube/resource';
import type { Claim } from '../model/claim';
import type { Node } from '../model/node';
import type { Pod } from '../model/pod';
import type { Pool } from '../model/pool';
import { fits, isWarm, topologyKey, type Volume } from '../model/volume';
import type { PoolState } from '../state/pool-state';
import { whyRetire } from '../volume/retirement';
import { Reach, type Surroundings } from './reach';

/**
 * On top of detachWait, how long a gate waits for Kubernetes to make the pod's claim and bind it. That takes minutes
 * in a burst of hundreds, and a gate that is lifted before then has the scheduler make a new disk.
 */
const BINDING_TIMEOUT = 5 * 60_000;

/** Any replica lifts a gate when the pool's Lease has not been renewed for this long. */
const LEADERLESS_TIMEOUT = 20_000;

/** A disk that has been on its way back for this much longer than detachWait is stuck, and not worth waiting for. */
const STUCK_RETURNING = 60_000;

/** A kubelet begins to unmount a disk about this long after it has reported that the disk's pod has exited. */
const STILL_MOUNTED = 1000;

/** A scale set's dockerd has stopped with its job, so the kubelet reports its sidecar's exit within this of the runner's. */
const SIDECAR_EXIT = 2000;

/** After a pod has given a disk up, no disk is reserved there for this long, or until a job ends or a node joins there. */
export const FULL_FOR = 10 * 60_000;

/** One ephemeral volume of a gated pod, on a pool that places its disks. */
export interface ClaimRequest {
  readonly pool: Pool;
  readonly state: Pick<PoolState, 'disks' | 'fullUntil'>;
  /** Kubernetes makes it just after the pod. */
  readonly claim: Claim | undefined;
  /** The volume that is reserved for the claim, or bound to it. */
  readonly volume: Volume | undefined;
}

export interface PlacementInput extends Surroundings {
  readonly requests: readonly ClaimRequest[];
  /** Whether another pod is reserving the disk, or waits for it. */
  readonly isTaken: (disk: Volume) => boolean;
  /** The pods that name a disk's claim. */
  readonly podsOn: (disk: Volume) => readonly Pod[];
  /** This pod has waited for a disk. */
  readonly waited: boolean;
  /** This pod is to wait for no disk, because the pods before it have waited enough. */
  readonly growsPool: boolean;
  /** Unless this replica leads the pool: when it last saw the leader renew its Lease. */
  readonly leaderSeen?: number;
}

export type GateOutcome = 'reserved' | 'no_disk' | 'overdue' | 'not_placed';

/** `host` is a node that has room for the pod, and on which it is expected. */
export type GateDecision =
  | Wait
  | {
      readonly action: 'await-disks';
      readonly disks: readonly Volume[];
      readonly until: number;
      /** It could have a warm disk at once, so its wait is no reason for the pool to grow. */
      readonly byChoice: boolean;
      readonly host?: Node;
    }
  | {
      readonly action: 'reserve';
      readonly volume: Volume;
      readonly claim: Claim;
      readonly pool: Pool;
      readonly host?: Node;
    }
  | {
      readonly action: 'lift';
      readonly outcome: GateOutcome;
      readonly cold?: ColdReason;
      readonly host?: Node;
      /** A disk of the pod's is still attached to that node. */
      readonly steer?: boolean;
    };

/** What a gated pod needs next. A replica that does not lead only ever lifts a gate that nobody else will. */
export function decideGate(pod: Pod, input: PlacementInput, now: number): GateDecision {
  const { requests, leaderSeen, held } = input;
  if (requests.length === 0) return { action: 'lift', outcome: 'not_placed' };
  const overdue = Math.min(
    pod.created + Math.max(...requests.map(({ pool }) => pool.detachWait)) + BINDING_TIMEOUT,
    leaderSeen === undefined ? Infinity : Math.max(pod.created, leaderSeen) + LEADERLESS_TIMEOUT,
  );
  if (now >= overdue) return { action: 'lift', outcome: 'overdue', cold: 'GaveUpWaiting' };
  if (leaderSeen !== undefined) return wait(overdue);

  const reach = new Reach(pod.constraints ?? {}, input);
  const hostFor = (disk: Volume) => reach.hostHolding(disk) ?? reach.hostsBeside(disk)[0];
  const awaited: Volume[] = [];
  let until = overdue;
  let byChoice = true;
  let cold: ColdReason | undefined;
  for (const request of requests) {
    const { pool, claim, volume } = request;
    if (claim?.bound) continue;
    if (!claim || volume || claim.volumeName) return wait(overdue);
    const isTaken = (disk: Volume) => input.isTaken(disk) || awaited.includes(disk);
    const choice = chooseDisk(pod, request, reach, { ...input, isTaken }, now);
    if (choice.is === 'idle')
      return { action: 'reserve', volume: choice.disk, claim, pool, host: hostFor(choice.disk) };
    if (choice.is === 'none') cold = choice.why;
    else {
      awaited.push(choice.disk);
      until = Math.min(until, choice.until);
      byChoice &&= choice.is === 'mounted';
    }
  }
  if (awaited[0]) return { action: 'await-disks', disks: awaited, until, byChoice, host: hostFor(awaited[0]) };
  const holder = held.map((disk) => reach.hostHolding(disk)).find(Boolean);
  const outcome = cold ? 'no_disk' : 'reserved';
  return { action: 'lift', outcome, cold, host: holder ?? reach.hosts[0], steer: holder !== undefined };
}

type Choice =
  | { readonly is: 'idle'; readonly disk: Volume }
  | { readonly is: 'coming' | 'mounted'; readonly disk: Volume; readonly until: number }
  | { readonly is: 'none'; readonly why: ColdReason };

/** The best disk for one claim: a warm one before any other, and among those one that is ready before one that is coming. */
function chooseDisk(pod: Pod, request: ClaimRequest, reach: Reach, input: PlacementInput, now: number): Choice {
  const { pool, state, claim } = request;
  const { disks, fullUntil } = state;
  const wants = claim?.wants;
  const isFree = (disk: Volume) => !input.isTaken(disk) && !whyRetire(disk, pool, now);
  const serves = (disk: Volume) => isFree(disk) && wants !== undefined && fits(disk, wants);
  const wasGivenUp = (disk: Volume) => {
    const until = fullUntil.size > 0 ? (fullUntil.get(topologyKey(disk)) ?? 0) : 0;
    return now < until && !reach.hostsBeside(disk).some(({ created }) => created > until - FULL_FOR);
  };
  const suits = (disk: Volume) => serves(disk) && reach.includes(disk) && !wasGivenUp(disk);
  // Its pod would wait for the detach anyway, and out of our sight. The wait for a new node is longer than that.
  const mustDetach = (disk: Volume) => reach.hosts.length > 0 && input.attachmentOf(disk) && !reach.hostHolding(disk);
  const isReady = (disk: Volume) => suits(disk) && !mustDetach(disk);

  const best =
    (pod.fleet && disks.idle.findLast((disk) => disk.lastFleet === pod.fleet && isWarm(disk) && isReady(disk))) ||
    disks.idle.findLast(isReady);
  const mayWait = pool.detachWait > 0 && pool.afterJob !== 'Discard' && !input.growsPool;
  const until = mayWait ? pod.created + TIMESTAMP_STEP + pool.detachWait : 0;
  if (best && isWarm(best)) {
    // Any other disk costs a wait of up to 10 seconds for the kubelet's report, so this one is worth a moment.
    const deadlineFor = (disk: Volume) => {
      const since = Math.min(pod.created + TIMESTAMP_STEP, disks.entry(disk)?.since ?? 0);
      return Math.min(until, since + (pod.hasSidecar && disk !== best ? SIDECAR_EXIT : 0) + STILL_MOUNTED);
    };
    const isMounted = (disk: Volume) => now < deadlineFor(disk) && reach.hostHolding(disk);
    const isAboutToGo = ({ exited, hasSidecar, progress, fleet }: Pod) =>
      (exited || (hasSidecar && progress.runnerExited)) && fleet === pod.fleet;
    const isNext = (disk: Volume) => disks.entry(disk)?.warm && input.podsOn(disk).every(isAboutToGo);
    const disk =
      !isMounted(best) && disks.all('returning').find((each) => isMounted(each) && isNext(each) && suits(each));
    return disk ? { is: 'mounted', disk, until: deadlineFor(disk) } : { is: 'idle', disk: best };
  }

  const isComing = (disk: Volume) => {
    const { state: is, since = 0 } = disks.entry(disk) ?? {};
    return suits(disk) && is !== 'quarantined' && now < since + pool.detachWait + STUCK_RETURNING;
  };
  // Longest on its way first, so that a pod never trades the disk that it waits for against a later one.
  const onTheirWay = [...disks.idle.filter(mustDetach), ...disks.all('returning')];
  const coming =
    onTheirWay.find((disk) => disks.entry(disk)?.warm && isComing(disk)) ??
    (best ? undefined : onTheirWay.find(isComing));
  if (coming && now < until) return { is: 'coming', disk: coming, until };
  if (best) return { is: 'idle', disk: best };
  if (coming) return { is: 'none', why: input.waited ? 'GaveUpWaiting' : 'DiskReturning' };
  const lacksRoom = (disk: Volume) => serves(disk) && (wasGivenUp(disk) || reach.isBesideNode(disk));
  return {
    is: 'none',
    why: disks.idle.some(lacksRoom) ? 'NodeFull' : disks.idle.some(isFree) ? 'WrongZone' : 'NoIdleDisk',
  };
}
