import { type Cases, field, varying } from '../findings';
import {
  autoscaler,
  DEPLOYMENT_IN_KUBERNETES_MODE,
  deployment,
  HOOKS,
  KUBERNETES_MODE,
  managedScaleSet,
  namespace,
  ON_WEBHOOK,
  POD,
  pool,
  poolClass,
  RUNNER,
  runnerSet,
} from '../objects';

const scaled = (changes) => [deployment(), autoscaler(changes)];
const pooled = (changes) => [pool(changes), poolClass()];
/** A field under a wrong name or in a wrong place, and the same value where it belongs. */
const moved = (make, wrong: string, right: string, value, says: RegExp) =>
  varying((path) => make({ [path]: value }))(wrong, right, says);
const named = (make, changes = {}) => varying((length) => make({ ...changes, 'metadata.name': 'a'.repeat(length) }));
const window = (startTime) => [{ startTime, endTime: '2026-03-09T00:00:00Z', minReplicas: 2 }];

export const SHAPE_CASES: Cases = {
  'unknown-kind': [
    field(deployment, 'kind')('RunnerDeployement', 'RunnerDeployment', /Did you mean RunnerDeployment\?/),
    field(deployment, 'apiVersion')(
      'actions.summerwind.net/v1alpha1',
      'runners.example.com/v1',
      /Did you mean actions.summerwind.dev\/v1alpha1/,
    ),
    field(runnerSet, 'apiVersion')('actions.github.com/v1alpha1', 'actions.summerwind.dev/v1alpha1'),
    field(runnerSet, 'apiVersion')(undefined, 'actions.summerwind.dev/v1alpha1'),
    field(deployment, 'kind')(undefined, 'RunnerReplicaSet'),
    field(pooled, 'apiVersion')('warmfleet.dev/v1', 'warmfleet.dev/v1alpha1'),
  ],
  'unknown-field': [
    moved(
      scaled,
      'spec.scaleDownDelaySecondsAfterScaleUp',
      'spec.scaleDownDelaySecondsAfterScaleOut',
      60,
      /Did you mean scaleDownDelaySecondsAfterScaleOut\?/,
    ),
    moved(deployment, `${POD}.dockerMtu`, `${POD}.dockerMTU`, 1400, /Did you mean dockerMTU\?/),
    moved(deployment, 'spec.image', `${POD}.image`, 'runner', /Did you mean spec.template.spec.image\?/),
    moved(runnerSet, `${POD}.dockerEnabled`, 'spec.dockerEnabled', false, /Did you mean spec.dockerEnabled\?/),
    moved(
      runnerSet,
      `${RUNNER}.securityContext.fsGroup`,
      `${POD}.securityContext.fsGroup`,
      1,
      /Did you mean spec.template.spec.securityContext.fsGroup\?/,
    ),
    moved(
      runnerSet,
      `${RUNNER}.resources.request`,
      `${RUNNER}.resources.requests`,
      { cpu: 1 },
      /Did you mean requests\?/,
    ),
    moved(
      deployment,
      'spec.maxReplicas',
      'spec.replicas',
      6,
      /spec.maxReplicas of the kind HorizontalRunnerAutoscaler/,
    ),
    moved(managedScaleSet, 'spec.containerMode', 'spec.listenerMetrics', {}, /value of the Helm chart/),
    moved(pooled, 'spec.idleTimeOut', 'spec.idleTimeout', '1h', /Did you mean idleTimeout\?/),
    moved(deployment, 'metadata.label', 'metadata.labels', { a: 'b' }, /Did you mean labels\?/),
    moved(deployment, 'spec.constructor', 'status.constructor', 1, /Remove it, or use replicas/),
    field(runnerSet, 'spec.template.metadata.creationTimestamp')('2026-01-01T00:00:00Z', null),
  ],
  'missing-field': [
    field(runnerSet, 'spec.selector')(undefined, {}),
    field(runnerSet, `${RUNNER}.env`)([{ value: 'x' }], [{ name: 'A' }], /env\[0\].name is not set/),
    field(managedScaleSet, 'spec.listenerTemplate.spec')(
      { nodeSelector: { a: 'b' } },
      { containers: [{ name: 'listener' }] },
    ),
    field(pooled, 'spec.namespaces')(null, ['ci']),
  ],
  'wrong-type': [
    field(deployment, `${POD}.resources.limits.cpu`)(3.5, '3.5', /newer than v0.27.6/, 'warning'),
    field(deployment, `${POD}.dockerdWithinRunnerContainer`)('true|false', false, /Did you mean true or false/),
    field(scaled, 'spec.metrics.0.scaleUpThreshold')(0.75, '0.75', /Did you mean "0.75", in quotes/),
    field(scaled, 'spec.scaleUpTriggers.0.duration', ON_WEBHOOK)(30, '30m', /such as 24h or 90m/),
    field(deployment, 'spec.replicas')('2', 2, /Did you mean 2, without quotes/),
    field(deployment, 'spec.replicas')(1.5, null),
    field(deployment, `${POD}.labels`)('build', ['build'], /a list, such as \["build"\]/),
    field(deployment, `${POD}.labels`)([null], []),
    field(deployment, `${POD}.env`)([{ name: 'A', value: true }], [{ name: 'A', value: 'true' }]),
    field(runnerSet, `${RUNNER}.resources.limits.cpu`)(0.5, 2),
    field(managedScaleSet, 'spec.githubConfigSecret')(
      { github_token: 'x' },
      'github',
      /is a map, but must be a string/,
    ),
  ],
  'invalid-value': [
    field(scaled, 'spec.scaleUpTriggers.0.duration', ON_WEBHOOK)('1d', '24h', /no unit for days/),
    field(scaled, 'spec.metrics.0.scaleUpThreshold')('75%', '.75'),
    field(scaled, 'spec.minReplicas')(-1, 1),
    field(scaled, 'spec.metrics.0.scaleUpAdjustment')(-1, 2),
    field(scaled, 'spec.scaleTargetRef.kind')('runnerdeployment', 'RunnerDeployment', /Did you mean RunnerDeployment/),
    field(scaled, 'spec.scheduledOverrides')(window('2026-02-30T00:00:00Z'), window('2026-02-28T00:00:00Z')),
    field(scaled, 'spec.scheduledOverrides')(window('2026-03-02T08:00:00'), window('2026-03-02T08:00:00Z')),
    field(deployment, `${POD}.imagePullPolicy`)('Sometimes', '', /Use Always, IfNotPresent or Never/),
    field(deployment, `${POD}.resources.limits.memory`)('4GB', '4Gi'),
    field(deployment, `${POD}.organization`)('https://github.com/acme', 'acme'),
    field(deployment, `${POD}.repository`, { [`${POD}.organization`]: undefined })('api', 'acme/api'),
    field(deployment, 'metadata.labels')({ 'a b': 'c' }, { 'example.com/b': '' }),
    field(deployment, 'metadata.labels')({ a: 'b/c' }, { a: 'b.c' }),
    field(deployment, 'spec.template.metadata.annotations')({ 'not a key': 'c' }, { 'Example.com/b': 'a b' }),
    field(deployment, `${POD}.resources.limits.cpu`)('-1', '0'),
    field(deployment, `${POD}.resources.limits.cpu`)(-1, 0),
    field(deployment, `${POD}.env`)([{ name: 'A=b' }], [{ name: 'a.b-c' }]),
    field(
      deployment,
      `${POD}.workVolumeClaimTemplate.storageClassName`,
      DEPLOYMENT_IN_KUBERNETES_MODE,
    )('Not A Class', ''),
    field(runnerSet, 'spec.serviceName')('a.b', undefined),
    field(managedScaleSet, 'spec.runnerScaleSetLabels')([''], ['a']),
    field(managedScaleSet, 'spec.runnerScaleSetLabels')(['a'.repeat(256)], ['a'.repeat(255)]),
    field(pooled, 'spec.namespaces')(['ci', 'ci'], ['ci', 'cd']),
    field(pooled, 'spec.namespaces')([], ['ci']),
    field(pooled, 'spec.namespaces')(['CI'], ['ci']),
    field(pooled, 'spec.maxAge')('30d', '720h', /no unit for days/),
  ],
  'invalid-name': [
    field(managedScaleSet, 'metadata.name', { 'spec.runnerScaleSetName': 'my_set' })(
      'my_set',
      'my-set',
      /runnerScaleSetName/,
    ),
    field(deployment, 'metadata.generateName', { 'metadata.name': undefined })(undefined, 'build-'),
    field(deployment, 'metadata.namespace')('c.i', undefined),
  ],
  'duplicate-object': [
    // Longhorn's Node, unlike Kubernetes' own, is namespaced.
    varying((apiVersion) =>
      ['a', 'b'].map((where) => ({ apiVersion, kind: 'Node', metadata: { name: 'n', namespace: where } })),
    )('v1', 'longhorn.io/v1beta2'),
    varying((where) => [deployment(), deployment({ 'metadata.namespace': where })])('ci', 'cd'),
    varying((name) => [namespace(), namespace({ 'metadata.name': name })])('ci', 'cd', undefined, 'warning'),
    // A chart stamps its namespace on cluster-scoped objects too.
    varying((name) => [poolClass(), poolClass({ 'metadata.name': name, 'metadata.namespace': 'ci' })])(
      'cache',
      'other',
    ),
  ],
  'name-too-long': [
    named(runnerSet)(47, 46),
    named(deployment)(64, 63),
    named(deployment, DEPLOYMENT_IN_KUBERNETES_MODE)(43, 42),
    named(managedScaleSet)(46, 45),
    named(managedScaleSet, HOOKS)(36, 35, /parallel jobs collide/),
  ],
  'name-with-dot': [varying((make) => make({ 'metadata.name': 'node-22.1' }))(runnerSet, deployment)],
  'account-name-too-long': [
    field(managedScaleSet, `${POD}.serviceAccountName`)('a'.repeat(64), 'a'.repeat(63)),
    field(runnerSet, 'spec.serviceAccountName', KUBERNETES_MODE)('a'.repeat(64), 'a'.repeat(63)),
  ],
  'unknown-rule': [
    field(runnerSet, 'metadata.annotations.warmfleet\\.dev/ignore-rules')(
      'name-to-long',
      'name-too-long, unknown-rule',
      /Did you mean name-too-long/,
    ),
  ],
};
