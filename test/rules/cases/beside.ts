// pods.cluster.test.ts holds the namespace's policies to an API server.
import { type Cases, varying } from '../findings';
import { cached, deployment, managedScaleSet, namespace, other, POD, RUNNER, runnerSet, scaleSet } from '../objects';

const limitRange = (item) => other('v1', 'LimitRange', { spec: { limits: [item] } });
const quota = (hard) => other('v1', 'ResourceQuota', { spec: { hard } });
const budget = (spec, matchLabels = { 'actions.github.com/scale-set-name': 'build' }) =>
  other('policy/v1', 'PodDisruptionBudget', { spec: { ...spec, selector: { matchLabels } } });
const enforcing = (level, name = 'ci') =>
  namespace({ 'metadata.name': name, 'metadata.labels': { 'pod-security.kubernetes.io/enforce': level } });
const inNamespace = (object, name) => ({ ...object, metadata: { ...object.metadata, namespace: name } });
const CPU = { requests: { cpu: '1' } };
const ACCOUNT = 'build-gha-rs-no-permission';

export const BESIDE_CASES: Cases = {
  'outside-limit-range': [
    varying((cpu) => [
      limitRange({ type: 'Container', max: { cpu } }),
      ...managedScaleSet({ [`${RUNNER}.resources.limits.cpu`]: '2' }),
    ])('1500m', '2', /maximum of "1500m"/),
    varying((cpu) => [limitRange({ type: 'Container', default: { cpu } }), deployment({ [`${POD}.resources`]: CPU })])(
      '500m',
      '1',
      /above the default limit/,
    ),
    varying((storage) => [limitRange({ type: 'PersistentVolumeClaim', max: { storage } }), runnerSet(cached())])(
      '10Gi',
      '50Gi',
    ),
  ],
  'outside-resource-quota': [
    varying((docker) => [
      quota({ cpu: '9' }),
      deployment({ [`${POD}.resources`]: CPU, [`${POD}.dockerdContainerResources`]: docker }),
    ])({}, CPU, /container docker no requests.cpu/),
    varying((where) => [inNamespace(quota({ cpu: '9' }), where), ...managedScaleSet({ [`${RUNNER}.resources`]: CPU })])(
      'arc-systems',
      'ci',
      /container listener/,
    ),
    varying((size) => [quota({ 'cache.storageclass.storage.k8s.io/requests.storage': size }), runnerSet(cached())])(
      '10Gi',
      '1Ti',
    ),
  ],
  'pod-security-violated': [
    varying((level) => [enforcing(level), ...managedScaleSet()])('restricted', 'baseline', /runAsNonRoot/),
    varying((level) => [enforcing(level), ...managedScaleSet({ [`${POD}.hostNetwork`]: true })])(
      'baseline',
      'privileged',
    ),
    varying((name) => [enforcing('restricted', name), ...managedScaleSet()])('arc-systems', 'other', /listener/),
  ],
  'disruption-budget-unworkable': [
    ...[{ maxUnavailable: 0 }, { minAvailable: '100%' }].map((bad) =>
      varying((spec) => [budget(spec), ...managedScaleSet()])(bad, { minAvailable: 9 }),
    ),
    varying((name) => [budget({ maxUnavailable: 1 }), ...managedScaleSet({ 'metadata.name': name })])('build', 'test'),
    varying((kind) => [budget({ maxUnavailable: 1 }, {}), kind()])(deployment, runnerSet),
  ],
  'deleted-with-other-scale-set': [
    varying((name) => [
      ...managedScaleSet({
        [`${POD}.serviceAccountName`]: ACCOUNT,
        'metadata.annotations': { 'actions.github.com/cleanup-no-permission-service-account-name': ACCOUNT },
      }),
      scaleSet({ 'metadata.name': 'test', [`${POD}.serviceAccountName`]: name }),
    ])(ACCOUNT, 'shared', /together with AutoscalingRunnerSet ci\/build/),
  ],
};
