import assert from 'node:assert/strict';
import { test } from 'node:test';
import { App } from 'cdk8s';
import { CacheFolder, ContainerMode, RunnerScaleSet } from '../../constructs';
import { renderScaleSet } from '../../lib/arc/chart/render';
import { build, envOf, manifestsOf, mountsOf, namesOf, newChart } from './fleets';

const BASE = { githubConfigUrl: 'https://github.com/acme', githubConfigSecret: 'github-app', maxRunners: 3 };
const RUNNER = { name: 'runner', image: 'ghcr.io/actions/actions-runner:latest', command: ['/home/runner/run.sh'] };
const withPod = (spec) => ({ ...BASE, template: { spec: { containers: [RUNNER], ...spec } } });

function wired(values, options: object = {}, poolProps = {}) {
  const { chart, pool } = newChart();
  const result = pool(poolProps).addToHelmValues(values, { keep: [CacheFolder.NPM], ...options });
  const [{ value }] = renderScaleSet(result, { name: 'builder', namespace: 'ci', version: '0.14.2' });
  return { result, chart, pod: value.spec.template.spec, synth: () => App.of(chart).synthYaml() };
}

test("with the chart's dind, the pod gets the cache that a RunnerScaleSet gets", (t) => {
  const warn = t.mock.method(console, 'warn', () => {});
  const keep = [CacheFolder.DOCKER, CacheFolder.NPM];
  const tls = { certificateFrom: { configMapKeyRef: { name: 'ca', key: 'ca.crt' } }, runnerMountPath: '/certs' };
  const values = { ...BASE, containerMode: { type: 'dind' }, githubServerTLS: tls };
  const before = structuredClone(values);
  const { result, pod, synth, chart } = wired(values, { keep });
  const construct = build(RunnerScaleSet, ({ pool }) => ({
    containerMode: ContainerMode.dockerSidecar(),
    cache: { pool: pool(), keep },
  }));

  assert.deepEqual(namesOf(pod.initContainers), ['prepare-cache', 'dind']);
  assert.deepEqual(pod.initContainers.map(mountsOf), construct.pod.initContainers.map(mountsOf));
  const { startupProbe, lifecycle } = pod.initContainers[1];
  assert.deepEqual([startupProbe, lifecycle], [undefined, construct.dockerd.lifecycle]);
  assert.deepEqual(mountsOf(pod.containers[0]), {
    ...mountsOf(construct.runner),
    '/certs/ca.crt': 'github-server-tls-cert',
  });
  assert.deepEqual({ ...envOf(construct.runner), ...envOf(pod.containers[0]) }, envOf(pod.containers[0]));
  assert.deepEqual([values, JSON.parse(JSON.stringify(result))], [before, result]);
  assert.equal(pod.serviceAccountName, 'builder-gha-rs-no-permission');
  assert.ok(manifestsOf(chart).find(({ kind }) => kind === 'CachePool').spec.maxIdle >= BASE.maxRunners);
  synth();
  assert.deepEqual(warn.mock.calls, []);
});

test("Docker's layers go to a dind container that the values write out", () => {
  const dind = { name: 'dind', image: 'docker:dind', args: ['dockerd'], securityContext: { privileged: true } };
  const { pod } = wired(withPod({ containers: [dind, RUNNER] }), { keep: [CacheFolder.DOCKER] });
  assert.equal(mountsOf(pod.containers[0])['/var/lib/docker'], 'cache');
  assert.throws(() => wired(BASE, { keep: [CacheFolder.DOCKER] }), /dockerd/);
});

test('the rules apply to the values, and name their keys', (t) => {
  const warn = t.mock.method(console, 'warn', () => {});
  const broken = withPod({ containers: [{ ...RUNNER, volumeMounts: [{ name: 'a', mountPath: '/a' }] }] });
  assert.throws(
    wired(broken).synth,
    /ci\/builds\/helm-values: template.spec.containers\[0\].volumeMounts\[0\].name .*\[mount-without-volume\]/,
  );
  wired(broken, { ignoreRules: ['mount-without-volume'] }).synth();
  assert.throws(wired(BASE, { namespace: 'other' }).synth, /claim-outside-pool/);
  wired({ ...BASE, maxRunners: '3' }).synth();
  assert.match(warn.mock.calls.at(-1).arguments[0], /maxRunners is "3".*\[values-dropped\]/);
});

test('values that cannot take a cache are refused', () => {
  assert.throws(() => wired('maxRunners: 3'), /values is a string/);
  assert.throws(() => wired(withPod({ containers: [{ name: 'agent' }] })), /container named runner/);
  assert.throws(() => wired(withPod({ volumes: 'none' })), /warmfleet check/);
  assert.throws(wired(withPod({ nodeSelector: { 'kubernetes.io/os': 'windows' } })).synth, /Windows/);
  assert.throws(() => wired(BASE, {}, { namespaces: ['ci', 'web'] }), /Set namespace/);
  const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  assert.throws(
    wired(
      { ...BASE, containerMode: { type: 'kubernetes', kubernetesModeWorkVolumeClaim: claim } },
      { adaptActions: false },
    ).synth,
    /cache-unseen-by-job-pods/,
  );
});

test('an error is raised also where --set gives the URL and the Secret', () => {
  const values = { containerMode: { type: 'kubernetes-novolume' } };
  assert.throws(wired(values, { adaptActions: false }).synth, /cache-unseen-by-job-pods/);
  assert.doesNotThrow(wired(values).synth);
});

test("an umbrella chart's values get the cache under the dependency's key, if there is only one", (t) => {
  const warn = t.mock.method(console, 'warn', () => {});
  const { result, synth } = wired({ global: { a: 1 }, runners: { ...BASE, enabled: true } });
  assert.deepEqual(result, { global: { a: 1 }, runners: { ...wired(BASE).result, enabled: true } });
  synth();
  assert.deepEqual(warn.mock.calls, []);
  assert.throws(() => wired({ small: BASE, large: BASE }), /the scale sets small and large/);
});

test('values that already have a cache are refused, and the error says so', () => {
  assert.throws(() => wired(wired(BASE).result), /the values already have a cache/);
});
