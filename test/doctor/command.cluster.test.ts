// The command, through the real kubectl. test/real/doctor.node.ts has the probe beside a real driver.
import { App, Chart, Size } from 'cdk8s';
import { Secret } from 'cdk8s-plus-27';
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { runDoctor } from '../../bin/doctor';
import { ArcController, CachePool, DiskType, GitHub, RunnerScaleSet, WarmfleetController } from '../../constructs';
import { runOn } from '../check/command';
import { startControlPlane, writeKubeconfig } from '../support/control-plane';
import { eventually } from '../support/eventually';

const app = new App();
const controller = new WarmfleetController(new Chart(app, 'warmfleet'), 'controller', { concurrency: false });
const ci = new Chart(app, 'ci', { namespace: 'ci' });
const pool = new CachePool(ci, 'builds', { controller, disk: DiskType.ebs(), size: Size.gibibytes(100) });
const poolOnly = { 'app.yaml': app.synthYaml() };
new RunnerScaleSet(ci, 'builder', {
  arc: new ArcController({ version: '0.14.2' }),
  github: GitHub.organization('acme', { credentials: Secret.fromSecretName(ci, 'secret', 'github') }),
  cache: { pool },
});
const withFleet = { 'app.yaml': app.synthYaml() };

let cluster, reader;

before(async () => {
  cluster = await startControlPlane({
    apiOnly: true,
    apiServerFlags: ['--disable-admission-plugins=StorageObjectInUseProtection'],
  });
  const labels = { 'pod-security.kubernetes.io/enforce': 'baseline' };
  await cluster.apply([
    { kind: 'Namespace', metadata: { name: 'ci', labels } },
    { kind: 'Secret', metadata: { name: 'github', namespace: 'ci' } },
  ]);
  const { status } = await cluster.request('POST', '/api/v1/namespaces/ci/serviceaccounts/default/token', { spec: {} });
  reader = writeKubeconfig(join(cluster.folder, 'reader'), cluster.server, cluster.caFile, status.token);
});
after(() => cluster?.stop());

const doctor = (files, ...args: string[]) =>
  runOn(
    (all, output) => runDoctor(all, { ...output, log: (text) => output.log(`${text}\n`) }),
    files,
    ...args,
    ...Object.keys(files),
  );

test('before anything is applied, it finds the missing driver and CRD, and a pod that would be refused', async () => {
  const { code, out } = await doctor(withFleet, '--kubeconfig', cluster.kubeconfig);
  assert.equal(code, 1);
  assert.match(out, /^FAIL +The cluster serves no AutoscalingRunnerSet,/m);
  assert.match(out, /^FAIL +ci-builds: The cluster has no CSI driver ebs.csi.aws.com.* \[driver\]$/m);
  assert.match(out, /^FAIL +ci\/builder: The cluster refuses its pod.*violates PodSecurity/m);
  assert.match(out, /^FAIL +ci\/builder: Its Secret github has no github_token/m);
});

test('a key of the Secret counts only if it has a value, which is never shown', async () => {
  const credentials = async (kubeconfig: string) => {
    const { out } = await doctor(withFleet, '--kubeconfig', kubeconfig);
    assert.doesNotMatch(out, new RegExp(`hunter|${btoa('hunter')}`));
    return /^.*\[credentials\]$/m.exec(out)[0];
  };
  for (const [stringData, expected] of [
    [{ github_token: '', token: 'hunter' }, /^FAIL .*has no github_token/],
    [{ github_token: 'hunter' }, /^ok .*Its Secret github has the keys that ARC reads/],
  ] as const) {
    await cluster.apply([{ kind: 'Secret', metadata: { name: 'github', namespace: 'ci' }, stringData }]);
    assert.match(await credentials(cluster.kubeconfig), expected);
  }
  assert.match(await credentials(reader), /^skip .*You may not get secrets in namespace ci/);
});

test('a check that the caller may not make is skipped, which only --strict takes for a failure', async () => {
  const { code, out } = await doctor(poolOnly, '--kubeconfig', reader, '--format=json');
  const { results } = JSON.parse(out);
  assert.equal(code, 0);
  assert.deepEqual(
    results.filter(({ outcome }) => outcome !== 'skip').map(({ check }) => check),
    ['version', 'kinds'],
  );
  assert.match(results.find(({ check }) => check === 'driver').message, /You may not list csidrivers/);
  assert.equal((await doctor(poolOnly, '--kubeconfig', reader, '--strict')).code, 1);
});

test('missing rights, a refused login and a cluster that is not there are errors that name the cause', async () => {
  await assert.rejects(doctor({}, '--kubeconfig', reader), /You may not list cachepools/);
  await assert.rejects(doctor(poolOnly, '--kubeconfig', reader, '--probe', '--probe-namespace=ci'), /You may not/);
  const stranger = writeKubeconfig(join(cluster.folder, 'stranger'), cluster.server, cluster.caFile, 'wrong');
  await assert.rejects(doctor({}, '--kubeconfig', stranger), /logged in/);
  await assert.rejects(doctor({}, '--kubeconfig', cluster.kubeconfig, '--context=none'), /context.*none/);
  assert.match((await doctor({}, '--timeout=soon')).err, /--timeout is "soon"/);
});

test("the probe ends as soon as the cloud refuses, quotes the driver's error, and cleans up", async () => {
  await cluster.create({ kind: 'CSIDriver', metadata: { name: 'ebs.csi.aws.com' }, spec: {} });
  const running = doctor(poolOnly, '--kubeconfig', cluster.kubeconfig, '--probe', '--timeout=1h');
  const { metadata, spec } = await eventually(async () => (await cluster.list('PersistentVolumeClaim'))[0] ?? false);
  const { reclaimPolicy, parameters } = await cluster.get('StorageClass', spec.storageClassName);
  assert.deepEqual([spec.resources.requests.storage, reclaimPolicy, parameters.type], ['100Gi', 'Delete', 'gp3']);
  await cluster.create({
    kind: 'Event',
    metadata: { name: 'refused', namespace: 'default' },
    involvedObject: { kind: 'PersistentVolumeClaim', name: metadata.name, namespace: 'default' },
    type: 'Warning',
    message: 'api error UnauthorizedOperation: no ec2:CreateVolume',
  });
  const { code, out } = await running;
  assert.equal(code, 1);
  assert.match(out, /^FAIL .*made no disk.*no ec2:CreateVolume.*\nskip .*\nok .*\[probe-cleanup\]$/m);
  for (const kind of ['StorageClass', 'PersistentVolumeClaim', 'Pod']) assert.deepEqual(await cluster.list(kind), []);
});

test('a cluster that does not answer is an error', async () => {
  await cluster.stopApiServer();
  await assert.rejects(doctor({}, '--kubeconfig', cluster.kubeconfig), /connection to the server .* was refused/);
});
