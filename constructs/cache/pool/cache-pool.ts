import type { ApiObject } from 'cdk8s';
import { Construct } from 'constructs';
import type { PersistentVolumeClaimTemplate } from 'kubernetes-types/core/v1';
import { CACHE_POOL } from '../../../lib/api/kinds';
import { POOL_LABEL } from '../../../lib/api/labels';
import { bindingNameOf, CLONE_SOURCE } from '../../../lib/api/pool-defaults';
import { parseDuration } from '../../../lib/duration';
import { demandOn } from '../../../lib/arc/claim';
import { ROLE_BINDING } from '../../../lib/manifest/kinds';
import { isDnsLabel } from '../../../lib/syntax';
import { grantPoolClasses } from '../../controller/confinement';
import { type IWarmfleetController, poolRoleOf } from '../../controller/reference';
import { PRUNE_LAST } from '../../core/deletion-order';
import { Manifest, type ManifestOptions } from '../../core/manifest';
import { nameOf, namespaceOf } from '../../core/naming';
import { checkProps, checkValue, propError, TEXT } from '../../core/props';
import { bindingOf } from '../../core/rbac';
import { atSynthesis, checkText, resolveText } from '../../core/tokens';
import { fleetManifests } from '../../core/validation';
import { Wave } from '../../core/wave';
import { type HelmCacheOptions, withHelmCache } from '../targets/helm-values';
import { isolate } from './isolation';
import type { PoolFacts } from '../pod/plan';
import { AfterJob, CacheScope, Placement } from './enums';
import { programIn } from './program';
import { type CachePoolProps, POOL_PROPS, SNAPSHOT_OPTIONS } from './props';
import { addSnapshotClass } from './snapshot-class';
import { specOf } from './spec';
import { type PrepareStep, prepareStepFor, type PrepareStepOptions } from '../targets/tekton-step';
import { addStorageClasses } from './storage-class';

/** An entry for a PipelineRun's `spec.workspaces`. */
export interface CacheWorkspace {
  /** The name that the Pipeline gives the workspace. */
  readonly name: string;
  /** The claim that Tekton makes for each run. */
  readonly volumeClaimTemplate: PersistentVolumeClaimTemplate;
}

/** Disks that pass from each job to the next. Each holds a scope for each repository and level of trust. */
export class CachePool extends Construct {
  /** The name of the pool and of its StorageClass. */
  readonly name: string;
  /** The namespaces that may use the disks. */
  readonly namespaces: readonly string[];
  /** The CachePool object. */
  readonly apiObject: ApiObject;
  /** The StorageClass. */
  readonly storageClass: ApiObject;

  /** @internal */
  readonly facts: PoolFacts;
  /** @internal */
  readonly epoch: string | undefined;

  private readonly controller: IWarmfleetController;
  private readonly size: string;
  /** A claim without a disk waits for a clone. */
  private readonly waitsForClones: boolean;
  /** The other pools that clone this one's snapshots. */
  private readonly allowedPools: string[] = [];
  /** It has users that are no fleet in this app, so nobody knows how many disks they can need. */
  private hasOtherUsers = false;

  constructor(scope: Construct, id: string, props: CachePoolProps) {
    super(scope, id);
    checkProps(this, props, POOL_PROPS);
    if (props.snapshots) checkProps(this, props.snapshots, SNAPSHOT_OPTIONS, 'snapshots');
    const { controller, placement = Placement.SCHEDULER, emptyAbovePercent = 85, nonRoot = false, ignoreRules } = props;
    const name = nameOf(this, props, props.name ?? `${namespaceOf(this, props)}-${id}`);
    if (!Number.isInteger(emptyAbovePercent) || emptyAbovePercent < 1 || emptyAbovePercent > 99) {
      throw propError(
        this,
        `emptyAbovePercent is ${emptyAbovePercent}, so disks would be emptied always or never. ` +
          'Set it to a whole number from 1 to 99.',
      );
    }
    const spec = specOf(this, name, props);
    this.name = name;
    this.epoch = spec.epoch;
    this.namespaces = spec.namespaces;
    this.controller = controller;
    this.size = spec.size;
    this.waitsForClones = Boolean(parseDuration(spec.cloneTimeout ?? ''));
    this.facts = {
      construct: this,
      name,
      namespaces: this.namespaces,
      limit: emptyAbovePercent,
      shared: scopeOf(this, props) === CacheScope.POOL,
      // A disk that is snapshotted passes its files on.
      discards: props.afterJob === AfterJob.DISCARD && !props.snapshots,
      nonRoot,
      gated: placement === Placement.WARMEST_FIRST,
      claim: this.claim(),
      programIn: (namespace) =>
        programIn(
          this,
          name,
          namespace,
          [this, ...(props.cloneFrom ? [props.cloneFrom] : [])].map((pool) => `${pool.name}/${pool.epoch}`),
        ),
    };

    this.storageClass = addStorageClasses(this, name, props);
    const options = { syncOptions: [PRUNE_LAST], ignoreRules };
    for (const namespace of this.namespaces) this.admitController(namespace, options);
    if (controller.confineToPools) grantPoolClasses(this, name, controller, options);
    if (controller.admissionPolicies) isolate(this, name, this.namespaces, controller.leaseNamespace, options);
    if (props.snapshots ?? props.cloneFrom) this.useSnapshots(props, options);
    const maxIdle: unknown = atSynthesis(() => spec.maxIdle ?? this.defaultMaxIdle(props.spares));
    const allowedPools: unknown = atSynthesis(() =>
      this.allowedPools.length > 0 ? this.allowedPools.toSorted() : undefined,
    );
    const snapshots = spec.snapshots && { ...spec.snapshots, allowedPools };
    const { apiVersion, kind } = CACHE_POOL;
    this.apiObject = new Manifest(
      this,
      'Resource',
      { apiVersion, kind, metadata: { name }, spec: { ...spec, maxIdle, snapshots } },
      { ...options, wave: Wave.POOLS },
    );
  }

  /**
   * A claim for one of the pool's disks, for any pod in its namespaces. The pool cannot tell how many there will be, so
   * `maxIdle` then has no default.
   *
   * @param name Needed in `volumeClaimTemplates`, and not allowed in an ephemeral volume.
   */
  claimTemplate(name?: string): PersistentVolumeClaimTemplate {
    if (name !== undefined) {
      checkText(this, name, (text) =>
        isDnsLabel(text)
          ? undefined
          : `claimTemplate() got the name ${JSON.stringify(text)}, which no pod can give a volume. ` +
            'Use at most 63 lowercase letters, digits and inner dashes.',
      );
    }
    this.hasOtherUsers = true;
    return this.claim(name);
  }

  /**
   * Values for the `gha-runner-scale-set` chart with a cache from this pool in them. Those that are given do not change.
   * The rules check the result at synthesis.
   */
  addToHelmValues(values: object, options: HelmCacheOptions = {}): Record<string, unknown> {
    return withHelmCache(this.facts, values, options);
  }

  /** A warm workspace for a PipelineRun. Its disk returns to the pool when the run is done, and the run stays. */
  workspace(name: string): CacheWorkspace {
    checkValue(this, "workspace()'s name", name, TEXT);
    if (!this.controller.concurrency) {
      throw propError(
        this,
        `workspace(${JSON.stringify(name)}) needs a controller that works with Tekton, and this one has concurrency: ` +
          'false, so each disk would stay with its finished run. Leave that prop out.',
      );
    }
    return { name, volumeClaimTemplate: this.claimTemplate() };
  }

  /** A Tekton step that readies a `workspace()` as `prepare-cache` readies a runner's disk. Put it first in the Task. */
  prepareStep(options: PrepareStepOptions): PrepareStep {
    return prepareStepFor(this.facts, options);
  }

  private claim(name?: string): PersistentVolumeClaimTemplate {
    return {
      metadata: { ...(name !== undefined && { name }), labels: { [POOL_LABEL]: this.name } },
      spec: {
        accessModes: ['ReadWriteOnce'],
        storageClassName: this.name,
        resources: { requests: { storage: this.size } },
        ...(this.waitsForClones && { dataSourceRef: { ...CLONE_SOURCE, name: this.name } }),
      },
    };
  }

  /** ARC makes each runner's successor before its disk is free, so a slot can need two disks. */
  private defaultMaxIdle(spares = 0): number | undefined {
    const demand = this.hasOtherUsers ? undefined : demandOn(resolveText(this, this.name), fleetManifests(this));
    return demand !== undefined && Number.isFinite(demand) ? 2 * demand + spares : undefined;
  }

  private useSnapshots(props: CachePoolProps, options: ManifestOptions): void {
    const { controller, cloneFrom, snapshots, disk } = props;
    const namespace = controller.leaseNamespace;
    if (this.namespaces.includes(namespace)) {
      throw propError(
        this,
        `it serves the controller's namespace ${namespace}, where the snapshots are, so its jobs could restore any ` +
          "pool's. Run them in another namespace.",
      );
    }
    if (cloneFrom && cloneFrom.controller.leaseNamespace !== namespace) {
      throw propError(
        this,
        `cloneFrom is ${cloneFrom.node.path}, whose snapshots are with another controller, so new disks would be ` +
          'blank. Give both pools the same controller.',
      );
    }
    cloneFrom?.allowedPools.push(this.name);
    if (snapshots && snapshots.className === undefined) addSnapshotClass(this, this.name, disk, options);
  }

  /** The controller may write pods and claims only where a pool lets it. */
  private admitController(namespace: string, options: ManifestOptions): void {
    const metadata = { name: bindingNameOf(this.name), namespace };
    const binding = bindingOf('ClusterRole', poolRoleOf(this.controller), this.controller);
    new Manifest(this, `controller-in-${namespace}`, { ...ROLE_BINDING, metadata, ...binding }, options);
  }
}

/** A clone has its snapshot's scopes, so it follows the pool that it is cloned from. */
function scopeOf(pool: Construct, { scope, cloneFrom }: CachePoolProps): CacheScope {
  const inherited = cloneFrom?.facts.shared ? CacheScope.POOL : CacheScope.REPOSITORY;
  if (!cloneFrom || (scope ?? inherited) === inherited) return scope ?? inherited;
  throw propError(
    pool,
    `scope is ${scope}, but that of ${cloneFrom.node.path} is ${inherited}, so no job would find its scope on a clone. ` +
      'Leave scope out.',
  );
}
