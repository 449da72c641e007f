// Which scopes a full disk drops.
import { type Amount, RESOURCES, type ScopeRecord } from './records';
import { isForkScope } from './scope';

/** Every pod reads every scope's record as it starts, and each fork makes a scope. */
export const MOST_SCOPES = 200;

export interface Usage {
  readonly used: Amount;
  readonly free: Amount;
}

/** How full a disk is, by whichever resource is nearer to its end. Some filesystems do not count inodes. */
export function percentUsed({ used, free }: Usage): number {
  return Math.max(...RESOURCES.map((each) => (used[each] > 0 ? (100 * used[each]) / (used[each] + free[each]) : 0)));
}

/** The scope that was used longest ago goes first. But forks' go before all others, or they would crowd those out. */
export function evictionOrder(scopes: readonly ScopeRecord[]): ScopeRecord[] {
  return scopes.toSorted((a, b) => +isForkScope(b.id) - +isForkScope(a.id) || a.lastUsed - b.lastUsed);
}

/**
 * The scopes to drop before a job, by their estimated sizes, so that the job waits neither for files to be counted nor
 * for them to be deleted.
 *
 * @param hasTrash files are still being deleted, which explains whatever the scopes' sizes do not
 */
export function evictions(
  scopes: readonly ScopeRecord[],
  usage: Usage,
  limit: number,
  hasTrash: boolean,
): ScopeRecord[] {
  const order = evictionOrder(scopes);
  const dropped = new Set(order.slice(0, -MOST_SCOPES));
  const newest = scopes.toSorted((a, b) => a.lastUsed - b.lastUsed).at(-1);
  for (const resource of RESOURCES) {
    const used = usage.used[resource];
    const allowed = ((used + usage.free[resource]) * limit) / 100;
    if (used <= allowed) continue;
    const estimated = scopes.reduce((sum, scope) => sum + scope[resource], 0);
    const unexplained = hasTrash ? 0 : Math.max(0, used - estimated);
    const sizeOf = (scope: ScopeRecord) =>
      scope[resource] * Math.min(1, used / (estimated || 1)) + (scope === newest ? unexplained : 0);
    const kept = () => order.reduce((sum, scope) => sum + (dropped.has(scope) ? 0 : sizeOf(scope)), 0);
    // One that is too large by itself would push out all others, and then go too.
    for (const scope of order) if (sizeOf(scope) > allowed) dropped.add(scope);
    for (const scope of order) if (kept() > allowed) dropped.add(scope);
  }
  return [...dropped];
}
