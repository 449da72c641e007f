import { CONTENTS_ANNOTATION, DISCARD_ANNOTATION, EPOCH_ANNOTATION, POOL_LABEL } from '../../../lib/api/labels';
import { REQUEUE, REQUEUE_AFTER, wait, type Wait } from '../../kube/requeue';
import { keyOf } from '../../kube/resource';
import type { PoolDeps, PoolReconciler } from '../deps';
import { CLAIMS, toClaim } from '../model/claim';
import { helperClaim } from '../model/helper';
import { ownerReferenceTo, type Pool, POOLS } from '../model/pool';
import { type Snapshot, SNAPSHOTS } from '../model/snapshot';
import { canSnapshot, usableSnapshots } from '../state/snapshots';
import { DELETE_WITH_CLAIM, handOverPatch } from '../volume/patches';
import { decideSnapshots, type SnapshotDecision, type SnapshotInput, unwantedAmong } from './decide';

/** Snapshots each parked disk, and deletes the snapshots that are old or have failed. */
export function snapshotReconciler(deps: PoolDeps): PoolReconciler {
  const { runtime, informers, index, access, metrics, leads } = deps;
  const { clock, namespace } = runtime;
  const { pools, claims, volumes, snapshots } = informers;
  const queue = runtime.queue('snapshots', reconcile, () => pools.all().map(({ name }) => name));
  index.onChange((volume, pool) => volume.className === pool.workClassName && queue.add(pool.name));
  claims.onChange(({ helper }) => {
    if (!helper) return;
    queue.add(helper.pool);
    const source = snapshots.get(keyOf({ namespace, name: helper.clone?.snapshot ?? '' }))?.pool;
    if (source) queue.add(source);
  });
  /** By uid: when we first saw each snapshot be unwanted, fail, or have a status. A restart only makes a time limit longer. */
  const [unwantedSince, failingSince] = [new Map<string, number>(), new Map<string, number>()];
  const answeredSince = new Map<string, number>();
  snapshots.onChange(({ uid, pool }, { after }) => {
    if (!after) for (const times of [unwantedSince, failingSince, answeredSince]) times.delete(uid);
    queue.add(pool);
  });

  function since(times: Map<string, number>, { uid }: Snapshot, holds: boolean): number | undefined {
    if (!holds) times.delete(uid);
    else if (!times.has(uid)) times.set(uid, clock.now());
    return times.get(uid);
  }

  async function reconcile(name: string): Promise<Wait> {
    const pool = pools.get(name);
    if (!pool || !leads(pool)) return wait();
    const input = inputFor(pool);
    const decision = decideSnapshots(pool, input, clock.now());
    // No event tells that the snapshots can be listed again.
    if (decision.action === 'wait')
      return input.snapshots ? decision : wait(decision.until, clock.now() + REQUEUE_AFTER);
    if (decision.action === 'delete' && ((await isBeingRestored(decision.snapshot)) || !leads(pool)))
      return wait(clock.now() + REQUEUE_AFTER);
    await access.using(namespace, carryOut(decision, pool));
    // A deleted object is in the informer until its watch tells of it, and that brings the pool back.
    return decision.action === 'delete' || decision.action === 'delete-claim' ? wait() : REQUEUE;
  }

  /** A live read, because the informer may not have the helper claim yet, and its disk would be orphaned. */
  async function isBeingRestored({ name }: Snapshot): Promise<boolean> {
    for await (const { items } of runtime.client.pages(CLAIMS, { namespace })) {
      if (items.some((raw) => toClaim(raw, namespace).helper?.clone?.snapshot === name)) return true;
    }
    return false;
  }

  function inputFor(pool: Pool): SnapshotInput {
    const { disks } = index.of(pool);
    const holders = claims.find('helperOf', pool.name).filter(({ helper }) => helper?.role === 'snapshot');
    const own = snapshots.find('pool', pool.name);
    const unwanted = unwantedAmong(pool, { all: own, usable: usableSnapshots(deps, pool) });
    const seen = own.map((snapshot) => ({
      snapshot,
      unwantedSince: since(unwantedSince, snapshot, unwanted.includes(snapshot)),
      // An error stays in the status of a snapshot that has since been cut, and is only being uploaded.
      failingSince: since(failingSince, snapshot, snapshot.error !== undefined && !snapshot.cut),
      answeredSince: since(answeredSince, snapshot, snapshot.answered),
      restoring: claims.find('restores', snapshot.name).length > 0,
    }));
    return {
      parked: disks.all('parked').map((volume) => ({
        volume,
        since: disks.entry(volume)?.since ?? 0,
        claim: claims.get(volume.claim?.key ?? ''),
      })),
      strays: holders.filter((claim) => {
        const volume = volumes.get(claim.volumeName ?? '');
        return claim.lost || (volume !== undefined && !claim.bound && volume.claim?.key !== keyOf(claim));
      }),
      snapshots: snapshots.state === 'loading' || snapshots.state === 'broken' ? undefined : seen,
      willing: pool.snapshots !== undefined && !pool.deleted,
      able: canSnapshot(informers, pool, namespace),
    };
  }

  async function carryOut(decision: Exclude<SnapshotDecision, Wait>, pool: Pool): Promise<void> {
    // With this owner, the snapshots go with the pool even if our RBAC goes first.
    const ownerReferences = pool.deletesDisks ? [ownerReferenceTo(pool)] : [];
    switch (decision.action) {
      case 'unpark':
        await volumes.patch(decision.volume, handOverPatch(decision.volume, pool, undefined, undefined));
        return reportFailure(pool, decision.volume.claim?.name, decision.failure);
      case 'create-claim': {
        const { volume } = decision;
        const ref = { namespace, name: volume.claim?.name ?? '' };
        return claims.create(helperClaim(ref, pool, { traits: volume, volumeName: volume.name }));
      }
      case 'delete-with-claim':
        return volumes.patch(decision.volume, DELETE_WITH_CLAIM);
      case 'take': {
        const { claim, contents, epoch = '' } = decision.volume;
        const labels = { [POOL_LABEL]: pool.name };
        return snapshots.create({
          metadata: {
            name: claim?.name,
            namespace,
            labels,
            annotations: { [EPOCH_ANNOTATION]: epoch, ...(contents && { [CONTENTS_ANNOTATION]: contents }) },
            ownerReferences,
          },
          spec: {
            volumeSnapshotClassName: pool.snapshots?.className,
            source: { persistentVolumeClaimName: claim?.name },
          },
        });
      }
      case 'own-claim': {
        const { name, uid } = decision.snapshot;
        const owner = { apiVersion: SNAPSHOTS.apiVersion, kind: SNAPSHOTS.kind, name, uid };
        return claims.patch(decision.claim, { metadata: { ownerReferences: [owner] } });
      }
      case 'delete-claim':
        if (await claims.delete(decision.claim)) reportFailure(pool, decision.claim.name, decision.failure);
        return;
      case 'set-owner':
        return snapshots.patch(decision.snapshot, { metadata: { ownerReferences } });
      case 'discard': {
        const { snapshot } = decision;
        await snapshots.patch(snapshot, { metadata: { annotations: { [DISCARD_ANNOTATION]: 'true' } } });
        const message = `Pool ${pool.name} deletes snapshot ${snapshot.name} and its unused clones: someone discarded or purged its disk, or changed the epoch.`;
        return runtime.events.record(POOLS, pool, { type: 'Normal', reason: 'SnapshotDiscarded', message });
      }
      case 'delete':
        if (await snapshots.delete(decision.snapshot)) reportFailure(pool, decision.snapshot.name, decision.failure);
    }
  }

  function reportFailure(pool: Pool, snapshot: string | undefined, failure: string | undefined): void {
    if (failure === undefined) return;
    metrics.snapshotFailures.labels(pool.name).inc();
    const message = `Pool ${pool.name} gave up on snapshot ${snapshot}, and the previous one stays in use: ${failure}`;
    runtime.events.record(POOLS, pool, { type: 'Warning', reason: 'SnapshotFailed', message });
  }

  return { revisit: (className) => pools.find('class', className).forEach(({ name }) => queue.add(name)) };
}
