import type { ApiObject } from 'cdk8s';
import { Construct } from 'constructs';
import type { PersistentVolumeClaimTemplate } from 'kubernetes-types/core/v1';
import { CACHE_POOL } from '../../lib/api/kinds';
import { POOL_LABEL } from '../../lib/api/labels';
import { isDnsLabel } from '../../lib/syntax';
import { grantPoolClasses } from '../controller/confinement';
import { type IWarmfleetController, poolRoleOf } from '../controller/reference';
import { PRUNE_LAST } from '../core/deletion-order';
import { Manifest, type ManifestOptions } from '../core/manifest';
import { nameOf, namespaceOf } from '../core/naming';
import { checkProps, propError } from '../core/props';
import { Wave } from '../core/wave';
import { isolate } from './isolation';
import { Placement } from './placement';
import { type CachePoolProps, POOL_PROPS } from './pool-props';
import { specOf } from './pool-spec';
import { type PrepareStep, prepareStepFor, type PrepareStepOptions } from './prepare';
import { storageClassOf } from './storage-class';
import { atSynthesis } from '../core/tokens';

/** An entry for a PipelineRun's `spec.workspaces`. */
export interface CacheWorkspace {
  /** The name that the Pipeline gives the workspace. */
  readonly name: string;
  /** The claim that Tekton makes for each run. */
  readonly volumeClaimTemplate: PersistentVolumeClaimTemplate;
}

/** Disks that pass from each job to the next. Jobs that share a pool can read and change each other's caches. */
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
  readonly placement: Placement;
  /** @internal */
  readonly emptyAbovePercent: number;
  /** @internal */
  readonly nonRoot: boolean;

  private readonly controller: IWarmfleetController;
  private readonly size: string;
  /** How many disks its users can need at once. Absent while the app has no user of the pool. */
  private demand?: number;

  constructor(scope: Construct, id: string, props: CachePoolProps) {
    super(scope, id);
    checkProps(this, props, POOL_PROPS);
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
    this.namespaces = spec.namespaces;
    this.placement = placement;
    this.emptyAbovePercent = emptyAbovePercent;
    this.nonRoot = nonRoot;
    this.controller = controller;
    this.size = spec.size;

    this.storageClass = storageClassOf(this, name, props);
    const options = { syncOptions: [PRUNE_LAST], ignoreRules };
    for (const namespace of this.namespaces) this.admitController(namespace, options);
    if (controller.confineToPools) grantPoolClasses(this, name, controller, options);
    if (controller.admissionPolicies) isolate(this, name, this.namespaces, options);
    const maxIdle: unknown = atSynthesis(() => spec.maxIdle ?? this.knownDemand());
    const { apiVersion, kind } = CACHE_POOL;
    this.apiObject = new Manifest(
      this,
      'Resource',
      { apiVersion, kind, metadata: { name }, spec: { ...spec, maxIdle } },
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
    if (name !== undefined && !isDnsLabel(name)) {
      throw propError(
        this,
        `claimTemplate() got the name ${JSON.stringify(name)}, which no pod can give a volume. ` +
          'Use at most 63 lowercase letters, digits and inner dashes.',
      );
    }
    this.demand = Infinity;
    return this.claim(name);
  }

  /** A warm workspace for a PipelineRun. Its disk returns to the pool when the run is done, and the run stays. */
  workspace(name: string): CacheWorkspace {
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
    return prepareStepFor(this, options);
  }

  /**
   * Counts a fleet of at most `max` runners among the pool's users, and returns the claim for its pods.
   *
   * @internal
   */
  addRunner(max: number): PersistentVolumeClaimTemplate {
    this.demand = (this.demand ?? 0) + max;
    return this.claim();
  }

  private claim(name?: string): PersistentVolumeClaimTemplate {
    return {
      metadata: { ...(name !== undefined && { name }), labels: { [POOL_LABEL]: this.name } },
      spec: {
        accessModes: ['ReadWriteOnce'],
        storageClassName: this.name,
        resources: { requests: { storage: this.size } },
      },
    };
  }

  /** With no runner here, its users are in some other app. */
  private knownDemand(): number | undefined {
    return Number.isFinite(this.demand) ? this.demand : undefined;
  }

  /** The controller may write pods and claims only where a pool lets it. */
  private admitController(namespace: string, options: ManifestOptions): void {
    const { controller } = this;
    const apiGroup = 'rbac.authorization.k8s.io';
    new Manifest(
      this,
      `controller-in-${namespace}`,
      {
        apiVersion: `${apiGroup}/v1`,
        kind: 'RoleBinding',
        metadata: { name: `warmfleet-pool-${this.name}`, namespace },
        roleRef: { apiGroup, kind: 'ClusterRole', name: poolRoleOf(controller) },
        subjects: [{ kind: 'ServiceAccount', name: controller.name, namespace: controller.namespace }],
      },
      options,
    );
  }
}
