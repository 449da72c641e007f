import { type Cases, field, varying } from '../findings';
import { changed, deployment, managedScaleSet, other, POD, RUNNER, runnerSet } from '../objects';

const CHART = 'gha-runner-scale-set-controller';
const at = (version, changes = {}) =>
  managedScaleSet({ 'metadata.labels': { 'app.kubernetes.io/version': version }, ...changes });
const application = (targetRevision, valuesObject = {}) =>
  other(
    'argoproj.io/v1alpha1',
    'Application',
    { spec: { source: { chart: CHART, targetRevision, helm: { valuesObject } } } },
    'arc',
  );
const release = (version) =>
  other('helm.toolkit.fluxcd.io/v2', 'HelmRelease', {
    spec: { releaseName: 'arc', targetNamespace: 'arc-systems', chart: { spec: { chart: CHART, version } } },
  });
const manager = (tag) =>
  other('apps/v1', 'Deployment', {
    metadata: { name: 'arc', namespace: 'arc-systems' },
    spec: { template: { spec: { containers: [{ image: `ghcr.io/actions/${CHART}:${tag}` }] } } },
  });
const watching = (version, watchSingleNamespace) =>
  changed(application(version, { flags: { watchSingleNamespace } }), { 'metadata.namespace': watchSingleNamespace });

export const WRONG_ACCOUNT_CASE = varying((name) => [
  ...at('0.14.2'),
  application('0.14.2', { serviceAccount: { name } }),
])('manager', 'arc-gha-rs-controller', /has the name manager/, 'warning');

export const INSTALL_CASES = [
  ...[application, release, manager].map((install) =>
    varying((version) => [...at('0.13.1'), install(version)])('0.14.2', '0.13.0', /installs version 0.14.2/),
  ),
  varying((version) => [...at('0.14.2'), application(version)])('0.15.0', '0.x'),
  varying((version) => [...at('0.10.1'), application(version)])('0.10.0', '0.10.1'),
  varying((range) => [...at('0.10.1'), application(range)])('0.9.x', '~0.10.0'),
  varying((tag) => [...at('0.14.2'), application('0.14.2', { image: { tag } })])('0.13.1', 'latest'),
  varying((tag) => [...at('0.14.2'), application('0.13.1', { image: { tag } })])('', '0.14.0'),
  varying(([old, next]) => [...at('0.14.2'), watching('0.13.1', old), watching('0.14.2', next)])(
    ['ci', 'cd'],
    ['cd', 'ci'],
  ),
];

const redis = (changes = {}) => [{ name: 'redis', image: 'redis:7', ...changes }];

export const VERSION_CASES: Cases = {
  'scale-set-unwatched': [varying((namespace) => [...at('0.14.2'), watching('0.14.2', namespace)])('cd', 'ci')],
  'field-newer-than-arc': [
    varying((version) => [...at(version, { 'spec.runnerScaleSetLabels': ['gpu'] }), application(version)])(
      '0.13.1',
      '0.14.0',
      /0.14 or later/,
    ),
    varying((version) => [...at(version, { [`${RUNNER}.lifecycle.preStop.sleep.seconds`]: 5 }), application(version)])(
      '0.10.1',
      '0.11.0',
    ),
    ...['0.13.1', '0.15.0'].map((without) =>
      varying((version) => [
        ...at(version, { [`${POD}.workloadRef`]: { name: 'a', podGroup: 'b' } }),
        application(version),
      ])(without, '0.14.2'),
    ),
    ...[runnerSet, deployment].map((kind) => ({
      trips: [kind({ [`${POD}.initContainers`]: redis({ restartPolicy: 'Always' }) })],
      nearMiss: [kind({ [`${POD}.containers`]: [{ name: 'runner' }, ...redis()] })],
      says: /never ends/,
    })),
    field(runnerSet, `${POD}.securityContext`)(
      { supplementalGroupsPolicy: 'Strict' },
      { supplementalGroups: [1] },
      /v0.27.6/,
      'warning',
    ),
    varying((kind) => kind({ [`${POD}.resources.limits.cpu`]: '2' }))(runnerSet, deployment, undefined, 'warning'),
  ],
};
