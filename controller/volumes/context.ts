import type { Runtime } from '../kube/runtime';
import type { Caches } from './caches';
import type { Census } from './census';
import type { Ledger } from './ledger';
import type { Metrics } from './metrics';
import type { Pool } from './pool';
import type { Rights } from './rights';
import type { Witness } from './witness';

/** What the reconcilers of pools share. */
export interface Context {
  readonly runtime: Runtime;
  readonly caches: Caches;
  readonly witness: Witness;
  readonly census: Census;
  readonly ledger: Ledger;
  readonly metrics: Metrics;
  readonly rights: Rights;
  /** Whether this replica may act for a pool. Ask again after every `await`. */
  readonly leads: (pool: Pool) => boolean;
}

/** A reconciler's part in a pool. */
export interface Reconciler {
  /** Looks at everything of a class again: its pool has changed, or this replica has come to lead it. */
  readonly revisit: (className: string) => void;
}

/** A reconcile's result for looking again at a time, which may be never. */
export function at(time = Infinity): number | undefined {
  return time === Infinity ? undefined : Math.max(0, time - Date.now());
}
