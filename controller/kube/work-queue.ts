import type { Clock } from './clock';
import { backoff, failedWith } from './errors';
import { type Log, messageOf } from './log';
import type { Wait } from './requeue';

/** Looks at the present state of one key. Resolves to when to look again. */
export type Reconcile = (key: string) => Promise<Wait>;

export interface WorkQueueOptions {
  readonly name: string;
  readonly reconcile: Reconcile;
  readonly workers: number;
  /** The longest wait between two tries of a key that keeps failing, in milliseconds. */
  readonly longestBackoff: number;
  readonly log: Log;
  readonly clock: Clock;
}

/** Keys in order of arrival. A key waits at most once, and is never worked on twice at the same time. */
export class WorkQueue {
  private readonly waiting = new Set<string>();
  private readonly active = new Map<string, { readonly since: number; readonly done: Promise<void> }>();
  /** Added while active, so what its worker saw may be out of date. */
  private readonly again = new Set<string>();
  private readonly timers = new Map<string, { readonly due: number; readonly cancel: () => void }>();
  private readonly failures = new Map<string, number>();
  /** Keys for which the server has sent Retry-After, which no new event overrides. */
  private readonly throttled = new Set<string>();
  private running = false;

  constructor(private readonly options: WorkQueueOptions) {}

  get name(): string {
    return this.options.name;
  }

  get depth(): number {
    return this.waiting.size;
  }

  /** Keys whose last try failed. */
  get failing(): number {
    return this.failures.size;
  }

  /** Milliseconds that the oldest unfinished reconcile has taken. */
  get longestRunning(): number {
    const [oldest] = this.active.values();
    return oldest ? this.options.clock.monotonic() - oldest.since : 0;
  }

  add(key: string): void {
    if (this.throttled.has(key)) return;
    (this.active.has(key) ? this.again : this.waiting).add(key);
    this.dispatch();
  }

  /** Adds the key after this many milliseconds, unless it is worked on sooner. */
  addAfter(key: string, delay: number): void {
    const due = this.options.clock.monotonic() + delay;
    if (this.throttled.has(key) || (this.timers.get(key)?.due ?? Infinity) <= due) return;
    this.cancelTimer(key);
    const fire = () => {
      this.timers.delete(key);
      this.throttled.delete(key);
      this.add(key);
    };
    this.timers.set(key, { due, cancel: this.options.clock.after(delay, fire) });
  }

  start(): void {
    this.running = true;
    this.dispatch();
  }

  /** Starts nothing more, and resolves when the work under way is done. */
  async stop(): Promise<void> {
    this.running = false;
    await Promise.all([...this.active.values()].map(({ done }) => done));
    for (const key of this.timers.keys()) this.cancelTimer(key);
  }

  private dispatch(): void {
    for (const key of this.waiting) {
      if (!this.running || this.active.size >= this.options.workers) return;
      this.waiting.delete(key);
      this.cancelTimer(key);
      // Deferred, so that a reconciler never runs inside the listener that added its key.
      this.active.set(key, {
        since: this.options.clock.monotonic(),
        done: Promise.resolve().then(() => this.work(key)),
      });
    }
  }

  private async work(key: string): Promise<void> {
    try {
      const { until } = await this.options.reconcile(key);
      this.failures.delete(key);
      if (until !== Infinity) this.addAfter(key, Math.max(0, until - this.options.clock.now()));
    } catch (error) {
      this.retry(key, error);
    }
    this.active.delete(key);
    if (this.again.delete(key)) this.add(key);
    this.dispatch();
  }

  private retry(key: string, error: unknown): void {
    const { name, longestBackoff, log } = this.options;
    const failures = (this.failures.get(key) ?? 0) + 1;
    this.failures.set(key, failures);
    const throttled = failedWith(error, 429);
    if (throttled) this.cancelTimer(key);
    this.addAfter(key, backoff(failures, longestBackoff, error));
    if (throttled) this.throttled.add(key);
    // A guard that refuses a write is doing its job: someone else got there first.
    const routine = failedWith(error, 404, 409) && failures < 5;
    log[routine ? 'debug' : 'warn']('failed, and will retry', { queue: name, key, failures, error: messageOf(error) });
  }

  private cancelTimer(key: string): void {
    this.timers.get(key)?.cancel();
    this.timers.delete(key);
  }
}
