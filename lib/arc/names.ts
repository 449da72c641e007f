// ARC's kinds, and the names and images that its controllers and charts use.

const LEGACY = 'actions.summerwind.dev/v1alpha1';

export const RUNNER_SET = { apiVersion: LEGACY, kind: 'RunnerSet', plural: 'runnersets' } as const;
export const RUNNER_DEPLOYMENT = { apiVersion: LEGACY, kind: 'RunnerDeployment', plural: 'runnerdeployments' } as const;

export const AUTOSCALER = {
  apiVersion: LEGACY,
  kind: 'HorizontalRunnerAutoscaler',
  plural: 'horizontalrunnerautoscalers',
} as const;

export const SCALE_SET = {
  apiVersion: 'actions.github.com/v1alpha1',
  kind: 'AutoscalingRunnerSet',
  plural: 'autoscalingrunnersets',
} as const;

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

/** The uid and gid of the runner in GitHub's image, and in ARC's from Ubuntu 22.04 on. */
export const RUNNER_ID = 1001;

/** Where GitHub's image has the runner. */
export const RUNNER_HOME = '/home/runner';
export const START_SCRIPT = `${RUNNER_HOME}/run.sh`;

const GITHUBS_IMAGE = /(^|\/)actions\/actions-runner([:@]|$)/;
const ON_UBUNTU = /actions-runner.*ubuntu-(2[024])\.04/;

/** ARC left this tag on Ubuntu 20.04, and then deprecated it. */
const ARCS_LATEST = /(summerwind|actions-runner-controller)\/actions-runner(-dind(-rootless)?)?(:latest)?$/;

/** Whether it is GitHub's own runner image, from any registry. */
export function isGitHubsImage(image: string): boolean {
  return GITHUBS_IMAGE.test(image);
}

/** The uid and gid of the runner in one of GitHub's or ARC's images, or undefined for any other image. */
export function stockUserOf(image: string): number | undefined {
  const ubuntu = ON_UBUNTU.exec(image)?.[1];
  if (ubuntu === '20' || ARCS_LATEST.test(image)) return 1000;
  return ubuntu !== undefined || isGitHubsImage(image) ? RUNNER_ID : undefined;
}

export function isStockImage(image: string): boolean {
  return stockUserOf(image) !== undefined;
}

/** Whether it is Docker's own image with dockerd, from any registry. */
export function isDindImage(image: string): boolean {
  return /(^|\/)docker:[^/]*dind/.test(image);
}
