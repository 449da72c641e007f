import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { parseRecord } from '../../controller/concurrency/model/record';
import { toVolume } from '../../controller/pools/model/volume';
import { keyOf } from '../support/cluster';
import { startControlPlane } from '../support/control-plane';
import { installController, startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { poolObjects } from '../support/pools';
import { installCrds, TEKTON_KINDS } from '../support/upstream-crds';

const RECORD = 'warmfleet.dev/concurrency-record';
const [pool, deploys, previews, volume, run] = parseAllDocuments(
  readFileSync(`${__dirname}/fixtures/stored-0.1.yaml`, 'utf8'),
).map((document) => document.toJS());

let cluster;

/** As a backup would restore it: with a new identity, and then its status. */
async function restore({ metadata: { name, namespace, labels, annotations }, status, ...rest }) {
  const created = await cluster.create({ ...rest, metadata: { name, namespace, labels, annotations } });
  return status ? cluster.patch(rest.kind, keyOf(created), { status }) : created;
}

before(async () => {
  cluster = await startControlPlane({ apiOnly: true });
  await Promise.all([installController(cluster, { admissionPolicies: false }), installCrds(cluster, TEKTON_KINDS)]);
  const { namespace, binding, storageClass } = poolObjects('ci');
  await cluster.apply([namespace, binding, storageClass]);
});
after(() => cluster.stop());

test("today's CRDs hold every field of a stored pool and of both forms of control", async () => {
  for (const stored of [pool, deploys, previews]) {
    const { spec, status } = await restore(stored);
    assert.deepEqual({ spec, status }, { spec: stored.spec, status: stored.status });
  }
});

test('the marks on a stored volume and run mean what they meant', () => {
  const { poolLabel, epoch, lastUsed } = toVolume(volume, Date.now());
  assert.deepEqual([poolLabel, epoch, lastUsed], ['ci', '1', Date.parse('2026-12-25T17:36:49.064Z')]);
  const { arrival, groups } = parseRecord(run.metadata.annotations[RECORD], run.metadata.uid);
  assert.deepEqual([arrival, [...groups]], [[1798220208000, '280'], [['deploys', '038705-191b99fc4cc601376718']]]);
});

test("today's controller keeps a stored disk, and puts a new run in the stored run's group", async (t) => {
  const restored = await restore({ ...volume, status: { phase: 'Available' } });
  await cluster.patch('CachePool', 'ci', { status: { idle: 0 } });
  const labels = { 'tekton.dev/concurrency': 'deploys' };
  await restore({ ...run, metadata: { name: 'new', namespace: 'ci', labels }, status: undefined });
  const controller = await startController(cluster);
  t.after(() => controller.stop());

  await eventually(async () => (await cluster.get('CachePool', 'ci')).status.idle === 1);
  assert.deepEqual(await cluster.get('PersistentVolume', volume.metadata.name), restored);
  const marksOf = ({ metadata }) => [
    JSON.parse(metadata.annotations[RECORD]).groups,
    metadata.labels['tekton.dev/concurrency-key'],
  ];
  await eventually(async () => assert.deepEqual(marksOf(await cluster.get('PipelineRun', 'ci/new')), marksOf(run)));
});
