import { EPOCH_ANNOTATION, POOL_LABEL } from '../../../lib/api/labels';
import { REQUEUE, REQUEUE_AFTER, wait, type Wait } from '../../kube/requeue';
import { keyOf } from '../../kube/resource';
import type { PoolDeps, PoolReconciler } from '../deps';
import { helperClaim } from '../model/helper';
import { ownerReferenceTo, type Pool, POOLS } from '../model/pool';
import { SNAPSHOTS } from '../model/snapshot';
import { canSnapshot } from '../state/snapshots';
import { DELETE_WITH_CLAIM, handOverPatch } from '../volume/patches';
import { decideSnapshots, type SnapshotDecision, type SnapshotInput } from './decide';

/** Snapshots each parked disk, and deletes the snapshots that are old or have failed. */
export function snapshotReconciler({ runtime, informers, index, access, metrics, leads }: PoolDeps): PoolReconciler {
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
  const readySince = new Map<string, number>();
  snapshots.onChange(({ name, pool }, { before, after }) => {
    if (!after?.ready) readySince.delete(name);
    else if (!before?.ready) readySince.set(name, clock.now());
    queue.add(pool);
  });

  async function reconcile(name: string): Promise<Wait> {
    const pool = pools.get(name);
    if (!pool || !leads(pool)) return wait();
    const input = inputFor(pool);
    const decision = decideSnapshots(pool, input, clock.now());
    // No event tells that the snapshots can be listed again.
    if (decision.action === 'wait')
      return input.snapshots ? decision : wait(decision.until, clock.now() + REQUEUE_AFTER);
    await access.using(namespace, carryOut(decision, pool));
    // A deleted object is in the informer until its watch tells of it, and that brings the pool back.
    return decision.action === 'delete' || decision.action === 'delete-claim' ? wait() : REQUEUE;
  }

  function inputFor(pool: Pool): SnapshotInput {
    const { disks } = index.of(pool);
    const holders = claims.find('helperOf', pool.name).filter(({ helper }) => helper?.role === 'snapshot');
    const own = snapshots.find('pool', pool.name);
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
      snapshots: snapshots.state === 'loading' || snapshots.state === 'broken' ? undefined : own,
      restoring: own.map(({ name }) => name).filter((name) => claims.find('restores', name).length > 0),
      readySince,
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
        const { claim, epoch = '' } = decision.volume;
        const labels = { [POOL_LABEL]: pool.name };
        return snapshots.create({
          metadata: {
            name: claim?.name,
            namespace,
            labels,
            annotations: { [EPOCH_ANNOTATION]: epoch },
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
