import { DISKS_FINALIZER } from '../../../lib/api/labels';
import { REQUEUE_AFTER, wait, type Wait } from '../../kube/requeue';
import { readyIn, StatusWriter } from '../../status';
import type { PoolDeps, PoolReconciler } from '../deps';
import { isDraining, type Pool, POOLS } from '../model/pool';
import { toVolume, VOLUMES } from '../model/volume';
import { classProblem, type NotReady, ownerOf, whyNotOurs } from '../state/ownership';
import { decidePool, poolStatusOf } from './decide';

const STATUS_INTERVAL = 5000;

const DELETING = {
  reason: 'Deleting',
  message: 'The pool goes when its disks have. A disk in use goes when its job ends.',
};

/** Keeps each pool's status and finalizer. */
export function poolReconciler({ runtime, informers, index, access, leads }: PoolDeps): PoolReconciler {
  const { clock } = runtime;
  const { pools, classes } = informers;
  const statuses = new StatusWriter<Pool>(pools, clock, STATUS_INTERVAL);
  const queue = runtime.queue('pools', reconcile, () => pools.all().map(({ name }) => name));
  const revisit = (className: string) => {
    for (const { name } of pools.find('class', className)) queue.add(name);
  };
  index.onChange((_, pool) => {
    if (leads(pool)) queue.addAfter(pool.name, isDraining(pool) ? 0 : statuses.delay(pool.name));
  });
  pools.onChange(({ name }, { after }) => after && queue.add(name));
  access.onInvalidate((namespace) => {
    for (const { name, namespaces } of pools.all()) if (namespaces.includes(namespace)) queue.add(name);
  });

  async function reconcile(name: string): Promise<Wait> {
    const pool = pools.get(name);
    if (!pool || !leads(pool)) return wait();
    const decision = decidePool(pool, index.of(pool).disks, clock.now());
    switch (decision.action) {
      case 'wait':
        return decision;
      case 'set-finalizer':
        return setFinalizer(pool, decision.present);
      case 'finish-deletion':
        return (await keepsDisks(pool)) ? wait(clock.now() + REQUEUE_AFTER) : setFinalizer(pool, false);
      case 'report-deletion':
        return wait((await report(pool, DELETING)).until, decision.until);
      case 'report': {
        const problem = classProblem(pool, classes.get(pool.className), pools.find('class', pool.className));
        const checked = problem ? { problem } : await access.check(pool);
        return wait((await report(pool, checked.problem)).until, checked.again ?? Infinity);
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
    const written = await statuses.write(pool, poolStatusOf(pool, state, problem, now));
    const reported = readyIn(pools.get(pool.name)?.status ?? {})?.reason === problem?.reason;
    if (problem && reported && !pool.deleted) runtime.events.record(POOLS, pool, { type: 'Warning', ...problem });
    return written;
  }

  return { revisit };
}
