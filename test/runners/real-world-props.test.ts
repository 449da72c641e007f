import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Duration } from 'cdk8s';
import { parse } from 'yaml';
import { CacheFolder, CloudIdentity, ContainerMode, RunnerScaleSet, Scaling } from '../../constructs';
import { build, envOf, KINDS, LEGACY_KINDS, mountsOf } from './fleets';
import { check } from '../rules/findings';

const NO_EVICTION = {
  'karpenter.sh/do-not-disrupt': 'true',
  'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
};
const errorsIn = ({ all }) => check(all).filter(({ severity }) => severity === 'error');

/** The hooks' template, found as the hooks find it: by the variable, the mount and the ConfigMap's key. */
function jobPodTemplateOf({ runner, pod, find }) {
  const [, folder, file] = /(.*)\/(.*)/.exec(envOf(runner).ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE);
  const { configMap } = pod.volumes.find(({ name }) => name === mountsOf(runner)[folder]);
  return parse(find('ConfigMap', configMap.name).data[file]);
}

test("without a work volume, a job's pod goes to the runners' nodes unless its template chooses others", () => {
  const placed = { nodeSelector: { workload: 'ci' }, tolerations: [{ key: 'workload', operator: 'Exists' }] };
  const specWith = (jobPodTemplate?: object) =>
    jobPodTemplateOf(
      build(RunnerScaleSet, { ...placed, containerMode: ContainerMode.kubernetesNoVolume({ jobPodTemplate }) }),
    ).spec;
  assert.deepEqual(specWith(), placed);
  const spec = { nodeSelector: { workload: 'gpu' }, tolerations: [] };
  assert.deepEqual(specWith({ spec }), spec);
});

for (const Kind of KINDS) {
  test(`${Kind.name}: command and args start the runner`, () => {
    const { runner } = build(Kind, { command: ['/opt/run.sh'], args: ['--once'] });
    assert.deepEqual([runner.command, runner.args], [['/opt/run.sh'], ['--once']]);
  });

  test(`${Kind.name}: preventEviction annotates the runner, and the job's pod in Kubernetes mode`, () => {
    const plain = build(Kind, { preventEviction: true, podAnnotations: { a: 'b' } });
    assert.deepEqual(plain.object.spec.template.metadata.annotations, { a: 'b', ...NO_EVICTION });
    assert.equal(build(Kind).object.spec.template.metadata?.annotations, undefined);
    const containerMode = ContainerMode.kubernetes({ storageClassName: 'scratch' });
    assert.deepEqual(
      jobPodTemplateOf(build(Kind, { preventEviction: true, containerMode })).metadata.annotations,
      NO_EVICTION,
    );
    const podAnnotations = { 'karpenter.sh/do-not-disrupt': 'false' };
    assert.throws(() => build(Kind, { preventEviction: true, podAnnotations }), /preventEviction needs/);
  });

  test(`${Kind.name}: the job pod's template reaches the hooks with its text unchanged`, () => {
    const env = ['on', '0o755', '1e3', 'a: b\n# c', '2027-01-01'].map((value, index) => ({ name: `V${index}`, value }));
    const spec = { containers: [{ name: '$job', env }] };
    const fleet = build(Kind, {
      containerMode: ContainerMode.kubernetes({ storageClassName: 'scratch', jobPodTemplate: { spec } }),
    });
    assert.deepEqual(jobPodTemplateOf(fleet).spec, spec);
    assert.deepEqual(errorsIn(fleet), []);
  });

  test(`${Kind.name}: Windows runners get Windows nodes and no Linux container`, () => {
    const fleet = build(Kind, { os: 'windows', image: 'example.com/runner:ltsc2022' });
    assert.deepEqual(fleet.pod.nodeSelector, { 'kubernetes.io/os': 'windows' });
    assert.deepEqual([fleet.pod.containers.length, fleet.pod.initContainers], [1, undefined]);
    assert.deepEqual(fleet.runner.command, Kind === RunnerScaleSet ? ['cmd.exe', '/c', 'run.cmd'] : undefined);
    assert.deepEqual(errorsIn(fleet), []);
    assert.throws(() => build(Kind, { os: 'windows' }), /Set image/);
    assert.throws(
      () => build(Kind, { os: 'windows', image: 'a', containerMode: ContainerMode.dockerSidecar() }),
      /cannot run/,
    );
    assert.throws(() => build(Kind, { os: 'linux', nodeSelector: { 'kubernetes.io/os': 'windows' } }), /Remove one/);
  });

  test(`${Kind.name}: an override stays on its container when a cache is added`, () => {
    const initContainers = [
      {
        name: 'setup',
        image: 'busybox',
        workingDir: '/',
        env: [
          { name: 'A', value: '1' },
          { name: 'B', value: '2' },
        ],
      },
    ];
    const overrides = { containers: { setup: { tty: true, workingDir: null, env: [{ name: 'A', value: '3' }] } } };
    for (const cached of [false, true]) {
      const { pod } = build(Kind, ({ pool }) => ({
        initContainers,
        overrides,
        cache: cached ? { pool: pool(), keep: [CacheFolder.NPM] } : undefined,
      }));
      assert.deepEqual(
        pod.initContainers.filter(({ tty }) => tty),
        [
          {
            name: 'setup',
            image: 'busybox',
            tty: true,
            env: [
              { name: 'A', value: '3' },
              { name: 'B', value: '2' },
            ],
          },
        ],
      );
    }
  });
}

test('overrides replace a volume, merge into maps, and refuse a name that the pod lacks', () => {
  const overrides = {
    volumes: { work: { hostPath: { path: '/mnt' } } },
    containers: { dind: { securityContext: { runAsGroup: 5 } } },
    pod: { dnsPolicy: 'Default' },
  };
  const { pod, dockerd } = build(RunnerScaleSet, { overrides });
  assert.deepEqual(pod.volumes[0], { name: 'work', hostPath: { path: '/mnt' } });
  assert.deepEqual(dockerd.securityContext, { privileged: true, runAsGroup: 5 });
  assert.equal(pod.dnsPolicy, 'Default');
  assert.throws(
    () => build(RunnerScaleSet, { overrides: { containers: { docker: {} } } }),
    /are init-dind-externals, dind and runner/,
  );
  assert.throws(() => build(RunnerScaleSet, { overrides: { volume: {} } }), /Did you mean volumes/);
});

test('a scale set may have no maximum', () => {
  for (const scaling of [Scaling.onAssignedJobs(), Scaling.onAssignedJobs({ max: Infinity })]) {
    const { spec } = build(RunnerScaleSet, { scaling }).object;
    assert.deepEqual([spec.minRunners, 'maxRunners' in spec], [0, false]);
  }
});

test("the listener's settings go to its pod, and metrics alone make no template", () => {
  const metrics = { gauges: { gha_busy_runners: { labels: ['name'] }, gha_idle_runners: { labels: [] } } };
  const listener = { metrics, nodeSelector: { pool: 'system' }, resources: { requests: { cpu: '0.5' } } };
  const { spec } = build(RunnerScaleSet, { listener }).object;
  assert.deepEqual(spec.listenerMetrics, metrics);
  assert.deepEqual(spec.listenerTemplate, {
    spec: {
      nodeSelector: { pool: 'system' },
      containers: [{ name: 'listener', resources: { requests: { cpu: '500m' } } }],
    },
  });
  assert.equal(build(RunnerScaleSet, { listener: { metrics } }).object.spec.listenerTemplate, undefined);
});

test('steps that may run in the runner can have an identity, on a scale set only', () => {
  const containerMode = ContainerMode.kubernetes({ storageClassName: 'scratch', requireJobContainer: false });
  const { runner } = build(RunnerScaleSet, { containerMode, identity: CloudIdentity.token({ audience: 'vault' }) });
  assert.equal(envOf(runner).ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER, 'false');
  for (const Kind of LEGACY_KINDS) assert.throws(() => build(Kind, { containerMode }), /always sets it/);
});

test('gracefulStop is refused on a Windows scale set', () => {
  assert.throws(
    () => build(RunnerScaleSet, { os: 'windows', image: 'a', gracefulStop: Duration.minutes(1) }),
    /needs sh/,
  );
});

test('an autoscaler can keep the name that it has', () => {
  for (const Kind of LEGACY_KINDS) {
    const { autoscaler } = build(Kind, { autoscalerName: 'old', scaling: Scaling.onWebhook({ max: 2 }) });
    assert.deepEqual([autoscaler.metadata.name, autoscaler.spec.scaleTargetRef.name], ['old', 'builder']);
    assert.throws(() => build(Kind, { autoscalerName: 'old' }), /no autoscaler/);
  }
});
