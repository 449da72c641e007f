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
  readonly lastHeartbeatTime?: string;
  readonly conditions?: readonly Condition[];
}

export function readyIn({ conditions }: Status): Condition | undefined {
  return conditions?.find(({ type }) => type === 'Ready');
}

/** The condition that follows the one of its type in `last`. Its time moves only when it turns True or False. */
export function conditionOf(condition: Omit<Condition, 'lastTransitionTime'>, last: Status, now: number): Condition {
  const before = last.conditions?.find(({ type }) => type === condition.type);
  const lastTransitionTime = before?.status === condition.status ? before.lastTransitionTime : timestampOf(now);
  return { ...condition, lastTransitionTime };
}

export function readyCondition(readiness: Readiness, last: Status, now: number): Condition {
  return conditionOf({ type: 'Ready', ...readiness }, last, now);
}

/** Whole seconds, as in every status of Kubernetes' own. */
function timestampOf(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, '');
}

/** Changes that come within this time are judged together. */
const COALESCE = 200;

/** A status that is not renewed shows that no controller runs. The health check for Argo CD allows five minutes. */
const HEARTBEAT = 120_000;

interface Patchable<Item> {
  patch(seen: Identity, patch: Patch): Promise<void>;
  onChange(listener: Listener<Item>): void;
}

/** Writes an object's status when it differs or its heartbeat is due, and at most once in `interval`. */
export class StatusWriter<Item extends Identity & { readonly status: Status }> {
  private readonly writtenAt = new Map<string, number>();

  constructor(
    private readonly informer: Patchable<Item>,
    private readonly clock: Clock,
    private readonly interval: number,
  ) {
    informer.onChange((object, { after }) => after ?? this.writtenAt.delete(keyOf(object)));
  }

  /** How long after a change it is worth working out this key's status. */
  delay(key: string): number {
    return Math.max(COALESCE, (this.writtenAt.get(key) ?? -Infinity) + this.interval - this.clock.now());
  }

  /** A field that is absent or undefined is removed. The result says when to call again at the latest. */
  async write(object: Item, status: Item['status']): Promise<Wait> {
    const wanted = Object.fromEntries(Object.entries(status).filter(([, value]) => value !== undefined));
    const { lastHeartbeatTime = 0, ...present } = object.status;
    const now = this.clock.now();
    // Our own note comes first, since a CRD from before the heartbeat drops the field.
    const writtenAt = this.writtenAt.get(keyOf(object));
    const due = isDeepStrictEqual(wanted, present)
      ? (writtenAt ?? new Date(lastHeartbeatTime).getTime()) + HEARTBEAT
      : (writtenAt ?? -Infinity) + this.interval;
    if (now < due) return wait(due);

    this.writtenAt.set(keyOf(object), now);
    const removed = Object.fromEntries(Object.keys(present).map((field) => [field, null]));
    await this.informer.patch(object, { status: { ...removed, ...wanted, lastHeartbeatTime: timestampOf(now) } });
    return wait(now + HEARTBEAT);
  }
}
