import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { parseRecord } from '../../controller/concurrency/model/record';
import { toPool } from '../../controller/pools/model/pool';
import { toSnapshot } from '../../controller/pools/model/snapshot';
import { toVolume } from '../../controller/pools/model/volume';
import { isUnpurged } from '../../controller/pools/volume/retirement';
import { jobAnnotationOf, parseJobRecord } from '../../lib/api/job-record';
import { parsePurges, PURGES_KEY, purgesNameOf } from '../../lib/api/purges';
import { keyOf } from '../support/cluster';
import { startControlPlane } from '../support/control-plane';
import { installController, startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { poolObjects } from '../support/pools';
import { installCrds, TEKTON_KINDS } from '../support/upstream-crds';

const RECORD = 'warmfleet.dev/concurrency-record';
const storedBy = (release: string) =>
  parseAllDocuments(readFileSync(`${__dirname}/fixtures/stored-${release}.yaml`, 'utf8')).map((each) => each.toJS());
const [pool, deploys, previews, volume, run] = storedBy('0.1');

/** Each has a pool, a control, a volume, a snapshot and a run, under the same names. */
const LATER = { '0-2': storedBy('0.2'), '0-3': storedBy('0.3') };
const placed = (object, place: object) => ({ ...object, metadata: { ...object.metadata, ...place } });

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
  const others = Object.keys(LATER).map((name) => ({ kind: 'Namespace', metadata: { name } }));
  await cluster.apply([namespace, binding, storageClass, ...others]);
});
after(() => cluster.stop());

test("today's CRDs hold every field of a stored pool and of both forms of control", async () => {
  const later = Object.entries(LATER).flatMap(([name, [itsPool, control]]) => [
    placed(itsPool, { name }),
    placed(control, { namespace: name }),
  ]);
  for (const stored of [pool, deploys, previews, ...later]) {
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

test("release 0.2's clone, snapshot and waiting run mean what they meant", () => {
  const [, , clone, snapshot, waiting] = LATER['0-2'];
  const { poolLabel, epoch, clone: source } = toVolume(clone, Date.now());
  assert.deepEqual(
    [poolLabel, epoch, source],
    ['ci-builds', '1', { snapshot: snapshot.metadata.name, taken: '2026-12-31T16:39:51Z' }],
  );
  const taken = toSnapshot(snapshot);
  assert.deepEqual([taken.pool, taken.epoch, taken.ready, taken.bytes], ['ci-builds', '1', true, 2 ** 30]);
  assert.deepEqual(parseRecord(waiting.metadata.annotations[RECORD], waiting.metadata.uid).arrival, [
    1798735144000,
    '551',
  ]);
});

test("release 0.3's records of a disk, a job, a snapshot and a purge mean what they meant", () => {
  const [purged, , idle, snapshot, , list] = LATER['0-3'];
  const disk = toVolume(idle, Date.now());
  const notes = { jobs: 1, usedBytes: 2994176, purge: 0, repositories: ['example-org/api'], sizes: [2994176] };
  assert.deepEqual([disk.notes, disk.lastFleet, disk.lastNode], [notes, 'ci/builder', 'node-1']);
  const job = idle.metadata.annotations[jobAnnotationOf(0)];
  assert.deepEqual(JSON.parse(JSON.stringify(parseJobRecord(job))), JSON.parse(job));
  assert.deepEqual([...toSnapshot(snapshot).contents], [[101, 2994176]]);

  assert.deepEqual(toPool(purged).purge, { number: 1, at: 1798735262153, namespaces: ['ci'] });
  assert.equal(isUnpurged(disk, toPool(purged)), true);
  assert.equal(list.metadata.name, purgesNameOf('ci-builds'));
  assert.deepEqual(parsePurges(list.data[PURGES_KEY]), { 101: 1, 'example-org/api': 1 });
});

test("today's controller keeps a stored disk, and puts a new run in the stored run's group", async (t) => {
  const restored = await restore({ ...volume, status: { phase: 'Available' } });
  await cluster.patch('CachePool', 'ci', { status: { idle: 0 } });
  const labels = { 'tekton.dev/concurrency': 'deploys' };
  const runs = [['ci', run], ...Object.entries(LATER).map(([namespace, objects]) => [namespace, objects[4]])];
  for (const [namespace, stored] of runs) {
    const spec = { ...stored.spec, status: 'PipelineRunPending' };
    await restore({ ...stored, metadata: { name: 'new', namespace, labels }, spec, status: undefined });
  }
  const controller = await startController(cluster);
  t.after(() => controller.stop());

  await eventually(async () => (await cluster.get('CachePool', 'ci')).status.idle === 1);
  assert.deepEqual(await cluster.get('PersistentVolume', volume.metadata.name), restored);
  const marksOf = ({ metadata }) => [
    JSON.parse(metadata.annotations[RECORD]).groups,
    metadata.labels['tekton.dev/concurrency-key'],
  ];
  for (const [namespace, stored] of runs) {
    await eventually(async () =>
      assert.deepEqual(marksOf(await cluster.get('PipelineRun', `${namespace}/new`)), marksOf(stored)),
    );
  }
});
