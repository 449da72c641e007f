// What the checks read: the cluster, each list at most once, with the manifests that are to be applied laid over it.
import { CACHE_POOL, groupOf, type Kind } from '../../lib/api/kinds';
import { claims } from '../../lib/arc/claim';
import { type Fleet, fleets } from '../../lib/arc/fleet';
import { RUNNER_DEPLOYMENT, RUNNER_SET, SCALE_SET } from '../../lib/arc/names';
import type { Field } from '../../lib/manifest/field';
import { STORAGE_CLASS, VOLUME_SNAPSHOT_CLASS } from '../../lib/manifest/kinds';
import { Manifests } from '../../lib/manifest/manifests';
import { ManifestObject } from '../../lib/manifest/object';
import { failedWith, type Kubectl } from '../kubectl';

const kindOf = (apiVersion: string, kind: string, plural: string): Kind => ({ apiVersion, kind, plural });

export const KINDS = {
  attachment: kindOf('storage.k8s.io/v1', 'VolumeAttachment', 'volumeattachments'),
  claim: kindOf('v1', 'PersistentVolumeClaim', 'persistentvolumeclaims'),
  csiDriver: kindOf('storage.k8s.io/v1', 'CSIDriver', 'csidrivers'),
  csiNode: kindOf('storage.k8s.io/v1', 'CSINode', 'csinodes'),
  deployment: kindOf('apps/v1', 'Deployment', 'deployments'),
  event: kindOf('v1', 'Event', 'events'),
  node: kindOf('v1', 'Node', 'nodes'),
  nodePool: kindOf('karpenter.sh/v1', 'NodePool', 'nodepools'),
  pod: kindOf('v1', 'Pod', 'pods'),
  snapshot: kindOf(VOLUME_SNAPSHOT_CLASS.apiVersion, 'VolumeSnapshot', 'volumesnapshots'),
  snapshotClass: { ...VOLUME_SNAPSHOT_CLASS, plural: 'volumesnapshotclasses' },
  storageClass: { ...STORAGE_CLASS, plural: 'storageclasses' },
  volume: kindOf('v1', 'PersistentVolume', 'persistentvolumes'),
};

const rootOf = (apiVersion: string) => (apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`);

export function pathOf({ apiVersion, plural }: Kind, namespace?: string, name?: string): string {
  const parts = [...(namespace === undefined ? [] : ['namespaces', namespace]), plural, ...(name ? [name] : [])];
  return [rootOf(apiVersion), ...parts.map(encodeURIComponent)].join('/');
}

/** As RBAC names it, such as `storageclasses.storage.k8s.io`. */
export const resourceOf = ({ apiVersion, plural }: Kind) => [plural, groupOf(apiVersion)].filter(Boolean).join('.');

/** The caller lacks a right. A check that meets this is skipped. */
export class Denied extends Error {
  constructor(right: string) {
    super(`You may not ${right}.`);
  }
}

/** A pool, with what the checks need of it. */
export interface PoolView {
  readonly pool: ManifestObject;
  readonly storageClass: ManifestObject;
  readonly driver: string;
}

export class Survey {
  private readonly lists = new Map<string, Promise<ManifestObject[]>>();
  private readonly apis = new Map<string, Promise<Field | undefined>>();

  /** @param given what is about to be applied. Without it, the pools and fleets of the cluster are judged. */
  constructor(
    readonly kubectl: Kubectl,
    readonly given?: Manifests,
    readonly now = Date.now(),
  ) {}

  /** The objects of a kind in the cluster. */
  live(kind: Kind): Promise<ManifestObject[]> {
    const read = async () => {
      const items = await this.kubectl.list(pathOf(kind)).catch((error: unknown) => {
        throw failedWith(error, 'Forbidden') ? new Denied(`list ${resourceOf(kind)}`) : error;
      });
      // The items of a built-in kind's list do not name their kind.
      const type = { apiVersion: kind.apiVersion, kind: kind.kind };
      return items.map(({ value }) => new ManifestObject(Object.assign({}, value, type)));
    };
    return once(this.lists, kind.plural, read);
  }

  /** An object of a cluster-scoped kind, as it will be once the manifests are applied. */
  async find(kind: Kind, name = ''): Promise<ManifestObject | undefined> {
    return this.given?.named(kind, name)[0] ?? (await this.live(kind)).find((each) => each.name === name);
  }

  /** Whether the API server serves a kind. Every user may ask that. */
  async serves({ apiVersion, kind }: Pick<Kind, 'apiVersion' | 'kind'>): Promise<boolean> {
    const api = await once(this.apis, apiVersion, () => this.kubectl.get(rootOf(apiVersion)));
    return api?.get('resources').items.some((resource) => resource.get('kind').text === kind) ?? false;
  }

  isOpenShift(): Promise<boolean> {
    return this.serves({ apiVersion: 'security.openshift.io/v1', kind: 'SecurityContextConstraints' });
  }

  async pools(): Promise<readonly ManifestObject[]> {
    return this.given?.ofKind(CACHE_POOL) ?? this.live(CACHE_POOL);
  }

  /** Undefined if the pool has no StorageClass. */
  async view(pool: ManifestObject): Promise<PoolView | undefined> {
    const storageClass = await this.find(KINDS.storageClass, pool.spec.get('storageClassName').text);
    return storageClass && { pool, storageClass, driver: storageClass.get('provisioner').text ?? '' };
  }

  async fleets(): Promise<Fleet[]> {
    return fleets(await this.withFleets());
  }

  async fleetsOn({ storageClass }: PoolView): Promise<Fleet[]> {
    const all = claims(await this.withFleets());
    return all.filter(({ className }) => className.text === storageClass.name).map(({ fleet }) => fleet);
  }

  /** warmfleet's controller, as it will be once the manifests are applied. */
  async controller(): Promise<ManifestObject | undefined> {
    const isOurs = ({ spec }: ManifestObject) =>
      spec.get('template', 'metadata', 'labels', 'app.kubernetes.io/name').text === 'warmfleet';
    return this.given?.ofKind(KINDS.deployment).find(isOurs) ?? (await this.live(KINDS.deployment)).find(isOurs);
  }

  private async withFleets(): Promise<Manifests> {
    if (this.given) return this.given;
    const lists = await Promise.all([SCALE_SET, RUNNER_SET, RUNNER_DEPLOYMENT].map((kind) => this.live(kind)));
    return new Manifests(lists.flat());
  }
}

function once<Value>(known: Map<string, Value>, key: string, read: () => Value): Value {
  const value = known.get(key) ?? read();
  known.set(key, value);
  return value;
}
