import type { V1Lease, V1OwnerReference } from '@kubernetes/client-node';
import { failedWith } from './errors';
import type { Client } from './client';
import type { Clock } from './clock';
import type { Informer, InformerOptions } from './informer';
import type { Log } from './log';
import { REQUEUE, wait, type Wait } from './requeue';
import { type Identity, identityOf, keyOf, type Resource, type Wire } from './resource';
import { WorkQueue } from './work-queue';

const LEASES: Resource<Wire<V1Lease>> = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', plural: 'leases' };
const LABELS = { 'app.kubernetes.io/managed-by': 'warmfleet' };

/** Shares of a Lease's duration. The holder stops acting well before anyone else may start. */
const RENEW_AFTER = 0.25;
const TRUST_FOR = 0.7;

interface Lease extends Identity {
  readonly holder: string | undefined;
  readonly transitions: number;
  /** When we saw this version, by our own monotonic clock, so replicas' clocks need not agree. */
  readonly seen: number;
  readonly expires: number;
}

export interface LeaderCallbacks {
  /** Called whenever this replica starts to lead, also after a lapse. Another replica may have acted meanwhile. */
  readonly onAcquired: () => void;
  /** The Lease is deleted with this object. */
  readonly owner?: V1OwnerReference;
}

export interface LeasesOptions {
  readonly client: Client;
  readonly log: Log;
  readonly clock: Clock;
  readonly namespace: string;
  readonly identity: string;
  /** Milliseconds. */
  readonly duration: number;
  readonly informer: (options: InformerOptions<Wire<V1Lease>, Lease, never>) => Informer<Wire<V1Lease>, Lease>;
}

/** Leader election, one Lease at a time. Followers watch instead of polling, so they take over at once. */
export class Leases {
  readonly queue: WorkQueue;
  private readonly leases;
  private readonly campaigns = new Map<string, LeaderCallbacks>();
  /** When the last accepted renewal was sent. */
  private readonly renewed = new Map<string, number>();

  constructor(private readonly options: LeasesOptions) {
    const { log, clock, namespace, identity } = options;
    const reconcile = (name: string) => this.reconcile(name);
    // A renewal that waited for a worker would lapse when there are many Leases and the API server is slow.
    this.queue = new WorkQueue({ name: 'leases', reconcile, workers: Infinity, longestBackoff: 1000, log, clock });
    this.leases = options.informer({ resource: LEASES, namespace, transform: (raw) => toLease(raw, clock) });
    this.leases.onChange(({ name }, { after }) => {
      if (after?.holder !== identity && this.renewed.delete(name)) log.info('no longer leading', { lease: name });
      if (this.campaigns.has(name)) this.queue.add(name);
    });
  }

  get names(): string[] {
    return [...this.campaigns.keys()];
  }

  /** Ask right before each write: the answer turns false by the clock alone, as when the process was paused. */
  holds(name: string): boolean {
    return this.age(name) < TRUST_FOR * this.options.duration;
  }

  /** Milliseconds since this replica saw anyone renew the Lease. */
  silence(name: string): number {
    const { clock, namespace } = this.options;
    return clock.monotonic() - (this.leases.get(keyOf({ namespace, name }))?.seen ?? -Infinity);
  }

  /** Competes for a Lease until `withdraw`. */
  campaign(name: string, callbacks: LeaderCallbacks): void {
    this.campaigns.set(name, callbacks);
    this.queue.add(name);
  }

  withdraw(name: string): void {
    this.campaigns.delete(name);
    this.renewed.delete(name);
  }

  /** Gives up every Lease, so that another replica need not wait for it to expire. */
  async handOver(): Promise<void> {
    await this.queue.stop();
    this.renewed.clear();
    const held = this.leases.all().filter(({ holder }) => holder === this.options.identity);
    await Promise.allSettled(held.map((lease) => this.leases.patch(lease, { spec: { holderIdentity: null } })));
  }

  private async reconcile(name: string): Promise<Wait> {
    const { namespace, identity, duration, log, clock } = this.options;
    const untilRenewal = () => wait(clock.now() + RENEW_AFTER * duration - this.age(name));
    const callbacks = this.campaigns.get(name);
    if (!callbacks) return wait();
    const lease = this.leases.get(keyOf({ namespace, name }));
    const now = clock.monotonic();
    if (lease?.holder && lease.holder !== identity && now < lease.expires)
      return wait(clock.now() + lease.expires - now);
    if (this.age(name) < RENEW_AFTER * duration) return untilRenewal();

    await this.claim(name, lease, callbacks).catch((error: unknown) => {
      // Our watch may be silent, and a pool should not go without a leader until that is noticed.
      if (failedWith(error, 404, 409)) void this.leases.refresh();
      throw error;
    });
    const holder = this.leases.get(keyOf({ namespace, name }))?.holder ?? identity;
    if (holder !== identity || !this.campaigns.has(name)) return REQUEUE;
    const led = this.holds(name);
    this.renewed.set(name, now);
    if (!led && this.holds(name)) {
      log.info('leading', { lease: name });
      callbacks.onAcquired();
    }
    return untilRenewal();
  }

  private async claim(name: string, lease: Lease | undefined, { owner }: LeaderCallbacks): Promise<void> {
    const { client, clock, namespace, identity, duration } = this.options;
    // A Lease's times must have six decimal places.
    const time = new Date(clock.now()).toISOString().replace('Z', '000Z');
    const spec = {
      holderIdentity: identity,
      leaseDurationSeconds: Math.ceil(duration / 1000),
      renewTime: time,
      ...(lease?.holder !== identity && { acquireTime: time, leaseTransitions: lease ? lease.transitions + 1 : 0 }),
    };
    const metadata = { name, namespace, labels: LABELS, ownerReferences: owner && [owner] };
    if (lease) await this.leases.patch(lease, { spec });
    else await client.create(LEASES, { metadata, spec });
  }

  private age(name: string): number {
    return this.options.clock.monotonic() - (this.renewed.get(name) ?? -Infinity);
  }
}

function toLease(raw: Wire<V1Lease>, clock: Clock): Lease {
  const { holderIdentity: holder, leaseTransitions: transitions = 0, leaseDurationSeconds = 0 } = raw.spec ?? {};
  const seen = clock.monotonic();
  return { ...identityOf(raw), holder, transitions, seen, expires: seen + 1000 * leaseDurationSeconds };
}
