import type { V1SelfSubjectAccessReview } from '@kubernetes/client-node';
import { VOLUME_PERMISSIONS } from '../../lib/permissions';
import { backoff, failedWith } from '../kube/errors';
import type { Client } from '../kube/client';
import type { Resource, Wire } from '../kube/resource';
import type { Problem } from './ownership';
import type { Pool } from './pool';

const REVIEWS: Resource<Wire<V1SelfSubjectAccessReview>> = {
  apiVersion: 'authorization.k8s.io/v1',
  kind: 'SelfSubjectAccessReview',
  plural: 'selfsubjectaccessreviews',
};

const NEEDED = VOLUME_PERMISSIONS.filter(({ where }) => where === 'pool').flatMap(({ group, resource, verbs }) =>
  verbs.map((verb) => ({ group, resource, verb })),
);

const LONGEST_BACKOFF = 60_000;

interface Verdict {
  /** The first right that is missing. */
  readonly lacks: string | undefined;
  readonly denials: number;
  readonly expires: number;
}

/** Our rights in the namespaces of pools. They are asked for after a change or a refusal, and again while missing. */
export class Rights {
  private readonly verdicts = new Map<string, Verdict>();
  private readonly listeners: ((namespace: string) => void)[] = [];

  constructor(private readonly client: Client) {}

  /** Hears when a namespace has to be checked again. */
  onDoubt(listener: (namespace: string) => void): void {
    this.listeners.push(listener);
  }

  doubt(namespace: string): void {
    this.verdicts.delete(namespace);
    for (const listener of this.listeners) listener(namespace);
  }

  /** Awaits a write that needs these rights. */
  async using(namespace: string, write: Promise<void>): Promise<void> {
    try {
      await write;
    } catch (error) {
      if (failedWith(error, 403) && !this.verdicts.get(namespace)?.lacks) this.doubt(namespace);
      throw error;
    }
  }

  /** What is missing, and when to check again. */
  async check({ namespaces }: Pool): Promise<{ readonly problem?: Problem; readonly again?: number }> {
    for (const namespace of namespaces) {
      const { lacks, expires } = await this.verdictIn(namespace);
      if (!lacks) continue;
      const message = `The controller may not ${lacks} in namespace ${namespace}. Bind its pool ClusterRole there, as the CachePool construct does.`;
      return { problem: { reason: 'RightsMissing', message }, again: expires };
    }
    return {};
  }

  private async verdictIn(namespace: string): Promise<Verdict> {
    const last = this.verdicts.get(namespace);
    if (last && Date.now() < last.expires) return last;
    const lacks = await this.firstMissing(namespace);
    const denials = lacks ? (last?.denials ?? 0) + 1 : 0;
    const verdict = {
      lacks,
      denials,
      expires: lacks ? Date.now() + backoff(denials + 3, LONGEST_BACKOFF, 0) : Infinity,
    };
    this.verdicts.set(namespace, verdict);
    return verdict;
  }

  private async firstMissing(namespace: string): Promise<string | undefined> {
    for (const right of NEEDED) {
      const { status } = await this.client.create(REVIEWS, { spec: { resourceAttributes: { ...right, namespace } } });
      if (!status?.allowed) return `${right.verb} ${right.resource}`;
    }
    return undefined;
  }
}
