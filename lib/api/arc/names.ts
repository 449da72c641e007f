/** The release of the scale-set controller that warmfleet targets. */
export const ARC_VERSION = '0.14.2';

/** Label on a scale set. The controller deletes one whose major or minor version differs from its own. */
export const VERSION_LABEL = 'app.kubernetes.io/version';

/** Finalizer that keeps a scale set's roles, accounts and Secret until the set has been taken down. */
export const CLEANUP_FINALIZER = 'actions.github.com/cleanup-protection';

/** The annotations on a scale set through which the controller finds the objects to take that finalizer off. */
export const CLEANUP = {
  managerRole: { kind: 'Role', annotation: 'actions.github.com/cleanup-manager-role-name' },
  managerBinding: { kind: 'RoleBinding', annotation: 'actions.github.com/cleanup-manager-role-binding' },
  noPermissionAccount: {
    kind: 'ServiceAccount',
    annotation: 'actions.github.com/cleanup-no-permission-service-account-name',
  },
  kubernetesModeAccount: {
    kind: 'ServiceAccount',
    annotation: 'actions.github.com/cleanup-kubernetes-mode-service-account-name',
  },
  kubernetesModeRole: { kind: 'Role', annotation: 'actions.github.com/cleanup-kubernetes-mode-role-name' },
  kubernetesModeBinding: {
    kind: 'RoleBinding',
    annotation: 'actions.github.com/cleanup-kubernetes-mode-role-binding-name',
  },
  secret: { kind: 'Secret', annotation: 'actions.github.com/cleanup-github-secret-name' },
} as const;

export const BUSY_METRIC = 'PercentageRunnersBusy';
export const QUEUE_METRIC = 'TotalNumberOfQueuedAndInProgressWorkflowRuns';
