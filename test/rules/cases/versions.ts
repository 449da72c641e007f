import { type Cases, field, varying } from '../findings';
import { deployment, managedScaleSet, other, POD, RUNNER, runnerSet } from '../objects';

const CHART = 'gha-runner-scale-set-controller';
const at = (version, changes = {}) =>
  managedScaleSet({ 'metadata.labels': { 'app.kubernetes.io/version': version }, ...changes });
const application = (targetRevision, valuesObject = {}) =>
  other('argoproj.io/v1alpha1', 'Application', {
    spec: { source: { chart: CHART, targetRevision, helm: { valuesObject } } },
  });
const release = (version) =>
  other('helm.toolkit.fluxcd.io/v2', 'HelmRelease', { spec: { chart: { spec: { chart: CHART, version } } } });
const manager = (tag) =>
  other('apps/v1', 'Deployment', {
    spec: { template: { spec: { containers: [{ image: `ghcr.io/actions/${CHART}:${tag}` }] } } },
  });

export const INSTALL_CASES = [
  ...[application, release, manager].map((install) =>
    varying((version) => [...at('0.13.1'), install(version)])('0.14.2', '0.13.0', /installs version 0.14.2/),
  ),
  varying((version) => [...at('0.14.2'), application(version)])('0.15.0', '0.x'),
  varying((version) => [...at('0.10.1'), application(version)])('0.10.0', '0.10.1'),
  varying((watchSingleNamespace) => [...at('0.14.2'), application('0.13.1', { flags: { watchSingleNamespace } })])(
    'ci',
    'cd',
  ),
];

const redis = (changes = {}) => [{ name: 'redis', image: 'redis:7', ...changes }];

export const VERSION_CASES: Cases = {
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
