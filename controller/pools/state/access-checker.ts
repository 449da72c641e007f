import type { V1SelfSubjectAccessReview } from '@kubernetes/client-node';
import { VOLUME_PERMISSIONS } from '../../../lib/permissions';
import { backoff, failedWith } from '../../kube/errors';
import type { Client } from '../../kube/client';
import type { Clock } from '../../kube/clock';
import type { Resource, Wire } from '../../kube/resource';
import type { NotReady } from './ownership';
import type { Pool } from '../model/pool';

const REVIEWS: Resource<Wire<V1SelfSubjectAccessReview>> = {
  apiVersion: 'authorization.k8s.io/v1',
  kind: 'SelfSubjectAccessReview',
  plural: 'selfsubjectaccessreviews',
};

type Place = 'pool' | 'snapshots';

const neededIn = (place: Place) =>
  VOLUME_PERMISSIONS.filter(({ where }) => where === place).flatMap(({ group, resource, verbs }) =>
    verbs.map((verb) => ({ group, resource, verb })),
  );

const REMEDIES: Record<Place, string> = {
  pool: 'Bind its pool ClusterRole there, as the CachePool construct does.',
  snapshots: 'Give it a Role for snapshots there, as the WarmfleetController construct does.',
};

const LONGEST_BACKOFF = 60_000;

interface AccessReview {
  /** The first right that is missing. */
  readonly lacks: string | undefined;
  readonly denials: number;
  readonly expires: number;
}

/** Our rights in the namespaces of pools. They are asked for after a change or a refusal, and again while missing. */
export class AccessChecker {
  /** By namespace. The controller's own may serve a pool and hold the snapshots too, which take different rights. */
  private readonly reviews = new Map<string, Partial<Record<Place, AccessReview>>>();
  private readonly listeners: ((namespace: string) => void)[] = [];

  constructor(
    private readonly client: Client,
    private readonly clock: Clock,
    private readonly ownNamespace: string,
  ) {}

  /** Hears when a namespace has to be checked again. */
  onInvalidate(listener: (namespace: string) => void): void {
    this.listeners.push(listener);
  }

  invalidate(namespace: string): void {
    this.reviews.delete(namespace);
    for (const listener of this.listeners) listener(namespace);
  }

  /** Awaits a write that needs these rights. */
  async using(namespace: string, write: Promise<unknown> | undefined): Promise<void> {
    try {
      await write;
    } catch (error) {
      const known = Object.values(this.reviews.get(namespace) ?? {}).some(({ lacks }) => lacks);
      if (failedWith(error, 403) && !known) this.invalidate(namespace);
      throw error;
    }
  }

  /** What is missing, and when to check again. */
  async check({ namespaces, cloneFrom }: Pool): Promise<{ readonly problem?: NotReady; readonly again?: number }> {
    const places = [
      ...namespaces.map((namespace) => ({ namespace, place: 'pool' }) as const),
      ...(cloneFrom ? [{ namespace: this.ownNamespace, place: 'snapshots' } as const] : []),
    ];
    for (const { namespace, place } of places) {
      const { lacks, expires } = await this.reviewIn(namespace, place);
      if (!lacks) continue;
      const message = `The controller may not ${lacks} in namespace ${namespace}. ${REMEDIES[place]}`;
      return { problem: { reason: 'RightsMissing', message }, again: expires };
    }
    return {};
  }

  private async reviewIn(namespace: string, place: Place): Promise<AccessReview> {
    const last = this.reviews.get(namespace)?.[place];
    if (last && this.clock.now() < last.expires) return last;
    const lacks = await this.firstMissing(namespace, place);
    const denials = lacks ? (last?.denials ?? 0) + 1 : 0;
    const review = {
      lacks,
      denials,
      expires: lacks ? this.clock.now() + backoff(denials + 3, LONGEST_BACKOFF, 0) : Infinity,
    };
    this.reviews.set(namespace, { ...this.reviews.get(namespace), [place]: review });
    return review;
  }

  private async firstMissing(namespace: string, place: Place): Promise<string | undefined> {
    for (const right of neededIn(place)) {
      const { status } = await this.client.create(REVIEWS, { spec: { resourceAttributes: { ...right, namespace } } });
      if (!status?.allowed) return `${right.verb} ${right.resource}`;
    }
    return undefined;
  }
}
