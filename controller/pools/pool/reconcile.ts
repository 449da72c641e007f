import { DISKS_FINALIZER } from '../../../lib/api/labels';
import { REQUEUE_AFTER, wait, type Wait } from '../../kube/requeue';
import { readyIn, StatusWriter } from '../../status';
import { current } from '../clone/blame';
import { restoreDeadline } from '../clone/restores';
import type { PoolDeps, PoolReconciler } from '../deps';
import { volumeOf } from '../informers';
import type { Claim } from '../model/claim';
import { isDraining, type Pool, POOLS } from '../model/pool';
import { toVolume, VOLUMES } from '../model/volume';
import { classProblem, type NotReady, ownerOf, whyNotOurs } from '../state/ownership';
import { cloneSourceOf, snapshotExists, snapshotProblem } from '../state/snapshots';
import { driverProblem, snapshotControllerProblem } from './add-ons';
import { troublesOf } from './conditions';
import { decidePool, PROVISIONING_WAIT } from './decide';
import { poolStatusOf } from './status';

const STATUS_INTERVAL = 5000;

const DELETING = {
  reason: 'Deleting',
  message:
    'The pool goes when its disks have. A disk in use goes when its job ends, and one that the driver is still making or restoring when it is made.',
};

/** Keeps each pool's status and finalizer. */
export function poolReconciler(deps: PoolDeps): PoolReconciler {
  const { runtime, informers, index, access, leads } = deps;
  const { clock, namespace: ownNamespace } = runtime;
  const { pools, classes, claims, snapshots, drivers } = informers;
  const statuses = new StatusWriter<Pool>(pools, clock, STATUS_INTERVAL);
  const queue = runtime.queue('pools', reconcile, () => pools.all().map(({ name }) => name));
  const revisit = (className: string) => {
    for (const { name } of pools.find('class', className)) queue.add(name);
  };
  const soon = (pool: Pool | undefined) =>
    pool && leads(pool) && queue.addAfter(pool.name, pool.deleted ? 0 : statuses.delay(pool.name));
  index.onChange((volume, pool) => {
    index.of(pool).provisioning.delete(volume.claim?.uid ?? '');
    soon(pool);
  });
  snapshots.onChange(({ pool }) => [pools.get(pool), ...pools.find('cloneFrom', pool)].forEach(soon));
  claims.onChange((claim) => {
    if (claim.helper) soon(pools.get(claim.helper.pool));
    else for (const pool of pools.find('class', claim.className)) noteProvisioning(claim, pool);
  });
  pools.onChange(({ name }, { after }) => after && queue.add(name));
  drivers.onChange(() => pools.all().forEach(soon));
  access.onInvalidate((namespace) => {
    for (const { name, namespaces } of pools.all())
      if (namespace === ownNamespace || namespaces.includes(namespace)) queue.add(name);
  });

  /** A claim that has a node, or an Immediate class, is the only sign of a disk that the driver is still making. */
  function noteProvisioning(claim: Claim, pool: Pool): void {
    const { provisioning } = index.of(pool);
    const now = clock.now();
    const asked = claim.selectedNode !== undefined || classes.get(pool.className)?.waitsForConsumer === false;
    const made = volumeOf(informers, claim) !== undefined;
    if (pool.deleted) soon(pool);
    provisioning.delete(claim.uid);
    if (asked && !claim.volumeName && !claim.wantsClone && !made) provisioning.set(claim.uid, now);
    // The oldest come first.
    for (const [uid, seen] of provisioning) {
      if (now < seen + PROVISIONING_WAIT) break;
      provisioning.delete(uid);
    }
  }

  async function reconcile(name: string): Promise<Wait> {
    const pool = pools.get(name);
    if (!pool || !leads(pool)) return wait();
    if (pool.deleted && snapshots.state === 'loading') return wait(clock.now() + REQUEUE_AFTER);
    const own = snapshots.find('pool', name);
    // The garbage collector deletes the snapshots with the pool, so it also waits for other pools' restores of them.
    const restores = isDraining(pool) ? own.flatMap((snapshot) => claims.find('restores', snapshot.name)) : [];
    const input = {
      state: index.of(pool),
      claimPending: claims.find('provisioning', pool.className).length > 0,
      helpers: [...claims.find('helperOf', name), ...restores].map((claim) => ({
        claim,
        deadline: restoreDeadline(informers, claim, pool),
        awaited: claims.get(claim.helper?.forClaim ?? '')?.wantsClone === true,
      })),
      snapshots: own,
    };
    const decision = decidePool(pool, input, clock.now());
    switch (decision.action) {
      case 'wait':
        return decision;
      case 'set-finalizer':
        return setFinalizer(pool, decision.present);
      case 'finish-deletion':
        return pool.deletesDisks && (await keepsDisks(pool))
          ? wait(clock.now() + REQUEUE_AFTER)
          : setFinalizer(pool, false);
      case 'report-deletion':
        return wait((await report(pool, DELETING)).until, decision.until);
      case 'report': {
        const problem = classProblem(pool, classes.get(pool.className), pools.find('class', pool.className));
        const checked = problem ? { problem } : await access.check(pool);
        const { refusal } = input.state;
        const refused = refusal === undefined ? undefined : { reason: 'VolumesRefused', message: refusal };
        const noDriver = driverProblem(informers, pool);
        const noSnapshots =
          snapshotProblem(informers, pool, ownNamespace) ?? snapshotControllerProblem(own, clock.now());
        const { until } = await report(pool, checked.problem ?? noDriver ?? refused ?? noSnapshots);
        // No listener tells of a refused write, a node's new driver, the snapshot CRDs, or that something is late.
        const { disks, failedStarts } = input.state;
        const active = disks.busy + failedStarts.length + input.helpers.length > 0;
        return wait(
          until,
          checked.again ?? Infinity,
          pool.cloneFrom || active || noDriver ? clock.now() + STATUS_INTERVAL : Infinity,
        );
      }
    }
  }

  /** A live read, because a disk that the informer has missed would be kept for ever. */
  async function keepsDisks({ name, className }: Pool): Promise<boolean> {
    const owner = ownerOf(informers, className);
    if (owner?.pool.name !== name) return false;
    for await (const { items } of runtime.client.pages(VOLUMES)) {
      const disks = items.flatMap((raw) => toVolume(raw, 0) ?? []).filter((volume) => volume.className === className);
      if (disks.some((volume) => volume.retained && !whyNotOurs(volume, owner))) return true;
    }
    return false;
  }

  async function setFinalizer(pool: Pool, present: boolean): Promise<Wait> {
    const others = pool.finalizers.filter((finalizer) => finalizer !== DISKS_FINALIZER);
    const finalizers = present ? [...others, DISKS_FINALIZER] : others;
    if (leads(pool)) await pools.patch(pool, { metadata: { finalizers } });
    return wait();
  }

  async function report(pool: Pool, problem: NotReady | undefined): Promise<Wait> {
    const now = clock.now();
    const state = index.of(pool);
    // Until we have watched a pool for a whole idleTimeout, every disk that it came with counts as needed.
    // Those are not known until the class is the pool's.
    const owns = ownerOf(informers, pool.className)?.pool.uid === pool.uid;
    if (owns && !pool.status.demand) state.noteDemand(pool, state.disks.busy + state.disks.count('idle'), now);
    if (!leads(pool)) return wait();
    const ownsClass = classes.get(pool.className) && owns;
    const clonable = cloneSourceOf(deps, pool)?.snapshots ?? [];
    state.failedStarts = current(state.failedStarts, (name) => snapshotExists(deps, name), now);
    const troubles = troublesOf({
      pool,
      namespace: ownNamespace,
      failedStarts: state.failedStarts,
      helpers: claims.find('helperOf', pool.name),
      own: snapshots.find('pool', pool.name),
      clonable,
      now,
    });
    for (const { reason, message } of troubles)
      runtime.events.record(POOLS, pool, { type: 'Warning', reason, message });
    const written = await statuses.write(
      pool,
      poolStatusOf(pool, { state, problem, troubles, ownsClass, snapshots: clonable }, now),
    );
    const reported = readyIn(pools.get(pool.name)?.status ?? {})?.reason === problem?.reason;
    if (problem && reported && !pool.deleted) runtime.events.record(POOLS, pool, { type: 'Warning', ...problem });
    return written;
  }

  return { revisit };
}
