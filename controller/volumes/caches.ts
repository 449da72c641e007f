import type { V1CSIDriver, V1StatefulSet, V1VolumeAttachment } from '@kubernetes/client-node';
import { type Identity, identityOf, keyOf, PODS, type Resource, type Wire } from '../kube/resource';
import type { Runtime } from '../kube/runtime';
import type { SharedInformers } from '../informers';
import { outcomeOf, type RawRun } from '../runs';
import { type Claim, CLAIMS, RUNNER_SET_NAME, trimClaim } from './claim';
import { type Pod, LIVE, trimPod } from './pod';
import { CLASSES, type Pool, POOLS, trimClass, trimPool } from './pool';
import { homeOf, namesOf, NODES, trimNode } from './reach';
import { trimVolume, type Volume, VOLUMES } from './volume';

export const ATTACHMENTS: Resource<Wire<V1VolumeAttachment>> = {
  apiVersion: 'storage.k8s.io/v1',
  kind: 'VolumeAttachment',
  plural: 'volumeattachments',
};

export const STATEFUL_SETS: Resource<Wire<V1StatefulSet>> = {
  apiVersion: 'apps/v1',
  kind: 'StatefulSet',
  plural: 'statefulsets',
};

const DRIVERS: Resource<Wire<V1CSIDriver>> = {
  apiVersion: 'storage.k8s.io/v1',
  kind: 'CSIDriver',
  plural: 'csidrivers',
};

interface Attachment extends Identity {
  readonly volume: string;
  readonly node: string;
  readonly created: number;
}

interface StatefulSet extends Identity {
  /** The keys of the claims of its first pod. */
  readonly claims: readonly string[];
}

export type Caches = ReturnType<typeof watchCluster>;

/** Everything that pools depend on. Any of these may be behind the others, by any amount. */
export function watchCluster(runtime: Runtime, { runs }: SharedInformers) {
  const one = (value: string | undefined) => (value ? [value] : []);
  return {
    pools: runtime.informer({
      resource: POOLS,
      transform: trimPool,
      indexes: { class: (pool: Pool) => [pool.className] },
    }),
    classes: runtime.informer({ resource: CLASSES, transform: trimClass }),
    volumes: runtime.informer({
      resource: VOLUMES,
      transform: trimVolume,
      indexes: {
        class: (volume: Volume) => [volume.className],
        claim: (volume: Volume) => one(volume.claim?.key),
        home: (volume: Volume) => one(homeOf(volume.topology)),
      },
    }),
    claims: runtime.informer({
      resource: CLAIMS,
      transform: trimClaim,
      indexes: {
        class: ({ className, origin }: Claim) => (origin && origin.kind !== 'Pod' ? [className] : []),
        run: ({ namespace, origin }: Claim) =>
          origin?.kind === 'PipelineRun' ? [keyOf({ namespace, name: origin.name })] : [],
      },
    }),
    pods: runtime.informer({
      resource: PODS,
      fieldSelector: LIVE,
      transform: trimPod,
      indexes: {
        claim: (pod: Pod) => pod.mounts.map(({ claim }) => claim),
        /** The classes that a gated pod waits for. */
        gated: (pod: Pod) => (pod.gate ? pod.mounts.flatMap(({ ephemeral }) => one(ephemeral)) : []),
      },
    }),
    attachments: runtime.informer({
      resource: ATTACHMENTS,
      transform: trimAttachment,
      indexes: { volume: (attachment: Attachment) => [attachment.volume] },
    }),
    /** The drivers that never attach. */
    directDrivers: runtime.informer({
      resource: DRIVERS,
      transform: (raw) => (raw.spec.attachRequired === false ? identityOf(raw) : undefined),
    }),
    nodes: runtime.informer({ resource: NODES, transform: trimNode, indexes: { name: namesOf } }),
    runnerStatefulSets: runtime.informer({
      resource: STATEFUL_SETS,
      transform: trimStatefulSet,
      indexes: { claim: (statefulSet: StatefulSet) => statefulSet.claims },
    }),
    runs,
  };
}

function trimAttachment(raw: Wire<V1VolumeAttachment>): Attachment | undefined {
  const volume = raw.spec.source.persistentVolumeName;
  const created = Date.parse(raw.metadata?.creationTimestamp ?? '');
  return volume ? { ...identityOf(raw), volume, node: raw.spec.nodeName, created } : undefined;
}

export function trimStatefulSet(raw: Wire<V1StatefulSet>): StatefulSet | undefined {
  if (!raw.spec?.selector.matchLabels?.[RUNNER_SET_NAME]) return undefined;
  const identity = identityOf(raw);
  const claims = (raw.spec.volumeClaimTemplates ?? []).map(({ metadata }) =>
    keyOf({ namespace: identity.namespace, name: `${metadata?.name}-${identity.name}-0` }),
  );
  return claims.length > 0 ? { ...identity, claims } : undefined;
}

export function trimUnfinishedRun(raw: RawRun): Identity | undefined {
  return outcomeOf(raw) ? undefined : identityOf(raw);
}
