import type { Runtime } from '../kube/runtime';
import type { PoolInformers } from './informers';
import type { LiveReader } from './state/live-reader';
import type { PoolIndex } from './state/pool-index';
import type { PoolMetrics } from './metrics';
import type { Pool } from './model/pool';
import type { AccessChecker } from './state/access-checker';
import type { ReleaseTracker } from './state/release-tracker';
import type { Starts } from './starts';
import type { JobTracker } from './state/job-tracker';
import type { NodeRoom } from './state/node-room';
import type { Reservations } from './state/reservations';

/** What the reconcilers of pools share. */
export interface PoolDeps {
  readonly runtime: Runtime;
  readonly informers: PoolInformers;
  readonly releases: ReleaseTracker;
  readonly jobs: JobTracker;
  readonly reservations: Reservations;
  readonly room: NodeRoom;
  readonly starts: Starts;
  readonly live: LiveReader;
  readonly index: PoolIndex;
  readonly metrics: PoolMetrics;
  readonly access: AccessChecker;
  /** Whether this replica may act for a pool. Ask again after every `await`. */
  readonly leads: (pool: Pool) => boolean;
}

/** A reconciler's part in a pool. */
export interface PoolReconciler {
  /** Looks at everything of a class again: its pool has changed, or this replica has come to lead it. */
  readonly revisit: (className: string) => void;
}
