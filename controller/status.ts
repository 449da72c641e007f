// The status of both our resources: its Ready condition, and how it is written.
import { isDeepStrictEqual } from 'node:util';
import type { Condition } from '../lib/api/schema';
import type { Patch } from './kube/client';
import type { Clock } from './kube/clock';
import { wait, type Wait } from './kube/requeue';
import { type Identity, keyOf } from './kube/resource';
import type { Listener } from './kube/store';

export type Readiness = Pick<Condition, 'status' | 'reason' | 'message'>;

interface Status {
  readonly conditions?: readonly Condition[];
}

export function readyIn({ conditions }: Status): Condition | undefined {
  return conditions?.find(({ type }) => type === 'Ready');
}

/** The condition that follows the one in `last`. Its time moves only when it turns True or False. */
export function readyCondition(readiness: Readiness, last: Status, now: number): Condition {
  const before = readyIn(last);
  // Whole seconds, as in every condition of Kubernetes' own.
  const time = new Date(now).toISOString().replace(/\.\d+/, '');
  const lastTransitionTime = before?.status === readiness.status ? before.lastTransitionTime : time;
  return { type: 'Ready', ...readiness, lastTransitionTime };
}

/** Changes that come within this time are judged together. */
const COALESCE = 200;

interface Patchable<Item> {
  patch(seen: Identity, patch: Patch): Promise<void>;
  onChange(listener: Listener<Item>): void;
}

/** Writes an object's status only when it differs, and at most once in `interval`, however busy the object is. */
export class StatusWriter<Item extends Identity & { readonly status: object }> {
  private readonly quietUntil = new Map<string, number>();

  constructor(
    private readonly informer: Patchable<Item>,
    private readonly clock: Clock,
    private readonly interval: number,
  ) {
    informer.onChange((object, { after }) => after ?? this.quietUntil.delete(keyOf(object)));
  }

  /** How long after a change it is worth working out this key's status. */
  delay(key: string): number {
    return Math.max(COALESCE, (this.quietUntil.get(key) ?? 0) - this.clock.now());
  }

  /** A field that is absent or undefined is removed. If it is too soon, the result says when to try again. */
  async write(object: Item, status: Item['status']): Promise<Wait> {
    const wanted = Object.fromEntries(Object.entries(status).filter(([, value]) => value !== undefined));
    if (isDeepStrictEqual(wanted, object.status)) return wait();
    const now = this.clock.now();
    const quiet = this.quietUntil.get(keyOf(object)) ?? 0;
    if (now < quiet) return wait(quiet);

    this.quietUntil.set(keyOf(object), now + this.interval);
    const removed = Object.fromEntries(Object.keys(object.status).map((field) => [field, null]));
    await this.informer.patch(object, { status: { ...removed, ...wanted } });
    return wait();
  }
}
