// Small valid objects. Each takes changes by dotted path, where undefined removes and \. is a dot in a key.

export function changed(object, changes = {}) {
  const copy = structuredClone(object);
  for (const [path, value] of Object.entries(changes)) {
    const keys = path.split(/(?<!\\)\./).map((key) => key.replaceAll('\\.', '.'));
    const last = keys.pop();
    const parent = keys.reduce((node, key) => (node[key] ??= {}), copy);
    if (value === undefined) delete parent[last];
    else parent[last] = structuredClone(value);
  }
  return copy;
}

const maker =
  (apiVersion, kind, name, body, namespace = 'ci') =>
  (changes = {}) =>
    changed({ apiVersion, kind, metadata: { name, ...(namespace && { namespace }) }, ...body }, changes);

const LEGACY = 'actions.summerwind.dev/v1alpha1';
const RBAC = 'rbac.authorization.k8s.io/v1';

export const POD = 'spec.template.spec';
export const RUNNER = `${POD}.containers.0`;
export const BUSY = { type: 'PercentageRunnersBusy' };
export const QUEUE = { type: 'TotalNumberOfQueuedAndInProgressWorkflowRuns', repositoryNames: ['api'] };
export const TRIGGER = { githubEvent: { workflowJob: {} }, duration: '45m' };
export const ON_WEBHOOK = { 'spec.metrics': undefined, 'spec.scaleUpTriggers': [TRIGGER] };
export const OF_RUNNER_SET = { 'spec.scaleTargetRef.kind': 'RunnerSet' };
export const PROTECTED = { 'metadata.finalizers': ['actions.github.com/cleanup-protection'] };

export const deployment = maker(LEGACY, 'RunnerDeployment', 'build', {
  spec: { template: { spec: { organization: 'acme', labels: ['build', 'linux', 'x64'] } } },
});

export const runnerSet = maker(LEGACY, 'RunnerSet', 'build', {
  spec: {
    organization: 'acme',
    labels: ['build', 'linux', 'x64'],
    serviceName: 'build',
    selector: { matchLabels: { app: 'build' } },
    template: { metadata: { labels: { app: 'build' } }, spec: { containers: [{ name: 'runner' }] } },
  },
});

/** A second RunnerSet, which has nothing to do with the first. */
export const otherRunnerSet = (changes = {}) =>
  runnerSet({
    'metadata.name': 'test',
    'spec.selector.matchLabels.app': 'test',
    'spec.template.metadata.labels.app': 'test',
    ...changes,
  });

export const autoscaler = maker(LEGACY, 'HorizontalRunnerAutoscaler', 'build', {
  spec: { scaleTargetRef: { name: 'build' }, minReplicas: 1, maxReplicas: 8, metrics: [BUSY] },
});

export const scaleSet = maker('actions.github.com/v1alpha1', 'AutoscalingRunnerSet', 'build', {
  metadata: { name: 'build', namespace: 'ci', labels: { 'app.kubernetes.io/version': '0.14.2' } },
  spec: {
    githubConfigUrl: 'https://github.com/acme',
    githubConfigSecret: 'github',
    template: {
      spec: {
        restartPolicy: 'Never',
        containers: [
          { name: 'runner', image: 'ghcr.io/actions/actions-runner:2.334.0', command: ['/home/runner/run.sh'] },
        ],
      },
    },
  },
});

export const managerRole = maker(RBAC, 'Role', 'build-gha-rs-manager', {
  rules: [
    { apiGroups: [''], resources: ['pods', 'pods/status', 'secrets', 'serviceaccounts'], verbs: ['*'] },
    { apiGroups: ['rbac.authorization.k8s.io'], resources: ['roles', 'rolebindings'], verbs: ['*'] },
  ],
});

export const managerBinding = maker(RBAC, 'RoleBinding', 'build-gha-rs-manager', {
  roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'build-gha-rs-manager' },
  subjects: [{ kind: 'ServiceAccount', name: 'arc-gha-rs-controller', namespace: 'arc-systems' }],
});

/** A scale set with the access that its controller needs. */
export const managedScaleSet = (changes = {}) => [scaleSet(changes), managerRole(), managerBinding()];

export const account = maker('v1', 'ServiceAccount', 'runner', {});
export const secret = maker('v1', 'Secret', 'github', {});
export const namespace = maker('v1', 'Namespace', 'ci', {}, '');

export const storageClass = maker(
  'storage.k8s.io/v1',
  'StorageClass',
  'cache',
  { provisioner: 'disk.csi.example.com', reclaimPolicy: 'Retain', volumeBindingMode: 'WaitForFirstConsumer' },
  '',
);

export const poolClass = (changes = {}) =>
  storageClass({ 'metadata.labels': { 'warmfleet.dev/pool': 'cache' }, ...changes });

export const pool = maker(
  'warmfleet.dev/v1alpha1',
  'CachePool',
  'cache',
  { spec: { storageClassName: 'cache', namespaces: ['ci'], size: '50Gi' } },
  '',
);

export const CLAIM_SPEC = {
  accessModes: ['ReadWriteOnce'],
  storageClassName: 'cache',
  resources: { requests: { storage: '50Gi' } },
};

export const CLAIM = `${POD}.volumes.0.ephemeral.volumeClaimTemplate`;

/** Changes that give a RunnerSet or a scale set a cache, as an ephemeral volume. */
export const cached = (mount = {}) => ({
  [`${POD}.securityContext`]: { fsGroup: 1001, fsGroupChangePolicy: 'OnRootMismatch' },
  [`${POD}.volumes`]: [{ name: 'cache', ephemeral: { volumeClaimTemplate: { spec: CLAIM_SPEC } } }],
  [`${RUNNER}.volumeMounts`]: [{ name: 'cache', mountPath: '/cache', ...mount }],
});

export const CLAIM_TEMPLATES = { 'spec.volumeClaimTemplates': [{ metadata: { name: 'cache' }, spec: CLAIM_SPEC }] };

export const KUBERNETES_MODE = {
  'spec.containerMode': 'kubernetes',
  'spec.serviceAccountName': 'runner',
  'spec.workVolumeClaimTemplate': { ...CLAIM_SPEC, storageClassName: 'scratch' },
};

export const DEPLOYMENT_IN_KUBERNETES_MODE = Object.fromEntries(
  Object.entries(KUBERNETES_MODE).map(([path, value]) => [path.replace('spec', POD), value]),
);

export const HOOKS = {
  [`${RUNNER}.env`]: [
    { name: 'ACTIONS_RUNNER_CONTAINER_HOOKS', value: '/home/runner/k8s/index.js' },
    { name: 'ACTIONS_RUNNER_POD_NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
  ],
  [`${RUNNER}.volumeMounts`]: [{ name: 'work', mountPath: '/home/runner/_work' }],
  [`${POD}.volumes`]: [
    { name: 'work', ephemeral: { volumeClaimTemplate: { spec: { ...CLAIM_SPEC, storageClassName: 'local-path' } } } },
  ],
  [`${POD}.serviceAccountName`]: 'runner',
};

/** An object of any other kind in the fleets' namespace. */
export const other = (apiVersion, kind, body, name = 'other') => maker(apiVersion, kind, name, body)();
