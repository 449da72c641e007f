import type { Client, Query } from '../../kube/client';
import type { Clock } from '../../kube/clock';
import { REQUEUE_AFTER } from '../../kube/requeue';
import { type ApiObject, identityOf, PODS, type Resource } from '../../kube/resource';
import { ATTACHMENTS } from '../informers';
import { CLAIMS } from '../model/claim';
import { LIVE_PODS, type Pod, toPod } from '../model/pod';
import { namesOf, NODES, toNode } from '../model/node';

/**
 * Reads past the informers. Each answer comes from a list that began after the moment `after` on the monotonic clock.
 * What had ended by then stays ended, so one list serves a whole backlog.
 */
export class LiveReader {
  private readonly pods;
  private readonly claims;
  private readonly attachments;
  private readonly nodes;

  constructor(client: Client, clock: Clock) {
    this.pods = new CoalescedList(client, clock, PODS, { fieldSelector: LIVE_PODS }, (raw): [string, Pod][] => {
      const pod = toPod(raw);
      return pod?.mounts.map(({ claim }) => [claim, pod]) ?? [];
    });
    this.claims = new CoalescedList(client, clock, CLAIMS, { metadataOnly: true }, (raw) => [
      [identityOf(raw).uid, true],
    ]);
    this.attachments = new CoalescedList(client, clock, ATTACHMENTS, {}, ({ spec }) => [
      [spec.source.persistentVolumeName ?? '', true],
    ]);
    this.nodes = new CoalescedList(client, clock, NODES, { metadataOnly: true }, (raw) =>
      namesOf(toNode(raw)).map((name) => [name, true]),
    );
  }

  async livePods(namespace: string, claimKey: string, after: number): Promise<readonly Pod[]> {
    return (await this.pods.read(namespace, after)).get(claimKey) ?? [];
  }

  async claimExists(namespace: string, uid: string, after: number): Promise<boolean> {
    return (await this.claims.read(namespace, after)).has(uid);
  }

  async isAttached(volume: string, after: number): Promise<boolean> {
    return (await this.attachments.read('', after)).has(volume);
  }

  async nodeExists(name: string, after: number): Promise<boolean> {
    return (await this.nodes.read('', after)).has(name);
  }
}

/** At most one list of a kind runs in a namespace. Whoever comes too late for it shares the next. */
class CoalescedList<Raw extends ApiObject, Value> {
  private readonly latest = new Map<
    string,
    { readonly began: number; readonly found: Promise<Map<string, Value[]>> }
  >();

  constructor(
    private readonly client: Client,
    private readonly clock: Clock,
    private readonly resource: Resource<Raw>,
    private readonly query: Query,
    private readonly entriesOf: (raw: Raw) => [key: string, value: Value][],
  ) {}

  async read(namespace: string, after: number): Promise<ReadonlyMap<string, readonly Value[]>> {
    const earlier = this.latest.get(namespace);
    if (earlier && earlier.began <= after) await earlier.found;
    const shared = this.latest.get(namespace);
    if (shared && shared.began > after) return shared.found;

    const list = { began: this.clock.monotonic(), found: this.list(namespace) };
    const forget = () => this.latest.get(namespace) === list && this.latest.delete(namespace);
    this.latest.set(namespace, list);
    list.found.then(() => this.clock.after(REQUEUE_AFTER, forget), forget);
    return list.found;
  }

  private async list(namespace: string): Promise<Map<string, Value[]>> {
    const found = new Map<string, Value[]>();
    for await (const { items } of this.client.pages(this.resource, { ...this.query, namespace })) {
      for (const [key, value] of items.flatMap(this.entriesOf)) found.set(key, [...(found.get(key) ?? []), value]);
    }
    return found;
  }
}
