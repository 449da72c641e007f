import { REQUEUE_AFTER, wait, type Wait } from '../kube/requeue';
import { isDeepStrictEqual } from 'node:util';
import { DISKS_FINALIZER } from '../../lib/api/labels';
import { at, type Context, type Reconciler } from './context';
import { classProblem, ownerOf, type Problem, whyNotOurs } from './ownership';
import { isDraining, type Pool, POOLS } from './pool';
import { statusOf } from './status';
import { trimVolume, VOLUMES } from './volume';

const STATUS_INTERVAL = 5000;

/** How long a deleted pool waits for its driver. Retired disks need nothing more from us, and it may be gone too. */
const DRIVER_WAIT = 60_000;

/** Keeps each pool's status and finalizer. */
export function tendPools({ runtime, caches, ledger, rights, leads }: Context): Reconciler {
  const { pools, classes } = caches;
  /** When each pool's status may next be written. */
  const quietUntil = new Map<string, number>();
  const queue = runtime.queue('pools', reconcile, () => pools.all().map(({ name }) => name));
  const revisit = (className: string) => {
    for (const { name } of pools.find('class', className)) queue.add(name);
  };
  ledger.onChange((_, pool) => {
    if (leads(pool)) queue.addAfter(pool.name, isDraining(pool) ? 0 : (at(quietUntil.get(pool.name)) ?? 0));
  });
  pools.onChange(({ name }, { after }) => (after ? queue.add(name) : quietUntil.delete(name)));
  rights.onDoubt((namespace) => {
    for (const { name, namespaces } of pools.all()) if (namespaces.includes(namespace)) queue.add(name);
  });

  async function reconcile(name: string): Promise<Wait> {
    const pool = pools.get(name);
    if (!pool || !leads(pool)) return wait();
    const held = pool.finalizers.includes(DISKS_FINALIZER);
    if (pool.deleted) return held ? drain(pool, pool.deleted) : wait();
    if (held !== pool.deletesDisks) return setFinalizer(pool, pool.deletesDisks);

    const problem = classProblem(pool, classes.get(pool.className), pools.find('class', pool.className));
    const checked = problem ? { problem } : await rights.check(pool);
    return wait(Math.min(await report(pool, checked.problem), checked.again ?? Infinity));
  }

  async function drain(pool: Pool, deleted: number): Promise<Wait> {
    if (!pool.deletesDisks) return setFinalizer(pool, false);
    const { inventory } = ledger.accountOf(pool);
    const kept = inventory.busy + inventory.count('idle');
    const driverHasUntil = deleted + DRIVER_WAIT;
    const deleting = Date.now() < driverHasUntil && inventory.all('retiring').some(({ phase }) => phase !== 'Bound');
    if (kept === 0 && !deleting)
      return (await keepsDisks(pool)) ? wait(Date.now() + REQUEUE_AFTER) : setFinalizer(pool, false);

    const message = 'The pool goes when its disks have. A disk in use goes when its job ends.';
    return wait(Math.min(await report(pool, { reason: 'Deleting', message }), deleting ? driverHasUntil : Infinity));
  }

  /** Past the cache, because a disk that it misses would be kept for ever. */
  async function keepsDisks({ name, className }: Pool): Promise<boolean> {
    const owner = ownerOf(caches, className);
    if (owner?.pool.name !== name) return false;
    for await (const { items } of runtime.client.pages(VOLUMES)) {
      const disks = items.flatMap((raw) => trimVolume(raw) ?? []).filter((volume) => volume.className === className);
      if (disks.some((volume) => volume.retained && !whyNotOurs(volume, owner))) return true;
    }
    return false;
  }

  async function setFinalizer(pool: Pool, wanted: boolean): Promise<Wait> {
    const others = pool.finalizers.filter((finalizer) => finalizer !== DISKS_FINALIZER);
    if (leads(pool))
      await pools.patch(pool, { metadata: { finalizers: wanted ? [...others, DISKS_FINALIZER] : others } });
    return wait();
  }

  /** Resolves to the time at which to try again, if it is too soon. */
  async function report(pool: Pool, problem: Problem | undefined): Promise<number> {
    const now = Date.now();
    const account = ledger.accountOf(pool);
    // Until we have watched a pool for a whole idleTimeout, every disk that it came with counts as needed.
    // Those are not known until the class is the pool's.
    const owns = ownerOf(caches, pool.className)?.pool.uid === pool.uid;
    if (owns && !pool.status.demand)
      account.noteDemand(pool, account.inventory.busy + account.inventory.count('idle'), now);
    const fields = Object.entries(statusOf(pool, account, problem, now));
    const wanted = Object.fromEntries(fields.filter(([, value]) => value !== undefined));
    if (isDeepStrictEqual(wanted, pool.status) || !leads(pool)) return Infinity;
    const quiet = quietUntil.get(pool.name) ?? 0;
    if (now < quiet) return quiet;

    quietUntil.set(pool.name, now + STATUS_INTERVAL);
    await pools.patch(pool, { status: Object.fromEntries(fields.map(([field, value]) => [field, value ?? null])) });
    if (problem && !pool.deleted) runtime.events.record(POOLS, pool, { type: 'Warning', ...problem });
    return Infinity;
  }

  return { revisit };
}
