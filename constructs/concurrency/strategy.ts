import type { Duration } from 'cdk8s';
import type { ConcurrencyControlSpec } from '../../lib/api/concurrency-control';
import { formatDuration } from '../../lib/duration';

export interface CancelStrategyOptions {
  /**
   * How many of a group's newest runs stay.
   *
   * @default 1
   */
  readonly limit?: number;
}

export interface QueueStrategyOptions {
  /**
   * How many runs of a group run at once.
   *
   * @default 1
   */
  readonly limit?: number;

  /**
   * How many runs of a group may wait. The oldest beyond that are cancelled, so 1 behaves as GitHub Actions does.
   *
   * @default any number
   */
  readonly maxWaiting?: number;

  /**
   * How long after its creation a run that still waits is cancelled. Tekton's own timeouts only count from the start.
   *
   * @default it waits for as long as it takes
   */
  readonly maxWait?: Duration;
}

/** What happens when a run arrives in a group that is full. */
export class ConcurrencyStrategy {
  /** The oldest run is cancelled at once, without its finally tasks. */
  static cancel({ limit = 1 }: CancelStrategyOptions = {}): ConcurrencyStrategy {
    return new ConcurrencyStrategy({ strategy: 'Cancel', limit });
  }

  /** The oldest run's tasks are cancelled, and its finally tasks run. */
  static gracefullyCancel({ limit = 1 }: CancelStrategyOptions = {}): ConcurrencyStrategy {
    return new ConcurrencyStrategy({ strategy: 'GracefullyCancel', limit });
  }

  /** The oldest run finishes the tasks that it has begun, and then runs its finally tasks. */
  static gracefullyStop({ limit = 1 }: CancelStrategyOptions = {}): ConcurrencyStrategy {
    return new ConcurrencyStrategy({ strategy: 'GracefullyStop', limit });
  }

  /** The new run waits its turn: first in, first out. */
  static queue({ limit = 1, maxWaiting, maxWait }: QueueStrategyOptions = {}): ConcurrencyStrategy {
    const wait = maxWait && formatDuration(Math.round(maxWait.toMilliseconds({ integral: false })));
    return new ConcurrencyStrategy({ strategy: 'Queue', limit, maxWaiting, maxWait: wait });
  }

  /** @internal */
  readonly spec: Pick<ConcurrencyControlSpec, 'strategy' | 'limit' | 'maxWaiting' | 'maxWait'>;

  private constructor(spec: ConcurrencyStrategy['spec']) {
    this.spec = spec;
  }
}
