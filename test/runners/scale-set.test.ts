import assert from 'node:assert/strict';
import { test } from 'node:test';
import { App, Chart } from 'cdk8s';
import { Secret } from 'cdk8s-plus-27';
import { ArcController, ContainerMode, GitHub, RunnerScaleSet } from '../../constructs';
import { assertClean } from '../rules/findings';
import { build, envOf, manifestsOf, mountsOf, namesOf } from './fleets';

const scaleSet = (props?) => build(RunnerScaleSet, props);

test("its address is the scope's, on GitHub or on a server", () => {
  const urlOf = (scope: string, name: string, options = {}) => {
    const { object, all } = scaleSet(({ secret }) => ({
      github: GitHub[scope](name, { credentials: secret('s'), ...options }),
    }));
    assertClean(all);
    return object.spec.githubConfigUrl;
  };
  assert.equal(urlOf('repository', 'acme/api'), 'https://github.com/acme/api');
  assert.equal(urlOf('enterprise', 'corp'), 'https://github.com/enterprises/corp');
  assert.equal(urlOf('organization', 'acme', { url: 'https://git.corp.example/' }), 'https://git.corp.example/acme');
});

test('its name on GitHub is always written, and labels come beside it', () => {
  const { spec } = scaleSet(({ github }) => ({ github: github({ runnerGroup: 'ci' }) })).object;
  assert.deepEqual(
    [spec.runnerScaleSetName, spec.runnerGroup, spec.githubConfigSecret],
    ['builder', 'ci', 'github-app'],
  );
  assert.ok(!('runnerScaleSetLabels' in spec));
  const named = scaleSet({ scaleSetName: 'build_large', labels: ['gpu', 'build_large'] }).object.spec;
  assert.deepEqual([named.runnerScaleSetName, named.runnerScaleSetLabels], ['build_large', ['gpu']]);
});

test("one ArcController gives the version and the account, whatever the chart's labels say", () => {
  const app = new App();
  const chart = new Chart(app, 'ci', { namespace: 'ci', labels: { 'app.kubernetes.io/version': '7.0.0' } });
  const arc = new ArcController({ version: '0.13.1', namespace: 'actions', releaseName: 'prod' });
  const github = GitHub.organization('acme', { credentials: Secret.fromSecretName(chart, 'secret', 'github-app') });
  new RunnerScaleSet(chart, 'builder', { arc, github });
  const application = arc.argoCdApplication(new Chart(app, 'argo', { namespace: 'argocd' }), 'arc').toJson();

  assert.match(app.synthYaml(), /AutoscalingRunnerSet/);
  const ofKind = (wanted: string) => manifestsOf(chart).find(({ kind }) => kind === wanted);
  assert.equal(ofKind('AutoscalingRunnerSet').metadata.labels['app.kubernetes.io/version'], '0.13.1');
  assert.equal(application.spec.source.targetRevision, '0.13.1');
  assert.deepEqual(ofKind('RoleBinding').subjects, [
    { kind: 'ServiceAccount', name: 'prod-gha-rs-controller', namespace: 'actions' },
  ]);
});

test("the controller's account is named as its chart names it", () => {
  const accountOf = (props) => new ArcController({ version: '0.14.2', ...props }).serviceAccountName;
  assert.equal(accountOf({}), 'arc-gha-rs-controller');
  assert.equal(accountOf({ releaseName: 'gha-rs-controller-blue' }), 'gha-rs-controller-blue');
  assert.equal(accountOf({ releaseName: 'a'.repeat(51) }), `${'a'.repeat(51)}-gha-rs-cont`);
  assert.equal(accountOf({ serviceAccountName: 'mine' }), 'mine');
});

test('ARC itself is given the private CA, the right to read it, and the proxy', () => {
  const readsConfigMaps = ({ find }) =>
    find('Role', 'builder-gha-rs-manager').rules.some(({ resources }) => resources.includes('configmaps'));
  const built = scaleSet(({ github, configMap, secret }) => ({
    github: github({
      caCertificate: { configMap: configMap('corp-ca') },
      proxy: { url: 'http://proxy:3128', noProxy: ['.svc'], credentials: secret('login') },
    }),
  }));
  const { githubServerTLS, proxy } = built.object.spec;
  assert.deepEqual(githubServerTLS, { certificateFrom: { configMapKeyRef: { name: 'corp-ca', key: 'ca.crt' } } });
  const server = { url: 'http://proxy:3128', credentialSecretRef: 'login' };
  assert.deepEqual(proxy, { http: server, https: server, noProxy: ['.svc'] });
  assert.deepEqual([readsConfigMaps(built), readsConfigMaps(scaleSet())], [true, false]);
});

test('without containers, the pod is one runner that follows the latest release and is never restarted', () => {
  assert.deepEqual(scaleSet({ containerMode: ContainerMode.none() }).pod, {
    containers: [
      {
        name: 'runner',
        image: 'ghcr.io/actions/actions-runner:latest',
        imagePullPolicy: 'Always',
        command: ['/home/runner/run.sh'],
      },
    ],
    restartPolicy: 'Never',
    serviceAccountName: 'builder-gha-rs-no-permission',
  });
});

test('dockerd is a native sidecar that shares its socket, the workspace and the externals with the runner', () => {
  const containerMode = ContainerMode.dockerSidecar({ mtu: 1400, registryMirror: 'https://mirror.example.com' });
  const { pod, runner, dockerd } = scaleSet({ containerMode, image: 'runner:7' });
  assert.deepEqual(namesOf(pod.initContainers), ['init-dind-externals', 'dind']);
  assert.equal(dockerd.restartPolicy, 'Always');
  assert.deepEqual(dockerd.args.slice(0, 5), [
    'dockerd',
    `--host=${envOf(runner).DOCKER_HOST}`,
    '--group=$(DOCKER_GROUP_GID)',
    '--mtu=1400',
    '--registry-mirror=https://mirror.example.com',
  ]);
  assert.equal(envOf(dockerd).DOCKER_GROUP_GID, '123');
  assert.deepEqual(mountsOf(runner), { '/home/runner/_work': 'work', '/var/run': 'dind-sock' });
  assert.deepEqual(mountsOf(dockerd), { ...mountsOf(runner), '/home/runner/externals': 'dind-externals' });
  const [copy] = pod.initContainers;
  assert.deepEqual([copy.image, mountsOf(copy)], ['runner:7', { '/home/runner/tmpDir': 'dind-externals' }]);
});

test("a work volume or a variable of the user's replaces the mode's own", () => {
  const work = { name: 'work', emptyDir: { medium: 'Memory' } };
  const { pod, runner } = scaleSet({ volumes: [work], env: { RUNNER_WAIT_FOR_DOCKER_IN_SECONDS: '5' } });
  assert.deepEqual(
    pod.volumes.filter(({ name }) => name === 'work'),
    [work],
  );
  assert.deepEqual(namesOf(runner.env), ['DOCKER_HOST', 'RUNNER_WAIT_FOR_DOCKER_IN_SECONDS']);
  assert.equal(envOf(runner).RUNNER_WAIT_FOR_DOCKER_IN_SECONDS, '5');
});

test('each Kubernetes mode starts its own hooks', () => {
  const shared = {
    ACTIONS_RUNNER_POD_NAME: { fieldRef: { fieldPath: 'metadata.name' } },
    ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER: 'true',
  };
  const withVolume = scaleSet({ containerMode: ContainerMode.kubernetes({ storageClassName: 'scratch' }) });
  assert.deepEqual(envOf(withVolume.runner), {
    ...shared,
    ACTIONS_RUNNER_CONTAINER_HOOKS: '/home/runner/k8s/index.js',
  });
  assert.deepEqual(mountsOf(withVolume.runner), { '/home/runner/_work': 'work' });

  const without = scaleSet({ containerMode: ContainerMode.kubernetesNoVolume(), image: 'runner:7' });
  assert.deepEqual(envOf(without.runner), {
    ...shared,
    ACTIONS_RUNNER_CONTAINER_HOOKS: '/home/runner/k8s-novolume/index.js',
    ACTIONS_RUNNER_IMAGE: 'runner:7',
  });
  assert.equal(without.pod.volumes, undefined);
});
