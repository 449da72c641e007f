import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  CacheFolder,
  CachePool,
  CacheScope,
  ContainerMode,
  DiskType,
  GitHub,
  WarmfleetController,
} from '../../constructs';
import { named, planIn, poolIn, runnerOn } from './fleet';
import { Size } from 'cdk8s';

const { DOCKER, NPM } = CacheFolder;

const podWith = (props = {}) => runnerOn(poolIn().pool, [NPM], { containerMode: ContainerMode.none(), ...props }).spec;

// A change to any of these changes every pod template, which cancels a RunnerSet's running jobs.
test('a pod names the program and holds none of its text', () => {
  const { chart, pool } = poolIn();
  const [{ spec }] = [runnerOn(pool, [DOCKER, NPM]), runnerOn(pool, [NPM])];
  assert.deepEqual(named(spec.volumes, 'cache-program').configMap, { name: 'warmfleet-program-ci-builds' });
  assert.deepEqual(
    [...spec.initContainers, ...spec.containers].map(({ name, command }) => [name, command?.join(' ')]),
    [
      ['prepare-cache', 'sh /warmfleet/scripts/launch.sh prepare'],
      ['runner', undefined],
      ['docker', 'sh /warmfleet/scripts/daemon.sh dockerd docker /var/lib/docker'],
      ['serve-cache', 'sh /warmfleet/pod/scripts/launch.sh serve'],
    ],
  );
  assert.deepEqual(planIn(spec), {
    limit: 85,
    shared: false,
    discards: false,
    dockerd: 'docker',
    dockerForForks: false,
    folders: [
      { name: 'docker', uid: 0, gid: 0, daemon: 'docker' },
      { name: 'npm', uid: 1001, gid: 1001 },
    ],
  });

  const [program, ...others] = chart.toJson().filter(({ kind }) => kind === 'ConfigMap');
  assert.deepEqual(others, []);
  assert.equal(program.metadata.annotations['kustomize.toolkit.fluxcd.io/substitute'], 'disabled');
  // A Tekton step gets it in a variable, and Linux allows one 128 KiB.
  assert.ok(program.data['disk.cjs'].length < 100_000);
});

test("none of the job's containers mounts more of the disk than the live area, or more of our emptyDir than it needs", () => {
  const sidecars = [{ name: 'buildkitd', image: 'moby/buildkit:v0.25.1' }];
  const keep = [...Object.values(CacheFolder), CacheFolder.at('/var/lib/buildkit', { container: 'buildkitd' })];
  const { containers } = runnerOn(poolIn().pool, keep, { sidecars }).spec;
  const mounts = containers.filter(({ name }) => name !== 'serve-cache').flatMap(({ volumeMounts }) => volumeMounts);
  assert.ok(mounts.length > 50);
  for (const { name, subPath, readOnly } of mounts) {
    if (name === 'cache') assert.match(subPath, /^\.warmfleet\/live\/[^/]+$/);
    else assert.match(subPath, readOnly ? /^(job|scripts(\/.*)?)$/ : /^(env|job-tools|home\/runner\/.+)$/);
  }
});

test("our hooks go over those of ARC's legacy images and over the user's own mounts, which are shown elsewhere", () => {
  const mounting = (mountPath) => {
    const pod = podWith({ volumes: [{ name: 'own', emptyDir: {} }], volumeMounts: [{ name: 'own', mountPath }] });
    const paths = ({ volumeMounts }) =>
      volumeMounts.filter(({ name }) => name === 'own').map((mount) => mount.mountPath);
    assert.equal(pod.containers[0].volumeMounts.filter((mount) => mount.subPath?.startsWith('scripts/job-')).length, 2);
    return [paths(pod.containers[0]), paths(pod.initContainers[0])];
  };
  assert.deepEqual(mounting('/etc/arc/hooks/job-started.d'), [['/etc/arc/hooks/job-started.d'], []]);
  assert.deepEqual(mounting('/etc/arc/hooks'), [['/etc/arc/hooks', '/warmfleet/own/etc/arc/hooks'], []]);
  assert.deepEqual(mounting('/etc/arc/hooks/job-started.sh'), [['/warmfleet/own/etc/arc/hooks/job-started.sh'], []]);
  assert.deepEqual(mounting('/runnertmp/.env'), [[], ['/runnertmp/.env']]);
});

test('the sidecar has a limit wherever the runner has one, and a Guaranteed pod stays so', () => {
  const of = (resources) => named(podWith({ resources }).containers, 'serve-cache').resources;
  const requests = { cpu: '0', memory: '64Mi' };
  assert.deepEqual(of(undefined), { requests });
  assert.deepEqual(of({ requests: { cpu: '1' }, limits: { memory: '8Gi' } }), {
    requests,
    limits: { memory: '256Mi' },
  });
  assert.deepEqual(of({ requests: { cpu: '100m' }, limits: { cpu: '500m' } }), { requests, limits: { cpu: '500m' } });
  const fixed = { cpu: '250m', memory: '128Mi' };
  assert.deepEqual(of({ limits: { cpu: '4', memory: '8Gi' } }), { requests: fixed, limits: fixed });
});

test("two organizations' fleets on one pool get a warning only if they share their scopes", (t) => {
  const warn = t.mock.method(console, 'warn', () => {});
  const warningsWith = (scope) => {
    const { chart, pool } = poolIn('ci', { scope });
    for (const name of ['one', 'other']) runnerOn(pool, [NPM], { github: GitHub.organization(name) });
    chart.toJson();
    return warn.mock.calls.filter(({ arguments: [line] }) => line.includes('pool-shared-across-scopes')).length;
  };
  assert.deepEqual([CacheScope.REPOSITORY, CacheScope.POOL].map(warningsWith), [0, 1]);
});

test('a pool that clones another has its scopes', () => {
  const { chart, pool } = poolIn('ci', { scope: CacheScope.POOL, snapshots: {} });
  const props = {
    controller: WarmfleetController.existing(),
    disk: DiskType.ebs(),
    size: Size.gibibytes(100),
    cloneFrom: pool,
  };
  assert.equal(planIn(runnerOn(new CachePool(chart, 'pulls', props)).spec).shared, true);
  assert.throws(
    () => new CachePool(chart, 'apart', { ...props, scope: CacheScope.REPOSITORY }),
    /no job would find its scope/,
  );
});

test('a cached fleet that node affinity keeps on Windows is refused', () => {
  const { chart, pool } = poolIn();
  const nodeSelectorTerms = [{ matchExpressions: [{ key: 'kubernetes.io/os', operator: 'In', values: ['windows'] }] }];
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
  runnerOn(pool, [NPM], {
    image: 'registry.example.com/runner:ltsc2022',
    containerMode: ContainerMode.none(),
    affinity,
  });
  assert.throws(() => chart.toJson(), /prepares a cache disk with sh.*linux-pod-on-windows/s);
});

test("Yarn's index is on the mount that the workspace is on, so that it can link", () => {
  const { volumeMounts } = runnerOn(poolIn().pool, [CacheFolder.YARN]).spec.containers[0];
  assert.deepEqual(
    volumeMounts.filter(({ mountPath }) => mountPath.startsWith('/home/runner')),
    [],
  );
});
