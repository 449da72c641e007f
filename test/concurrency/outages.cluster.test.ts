import assert from 'node:assert/strict';
import { after, afterEach, before, test } from 'node:test';
import { startControlPlane } from '../support/control-plane';
import { installController, startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { startFaultProxy } from '../support/fault-proxy';
import { CHAINS, LINGER, startTekton } from '../support/tekton';
import { BY_ENV, ONE_TASK, openScene, QUEUE } from './scene';

let cluster, tekton, proxy, controller;
let retryGate = Promise.resolve();
const lingers = { annotations: { [LINGER]: 'true' } };
const isPatchOf =
  (s, name: string) =>
  ({ method, url }) =>
    method === 'PATCH' && url.includes(`/${s.namespace}/pipelineruns/${name}`);

/** A new leader lists the runs again, and a list does not show which of two runs of one second came first. */
async function scene(controls: object = { deploys: QUEUE }) {
  const s = await openScene(cluster, tekton, controls);
  if (controller) await s.settled();
  return s;
}

async function start(lease = '15s') {
  controller ??= await startController(cluster, { server: proxy.server, flags: [`--lease-duration=${lease}`] });
}
async function stop(how = 'stop') {
  await controller?.[how]();
  controller = undefined;
}

before(async () => {
  cluster = await startControlPlane({ apiOnly: true });
  await installController(cluster, { admissionPolicies: false });
  [tekton, proxy] = [await startTekton(cluster, { beforeRetry: () => retryGate }), await startFaultProxy(cluster)];
});
afterEach(() => void (proxy.fault = () => undefined));
after(async () => {
  await stop();
  tekton?.stop();
  proxy?.stop();
  await cluster?.stop();
});

/** With nobody watching, order within a second is that of the last writes, which are Tekton's. */
const seenByTekton = (s, name: string) => eventually(async () => (await s.get(name)).status !== undefined);

test('runs queued while the controller was down all run, in order (pipelines-as-code#1790)', async () => {
  const s = await scene();
  for (const name of ['c', 'b', 'a']) await s.run(name).then(() => seenByTekton(s, name));
  await start();
  await s.oneAtATime('c', 'b', 'a');
});

test('a start that fails is tried again (pipelines-as-code 9b243d459)', async () => {
  await start();
  const s = await scene();
  await s.runs(['a', 'b', 'c']);
  await s.waits('c', 'b');
  let failures = 0;
  proxy.fault = (request) => (isPatchOf(s, 'b')(request) && ++failures <= 3 ? { code: 500 } : undefined);
  await s.oneAtATime('a', 'b', 'c');
  assert.ok(failures > 3);
});

test('a lost reply frees no slot, and a raised limit takes effect at once (pipelines-as-code 612cd1130)', async () => {
  await start();
  const s = await scene();
  await s.runs(['a', 'b', 'c', 'd', 'e']);
  await s.waits('e', 'd');
  proxy.fault = (request) => (isPatchOf(s, 'b')(request) ? 'lose-reply' : undefined);
  await s.finish('a');
  await s.started('a', 'b');
  await s.stillPending('c');
  await s.control('deploys', { ...QUEUE, limit: 3 });
  await s.started('a', 'b', 'c', 'd');
  await s.stillPending('e');
});

test('an idle controller makes no request but to renew its Lease and its watches', async () => {
  await start();
  const s = await scene();
  await s.runs(['a', 'b']);
  await s.reports({ running: 1, waiting: 1 });
  await s.event('b', 'Waiting');
  const since = proxy.requests.length;
  const recent = () => proxy.requests.slice(since);
  await eventually(() => recent().filter(({ url }) => url.includes('/leases/')).length >= 2);
  assert.deepEqual(
    // The status of an earlier test's control may still be on its way.
    recent().filter(
      ({ url }) => !/\/leases\/|watch=true/.test(url) && (url.includes(s.namespace) || !url.includes('/status')),
    ),
    [],
  );
});

test('a restart finds every holder: listed after the waiting, or deleted with live pods (argo-workflows#11098)', async () => {
  await start();
  const [listed, deleted, unrecorded, orphaned] = [await scene(), await scene(), await scene(), await scene()];
  await listed.runs(['z', 'b', 'a']);
  await deleted.run('z', lingers);
  await deleted.run('a');
  await orphaned.runs(['z', 'a']);
  await Promise.all([listed.waits('a', 'b'), deleted.waits('a', 'z'), deleted.started('z'), orphaned.waits('a', 'z')]);
  await stop();

  await deleted.delete('z');
  await deleted.run('other', { params: { env: 'staging' } });
  await unrecorded.run('z', { pending: false, ...lingers });
  await unrecorded.started('z');
  await unrecorded.delete('z');
  await unrecorded.run('a');
  await cluster.delete('ConcurrencyControl', orphaned.key('deploys'));
  await start();

  await Promise.all([listed.stillPending('a', 'b'), deleted.stillPending('a'), unrecorded.stillPending('a')]);
  await deleted.started('z', 'other');
  await deleted.finish('z');
  await deleted.started('z', 'other', 'a');
  await listed.oneAtATime('z', 'b', 'a');
  await unrecorded.oneAtATime('z', 'a');
  await orphaned.is('a', 'Cancelled', /was deleted/);
});

test("a waiting run moves to the group of its Pipeline's new default", async () => {
  await start();
  const s = await scene();
  const ship = (env: string) =>
    cluster.apply([
      {
        kind: 'Pipeline',
        metadata: { name: 'ship', namespace: s.namespace },
        spec: { ...ONE_TASK, params: [{ name: 'env', default: env }] },
      },
    ]);
  await ship('prod');
  await s.run('prod');
  await s.run('staging', { params: { env: 'staging' } });
  await s.run('moved', { params: {}, spec: { pipelineRef: { name: 'ship' } } });
  await s.waits('moved', 'prod');
  await stop();
  await ship('staging');
  await s.finish('prod');
  await start();
  await s.waits('moved', 'staging');
  await s.finish('staging');
  await s.started('prod', 'staging', 'moved');
});

test('with the pod watch frozen, a run that looks over keeps its slot while its pods live', async () => {
  await start();
  const s = await scene();
  await s.settled();
  const thaw = proxy.freeze(/pods\?.*watch=true/);
  await s.run('a', lingers);
  await s.run('b');
  await s.started('a');
  await s.patch('a', { spec: { status: 'Cancelled' } });
  await s.done('a');
  await s.stillPending('b');
  await s.oneAtATime('a', 'b');
  thaw();
  await stop();
});

test('with the control watch frozen, a run whose control is new is neither blamed nor cancelled', async () => {
  await start();
  const s = await scene({});
  const thaw = proxy.freeze(/concurrencycontrols\?.*watch=true/);
  await s.control('deploys', QUEUE);
  await s.run('a');
  await eventually(
    () => proxy.requests.filter(({ url }) => url.includes(`/${s.namespace}/concurrencycontrols?`)).length >= 2,
  );
  await s.stillPending('a');
  assert.deepEqual(await cluster.list('Event', s.namespace, { fieldSelector: 'involvedObject.name=a' }), []);
  thaw();
  await stop();
  await start();
  await s.oneAtATime('a');
  await stop();
});

test('a deleted run that a finalizer holds keeps its slot between two tries of its task, and across a restart', async () => {
  await start();
  const s = await scene();
  let retry;
  retryGate = new Promise((resolve) => (retry = resolve));
  const pipelineSpec = { tasks: [{ ...ONE_TASK.tasks[0], retries: 1 }] };
  await s.run('a', { metadata: { finalizers: [CHAINS] }, spec: { pipelineSpec } });
  await s.run('b');
  await s.finish('a', { phase: 'Failed' });
  await s.delete('a');
  await stop();
  proxy.requests.length = 0;
  await start();
  await eventually(() => proxy.requests.filter(({ url }) => url.includes(`/${s.namespace}/taskruns`)).length >= 2);
  await s.stillPending('b');
  retry();
  await eventually(() => tekton.retriesOf(s.key('a')) === 1);
  await s.oneAtATime('a', 'b');
});

test("a pod that copies a run's labels does not hold its slot", async () => {
  await start();
  const s = await scene();
  await s.runs(['a', 'b']);
  const { metadata, spec } = await eventually(() => cluster.get('Pod', s.key('a-task-pod')));
  await s.create({
    kind: 'Pod',
    metadata: { name: 'preview', labels: metadata.labels },
    spec: { containers: [{ name: 'app', image: spec.containers[0].image }] },
  });
  await s.oneAtATime('a', 'b');
});

// Last, because it leaves no controller running and may leave a long Lease.
test('being killed after any write leaves no deadlock (argo-workflows#8684)', async () => {
  await stop();
  const s = await scene({ deploys: { ...BY_ENV, strategy: 'Cancel' } });
  await s.run('old', { pending: false });
  await eventually(async () => (await s.get('old')).status?.startTime !== undefined);
  await s.run('new').then(() => seenByTekton(s, 'new'));
  const versions = async () =>
    (await cluster.list('PipelineRun', s.namespace)).map(({ metadata }) => JSON.stringify(metadata.annotations)).join();
  let kills = 0;
  for (; (await s.get('new')).spec.status; kills++) {
    const before = await versions();
    let writes = 0;
    proxy.fault = (request) =>
      isPatchOf(s, '')(request) ? (++writes === 1 ? 'lose-reply' : { code: 503 }) : undefined;
    await start('60s');
    await eventually(async () => (await versions()) !== before);
    await stop('kill');
    await cluster.delete('Lease', 'warmfleet/concurrency');
    if ((await s.get('old')).spec.status) await s.done('old');
  }
  assert.equal(kills, 4, 'a record for each, a cancel and a start');
  await s.oneAtATime('old', 'new');
});
