import type { V1CSIDriver, V1StatefulSet, V1VolumeAttachment } from '@kubernetes/client-node';
import { RUNNER_SET_NAME_LABEL } from '../../lib/api/labels';
import { helperClassesOf } from '../../lib/api/pool-defaults';
import { type Identity, identityOf, keyOf, PODS, type Resource, type Wire } from '../kube/resource';
import type { Runtime } from '../kube/runtime';
import type { SharedInformers } from '../informers';
import { type Claim, CLAIMS, toClaim } from './model/claim';
import { type Pod, toPod } from './model/pod';
import { STORAGE_CLASSES, type Pool, POOLS, toStorageClass, toPool } from './model/pool';
import { pinnedNodeOf, namesOf, type Node, NODES, toNode } from './model/node';
import { type Snapshot, SNAPSHOTS, toSnapshot } from './model/snapshot';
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

export interface Attachment extends Identity {
  readonly volume: string;
  readonly node: string;
  readonly detaching: boolean;
  readonly failed: boolean;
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
      indexes: {
        class: (pool: Pool) => [pool.className],
        workClass: (pool: Pool) => helperClassesOf(pool.className),
        cloneFrom: (pool: Pool) => one(pool.cloneFrom),
      },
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
      transform: (raw) => toClaim(raw, runtime.namespace),
      indexes: {
        class: ({ className, origin }: Claim) => (origin && origin.kind !== 'Pod' ? [className] : []),
        run: ({ namespace, origin }: Claim) =>
          origin?.kind === 'PipelineRun' ? [keyOf({ namespace, name: origin.name })] : [],
        wantsClone: ({ className, selectedNode, wantsClone }: Claim) => (selectedNode && wantsClone ? [className] : []),
        /** By class: the claims for which the driver is asked to make a disk. */
        provisioning: ({ className, selectedNode, wantsClone }: Claim) =>
          selectedNode && !wantsClone ? [className] : [],
        /** By class: the claims for which the scheduler has chosen neither a volume nor a node. */
        unplaced: ({ className, selectedNode, volumeName }: Claim) => (selectedNode || volumeName ? [] : [className]),
        /** Helper claims by their pool, by the claim that they were made for, by their volume, and by the snapshot that they restore. */
        helperOf: ({ helper }: Claim) => one(helper?.pool),
        helperFor: ({ helper }: Claim) => one(helper?.forClaim),
        helperOn: ({ helper, volumeName }: Claim) => one(helper && volumeName),
        restores: ({ helper }: Claim) => one(helper?.clone?.snapshot),
      },
    }),
    pods: runtime.informer({
      resource: PODS,
      transform: toPod,
      indexes: {
        /** The claims that a pod names: `claim` while it is live, and `mount` for as long as it exists. */
        claim: (pod: Pod) => (pod.ended ? [] : pod.mounts.map(({ claim }) => claim)),
        mount: (pod: Pod) => pod.mounts.map(({ claim }) => claim),
        /** The classes of a stopped pod's ephemeral volumes. */
        stoppedOn: (pod: Pod) => (pod.stopped ? pod.mounts.flatMap(({ ephemeral }) => ephemeral ?? []) : []),
      },
    }),
    attachments: runtime.informer({
      resource: ATTACHMENTS,
      transform: toAttachment,
      indexes: { volume: (attachment: Attachment) => [attachment.volume] },
    }),
    drivers: runtime.informer({
      resource: DRIVERS,
      transform: (raw) => ({ ...identityOf(raw), attaches: raw.spec.attachRequired !== false }),
    }),
    nodes: runtime.informer({
      resource: NODES,
      transform: toNode,
      indexes: { name: namesOf, driver: (node: Node) => node.drivers },
    }),
    runnerStatefulSets: runtime.informer({
      resource: STATEFUL_SETS,
      transform: toStatefulSet,
      indexes: { claim: (statefulSet: StatefulSet) => statefulSet.claims },
    }),
    runs,
    snapshots: runtime.informer({
      resource: SNAPSHOTS,
      namespace: runtime.namespace,
      transform: toSnapshot,
      indexes: { pool: (snapshot: Snapshot) => [snapshot.pool] },
      optional: true,
      onDemand: true,
    }),
  };
}

/** The volume that is reserved for a claim, or bound to it. One that names an earlier claim of that name is not. */
export function volumeOf({ volumes }: PoolInformers, claim: Claim | undefined): Volume | undefined {
  return claim && volumes.find('claim', keyOf(claim)).find((volume) => volume.claim?.uid === claim.uid);
}

/** A pod's ephemeral claim. A pod that replaces one of its name finds the old claim still there at first. */
export function ownClaim({ claims }: PoolInformers, pod: Pod, key: string): Claim | undefined {
  const claim = claims.get(key);
  return claim?.origin?.kind === 'Pod' && claim.origin.uid === pod.uid ? claim : undefined;
}

function toAttachment(raw: Wire<V1VolumeAttachment>): Attachment | undefined {
  const volume = raw.spec.source.persistentVolumeName;
  const detaching = Boolean(raw.metadata?.deletionTimestamp);
  const failed = raw.status?.attachError !== undefined;
  return volume ? { ...identityOf(raw), volume, node: raw.spec.nodeName, detaching, failed } : undefined;
}

export function toStatefulSet(raw: Wire<V1StatefulSet>): StatefulSet | undefined {
  if (!raw.spec?.selector.matchLabels?.[RUNNER_SET_NAME_LABEL]) return undefined;
  const identity = identityOf(raw);
  const claims = (raw.spec.volumeClaimTemplates ?? []).map(({ metadata }) =>
    keyOf({ namespace: identity.namespace, name: `${metadata?.name}-${identity.name}-0` }),
  );
  return claims.length > 0 ? { ...identity, claims } : undefined;
}
