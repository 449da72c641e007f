import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { fromKubeconfig } from '../../controller/credentials/kubeconfig';
import { Connection } from '../../controller/kube/connection';
import { identityOf } from '../../controller/kube/resource';
import { Runtime } from '../../controller/kube/runtime';
import { PIPELINE_RUN } from '../../lib/api/kinds';
import { startControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { compactEtcd, startFaultProxy } from '../support/fault-proxy';
import { installCrds } from '../support/upstream-crds';

const CONFIG_MAPS = { apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps' };
const SECRETS = { apiVersion: 'v1', kind: 'Secret', plural: 'secrets' };
const log = { debug() {}, info() {}, warn() {}, error() {} };

let cluster, proxy, runtime, maps, runs;

const make = (name: string) => cluster.create({ kind: 'ConfigMap', metadata: { name, namespace: 'default' } });
const sees = (name: string) => eventually(() => maps.get(`default/${name}`) !== undefined);
const requestsFor = (plural: string) => proxy.requests.filter(({ url }) => url.includes(`/${plural}?`));
const lists = () => requestsFor('configmaps').filter(({ url }) => !url.includes('watch=true'));

before(async () => {
  // Without its watch cache, the API server answers from etcd's own history.
  cluster = await startControlPlane({ apiOnly: true, apiServerFlags: ['--watch-cache-sizes=configmaps#0'] });
  proxy = await startFaultProxy(cluster);
  for (let batch = 0; batch < 26; batch++) {
    await Promise.all(Array.from({ length: 10 }, (_, i) => make(`old-${batch}-${i}`)));
  }
  const connection = new Connection(
    fromKubeconfig(() => {
      const config = new KubeConfig();
      config.loadFromFile(cluster.kubeconfig);
      Object.assign(config.getCurrentCluster(), { server: proxy.server });
      return config;
    }),
  );
  runtime = new Runtime({ connection, log, namespace: 'default', workers: 1, resync: 3_600_000, watchTimeout: 2000 });
  maps = runtime.informer({ resource: CONFIG_MAPS, namespace: 'default', transform: identityOf });
  runs = runtime.informer({ resource: PIPELINE_RUN, transform: identityOf });
  await runtime.start();
});

after(async () => {
  await runtime.stop();
  proxy.stop();
  await cluster.stop();
});

test('the first list is paged, and complete before the runtime is ready', () => {
  assert.equal(maps.all().length, 260);
  assert.deepEqual(
    lists().map(({ url }) => url.includes('continue=')),
    [false, true],
  );
});

test('a write guarded by a stale version is refused, and one with no version is never sent', async () => {
  const seen = maps.get('default/old-0-0');
  await maps.patch(seen, { metadata: { labels: { by: 'first' } } });
  assert.notEqual(maps.get('default/old-0-0').resourceVersion, seen.resourceVersion);
  await assert.rejects(maps.patch(seen, { metadata: { labels: { by: 'second' } } }), { code: 409 });
  await assert.rejects(runtime.client.delete(CONFIG_MAPS, seen), { code: 409 });
  await assert.rejects(maps.patch({ ...seen, resourceVersion: '' }, {}), /without its resource version/);
  assert.equal((await cluster.get('ConfigMap', 'default/old-0-0')).metadata.labels.by, 'first');
});

test('a silent connection is given up, and what it swallowed is caught up', async () => {
  await eventually(() => maps.state === 'watching');
  const thaw = proxy.freeze(/configmaps/);
  await make('while-frozen');
  assert.equal(maps.get('default/while-frozen'), undefined);
  thaw();
  await sees('while-frozen');
});

test('giving up one silent connection cuts no other', async () => {
  const options = { resourceVersion: '', seconds: 3600, signal: AbortSignal.timeout(120_000) };
  const bystander = await runtime.client.watch(SECRETS, { namespace: 'default' }, options);
  const thaw = proxy.freeze(/configmaps/);
  await eventually(() => maps.state === 'broken');
  thaw();
  await cluster.create({ kind: 'Secret', metadata: { name: 'heard', namespace: 'default' } });
  assert.equal((await bystander.next()).value.object.metadata.name, 'heard');
  await bystander.return();
  await eventually(() => maps.state === 'watching');
});

test('after etcd is compacted it lists again, and drops what was deleted meanwhile', async () => {
  proxy.fault = ({ url }) => (url.includes('/configmaps?') ? { code: 500 } : undefined);
  await eventually(() => maps.state === 'broken');
  await cluster.delete('ConfigMap', 'default/old-1-0');
  await make('while-compacted');
  await compactEtcd(cluster);
  const listed = lists().length;
  proxy.fault = () => undefined;
  await sees('while-compacted');
  assert.equal(maps.get('default/old-1-0'), undefined);
  assert.ok(lists().length > listed);
});

test('after 429 it stays away for as long as Retry-After says', async () => {
  let refused = false;
  proxy.fault = ({ url }) =>
    url.includes('/configmaps?') && !refused && (refused = true) ? { code: 429, retryAfter: 2 } : undefined;
  const [refusal, next] = await eventually(() => {
    const requests = requestsFor('configmaps');
    const index = requests.findIndex(({ fault }) => fault?.code === 429);
    return index >= 0 && index + 1 < requests.length && requests.slice(index);
  });
  assert.ok(next.at - refusal.at >= 1990);
});

test('a kind that is not installed is not polled, and is noticed when it arrives and when it goes', async () => {
  assert.equal(runs.state, 'absent');
  assert.equal(requestsFor('pipelineruns').length, 1);
  await installCrds(cluster, ['PipelineRun']);
  await cluster.create({ kind: 'PipelineRun', metadata: { name: 'first', namespace: 'default' }, spec: {} });
  await eventually(() => runs.get('default/first') !== undefined);
  await cluster.delete('CustomResourceDefinition', 'pipelineruns.tekton.dev');
  await eventually(() => runs.state === 'absent');
  assert.deepEqual(runs.all(), []);
});

test('refresh resolves only when everything before it is in the store, even if the watch is silent', async () => {
  const thaw = proxy.freeze(/configmaps.*watch=true/);
  await make('before-refresh');
  await maps.refresh();
  assert.notEqual(maps.get('default/before-refresh'), undefined);
  thaw();
});

test('it carries on after the API server restarts', async () => {
  await cluster.stopApiServer();
  await eventually(() => maps.state === 'broken');
  await cluster.startApiServer();
  await make('after-restart');
  await sees('after-restart');
});

test('after etcd is restored from a backup it lists again, although its watch from the future gets no error', async () => {
  const restore = await cluster.backUp();
  for (let batch = 0; batch < 30; batch++)
    await Promise.all(Array.from({ length: 10 }, (_, i) => make(`lost-${batch}-${i}`)));
  await make('lost');
  await sees('lost');
  await restore();
  await make('after-restore');
  await sees('after-restore');
  assert.equal(maps.get('default/lost'), undefined);
});
