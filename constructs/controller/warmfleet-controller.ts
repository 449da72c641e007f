import type { ApiObject, ApiObjectProps } from 'cdk8s';
import { Construct } from 'constructs';
import { CACHE_POOL_RESOURCE } from '../../lib/api/cache-pool';
import { CONCURRENCY_CONTROL_RESOURCE } from '../../lib/api/concurrency-control';
import { FLUX_PRUNE } from '../../lib/api/labels';
import { definitionOf } from '../../lib/api/schema';
import { isMap } from '../../lib/manifest/field';
import { Manifest } from '../core/manifest';
import { nameOf, namespaceOf } from '../core/naming';
import {
  checkProps,
  FLAG,
  isBlank,
  type KnownProps,
  LIST,
  MAP,
  NUMBER,
  oneOf,
  optional,
  propError,
  type PropType,
  TEXT,
  TEXT_LIST,
  TEXT_MAP,
} from '../core/props';
import { Wave } from '../core/wave';
import { readArgs } from './args';
import { confine } from './confinement';
import { type ControllerDeploymentOptions, deploy } from './deployment';
import { monitor, type MonitoringOptions } from './monitoring';
import { NODE_IMAGE, programFromConfigMap } from './program';
import { grantPermissions } from './rbac';
import type { ControllerOptions, IWarmfleetController } from './reference';

export interface WarmfleetControllerProps extends ControllerOptions, ControllerDeploymentOptions {
  /**
   * An image built from the package's `controller/Dockerfile`. Use one in production, where it can be scanned and
   * signed, and build it again for each version of the package.
   *
   * @default the controller's code travels in a ConfigMap and runs on `nodeImage`
   */
  readonly image?: string;

  /**
   * The image that runs the code from the ConfigMap. Its entrypoint must be Node 20.19 or later.
   *
   * @default "gcr.io/distroless/nodejs24-debian13:nonroot"
   */
  readonly nodeImage?: string;

  /**
   * Whether to generate the namespace, which then enforces the "restricted" Pod Security level.
   * Switch it off for a namespace that something else creates first.
   *
   * @default true
   */
  readonly createNamespace?: boolean;

  /**
   * Adds a PodMonitor and alert rules, for a cluster that has the Prometheus Operator. `{}` is enough.
   *
   * @default neither is generated
   */
  readonly monitoring?: MonitoringOptions;
}

const SECRET: PropType = {
  example: 'in Secret.fromSecretName(chart, id, name)',
  fits: (value) => isMap(value) && TEXT.fits(value.name),
};

const PROPS: KnownProps<WarmfleetControllerProps> = {
  admissionPolicies: optional(FLAG),
  args: optional(TEXT_LIST),
  concurrency: optional(FLAG),
  confineToPools: optional(FLAG),
  createNamespace: optional(FLAG),
  image: optional(TEXT),
  imagePullSecrets: optional({ ...LIST, entries: SECRET }),
  monitoring: optional(MAP),
  mutatingAdmissionPolicy: optional(oneOf('v1', 'v1beta1')),
  name: optional(TEXT),
  namespace: optional(TEXT),
  nodeImage: optional(TEXT),
  nodeSelector: optional(TEXT_MAP),
  openShift: optional(FLAG),
  priorityClassName: optional(TEXT),
  replicas: optional(NUMBER),
  resources: optional(MAP),
  tolerations: optional(LIST),
};

/** The controller that keeps pools warm and enforces concurrency limits, with its CRDs. A cluster needs one. */
export class WarmfleetController extends Construct implements IWarmfleetController {
  /** A controller that another app installs. The options must agree with that app's props, and may be that very object. */
  static existing(options: ControllerOptions = {}): IWarmfleetController {
    const scope = 'WarmfleetController.existing()';
    checkProps(scope, options, PROPS);
    const controller = withDefaults(options);
    return { ...controller, leaseNamespace: readArgs(scope, controller, options.args).leaseNamespace };
  }

  readonly name: string;
  readonly namespace: string;
  readonly concurrency: boolean;
  readonly admissionPolicies: boolean;
  readonly mutatingAdmissionPolicy: 'v1' | 'v1beta1' | undefined;
  readonly confineToPools: boolean;
  readonly leaseNamespace: string;

  /** The Deployment. */
  readonly apiObject: ApiObject;

  constructor(scope: Construct, id: string, props: WarmfleetControllerProps = {}) {
    super(scope, id);
    checkProps(this, props, PROPS);
    const options = withDefaults(props);
    this.name = nameOf(this, props);
    this.namespace = namespaceOf(this, options);
    this.concurrency = options.concurrency;
    this.admissionPolicies = options.admissionPolicies;
    this.mutatingAdmissionPolicy = options.mutatingAdmissionPolicy;
    this.confineToPools = options.confineToPools;
    const args = readArgs(this, this, props.args);
    this.leaseNamespace = args.leaseNamespace;
    this.refuseContradictions(props);

    if (props.createNamespace ?? true) {
      if (/^(default$|kube-)/.test(this.namespace)) {
        throw propError(
          this,
          `namespace is "${this.namespace}", which is the cluster's own, and generating it would enforce the ` +
            '"restricted" level on every pod there. Set createNamespace to false, or use another namespace.',
        );
      }
      const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
      this.keep('namespace', { apiVersion: 'v1', kind: 'Namespace', metadata: { name: this.namespace, labels } });
    }
    this.keep('cache-pools', definitionOf(CACHE_POOL_RESOURCE));
    if (this.concurrency) this.keep('concurrency-controls', definitionOf(CONCURRENCY_CONTROL_RESOURCE));

    grantPermissions(this);
    if (this.confineToPools) confine(this);
    const { image, nodeImage = NODE_IMAGE } = props;
    const program = image === undefined ? programFromConfigMap(this, nodeImage) : { image, args: [] };
    this.apiObject = deploy(this, program, args, props);
    if (props.monitoring) monitor(this, props.monitoring);
  }

  /** Never pruned: deleting a CRD deletes every object of its kind, and with the pools their disks. */
  private keep(id: string, body: ApiObjectProps): void {
    const metadata = { ...body.metadata, annotations: { [FLUX_PRUNE]: 'disabled' } };
    const syncOptions = ['Prune=false', 'Delete=false'];
    new Manifest(this, id, { ...body, metadata }, { wave: Wave.DEFINITIONS, syncOptions });
  }

  private refuseContradictions({ image, nodeImage }: WarmfleetControllerProps): void {
    const other = this.node.root.node.findAll().find((each) => each instanceof WarmfleetController && each !== this);
    if (other) {
      throw propError(
        this,
        `${other.node.path} is a WarmfleetController too, and both would work on every pool and queue. ` +
          'Pass that one on, and keep each cluster in an App of its own.',
      );
    }
    if (isBlank(image)) {
      throw propError(this, 'image is empty, so no pod could start. Name an image, or leave the prop out.');
    }
    if (image !== undefined && nodeImage !== undefined) {
      throw propError(this, 'both image and nodeImage are set, but nodeImage is used only without image. Remove one.');
    }
    if (this.confineToPools && !this.admissionPolicies) {
      throw propError(
        this,
        'confineToPools is set, but it is an admission policy, which admissionPolicies: false rules out. Remove one.',
      );
    }
    if (this.mutatingAdmissionPolicy && !this.concurrency) {
      throw propError(
        this,
        'mutatingAdmissionPolicy is set, but with concurrency: false none is generated. Remove one.',
      );
    }
  }
}

function withDefaults(options: ControllerOptions): Omit<IWarmfleetController, 'leaseNamespace'> {
  const { name = 'controller', namespace = 'warmfleet', concurrency = true, admissionPolicies = true } = options;
  const { mutatingAdmissionPolicy, confineToPools = admissionPolicies } = options;
  return { name, namespace, concurrency, admissionPolicies, mutatingAdmissionPolicy, confineToPools };
}
