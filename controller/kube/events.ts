import type { CoreV1Event } from '@kubernetes/client-node';
import { failedWith } from './errors';
import type { Client } from './client';
import type { Clock } from './clock';
import { type Log, messageOf } from './log';
import { wait, type Wait } from './requeue';
import { type ApiObject, type Identity, keyOf, type Resource, type Wire } from './resource';
import { WorkQueue } from './work-queue';

const EVENTS: Resource<Wire<CoreV1Event>> = { apiVersion: 'v1', kind: 'Event', plural: 'events' };

/** How long the API server keeps an event by default, and so how long a repeat would tell nothing new. */
const REPEAT_AFTER = 3_600_000;
const MOST_REMEMBERED = 4096;

export interface EventSpec {
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
}

/** Tells people what happened, as a log line and a Kubernetes event. No reconciler waits for it or depends on it. */
export class Events {
  readonly queue: WorkQueue;
  private readonly told = new Map<string, number>();
  private readonly unsent = new Map<string, Wire<CoreV1Event>>();

  constructor(
    private readonly client: Client,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    const reconcile = (key: string) => this.send(key);
    this.queue = new WorkQueue({ name: 'events', reconcile, workers: 2, longestBackoff: 30_000, log, clock });
  }

  /** Saying the same of the same object within an hour does nothing. */
  record({ apiVersion, kind }: Resource<ApiObject>, about: Identity, { type, reason, message }: EventSpec): void {
    const key = `${about.uid} ${reason} ${message}`;
    if (this.clock.monotonic() - (this.told.get(key) ?? -Infinity) < REPEAT_AFTER) return;
    this.told.delete(key);
    this.told.set(key, this.clock.monotonic());
    const [oldest = ''] = this.told.keys();
    if (this.told.size > MOST_REMEMBERED) for (const map of [this.told, this.unsent]) map.delete(oldest);

    this.log[type === 'Warning' ? 'warn' : 'info'](message, { reason, kind, object: keyOf(about) });
    const { name, namespace, uid } = about;
    const time = new Date(this.clock.now()).toISOString();
    this.unsent.set(key, {
      // Events about cluster-scoped objects live in the default namespace.
      metadata: { generateName: `${name.slice(0, 50).replace(/[-.]+$/, '')}-`, namespace: namespace ?? 'default' },
      involvedObject: { apiVersion, kind, name, namespace, uid },
      type,
      reason,
      message: message.slice(0, 1024),
      source: { component: 'warmfleet' },
      count: 1,
      firstTimestamp: time,
      lastTimestamp: time,
    });
    this.queue.add(key);
  }

  private async send(key: string): Promise<Wait> {
    const event = this.unsent.get(key);
    try {
      if (event) await this.client.create(EVENTS, event);
    } catch (error) {
      // These will not get better, as when the namespace is being deleted.
      if (!failedWith(error, 400, 403, 404, 422)) throw error;
      this.log.debug('event refused', { error: messageOf(error) });
    }
    this.unsent.delete(key);
    return wait();
  }
}
