import type { Duration } from 'cdk8s';
import type { ConcurrencyControlSpec } from '../../lib/api/concurrency-control';
import { formatDuration } from '../../lib/duration';
import { checkProps, DURATION, type KnownProps, NUMBER, optional } from '../core/props';
import { millisecondsOf } from '../core/values';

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

const CANCEL_OPTIONS: KnownProps<CancelStrategyOptions> = { limit: optional(NUMBER) };
const QUEUE_OPTIONS: KnownProps<QueueStrategyOptions> = {
  limit: optional(NUMBER),
  maxWaiting: optional(NUMBER),
  maxWait: optional(DURATION),
};

/** What happens when a run arrives in a group that is full. */
export class ConcurrencyStrategy {
  /** The oldest run is cancelled at once, without its finally tasks. */
  static cancel(options: CancelStrategyOptions = {}): ConcurrencyStrategy {
    checkProps('ConcurrencyStrategy.cancel()', options, CANCEL_OPTIONS);
    return new ConcurrencyStrategy({ strategy: 'Cancel', limit: options.limit ?? 1 });
  }

  /** The oldest run's tasks are cancelled, and its finally tasks run. */
  static gracefullyCancel(options: CancelStrategyOptions = {}): ConcurrencyStrategy {
    checkProps('ConcurrencyStrategy.gracefullyCancel()', options, CANCEL_OPTIONS);
    return new ConcurrencyStrategy({ strategy: 'GracefullyCancel', limit: options.limit ?? 1 });
  }

  /** The oldest run finishes the tasks that it has begun, and then runs its finally tasks. */
  static gracefullyStop(options: CancelStrategyOptions = {}): ConcurrencyStrategy {
    checkProps('ConcurrencyStrategy.gracefullyStop()', options, CANCEL_OPTIONS);
    return new ConcurrencyStrategy({ strategy: 'GracefullyStop', limit: options.limit ?? 1 });
  }

  /** The new run waits its turn: first in, first out. */
  static queue(options: QueueStrategyOptions = {}): ConcurrencyStrategy {
    checkProps('ConcurrencyStrategy.queue()', options, QUEUE_OPTIONS);
    const { limit = 1, maxWaiting, maxWait } = options;
    const wait = maxWait && formatDuration(millisecondsOf(maxWait));
    return new ConcurrencyStrategy({ strategy: 'Queue', limit, maxWaiting, maxWait: wait });
  }

  /** @internal */
  readonly spec: Pick<ConcurrencyControlSpec, 'strategy' | 'limit' | 'maxWaiting' | 'maxWait'>;

  private constructor(spec: ConcurrencyStrategy['spec']) {
    this.spec = spec;
  }
}
