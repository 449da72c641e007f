import assert from 'node:assert/strict';
import { after, afterEach, before, test } from 'node:test';
import { startControlPlane, writeKubeconfig } from '../support/control-plane';
import { controllerToken, installController, startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { addPool, claimTemplate } from '../support/pools';

let cluster;
const running = [];

async function replica(...flags: string[]) {
  running.push(await startController(cluster, { flags }));
  return running.at(-1);
}
const holder = async () => (await cluster.get('Lease', 'warmfleet/concurrency'))?.spec.holderIdentity;
const leads = async (controller) => (await controller.metric('warmfleet_leader', { lease: 'concurrency' })) === 1;

async function leaderAndFollower(...flags: string[]) {
  const leader = await replica(...flags);
  await eventually(() => leads(leader));
  return [leader, await replica(...flags)];
}

before(async () => {
  cluster = await startControlPlane({ apiOnly: true });
  await installController(cluster, { admissionPolicies: false });
});
afterEach(async () => {
  await Promise.all(running.splice(0).map((controller) => controller.kill()));
  await cluster.delete('Lease', 'warmfleet/concurrency');
});
after(() => cluster.stop());

test('without ARC or Tekton it starts, is ready, and warns of nothing', async () => {
  const controller = await replica();
  assert.equal((await controller.get('/readyz')).status, 200);
  await eventually(() => leads(controller));
  assert.deepEqual(
    controller.logs.filter(({ level }) => level !== 'info'),
    [],
  );
});

test("where Tekton's v1 is not served, a run's workspace is not taken for a leftover", async () => {
  await addPool(cluster, 'old');
  const { metadata, spec } = claimTemplate('old');
  const ownerReferences = [
    { apiVersion: 'tekton.dev/v1beta1', kind: 'PipelineRun', name: 'run', uid: 'run', controller: true },
  ];
  await cluster.create({
    kind: 'PersistentVolumeClaim',
    metadata: { ...metadata, name: 'cache', namespace: 'old', ownerReferences },
    spec,
  });
  const controller = await replica();
  await eventually(async () => (await cluster.get('CachePool', 'old')).status !== undefined);
  // A clean stop finishes what it has begun, and it began with that claim.
  await controller.stop();
  const claim = await cluster.get('PersistentVolumeClaim', 'old/cache');
  assert.deepEqual([claim?.metadata.name, claim?.metadata.deletionTimestamp], ['cache', undefined]);
});

test('on SIGTERM the leader exits cleanly and hands over, without its Lease having to expire', async () => {
  const [leader, follower] = await leaderAndFollower('--lease-duration=1h');
  assert.equal(await leads(follower), false);
  assert.equal(await leader.stop(), 0);
  await eventually(() => leads(follower));
  assert.equal(await holder(), follower.identity);
});

test('a leader that was paused past its Lease knows that it no longer leads', async () => {
  const [leader, follower] = await leaderAndFollower('--lease-duration=4s');
  leader.child.kill('SIGSTOP');
  await eventually(() => leads(follower));
  leader.child.kill('SIGCONT');
  assert.equal(await leads(leader), false);
});

test('a rotated token is picked up', async () => {
  const controller = await replica('--lease-duration=4s');
  await eventually(() => leads(controller));
  // A token dies with the account that it was issued for.
  await cluster.delete('ServiceAccount', 'warmfleet/controller');
  await eventually(async () => (await controller.metric('warmfleet_api_requests_total', { code: '401' })) > 0);
  await eventually(async () => !(await leads(controller)));
  await installController(cluster, { admissionPolicies: false });
  writeKubeconfig(controller.kubeconfig, cluster.server, cluster.caFile, await controllerToken(cluster));
  await eventually(() => leads(controller));
});

test('while the API server is away it stops leading but stays alive, and afterwards leads again', async () => {
  const controller = await replica('--lease-duration=4s');
  await eventually(() => leads(controller));
  await cluster.stopApiServer();
  await eventually(async () => !(await leads(controller)));
  assert.equal((await controller.get('/healthz')).status, 200);
  await cluster.startApiServer();
  await eventually(() => leads(controller));
});
