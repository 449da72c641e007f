import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Duration, JsonPatch, Lazy, Size } from 'cdk8s';
import { CacheFolder, CloudIdentity, ContainerMode, Placement, RunnerDeployment, Scaling } from '../../constructs';
import { assertClean } from '../rules/findings';
import { build, envOf, KINDS, manifestsOf, modesOf, mountsOf, namesOf } from './fleets';

const CLIENT_ID = '1b4e28ba-2fa1-41d2-883f-0016d3cca427';
const ROLE = 'arn:aws:iam::111122223333:role/builder';
const kubernetes = ContainerMode.kubernetes({ storageClassName: 'scratch', size: Size.mebibytes(2048) });

for (const Kind of KINDS) {
  describe(Kind.name, () => {
    for (const containerMode of modesOf(Kind)) {
      test(`the defaults of ${containerMode.mode} raise no finding, with or without a cache`, () => {
        assertClean(build(Kind, { containerMode }).all);
        if (containerMode.usesJobPods) return;
        const keep = [CacheFolder.GRADLE, CacheFolder.TOOLS, ...(containerMode.docker ? [CacheFolder.DOCKER] : [])];
        assertClean(build(Kind, ({ pool }) => ({ containerMode, cache: { pool: pool(), keep } })).all);
      });
    }

    test('roles and accounts come before the runners, those with a finalizer with them, and an autoscaler in a later one', () => {
      const scaling = Kind.name === 'RunnerScaleSet' ? undefined : Scaling.onWebhook({ max: 2 });
      const { own, object } = build(Kind, { containerMode: kubernetes, scaling });
      const waveOf = ({ metadata }) => Number(metadata.annotations?.['argocd.argoproj.io/sync-wave'] ?? 0);
      for (const each of own.filter((other) => other !== object)) {
        const order = each.kind === 'HorizontalRunnerAutoscaler' ? 1 : each.metadata.finalizers ? 0 : -1;
        assert.equal(Math.sign(waveOf(each) - waveOf(object)), order);
      }
    });

    test('pod props arrive unchanged', () => {
      const onPod = {
        nodeSelector: { pool: 'ci' },
        tolerations: [{ key: 'ci', operator: 'Exists' }],
        affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: 'zone' }] } },
        topologySpreadConstraints: [{ maxSkew: 1, topologyKey: 'zone', whenUnsatisfiable: 'ScheduleAnyway' }],
        priorityClassName: 'low',
        runtimeClassName: 'kata',
        securityContext: { fsGroup: 123 },
        volumes: [{ name: 'scratch', emptyDir: {} }],
        initContainers: [{ name: 'first', image: 'busybox' }],
      };
      const onRunner = {
        image: 'registry.example.com/runner:7',
        imagePullPolicy: 'Never',
        resources: { requests: { cpu: '2' } },
        envFrom: [{ configMapRef: { name: 'settings' } }],
        volumeMounts: [{ name: 'scratch', mountPath: '/scratch' }],
      };
      const sidecar = { name: 'database', image: 'postgres' };
      const { object, pod, runner } = build(Kind, ({ secret }) => ({
        ...onPod,
        ...onRunner,
        containerMode: ContainerMode.none(),
        containerSecurityContext: { runAsNonRoot: true },
        env: { LEVEL: '3', TOKEN: { secretKeyRef: { name: 'npm', key: 'token' } } },
        imagePullSecrets: [secret('registry')],
        sidecars: [sidecar],
        podLabels: { team: 'web' },
        podAnnotations: { note: 'on' },
      }));
      for (const [field, value] of Object.entries(onPod)) assert.deepEqual(pod[field], value, field);
      for (const [field, value] of Object.entries(onRunner)) assert.deepEqual(runner[field], value, field);
      assert.deepEqual(envOf(runner), { LEVEL: '3', TOKEN: { secretKeyRef: { name: 'npm', key: 'token' } } });
      assert.deepEqual(runner.securityContext, { runAsNonRoot: true });
      assert.deepEqual(pod.containers, [runner, sidecar]);
      assert.deepEqual(pod.imagePullSecrets, [{ name: 'registry' }]);
      assert.equal(object.spec.template.metadata.labels.team, 'web');
      assert.deepEqual(object.spec.template.metadata.annotations, { note: 'on' });
    });

    test('values are written as the server would write them back', () => {
      const { pod, runner } = build(Kind, {
        containerMode: ContainerMode.none(),
        resources: { requests: { cpu: '0.5', memory: '2048Mi' }, limits: {} },
        env: { EMPTY: '' },
        priorityClassName: Lazy.any({ produce: () => 'late' }),
        volumes: [{ name: 'shm', emptyDir: { sizeLimit: '1024Mi' } }],
        volumeMounts: [{ name: 'shm', mountPath: '/dev/shm', readOnly: false }],
        tolerations: [],
        nodeSelector: {},
      });
      assert.deepEqual(runner.resources, { requests: { cpu: '500m', memory: '2Gi' } });
      assert.deepEqual(runner.env, [{ name: 'EMPTY' }]);
      assert.equal(pod.priorityClassName, 'late');
      assert.deepEqual(runner.volumeMounts, [{ name: 'shm', mountPath: '/dev/shm' }]);
      assert.deepEqual(pod.volumes, [{ name: 'shm', emptyDir: { sizeLimit: '1Gi' } }]);
      for (const field of ['tolerations', 'nodeSelector', 'securityContext']) assert.ok(!(field in pod), field);
    });

    test('the Docker sidecar takes an image, resources, arguments, variables and mounts', () => {
      const options = {
        image: 'docker:28-dind',
        resources: { limits: { memory: '8Gi' } },
        args: ['--debug'],
        mtu: 1400,
        env: { DOCKER_GROUP_GID: '999' },
        volumeMounts: [{ name: 'daemon', mountPath: '/etc/docker' }],
      };
      const volumes = [{ name: 'daemon', configMap: { name: 'daemon' } }];
      const { dockerd, all } = build(Kind, { containerMode: ContainerMode.dockerSidecar(options), volumes });
      assert.deepEqual([dockerd.image, dockerd.resources], [options.image, options.resources]);
      assert.deepEqual(dockerd.securityContext, { privileged: true });
      const perJobNetworks = '--default-network-opt=bridge=com.docker.network.driver.mtu=1400';
      assert.deepEqual(dockerd.args.slice(-2), [perJobNetworks, '--debug']);
      assert.deepEqual(dockerd.env, [{ name: 'DOCKER_GROUP_GID', value: '999' }]);
      assert.equal(mountsOf(dockerd)['/etc/docker'], 'daemon');
      assertClean(all);
    });

    test('dockerd stays root when the pod runs as another user, unless it is rootless', () => {
      const contextOf = (securityContext, image?) =>
        build(Kind, { securityContext, containerMode: ContainerMode.dockerSidecar({ image }) }).dockerd.securityContext;
      const asRoot = { privileged: true, runAsUser: 0, runAsNonRoot: false };
      assert.deepEqual(contextOf({ runAsUser: 1001 }), asRoot);
      assert.deepEqual(contextOf({ runAsNonRoot: true }), asRoot);
      assert.deepEqual(contextOf({ runAsUser: 1000 }, 'docker:dind-rootless'), { privileged: true });
    });

    test("Docker's layers go to dockerd, other folders to the runner, and the disk is prepared first", () => {
      const { pod, runner, dockerd } = build(Kind, ({ pool }) => ({
        cache: { pool: pool(), keep: [CacheFolder.DOCKER, CacheFolder.NPM] },
        initContainers: [{ name: 'mine', image: 'busybox' }],
        securityContext: { fsGroup: 123 },
      }));
      assert.equal(mountsOf(dockerd)['/var/lib/docker'], 'cache');
      assert.ok(dockerd.command, 'dockerd starts through the guard of its store');
      assert.equal(mountsOf(runner)['/var/lib/docker'], undefined);
      assert.equal(mountsOf(runner)[envOf(runner).npm_config_cache], 'cache');
      assert.deepEqual([pod.initContainers[0].name, pod.initContainers.at(-1).name], ['prepare-cache', 'mine']);
      assert.deepEqual(pod.securityContext, { fsGroup: 123, fsGroupChangePolicy: 'OnRootMismatch' });
      const { ephemeral } = pod.volumes.find(({ name }) => name === 'cache');
      assert.equal(ephemeral.volumeClaimTemplate.spec.storageClassName, 'ci-builds');
    });

    test('cache folders belong to the user that the runner runs as', () => {
      const ownerWith = (props) => {
        const { pod } = build(Kind, ({ pool }) => ({ ...props, cache: { pool: pool(), keep: [CacheFolder.PIP] } }));
        return pod.initContainers[0].args[1];
      };
      assert.equal(ownerWith({}), '1001:1001');
      assert.equal(ownerWith({ image: 'summerwind/actions-runner:v2.320.0-ubuntu-20.04' }), '1000:1000');
      assert.equal(ownerWith({ image: 'summerwind/actions-runner:latest' }), '1000:1000');
      assert.equal(ownerWith({ image: 'ghcr.io/actions/actions-runner:latest' }), '1001:1001');
      const securityContext = { runAsUser: 5, runAsGroup: 6 };
      assert.equal(ownerWith({ securityContext, containerSecurityContext: { runAsUser: 7 } }), '7:6');
    });

    test('a warmest-first pool gates the pod, or is refused where a pod cannot have a gate', () => {
      const placement = Placement.WARMEST_FIRST;
      const gated = () => build(Kind, ({ pool }) => ({ cache: { pool: pool({ placement }), keep: [CacheFolder.GO] } }));
      if (Kind === RunnerDeployment) assert.throws(gated, /ci\/builder: cache.pool is ci\/builds.*Use a RunnerSet/);
      else assert.equal(gated().pod.schedulingGates.length, 1);
    });

    test('a private CA reaches jobs, the registration and dockerd', () => {
      const { pod, runner, dockerd, all } = build(Kind, ({ github, configMap }) => ({
        github: github({ caCertificate: { configMap: configMap('corp-ca'), key: 'root.pem' } }),
      }));
      const { name, configMap } = pod.volumes.find((volume) => volume.configMap);
      assert.deepEqual(configMap, { name: 'corp-ca', items: [{ key: 'root.pem', path: 'ca.crt' }] });
      const { NODE_EXTRA_CA_CERTS, RUNNER_UPDATE_CA_CERTS } = envOf(runner);
      assert.match(NODE_EXTRA_CA_CERTS, /^\/usr\/local\/share\/ca-certificates\/.*\.crt$/);
      assert.deepEqual([mountsOf(runner)[NODE_EXTRA_CA_CERTS], RUNNER_UPDATE_CA_CERTS], [name, '1']);
      for (const each of [runner, dockerd]) assert.equal(mountsOf(each)['/etc/ssl/certs/github-server-ca.pem'], name);
      assertClean(all);
    });

    test('dockerd goes through the proxy, with a login that stays in its Secret', () => {
      const { dockerd, all } = build(Kind, ({ github, secret }) => ({
        github: github({
          proxy: { url: 'http://proxy:3128/', noProxy: ['.svc', '10.0.0.0/8'], credentials: secret('p') },
        }),
      }));
      const env = envOf(dockerd);
      assert.equal(env.https_proxy, 'http://$(PROXY_USERNAME):$(PROXY_PASSWORD)@proxy:3128');
      assert.equal(env.no_proxy, '.svc,10.0.0.0/8');
      assert.deepEqual(env.PROXY_PASSWORD, { secretKeyRef: { name: 'p', key: 'password' } });
      // Kubernetes expands only what is defined earlier.
      assert.ok(namesOf(dockerd.env).indexOf('PROXY_PASSWORD') < namesOf(dockerd.env).indexOf('http_proxy'));
      assertClean(all);
    });

    test('an AWS identity gives an annotated account, and a token where the SDKs look for it', () => {
      const { pod, runner, find, all } = build(Kind, { identity: CloudIdentity.aws(ROLE) });
      const account = find('ServiceAccount', pod.serviceAccountName);
      assert.deepEqual(account.metadata.annotations, { 'eks.amazonaws.com/role-arn': ROLE });
      const { AWS_ROLE_ARN, AWS_WEB_IDENTITY_TOKEN_FILE } = envOf(runner);
      assert.equal(AWS_ROLE_ARN, ROLE);
      const volume = mountsOf(runner)[AWS_WEB_IDENTITY_TOKEN_FILE.replace(/\/token$/, '')];
      assert.deepEqual(pod.volumes.find(({ name }) => name === volume).projected.sources, [
        { serviceAccountToken: { audience: 'sts.amazonaws.com', path: 'token' } },
      ]);
      assertClean(all);
    });

    test('Google and Azure identities mark the account, and a plain token works with an existing one', () => {
      const annotationsOf = ({ pod, find }) => find('ServiceAccount', pod.serviceAccountName).metadata.annotations;
      const google = build(Kind, { identity: CloudIdentity.gcp('ci@example.iam.gserviceaccount.com') });
      assert.equal(annotationsOf(google)['iam.gke.io/gcp-service-account'], 'ci@example.iam.gserviceaccount.com');
      const azure = build(Kind, { identity: CloudIdentity.azure(CLIENT_ID) });
      assert.equal(annotationsOf(azure)['azure.workload.identity/client-id'], CLIENT_ID);
      assert.equal(azure.object.spec.template.metadata.labels['azure.workload.identity/use'], 'true');

      const identity = CloudIdentity.token({ audience: 'vault', folder: '/vault' });
      const { pod, runner, own } = build(Kind, ({ account }) => ({ identity, serviceAccount: account('mine') }));
      assert.equal(pod.serviceAccountName, 'mine');
      assert.ok(!own.some(({ kind }) => kind === 'ServiceAccount'));
      const volume = pod.volumes.find(({ name }) => name === mountsOf(runner)['/vault']);
      assert.equal(volume.projected.sources[0].serviceAccountToken.audience, 'vault');
    });

    test('Kubernetes mode has a work volume that the runner can write to, and nothing privileged', () => {
      const { pod, config, all } = build(Kind, { containerMode: kubernetes });
      assert.deepEqual(config.workVolumeClaimTemplate ?? pod.volumes[0].ephemeral.volumeClaimTemplate.spec, {
        accessModes: ['ReadWriteOnce'],
        resources: { requests: { storage: '2Gi' } },
        storageClassName: 'scratch',
      });
      assert.equal(pod.securityContext.fsGroup, 1001);
      assert.doesNotMatch(JSON.stringify(all), /privileged/);
      const withGroup = (fsGroup) => build(Kind, { containerMode: kubernetes, securityContext: { fsGroup } }).pod;
      assert.equal(withGroup(123).securityContext.fsGroup, 123);
      assert.equal(withGroup(undefined).securityContext.fsGroup, 1001);
    });

    test('a graceful stop leaves time to cancel the job after it', () => {
      const { pod, all } = build(Kind, { gracefulStop: Duration.minutes(10) });
      assert.equal(pod.terminationGracePeriodSeconds, 630);
      assertClean(all);
    });

    test("Pulumi's placeholders pass through", () => {
      const output = 'warmfleet-output-12-end';
      const { all, runner } = build(Kind, ({ github, secret }) => ({
        github: github({ credentials: secret(output) }),
        image: output,
        identity: CloudIdentity.aws(output),
        env: { VALUE: output },
        podAnnotations: { value: output },
      }));
      assert.deepEqual([runner.image, envOf(runner).VALUE, envOf(runner).AWS_ROLE_ARN], [output, output, output]);
      assertClean(all);
    });

    test('any other field is one patch away', () => {
      const { construct, object } = build(Kind);
      construct.apiObject.addJsonPatch(JsonPatch.add('/spec/template/spec/containers/0/workingDir', '/work'));
      const patched = manifestsOf(construct).find(({ kind }) => kind === object.kind);
      assert.equal(patched.spec.template.spec.containers[0].workingDir, '/work');
    });
  });
}
