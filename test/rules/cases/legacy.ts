import { type Cases, field, varying } from '../findings';
import {
  autoscaler,
  BUSY,
  CLAIM_TEMPLATES,
  deployment,
  KUBERNETES_MODE,
  OF_RUNNER_SET,
  ON_WEBHOOK,
  otherRunnerSet,
  POD,
  QUEUE,
  RUNNER,
  runnerSet,
  storageClass,
} from '../objects';

const STOP = 'RUNNER_GRACEFUL_STOP_TIMEOUT';
const env = (name, value = 'x') => [{ name, value }];
const volume = (name) => [{ name, emptyDir: {} }];
const mounted = (name, mountPath) => ({
  [`${POD}.volumes`]: volume(name),
  [`${POD}.volumeMounts`]: [{ name, mountPath }],
});
const stopping = (runner, docker, grace) =>
  deployment({
    [`${POD}.env`]: runner && env(STOP, runner),
    [`${POD}.dockerEnv`]: docker && env(STOP, docker),
    [`${POD}.terminationGracePeriodSeconds`]: grace,
  });
const withClaims = (changes) => [runnerSet({ ...CLAIM_TEMPLATES, ...changes }), storageClass()];
const scaled = (changes) => [deployment(), autoscaler(changes)];
const IN_REPOSITORY = { [`${POD}.organization`]: undefined, [`${POD}.repository`]: 'acme/api' };
const TEAM = { 'spec.template.metadata.labels.team': 'a' };
const WINDOW = { startTime: '2026-03-02T08:00:00Z', endTime: '2026-03-02T18:00:00Z' };

export const LEGACY_CASES: Cases = {
  'cache-on-lasting-runner': [
    field(deployment, `${POD}.ephemeral`, {
      [`${POD}.containers`]: [{ name: 'runner' }, { name: 'serve-cache', image: 'runner' }],
    })(false, true),
  ],
  'runner-scope': [
    field(runnerSet, 'spec.organization')(undefined, 'acme'),
    field(deployment, `${POD}.organization`, IN_REPOSITORY)('acme', undefined, /repository and organization/),
  ],
  'label-with-comma': [
    varying((metric) => [deployment({ [`${POD}.labels`]: ['linux,x64'] }), autoscaler({ 'spec.metrics': [metric] })])(
      QUEUE,
      BUSY,
    ),
    field(runnerSet, 'spec.replicas', { 'spec.labels': ['linux,x64'] })(undefined, 2, undefined, 'warning'),
  ],
  'runner-container-misnamed': [
    field(runnerSet, `${RUNNER}.name`, { [`${RUNNER}.image`]: 'summerwind/actions-runner:latest' })('main', 'runner'),
    field(runnerSet, `${RUNNER}.name`, { [`${RUNNER}.image`]: 'example.com/tools' })(
      'main',
      'docker',
      undefined,
      'warning',
    ),
  ],
  'reserved-volume': [
    field(deployment, `${POD}.volumes`)(volume('runner'), volume('work')),
    field(deployment, `${POD}.dockerEnabled`, { [`${POD}.volumes`]: volume('var-run') })(true, false),
    field(deployment, `${POD}.volumeSizeLimit`, { ...mounted('home', '/runner'), [`${POD}.dockerEnabled`]: false })(
      '1Gi',
      0,
    ),
    varying((name) => deployment(mounted(name, '/runner/_work')))(
      'scratch',
      'work',
      /Name the volume and the mount work/,
    ),
    field(runnerSet, `${POD}.volumes`, KUBERNETES_MODE)(volume('work'), volume('scratch'), /workVolumeClaimTemplate/),
    varying((name) => runnerSet({ ...KUBERNETES_MODE, [`${RUNNER}.volumeMounts`]: [{ name, mountPath: '/a' }] }))(
      'work',
      'runner',
    ),
  ],
  'reserved-variable': [
    field(deployment, `${POD}.env`)(env('RUNNER_TOKEN'), env('RUNNER_TOOL_CACHE')),
    field(deployment, `${POD}.env`)(env('RUNNER_NAME'), [
      { name: 'RUNNER_NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
    ]),
    field(runnerSet, `${RUNNER}.env`)(env('RUNNER_LABELS'), env('LABELS'), /use spec.labels/, 'warning'),
    field(deployment, `${POD}.dockerEnabled`, { [`${POD}.env`]: env('DOCKER_HOST') })(
      true,
      false,
      undefined,
      'warning',
    ),
  ],
  'graceful-stop-too-long': [
    varying((grace) => stopping('90', '90', grace))(90, 91),
    varying((timeout) => stopping(timeout, timeout, undefined))('60', '$(TIMEOUT)', /killed after 30s/),
  ],
  'graceful-stop-uneven': [undefined, '60'].map((bad) => varying((docker) => stopping('90', docker, 120))(bad, '90')),
  'selector-mismatch': [
    field(runnerSet, 'spec.selector.matchLabels')({ app: 'test' }, { 'runnerset-name': 'build' }),
    varying((operator) => runnerSet({ 'spec.selector': { matchExpressions: [{ key: 'app', operator }] } }))(
      'DoesNotExist',
      'Exists',
    ),
    field(deployment, 'spec.selector')({ matchLabels: { app: 'build' } }, null, /keeps creating more/),
  ],
  'selector-overlap': [
    varying((matchLabels) => [
      runnerSet({ ...TEAM, 'spec.selector': { matchLabels } }),
      otherRunnerSet(TEAM),
      autoscaler(OF_RUNNER_SET),
    ])({ team: 'a' }, { team: 'a', app: 'build' }),
    varying((where) => [runnerSet({ 'spec.selector': {} }), otherRunnerSet({ 'metadata.namespace': where })])(
      'ci',
      'cd',
      undefined,
      'warning',
    ),
    varying((values) => [
      runnerSet({ 'spec.selector': { matchExpressions: [{ key: 'app', operator: 'In', values }] } }),
      otherRunnerSet(),
    ])(['build', 'test'], ['build', 'lint'], undefined, 'warning'),
  ],
  'ordinals-leak-claims': [field(withClaims, 'spec.ordinals.start')(1, 0)],
  'reserved-claim-label': [
    field(withClaims, 'spec.volumeClaimTemplates.0.metadata.labels')(
      { 'runner-statefulset-name': 'build' },
      { 'runnerset-name': 'build' },
    ),
  ],
  'runner-set-too-large': [
    field(runnerSet, 'spec.replicas')(1001, 1000),
    varying((max) => [runnerSet(), autoscaler({ ...OF_RUNNER_SET, 'spec.maxReplicas': max })])(1001, 1000),
  ],
  'setting-ignored': [
    varying((key) => runnerSet({ 'spec.template.metadata.annotations': { [`karpenter.sh/${key}`]: 'true' } }))(
      'do-not-evict',
      'do-not-disrupt',
    ),
    varying((map) => deployment({ [`spec.template.metadata.${map}`]: { 'karpenter.sh/do-not-disrupt': 'true' } }))(
      'labels',
      'annotations',
    ),
    varying((scope) => deployment({ ...scope, [`${POD}.group`]: 'builders' }))(IN_REPOSITORY, {}, /no groups/),
    field(runnerSet, `${RUNNER}.image`, { 'spec.image': 'a' })('b', 'a', /spec.image beats it/),
    field(deployment, `${POD}.dockerEnabled`, { [`${POD}.dockerEnv`]: env('A') })(false, true, /no Docker sidecar/),
    field(deployment, `${POD}.dockerEnabled`, { [`${POD}.dockerMTU`]: 1400 })(false, true, /Docker is off/),
    field(runnerSet, 'spec.dockerEnabled', KUBERNETES_MODE)(true, false, /runs no Docker/),
    field(runnerSet, 'spec.containerMode', KUBERNETES_MODE)(undefined, 'kubernetes', /workVolumeClaimTemplate is set/),
    varying((path) => runnerSet({ [`${path}.serviceAccountName`]: 'runner' }))('spec', POD, /only in Kubernetes mode/),
    field(runnerSet, `${POD}.restartPolicy`)('OnFailure', 'Always'),
    field(deployment, `${POD}.containers`, { [`${POD}.env`]: env('A') })(
      [{ name: 'runner', env: env('B') }],
      [{ name: 'runner' }],
      /replaces it/,
    ),
    field(deployment, `${POD}.containers`, { [`${POD}.dockerEnv`]: env('A') })(
      [{ name: 'runner' }],
      [{ name: 'docker' }],
      /no entry named docker/,
    ),
    varying((names) => deployment({ ...mounted('a', '/a'), [`${POD}.containers`]: names.map((name) => ({ name })) }))(
      ['docker', 'runner'],
      ['runner', 'docker'],
      /first container/,
    ),
    field(scaled, 'spec.metrics')([{ ...BUSY, repositoryNames: ['api'] }], [QUEUE]),
    field(scaled, 'spec.metrics')([{ ...QUEUE, scaleUpFactor: '2' }], [{ ...BUSY, scaleUpFactor: '2' }]),
    varying((name) => [
      deployment(IN_REPOSITORY),
      autoscaler({ 'spec.metrics': [{ ...QUEUE, repositoryNames: [name] }] }),
    ])('web', 'acme/api'),
    field(scaled, 'spec.scaleUpTriggers.0.amount', ON_WEBHOOK)(2, 1),
    field(scaled, 'spec.scheduledOverrides')([WINDOW], [WINDOW, { ...WINDOW, minReplicas: 2 }], /changes no minimum/),
  ],
};
