import { wait, type Wait } from '../../kube/requeue';
import type { Claim } from '../model/claim';
import type { Pool } from '../model/pool';

/** Holds a deleted claim while any pod names it, even one that has ended and is kept only for its logs. */
export const PROTECTION = 'kubernetes.io/pvc-protection';

/** What the informers say about a claim. */
export interface ClaimUsers {
  readonly statefulSet: string | undefined;
  /** The uid of the unfinished run that has the name of the claim's run. */
  readonly run: string | undefined;
  readonly pods: number;
}

export type ClaimDecision = Wait | { readonly action: 'label' | 'delete' | 'unprotect' };

/** What a claim on a pool's class needs next. */
export function decideClaim({ origin, namespace, heldBy }: Claim, pool: Pool, users: ClaimUsers): ClaimDecision {
  if (!pool.namespaces.includes(namespace)) return wait();
  if (origin?.kind === 'RunnerSet' && !heldBy) {
    if (users.statefulSet) return origin.statefulSet === users.statefulSet ? wait() : { action: 'label' };
    return users.pods > 0 ? wait() : { action: 'delete' };
  }
  if (origin?.kind === 'PipelineRun' && origin.pool === pool.name) {
    if (users.pods > 0 || isItsRun(users.run, origin)) return wait();
    if (!heldBy) return { action: 'delete' };
    return heldBy.includes(PROTECTION) ? { action: 'unprotect' } : wait();
  }
  return wait();
}

/** A claim without an owner knows its run only by name. */
function isItsRun(run: string | undefined, { uid = run }: { readonly uid?: string }): boolean {
  return run !== undefined && run === uid;
}
