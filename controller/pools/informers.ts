import type { V1CSIDriver, V1StatefulSet, V1VolumeAttachment } from '@kubernetes/client-node';
import { RUNNER_SET_NAME_LABEL } from '../../lib/api/labels';
import { type Identity, identityOf, keyOf, PODS, type Resource, type Wire } from '../kube/resource';
import type { Runtime } from '../kube/runtime';
import type { SharedInformers } from '../informers';
import { outcomeOf, type RawRun } from '../runs';
import { type Claim, CLAIMS, toClaim } from './model/claim';
import { type Pod, LIVE_PODS, toPod } from './model/pod';
import { STORAGE_CLASSES, type Pool, POOLS, toStorageClass, toPool } from './model/pool';
import { pinnedNodeOf, namesOf, NODES, toNode } from './model/node';
import { toVolume, type Volume, VOLUMES } from './model/volume';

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

export type PoolInformers = ReturnType<typeof createPoolInformers>;

/** Everything that pools depend on. Any of these may be behind the others, by any amount. */
export function createPoolInformers(runtime: Runtime, { runs }: SharedInformers) {
  const one = (value: string | undefined) => (value ? [value] : []);
  return {
    pools: runtime.informer({
      resource: POOLS,
      transform: toPool,
      indexes: { class: (pool: Pool) => [pool.className] },
    }),
    classes: runtime.informer({ resource: STORAGE_CLASSES, transform: toStorageClass }),
    volumes: runtime.informer({
      resource: VOLUMES,
      transform: (raw) => toVolume(raw, runtime.clock.monotonic()),
      indexes: {
        class: (volume: Volume) => [volume.className],
        claim: (volume: Volume) => one(volume.claim?.key),
        node: (volume: Volume) => one(pinnedNodeOf(volume.topology)),
      },
    }),
    claims: runtime.informer({
      resource: CLAIMS,
      transform: toClaim,
      indexes: {
        class: ({ className, origin }: Claim) => (origin && origin.kind !== 'Pod' ? [className] : []),
        run: ({ namespace, origin }: Claim) =>
          origin?.kind === 'PipelineRun' ? [keyOf({ namespace, name: origin.name })] : [],
      },
    }),
    pods: runtime.informer({
      resource: PODS,
      fieldSelector: LIVE_PODS,
      transform: toPod,
      indexes: {
        claim: (pod: Pod) => pod.mounts.map(({ claim }) => claim),
        /** The classes that a gated pod waits for. */
        gated: (pod: Pod) => (pod.gate ? pod.mounts.flatMap(({ ephemeral }) => one(ephemeral)) : []),
      },
    }),
    attachments: runtime.informer({
      resource: ATTACHMENTS,
      transform: toAttachment,
      indexes: { volume: (attachment: Attachment) => [attachment.volume] },
    }),
    /** The drivers that never attach. */
    directDrivers: runtime.informer({
      resource: DRIVERS,
      transform: (raw) => (raw.spec.attachRequired === false ? identityOf(raw) : undefined),
    }),
    nodes: runtime.informer({ resource: NODES, transform: toNode, indexes: { name: namesOf } }),
    runnerStatefulSets: runtime.informer({
      resource: STATEFUL_SETS,
      transform: toStatefulSet,
      indexes: { claim: (statefulSet: StatefulSet) => statefulSet.claims },
    }),
    runs,
  };
}

function toAttachment(raw: Wire<V1VolumeAttachment>): Attachment | undefined {
  const volume = raw.spec.source.persistentVolumeName;
  const created = Date.parse(raw.metadata?.creationTimestamp ?? '');
  return volume ? { ...identityOf(raw), volume, node: raw.spec.nodeName, created } : undefined;
}

export function toStatefulSet(raw: Wire<V1StatefulSet>): StatefulSet | undefined {
  if (!raw.spec?.selector.matchLabels?.[RUNNER_SET_NAME_LABEL]) return undefined;
  const identity = identityOf(raw);
  const claims = (raw.spec.volumeClaimTemplates ?? []).map(({ metadata }) =>
    keyOf({ namespace: identity.namespace, name: `${metadata?.name}-${identity.name}-0` }),
  );
  return claims.length > 0 ? { ...identity, claims } : undefined;
}

export function trimUnfinishedRun(raw: RawRun): Identity | undefined {
  return outcomeOf(raw) ? undefined : identityOf(raw);
}
