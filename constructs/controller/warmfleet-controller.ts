import { type ApiObject } from 'cdk8s';
import { Construct } from 'constructs';
import type { ResourceRequirements, Toleration } from 'kubernetes-types/core/v1';
import { CACHE_POOL_RESOURCE } from '../../lib/api/cache-pool';
import { FLUX_PRUNE } from '../../lib/api/common-names';
import { CONCURRENCY_CONTROL_RESOURCE } from '../../lib/api/concurrency-control';
import { type CustomResource, definitionOf } from '../../lib/api/schema';
import { Manifest } from '../core/manifest';
import { nameOf, namespaceOf } from '../core/naming';
import { Wave } from '../core/wave';
import { grantPermissions } from './rbac';
import type { ControllerOptions, IWarmfleetController } from './reference';

export interface WarmfleetControllerProps extends ControllerOptions {
  readonly resources?: ResourceRequirements;
  readonly tolerations?: readonly Toleration[];
}

export class WarmfleetController extends Construct implements IWarmfleetController {
  /** A controller that another app installs. The options must say what that app's props say. */
  static existing(options: ControllerOptions = {}): IWarmfleetController {
    const { name = 'controller', namespace = 'warmfleet', concurrency = true, admissionPolicies = true } = options;
    return {
      name,
      namespace,
      concurrency,
      admissionPolicies,
      mutatingAdmissionPolicy: options.mutatingAdmissionPolicy,
    };
  }

  readonly name: string;
  readonly namespace: string;
  readonly concurrency: boolean;
  readonly admissionPolicies: boolean;
  readonly mutatingAdmissionPolicy: 'v1' | 'v1beta1' | undefined;

  constructor(scope: Construct, id: string, props: WarmfleetControllerProps = {}) {
    super(scope, id);
    const options = WarmfleetController.existing(props);
    this.name = nameOf(this, props);
    this.namespace = namespaceOf(this, options);
    this.concurrency = options.concurrency;
    this.admissionPolicies = options.admissionPolicies;
    this.mutatingAdmissionPolicy = options.mutatingAdmissionPolicy;

    this.keep('namespace', { apiVersion: 'v1', kind: 'Namespace', metadata: { name: this.namespace } });
    const resources: CustomResource[] = [
      CACHE_POOL_RESOURCE,
      ...(this.concurrency ? [CONCURRENCY_CONTROL_RESOURCE] : []),
    ];
    for (const resource of resources) this.keep(resource.plural, definitionOf(resource));
    grantPermissions(this);
  }

  /** Deleting a CRD deletes every object of its kind, and so every pool's disks. */
  private keep(id: string, body: { apiVersion: string; kind: string; metadata: { name: string } }): ApiObject {
    const metadata = { ...body.metadata, annotations: { [FLUX_PRUNE]: 'disabled' } };
    return new Manifest(
      this,
      id,
      { ...body, metadata },
      { wave: Wave.DEFINITIONS, syncOptions: ['Prune=false', 'Delete=false'] },
    );
  }
}
