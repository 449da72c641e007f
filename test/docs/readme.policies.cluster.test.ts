import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { promisify } from 'node:util';
import { startControlPlane } from '../support/control-plane';
import { startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { scratchFolder } from '../support/processes';
import { ARC_KINDS, installCrds, TEKTON_KINDS } from '../support/upstream-crds';
import { blocksOf } from './pages';

const run = promisify(execFile);
let cluster, first, second, controller;
const env = () => ({ ...process.env, KUBECONFIG: cluster.kubeconfig, KUBECACHEDIR: scratchFolder() });

async function synthesize() {
  const folder = scratchFolder();
  const { stderr } = await run('npm', ['run', 'synth', '--', `--output=${join(folder, 'manifests')}`]);
  assert.doesNotMatch(stderr, /warning:/);
  return folder;
}

before(async () => {
  [cluster, first, second] = await Promise.all([startControlPlane(), synthesize(), synthesize()]);
  await installCrds(cluster, [...ARC_KINDS, ...TEKTON_KINDS]);
});
after(async () => {
  await controller?.kill();
  await cluster.stop();
});

test('synthesizing twice gives the same bytes', () => {
  const filesIn = (folder: string) =>
    readdirSync(join(folder, 'manifests')).map((file) => [file, readFileSync(join(folder, 'manifests', file), 'utf8')]);
  assert.deepEqual(
    filesIn(first).map(([file]) => file),
    ['ci.k8s.yaml', 'warmfleet.k8s.yaml'],
  );
  assert.deepEqual(filesIn(second), filesIn(first));
});

test("the README's kubectl commands install the example on an empty cluster, and it becomes Ready", async () => {
  const { code } = blocksOf('README.md', 'sh').find(({ code }) => code.startsWith('kubectl apply'));
  const { stdout, stderr } = await run('sh', ['-ec', code], { cwd: first, env: env() });
  assert.equal(stderr, '');
  assert.match(stdout, /^ci-builds /m);

  // No kubelet starts them here, but they have passed the namespace's Pod Security level.
  await eventually(async () => (await cluster.list('Pod', 'warmfleet')).length === 2);
  controller = await startController(cluster);
  await eventually(async () => assert.match(await cluster.kubectl(['describe', 'cachepools']), /DriverMissing/));
  await cluster.create({ kind: 'CSIDriver', metadata: { name: 'ebs.csi.aws.com' }, spec: {} });
  await eventually(async () => assert.match(await cluster.kubectl(['get', 'cachepools']), /^ci-builds +True +0 +0 /m));
  await eventually(async () =>
    assert.match(await cluster.kubectl(['get', 'cc', '-n', 'ci']), /^per-branch +Cancel +1 +0 +0 +True/m),
  );
});

test("the manual's commands uninstall it, beside a scale set that is not in the README", async () => {
  const spec = { githubConfigUrl: 'https://github.com/example-org', githubConfigSecret: 'github' };
  await cluster.create({ kind: 'AutoscalingRunnerSet', metadata: { name: 'idle', namespace: 'ci' }, spec });
  const order = [];
  const stops = await Promise.all(
    ['AutoscalingRunnerSet', 'RunnerSet', 'CachePool'].map((kind) =>
      cluster.watch(kind, (_, type) => type === 'DELETED' && order.push(kind)),
    ),
  );
  const { code } = blocksOf('docs/installing.md', 'sh').find(({ code }) => code.includes('kubectl delete cachepool'));
  await run('sh', ['-ec', code], { cwd: first, env: env() }).finally(() => stops.forEach((stop) => stop()));
  assert.deepEqual(order, ['AutoscalingRunnerSet', 'RunnerSet', 'CachePool']);
  assert.deepEqual(
    [await cluster.get('Namespace', 'ci'), await cluster.get('StorageClass', 'ci-builds')],
    [null, null],
  );
});
