import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { readDocuments } from '../../lib/input/yaml/documents';
import { CACHE_POOL_RESOURCE } from '../../lib/api/cache-pool';
import { definitionOf } from '../../lib/api/schema';
import { CASES } from '../rules/cases/all';
import { rulesTripped } from '../rules/findings';
import { autoscaler, deployment, ON_WEBHOOK } from '../rules/objects';
import { startControlPlane } from '../support/control-plane';
import { installCrds } from '../support/upstream-crds';
import { checkFiles } from './command';

let cluster;

before(async () => {
  cluster = await startControlPlane({ apiOnly: true });
  await cluster.apply([definitionOf(CACHE_POOL_RESOURCE)]);
  await installCrds(cluster, ['RunnerDeployment', 'HorizontalRunnerAutoscaler']);
});
after(() => cluster?.stop());

test('scalars, keys and merges mean what they mean to kubectl', async () => {
  const text = `apiVersion: example.com/v1
kind: Sample
metadata: {name: sample, labels: {a: b}}
one: &one {a: 1, b: 1}
two: &two {a: 2, c: 2}
keyAboveMerge: {a: 3, <<: *one}
keyBelowMerge: {<<: *one, a: 3}
severalMerged: {<<: [*one, *two]}
quotedMerge: {"<<": *one}
twice: {a: 1, a: 2}
keys: {on: 1, 010: 2, 1.0: 3}
words: [y, Y, yes, YES, yEs, n, on, Off, ~, null, Null, True, tRue, "yes"]
integers: [0755, 0o755, 0O17, 0x1F, 0X1f, 0b11, -0x1, +5, 08, 1_000, _1, 0x, 0]
decimals: [1e3, 1E3, 1., .5, +.5, 1.0, 1_0.5, 1e999, 0.14.2, .]
times: [12:30, 2026-03-02, 2026-03-02T08:00:00Z]
tagged: [!!str 5, !!int "5", !!float 1, !own 5]
dashes: [-, -f, -]
loose:
  inner: [a,
b, {c:
 d}
]
  quoted: "a
b"
  after: 1
pairs: !!omap [a: 1]
empty:
block: |
  5
`;
  const expected = JSON.parse(
    await cluster.kubectl(['label', '--local', '-f', '-', '--overwrite', 'a=b', '-o', 'json'], text),
  );
  const [entry] = readDocuments('sample.yaml', text);
  assert.deepEqual(entry['value'], expected);
});

test('what kubectl reads back, with the fields that ARC wrote, raises nothing', async () => {
  const place = { 'metadata.namespace': 'default' };
  await cluster.apply([deployment(place), autoscaler({ ...place, ...ON_WEBHOOK })]);
  const effectiveTime = '2026-03-02T08:00:00Z';
  await cluster.patch('RunnerDeployment', 'default/build', { spec: { replicas: 7, effectiveTime } });
  await cluster.patch('RunnerDeployment', 'default/build', { status: { replicas: 7 } });
  await cluster.patch('HorizontalRunnerAutoscaler', 'default/build', {
    spec: { capacityReservations: [{ replicas: 1, effectiveTime }] },
  });
  const kinds = 'runnerdeployments,horizontalrunnerautoscalers';
  const text = await cluster.kubectl(['get', kinds, '-n', 'default', '-o', 'yaml', '--show-managed-fields']);
  assert.match(text, /replicas: 7/);
  const { said, checked } = await checkFiles({ 'live.yaml': text });
  assert.deepEqual({ said, checked }, { said: [], checked: 2 });
});

test('the rules refuse a CachePool exactly when the API server does', async () => {
  const cases = ['pool-limits', 'invalid-value', 'missing-field', 'unknown-field'].flatMap((id) => CASES[id]);
  const pools = cases
    .flatMap(({ trips, nearMiss }) => [...trips, ...nearMiss])
    .filter((object) => object['kind'] === 'CachePool');
  assert.ok(pools.length > 20);
  for (const pool of pools) {
    const accepted = await cluster.create(pool, { dryRun: true }).then(
      () => true,
      (error) => (error.code < 500 ? false : Promise.reject(error)),
    );
    assert.equal(
      rulesTripped([pool]).every((id) => id === 'pool-class'),
      accepted,
      JSON.stringify(pool),
    );
  }
});
