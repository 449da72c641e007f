import { type App, Chart } from 'cdk8s';
import { Secret } from 'cdk8s-plus-27';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  ArcController,
  ArgoCdApplication,
  GitHub,
  RunnerDeployment,
  RunnerScaleSet,
  RunnerSet,
  Scaling,
} from '../../constructs';
import { wavesOf } from './argo-cd';
import { manifestsOf } from './examples';

const repoUrl = 'https://git.example/ci.git';
const chartIn = (app: App) => new Chart(app, 'ci', { namespace: 'ci' });
const applicationIn = (build: (ci: Chart) => unknown) =>
  manifestsOf((app) => build(chartIn(app))).find(({ kind }) => kind === 'Application');
const arc = new ArcController({ version: '0.13.1', namespace: 'arc', releaseName: 'runners' });

test("the Application is in Argo CD's namespace, and syncs manifests/ by itself, server-side and with retries", () => {
  const { metadata, spec } = applicationIn((ci) => new ArgoCdApplication(ci, 'fleet', { repoUrl }));
  assert.deepEqual(metadata, {
    name: 'fleet',
    namespace: 'argocd',
    annotations: { 'argocd.argoproj.io/sync-options': 'Prune=false' },
  });
  assert.deepEqual(spec.source, { repoURL: repoUrl, path: 'manifests', targetRevision: 'HEAD' });
  assert.deepEqual(spec.destination, { server: 'https://kubernetes.default.svc' });
  assert.deepEqual(spec.syncPolicy, {
    automated: { prune: true, selfHeal: true },
    retry: { limit: 10, backoff: { duration: '10s', factor: 2, maxDuration: '3m' } },
    syncOptions: [
      'ServerSideApply=true',
      'ApplyOutOfSyncOnly=true',
      'RespectIgnoreDifferences=true',
      'SkipDryRunOnMissingResource=true',
    ],
  });
});

test('every prop reaches the Application', () => {
  const props = { name: 'b', namespace: 'gitops', project: 'platform', cluster: 'east', path: 'a/b', revision: 'v1' };
  const { metadata, spec } = applicationIn(
    (ci) => new ArgoCdApplication(ci, 'a', { ...props, repoUrl, automated: false, cascade: true }),
  );
  assert.deepEqual(
    [metadata.name, metadata.namespace, spec.project, spec.destination, spec.source.path, spec.source.targetRevision],
    ['b', 'gitops', 'platform', { name: 'east' }, 'a/b', 'v1'],
  );
  assert.equal(spec.syncPolicy.automated, undefined);
  assert.deepEqual(metadata.finalizers, ['resources-finalizer.argocd.argoproj.io']);
});

test('replicas are ignored on autoscaled fleets, even those added later, and never on a fixed one', () => {
  const github = GitHub.organization('example-org');
  const scaling = Scaling.onBusyRunners({ min: 1, max: 5 });
  const { spec } = applicationIn((ci) => {
    new ArgoCdApplication(ci, 'fleet', { repoUrl });
    new RunnerSet(ci, 'set', { github, scaling });
    new RunnerDeployment(ci, 'deployment', { github, scaling, namespace: 'other' });
    new RunnerSet(ci, 'fixed', { github, scaling: Scaling.fixed(3) });
  });
  const group = 'actions.summerwind.dev';
  const jsonPointers = ['/spec/replicas', '/spec/effectiveTime'];
  assert.deepEqual(
    spec.ignoreDifferences.filter(({ kind }) => kind !== 'Application'),
    [
      { group, kind: 'HorizontalRunnerAutoscaler', jsonPointers: ['/spec/capacityReservations'] },
      { group, kind: 'RunnerSet', namespace: 'ci', name: 'set', jsonPointers },
      { group, kind: 'RunnerDeployment', namespace: 'other', name: 'deployment', jsonPointers },
    ],
  );
});

test('ARC is installed as its scale sets expect it, before them, and is deleted after them', () => {
  const objects = manifestsOf((app) => {
    const ci = chartIn(app);
    const credentials = Secret.fromSecretName(ci, 'credentials', 'github');
    new RunnerScaleSet(ci, 'builder', { arc, github: GitHub.organization('example-org', { credentials }) });
    arc.argoCdApplication(ci, 'arc');
  });
  const [application, scaleSet, binding] = ['Application', 'AutoscalingRunnerSet', 'RoleBinding'].map((kind) =>
    objects.find((object) => object.kind === kind),
  );
  const { source, destination, syncPolicy } = application.spec;
  const [{ name, namespace }] = binding.subjects;
  assert.equal(source.targetRevision, scaleSet.metadata.labels['app.kubernetes.io/version']);
  assert.deepEqual([source.helm.valuesObject.serviceAccount.name, destination.namespace], [name, namespace]);
  assert.equal(source.helm.releaseName, 'runners');
  assert.deepEqual(syncPolicy.syncOptions, ['ServerSideApply=true', 'CreateNamespace=true']);
  assert.deepEqual(wavesOf(objects)[0], [application]);
  assert.deepEqual(application.metadata.finalizers, ['resources-finalizer.argocd.argoproj.io']);
  // Its CRD does not exist yet when the sync starts.
  assert.match(scaleSet.metadata.annotations['argocd.argoproj.io/sync-options'], /SkipDryRunOnMissingResource=true/);
});

test("users' values for ARC's chart are merged with those that keep listeners from being pruned", () => {
  const values = {
    replicaCount: 2,
    serviceAccount: { annotations: { a: 'b' } },
    flags: { logLevel: 'info', excludeLabelPropagationPrefixes: ['example.com/'] },
  };
  const { source } = applicationIn((ci) =>
    arc.argoCdApplication(ci, 'arc', { values, registry: 'oci://mirror.example/charts' }),
  ).spec;
  assert.equal(source.repoURL, 'mirror.example/charts');
  assert.deepEqual(source.helm.valuesObject, {
    replicaCount: 2,
    serviceAccount: { annotations: { a: 'b' }, name: 'runners-gha-rs-controller' },
    flags: {
      logLevel: 'info',
      excludeLabelPropagationPrefixes: ['app.kubernetes.io/instance', 'argocd.argoproj.io/instance', 'example.com/'],
    },
  });
});

for (const [props, message] of [
  [{ repoUrl: 'https://ghp_hunter2@github.com/acme/ci.git' }, /^(?!.*hunter2).*holds a password or a token/],
  [{ repoUrl: '' }, /^ci\/a: repoUrl is empty/],
  [{ repoUrl: 'https://me:hunter2@git.example/ci.git' }, /^(?!.*hunter2).*holds a password/],
  [{ path: '/manifests' }, /path is "\/manifests", which leads out of the repository/],
  [{ path: 'a/../../b' }, /leads out of the repository/],
  [{ project: ' ' }, /project is empty/],
  [{ name: 'CI' }, /the name "CI" is not valid/],
] as const) {
  test(`an Application with ${JSON.stringify(props)} is refused`, () => {
    assert.throws(() => applicationIn((ci) => new ArgoCdApplication(ci, 'a', { repoUrl, ...props })), { message });
  });
}

for (const [props, message] of [
  [{ values: { serviceAccount: { name: 'other' } } }, /set serviceAccountName on the ArcController/],
  [{ values: { namespaceOverride: 'other' } }, /set namespace on the ArcController/],
  [{ values: { image: { tag: '0.14.2' } } }, /values\.image\.tag is "0\.14\.2".*delete every scale set/],
  [{ registry: '' }, /registry is "", which/],
  [{ registry: 'https://charts.example' }, /not the path of an OCI registry/],
] as const) {
  test(`ARC with ${JSON.stringify(props)} is refused`, () => {
    assert.throws(() => applicationIn((ci) => arc.argoCdApplication(ci, 'arc', props)), { message });
  });
}

test("ARC's image may be pinned, patched or tagged by a mirror's own scheme", () => {
  for (const tag of ['0.13.1@sha256:0123', '0.13.4', 'approved']) {
    const { spec } = applicationIn((ci) => arc.argoCdApplication(ci, 'arc', { values: { image: { tag } } }));
    assert.equal(spec.source.helm.valuesObject.image.tag, tag);
  }
});
