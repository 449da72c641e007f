import { REQUEUE, wait, type Wait } from '../../kube/requeue';
import { keyOf } from '../../kube/resource';
import type { PoolDeps, PoolReconciler } from '../deps';
import { helperClaim, helperName } from '../model/helper';
import type { Pool } from '../model/pool';
import { ownerOf } from '../state/ownership';
import { classForHelper, cloneSourceOf, snapshotProblem } from '../state/snapshots';
import { retire } from '../volume/reconcile';
import { decideSpares } from './decide';

/** A busy pool is looked at this often, and not at each change. */
const SPARES_INTERVAL = 500;

/** Starts clones ahead of demand. The clone reconciler moves each into the pool when it is made. */
export function sparesReconciler(deps: PoolDeps): PoolReconciler {
  const { runtime, informers, index, access, leads } = deps;
  const { clock, namespace } = runtime;
  const { pools, claims, volumes, nodes } = informers;
  const queue = runtime.queue('spares', reconcile, () => pools.all().map(({ className }) => className));
  const add = (pool: Pool | undefined) => pool?.spares && queue.addAfter(pool.className, SPARES_INTERVAL);
  index.onChange((_, pool) => add(pool));
  claims.onChange(({ helper }) => helper && add(pools.get(helper.pool)));
  nodes.onChange((_, { before, after }) => before?.taints.length !== after?.taints.length && pools.all().forEach(add));

  async function reconcile(className: string): Promise<Wait> {
    const pool = ownerOf(informers, className)?.pool;
    if (!pool?.spares || !leads(pool) || snapshotProblem(informers, pool, namespace)) return wait();
    const snapshots = cloneSourceOf(deps, pool)?.snapshots ?? [];
    const [source] = volumes.find('claim', keyOf({ namespace, name: snapshots[0]?.name ?? '' }));
    const workClass = classForHelper(informers, pool, snapshots[0]);
    const input = {
      state: index.of(pool),
      helpers: claims
        .find('helperOf', pool.name)
        .filter(({ heldBy, volumeName = '' }) => !heldBy && volumes.get(volumeName)?.className !== className),
      snapshots,
      nodes: nodes.all(),
      allowed: workClass?.topology,
      sourceTopology: source?.topology,
    };
    const decision = decideSpares(pool, input, clock.now());
    if (decision.action === 'wait') return decision;
    if (decision.action === 'retire') {
      await retire(deps, decision.volume, pool, 'OutOfReach');
      return REQUEUE;
    }

    const refOf = (slot: number) => ({ namespace, name: helperName('spare', pool, slot) });
    let slot = 0;
    while (claims.get(keyOf(refOf(slot)))) slot++;
    const traits = { bytes: pool.bytes, accessModes: ['ReadWriteOnce'], block: false, attributesClass: undefined };
    const { snapshot, node } = decision;
    const helper = helperClaim(refOf(slot), pool, { traits, workClass, snapshot, node: node.name });
    await access.using(namespace, claims.create(helper));
    return REQUEUE;
  }

  return { revisit: (className) => pools.find('class', className).forEach(add) };
}
