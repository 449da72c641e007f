import { REQUEUE, wait, type Wait } from '../../kube/requeue';
import type { PoolDeps, PoolReconciler } from '../deps';
import { ownerOf } from '../state/ownership';
import { retire } from '../volume/reconcile';
import { decideScaleDown } from './decide';

/** A busy pool is looked at this often, and not at each change. A job that is about to start gets to a disk first. */
const SCALE_DOWN_INTERVAL = 1000;

/** Retires the disks that are fine in themselves, but too many. */
export function scaleDownReconciler(deps: PoolDeps): PoolReconciler {
  const { runtime, informers, index, leads } = deps;
  const queue = runtime.queue('surplus', reconcile, () => informers.pools.all().map(({ className }) => className));
  const revisit = (className: string) => queue.addAfter(className, SCALE_DOWN_INTERVAL);
  index.onChange((_, pool) => leads(pool) && revisit(pool.className));
  informers.pools.onChange(({ className }) => revisit(className));

  async function reconcile(className: string): Promise<Wait> {
    const pool = ownerOf(informers, className)?.pool;
    if (!pool || !leads(pool)) return wait();
    const state = index.of(pool);
    const decision = decideScaleDown(pool, state.disks, state.demand(pool), runtime.clock.now());
    if (decision.action === 'wait') return decision;
    await retire(deps, decision.volume, pool, decision.reason);
    return REQUEUE;
  }

  return { revisit };
}
