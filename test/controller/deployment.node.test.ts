import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { brotliCompressSync } from 'node:zlib';
import { Cluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { deployController } from '../support/node-image';

const cluster = new Cluster();
const pods = async () => (await cluster.list('Pod', 'warmfleet')).filter((pod) => !pod.metadata.deletionTimestamp);
const logOf = (pod) => cluster.kubectl(['logs', '--namespace=warmfleet', pod.metadata.name]);

before(() => deployController(cluster));
after(() => cluster.agent.destroy());

test('with no image, two restricted pods run the bundle from its ConfigMap, and one of them leads', async () => {
  const { metadata } = await cluster.get('Namespace', 'warmfleet');
  assert.equal(metadata.labels['pod-security.kubernetes.io/enforce'], 'restricted');
  const running = await pods();
  assert.equal(running.length, 2);
  for (const pod of running) assert.match(await logOf(pod), /"msg":"ready"/);
  await eventually(async () => {
    const { spec } = await cluster.get('Lease', 'warmfleet/concurrency');
    return running.some((pod) => spec.holderIdentity.startsWith(`${pod.metadata.name}_`));
  });
});

test('code that was swapped into a ConfigMap of the same name does not run', async () => {
  const [{ spec }] = await pods();
  const metadata = { name: 'swapped', namespace: 'warmfleet' };
  const binaryData = { 'controller.cjs.br': brotliCompressSync('console.log("it ran")').toString('base64') };
  await cluster.create({ kind: 'ConfigMap', metadata, binaryData });
  const volumes = spec.volumes.map((volume) =>
    volume.configMap ? { ...volume, configMap: { name: 'swapped' } } : volume,
  );
  const pod = await cluster.create({ kind: 'Pod', metadata, spec: { ...spec, volumes, restartPolicy: 'Never' } });

  await eventually(async () => (await cluster.get('Pod', 'warmfleet/swapped')).status.phase === 'Failed');
  assert.match(await logOf(pod), /Error: ConfigMap controller-\w+ was altered/);
  await cluster.delete('Pod', 'warmfleet/swapped', { gracePeriodSeconds: 0 });
});
