export interface ControllerOptions {
  /**
   * The name of the controller's Deployment and service account.
   *
   * @default the construct's id, or "controller" for one that exists
   */
  readonly name?: string;

  /**
   * The controller's namespace.
   *
   * @default "warmfleet"
   */
  readonly namespace?: string;

  /**
   * Whether the controller works with Tekton. Without it there is no ConcurrencyControl CRD, no right to any Tekton
   * object, and no warm workspaces.
   *
   * @default true
   */
  readonly concurrency?: boolean;

  /**
   * Whether pools and controls come with ValidatingAdmissionPolicies. Switch it off before Kubernetes 1.30.
   *
   * @default true
   */
  readonly admissionPolicies?: boolean;

  /**
   * Whether admission policies keep the controller to the volumes and claims of pools. Without them, its token can destroy
   * any disk in the cluster.
   *
   * @default the same as admissionPolicies
   */
  readonly confineToPools?: boolean;

  /**
   * The version at which the cluster serves MutatingAdmissionPolicy: `v1` from Kubernetes 1.36, or `v1beta1` where
   * that feature gate is on. With it, queued runs are made Pending as they are created.
   *
   * @default the cluster has none, so a queued run that is not created Pending is refused
   */
  readonly mutatingAdmissionPolicy?: 'v1' | 'v1beta1';

  /**
   * More flags for the controller, such as `--workers=16`. They are checked at synthesis. The probes follow `--listen`,
   * and the Role follows `--namespace`.
   *
   * @default none
   */
  readonly args?: readonly string[];
}

/** What pools and controls need to know of the controller that serves them. */
export interface IWarmfleetController {
  /** The name of its Deployment and of its service account. */
  readonly name: string;
  readonly namespace: string;
  readonly concurrency: boolean;
  readonly admissionPolicies: boolean;
  readonly mutatingAdmissionPolicy: 'v1' | 'v1beta1' | undefined;
  readonly confineToPools: boolean;
  /** Where it keeps its Leases, helper claims and snapshots: its namespace, unless `args` has a `--namespace`. */
  readonly leaseNamespace: string;
}

/** The controller as admission policies see it. */
export function usernameOf({ namespace, name }: IWarmfleetController): string {
  return `system:serviceaccount:${namespace}:${name}`;
}

/** The ClusterRole that each pool binds in its own namespaces. */
export function poolRoleOf({ namespace, name }: IWarmfleetController): string {
  return `${namespace}-${name}-pool`;
}
