import { CLONED_FROM_ANNOTATION } from '../../../lib/api/labels';
import { failedWith } from '../../kube/errors';
import { REQUEUE_AFTER, wait, type Wait } from '../../kube/requeue';
import type { PoolDeps, PoolReconciler } from '../deps';
import { helperName } from '../model/helper';
import { pinnedNodeOf } from '../model/node';
import { type Pool, POOLS } from '../model/pool';
import { type Volume, VOLUMES } from '../model/volume';
import { SnapshotChoice } from '../snapshot/choice';
import { isSnapshotDue } from '../snapshot/decide';
import type { Job } from '../state/job-tracker';
import { type ClassOwner, ownerOf } from '../state/ownership';
import { canSnapshot, cloneSourceOf, usableSnapshots } from '../state/snapshots';
import { decideVolume, type VolumeInput } from './decide';
import { makeAvailablePatch, parkPatch, poolLabelPatch, resultPatch, retirePatch } from './patches';
import { type Retirement, RETIREMENTS } from './retirement';

/** Takes each volume from the end of one job to the next, to a snapshot, or to its deletion. */
export function volumeReconciler(deps: PoolDeps): PoolReconciler {
  const { runtime, informers, index, jobs, live, access, metrics, leads } = deps;
  const { clock } = runtime;
  const { volumes, pods, nodes, snapshots } = informers;
  /** When we saw each Released volume become so, by the monotonic clock. */
  const released = new Map<string, number>();
  /** When we first missed the node of each node-local volume. */
  const nodeGone = new Map<string, number>();
  const choice = new SnapshotChoice(deps);

  const queue = runtime.queue('volumes', reconcile, () => volumes.all().map(({ name }) => name));
  index.onChange((volume, pool, { pod }) => {
    if (!leads(pool)) return;
    queue.add(volume.name);
    // A pod that has started is the evidence that quarantined disks wait for.
    const { disks } = index.of(pool);
    if (!pod?.progress.started) return;
    for (const disk of disks.all('returning')) if (disks.entry(disk)?.state === 'quarantined') queue.add(disk.name);
  });
  volumes.onChange((volume, { before, after }) => {
    if (after?.phase !== 'Released') released.delete(volume.name);
    else if (before?.phase === 'Bound') released.set(volume.name, volume.seen);
    if (!after) nodeGone.delete(volume.name);
  });

  async function reconcile(name: string): Promise<Wait> {
    const volume = volumes.get(name);
    const owner = volume && ownerOf(informers, volume.className);
    if (!owner || !leads(owner.pool)) return wait();
    const state = index.of(owner.pool);
    try {
      const result = await advance(volume, owner);
      if (volumes.get(name) !== volume) state.refusal = undefined;
      return result;
    } catch (error) {
      // RBAC cannot tell whether an admission policy, such as that of confineToPools, lets us write.
      if (failedWith(error, 403) && error.message.includes('persistentvolumes ')) state.refusal = error.message;
      throw error;
    }
  }

  async function advance(volume: Volume, owner: ClassOwner): Promise<Wait> {
    const { pool } = owner;
    const { name } = volume;
    // A job that passed while we were starting up should still get its snapshot.
    if (pool.snapshots && snapshots.state === 'loading') return wait(clock.now() + REQUEUE_AFTER);
    const input = inputFor(volume, pool);
    const decision = decideVolume(volume, owner, input, clock.now());
    switch (decision.action) {
      case 'wait':
        return decision;
      case 'report': {
        const message = `Pool ${pool.name} ${decision.reason === 'Stuck' ? 'waits for' : 'leaves alone'} ${name}: ${decision.why}.`;
        runtime.events.record(VOLUMES, volume, { type: 'Warning', reason: decision.reason, message });
        return wait(decision.until ?? Infinity);
      }
      case 'label':
        await volumes.patch(volume, poolLabelPatch(volume, pool));
        return wait();
      case 'record-result':
        await volumes.patch(volume, resultPatch(volume, pool, decision.result, clock.now()));
        return wait();
      case 'annotate-pod': {
        const annotations = { [CLONED_FROM_ANNOTATION]: volume.clone?.taken };
        await access.using(decision.pod.namespace, pods.patch(decision.pod, { metadata: { annotations } }));
        return wait();
      }
    }

    const nodeIsBack = decision.action === 'retire' && decision.reason === 'NodeGone' && (await hasNode(volume));
    if (nodeIsBack || !(await isConfirmedFree(deps, volume, decision.action === 'park')))
      return wait(clock.now() + REQUEUE_AFTER);
    if (!leads(pool)) return wait();
    if (decision.action === 'retire') await retire(deps, volume, pool, decision.reason);
    else if (decision.action === 'make-available') await makeAvailable(volume, pool, input);
    // Another disk may have been parked during the live reads.
    else if (nextSnapshotOf(pool) === input.nextSnapshot) await park(volume, pool);
    else return wait(clock.now());
    return wait();
  }

  function inputFor(volume: Volume, pool: Pool): VolumeInput {
    const state = index.of(pool);
    const job = jobs.observe(volume);
    const node = pinnedNodeOf(volume.topology);
    if (node === undefined || nodes.find('name', node).length > 0) nodeGone.delete(volume.name);
    else if (!nodeGone.has(volume.name)) nodeGone.set(volume.name, clock.now());
    // A pool that is deleted clones nothing, which is no reason for one that retains its disks to lose its spares.
    const known = !pool.deleted && (snapshots.state === 'watching' || pool.cloneFrom === undefined);
    const usable = cloneSourceOf(deps, pool)?.snapshots ?? [];
    const nextSnapshot = nextSnapshotOf(pool);
    const offered = nextSnapshot === 'due' && volume.result === 'passed' && volume.phase === 'Released';
    return {
      ...index.usersOf(volume),
      job,
      nodeGoneSince: nodeGone.get(volume.name),
      snapshots: known ? usable.map(({ name }) => name) : undefined,
      nextSnapshot,
      chosen: offered && choice.accepts(volume, pool, job),
      peers: state.disks.entry(volume)?.state === 'quarantined' ? peersOf(volume, pool, job) : undefined,
    };
  }

  function nextSnapshotOf(pool: Pool): VolumeInput['nextSnapshot'] {
    if (snapshots.state !== 'watching' || !canSnapshot(informers, pool, runtime.namespace)) return undefined;
    const own = { all: snapshots.find('pool', pool.name), usable: usableSnapshots(deps, pool) };
    return isSnapshotDue(pool, index.of(pool), own, clock.now()) ? 'due' : 'early';
  }

  function peersOf(volume: Volume, pool: Pool, { fleet }: Job): VolumeInput['peers'] {
    const { disks, lastStart } = index.of(pool);
    const failedAt = ({ failedStarts }: Volume) => failedStarts.at(-1) ?? 0;
    const failed = disks
      .all('in_use', 'returning', 'idle')
      .filter((disk) => disk.name !== volume.name && failedAt(disk) > 0);
    const ahead = failed.filter(
      (disk) => disks.entry(disk)?.state === 'quarantined' && failedAt(disk) < failedAt(volume),
    );
    return { lastStart: lastStart.get(fleet) ?? 0, failed: failed.length, quarantined: ahead.length };
  }

  function hasNode({ topology }: Volume): Promise<boolean> {
    return live.nodeExists(pinnedNodeOf(topology) ?? '', clock.monotonic());
  }

  async function makeAvailable(volume: Volume, pool: Pool, { job, exitedOn }: VolumeInput): Promise<void> {
    const since = released.get(volume.name);
    await volumes.patch(
      volume,
      makeAvailablePatch(volume, pool, job, clock.now(), exitedOn, deps.starts.recordOf(volume)),
    );
    if (volume.phase !== 'Released' || volume.spare) return;
    const took = since === undefined ? clock.now() - volume.since : clock.monotonic() - since;
    metrics.recycleSeconds.labels(pool.name).observe(took / 1000);
  }

  async function park(volume: Volume, pool: Pool): Promise<void> {
    const state = index.of(pool);
    const before = state.parkedAt;
    state.parkedAt = clock.now();
    const claim = { namespace: runtime.namespace, name: helperName('snapshot', pool, volume.resourceVersion) };
    await volumes
      .patch(
        volume,
        parkPatch(volume, pool, claim, choice.contentsOf(volume), jobs.observe(volume), deps.starts.recordOf(volume)),
      )
      .catch((error: unknown) => {
        state.parkedAt = before;
        throw error;
      });
  }

  return { revisit: (className) => index.reindexClass(className) };
}

export async function retire(deps: PoolDeps, volume: Volume, pool: Pool, reason: Retirement): Promise<void> {
  await deps.informers.volumes.patch(volume, retirePatch(volume, pool, reason));
  if (!volume.retained) return;
  deps.metrics.retirements.labels(pool.name, reason).inc();
  // That happens after every job, and is no news.
  if (reason === 'SingleUse') return;
  const when = volume.phase === 'Bound' ? ` once claim ${volume.claim?.key} is gone` : '';
  const message = `Pool ${pool.name} retired ${volume.name}: ${RETIREMENTS[reason]}. Its driver deletes the disk${when}.`;
  // On the pool, as the volume is about to go.
  deps.runtime.events.record(POOLS, pool, { type: reason === 'CannotStart' ? 'Warning' : 'Normal', reason, message });
}

/**
 * That a disk is free rests on objects being absent from the informers. Whatever we did not see go is read live.
 * @param detached it is not enough that its last pod has exited
 */
async function isConfirmedFree(
  { runtime, live, releases }: PoolDeps,
  volume: Volume,
  detached: boolean,
): Promise<boolean> {
  const { name, claim, seen } = volume;
  const { claimGone, podsGone, exited, neverAttaches } = releases.evidenceFor(volume);
  // No claim holds it, and the guard on the write fails if one has come to.
  if (!claim?.uid || volume.spare) return !detached || neverAttaches || !(await live.isAttached(name, seen));
  const bound = volume.phase === 'Bound';
  const after = bound ? runtime.clock.monotonic() : seen;
  const [claimed, attached, pods] = await Promise.all([
    !bound && !claimGone && live.claimExists(claim.namespace, claim.uid, after),
    !neverAttaches && (detached || !exited) && live.isAttached(name, after),
    podsGone ? [] : live.livePods(claim.namespace, claim.key, after),
  ]);
  return !claimed && !attached && !pods.some((pod) => releases.mayUse(pod, volume));
}
