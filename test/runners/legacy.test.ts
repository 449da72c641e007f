import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Duration } from 'cdk8s';
import { CacheFolder, ContainerMode, GitHub, RunnerDeployment, RunnerSet, Scaling } from '../../constructs';
import { assertClean } from '../rules/findings';
import { build, envOf, LEGACY_KINDS, manifestsOf, mountsOf, namesOf, newChart } from './fleets';

for (const Kind of LEGACY_KINDS) {
  describe(Kind.name, () => {
    test('it has exactly one scope, and needs no credentials of its own', () => {
      const scopeOf = (github) => {
        const { config, all } = build(Kind, { github });
        assertClean(all);
        const { repository, organization, enterprise, group, githubAPICredentialsFrom } = config;
        return JSON.stringify({ repository, organization, enterprise, group, githubAPICredentialsFrom });
      };
      assert.equal(scopeOf(GitHub.repository('acme/api.js')), '{"repository":"acme/api.js"}');
      assert.equal(scopeOf(GitHub.organization('acme', { runnerGroup: 'ci' })), '{"organization":"acme","group":"ci"}');
      assert.equal(scopeOf(GitHub.enterprise('corp')), '{"enterprise":"corp"}');
    });

    test('it answers to its name, its OS and its architecture', () => {
      const labelsOf = (props) => build(Kind, props).config.labels;
      assert.deepEqual(labelsOf({}), ['builder', 'linux', 'x64']);
      assert.deepEqual(labelsOf({ nodeSelector: { 'kubernetes.io/arch': 'arm64' } }), ['builder', 'linux', 'arm64']);
      assert.deepEqual(labelsOf({ labels: ['gpu', 'ARM64', 'Builder'] }), ['builder', 'linux', 'ARM64', 'gpu']);
    });

    test('two fleets on webhooks can share an organization', () => {
      const { chart, github } = newChart();
      for (const id of ['small', 'large'])
        new Kind(chart, id, { github: github(), scaling: Scaling.onWebhook({ max: 2 }) });
      assertClean(manifestsOf(chart));
    });

    test('without Docker, ARC is told not to add its sidecar', () => {
      const { config, pod } = build(Kind, { containerMode: ContainerMode.none() });
      assert.equal(config.dockerEnabled, false);
      assert.deepEqual(namesOf(pod.containers), ['runner']);
    });

    test('Docker inside the runner gets an image that has it, and its layers there', () => {
      const { config, pod, runner } = build(Kind, ({ pool }) => ({
        containerMode: ContainerMode.dockerInRunner({ mtu: 1400, registryMirror: 'https://mirror.example.com' }),
        cache: { pool: pool(), keep: [CacheFolder.DOCKER] },
      }));
      assert.equal(config.dockerdWithinRunnerContainer, true);
      assert.deepEqual([config.dockerMTU, config.dockerRegistryMirror], [1400, 'https://mirror.example.com']);
      assert.deepEqual(namesOf(pod.containers), ['runner', 'serve-cache']);
      assert.equal(runner.image, 'summerwind/actions-runner-dind:ubuntu-22.04');
      assert.equal(mountsOf(runner)['/var/lib/docker'], 'cache');
      assert.ok(runner.lifecycle.postStart, 'the guard of the store runs in the runner');
    });

    test('rootless Docker gets its own image, and is recognized in one that the user names', () => {
      const runnerWith = (options, image?) =>
        build(Kind, ({ pool }) => ({
          containerMode: ContainerMode.dockerInRunner(options),
          cache: { pool: pool(), keep: [CacheFolder.DOCKER] },
          image,
        })).runner;
      const stock = runnerWith({ rootless: true });
      assert.equal(stock.image, 'summerwind/actions-runner-dind-rootless:ubuntu-22.04');
      for (const runner of [stock, runnerWith({}, 'mine-dind-rootless:7')]) {
        assert.equal(mountsOf(runner)['/home/runner/.local/share/docker'], 'cache');
      }
    });

    test('the runner and dockerd both wait for a job, and both use the proxy', () => {
      const { runner, dockerd } = build(Kind, ({ github }) => ({
        github: github({ proxy: { url: 'http://proxy:3128' } }),
        gracefulStop: Duration.minutes(5),
      }));
      for (const container of [runner, dockerd]) {
        assert.deepEqual(envOf(container), {
          http_proxy: 'http://proxy:3128',
          https_proxy: 'http://proxy:3128',
          RUNNER_GRACEFUL_STOP_TIMEOUT: '300',
        });
      }
    });
  });
}

test("a RunnerSet's selector and service name come from its name", () => {
  const { spec } = build(RunnerSet, { name: 'fast', podLabels: { team: 'web' } }).object;
  assert.deepEqual(spec.selector, { matchLabels: { 'runnerset-name': 'fast' } });
  assert.deepEqual(spec.template.metadata.labels, { 'runnerset-name': 'fast', team: 'web' });
  assert.equal(spec.serviceName, 'fast');
});

test('a RunnerDeployment has no selector, which could only hide its runners from it', () => {
  assert.deepEqual(Object.keys(build(RunnerDeployment, { podLabels: { team: 'web' } }).object.spec), [
    'replicas',
    'template',
  ]);
});
