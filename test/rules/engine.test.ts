import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { CACHE_POOL_RESOURCE } from '../../lib/api/cache-pool';
import { CASES } from './cases/all';
import { assertClean, check, rulesTripped } from './findings';
import { autoscaler, deployment, managedScaleSet, POD, runnerSet, secret } from './objects';

const ignoring = (ids) => ({ 'metadata.annotations': { 'warmfleet.dev/ignore-rules': ids } });

test('every mistake is reported at once, in the order of the objects', () => {
  const findings = check([
    autoscaler({ 'spec.minReplicas': 0 }),
    deployment({ 'spec.replicas': 2, [`${POD}.dockerMtu`]: 1400, [`${POD}.ephemeral`]: 'yes' }),
  ]);
  assert.deepEqual(
    findings.map(({ object, rule }) => `${object.index} ${rule}`),
    ['0 autoscaler-stuck-at-zero', '1 unknown-field', '1 wrong-type', '1 replicas-with-autoscaler'],
  );
});

test('the annotation switches off the rules that it names, for its own object only', () => {
  const broken = { 'spec.organization': undefined, 'spec.labels': ['a,b'] };
  assertClean([runnerSet({ ...broken, ...ignoring('runner-scope, label-with-comma') })]);
  assert.deepEqual(rulesTripped([runnerSet({ ...broken, ...ignoring('runner-scope') })]), ['label-with-comma']);
  assert.deepEqual(
    rulesTripped([deployment({ 'spec.replicas': 2 }), autoscaler(ignoring('replicas-with-autoscaler'))]),
    ['replicas-with-autoscaler'],
  );
});

test("no finding quotes a Secret's value", () => {
  const stringData = {
    github_token: 'hunter2',
    github_app_id: '4711',
    github_app_installation_id: '4711\n',
    github_app_private_key: 'hunter2',
  };
  const findings = check([...managedScaleSet(), secret({ stringData })]);
  assert.equal(findings.length, 2);
  assert.doesNotMatch(JSON.stringify(findings), /hunter2|4711/);
});

/** Every place in some objects, as its holder and its key. */
function placesIn(node) {
  return typeof node === 'object' && node !== null
    ? Object.keys(node).flatMap((key) => [[node, key], ...placesIn(node[key])])
    : [];
}

test('no rule throws or changes its input, whatever stands in place of a value', () => {
  const inputs = Object.values(CASES).flatMap((cases) => cases.flatMap(({ trips, nearMiss }) => [trips, nearMiss]));
  const awkward = fc.constantFrom(
    null,
    '',
    -1,
    NaN,
    [],
    {},
    [null],
    [[]],
    'constructor',
    '__proto__',
    'https://',
    '0000-01-01T00:00:00+23:59',
    '2026-13-45T00:00:00Z',
    { toString: 1 },
  );
  const damage = fc.array(fc.tuple(fc.nat(), fc.oneof(awkward, fc.jsonValue({ maxDepth: 2 }))), {
    minLength: 1,
    maxLength: 4,
  });
  fc.assert(
    fc.property(fc.constantFrom(...inputs), damage, (input, changes) => {
      const objects = structuredClone(input);
      const places = placesIn(objects);
      for (const [at, value] of changes) {
        const [holder, key] = places[at % places.length];
        holder[key] = structuredClone(value);
      }
      const before = structuredClone(objects);
      for (const { message, remedy } of check(objects)) assert.ok(message && remedy);
      assert.deepEqual(objects, before);
    }),
    { seed: 1, numRuns: Number(process.env.FUZZ_RUNS ?? 2000) },
  );
});

/** The field that each CEL rule in a schema is about, unless it compares with the old object. */
function celFields(schema, path = []) {
  const own = (schema['x-kubernetes-validations'] ?? [])
    .filter(({ rule }) => !rule.includes('oldSelf'))
    .map(({ rule }) => (path.length > 0 ? path.join('.') : /self\.(metadata\.name)/.exec(rule)[1]));
  return [
    ...own,
    ...Object.entries(schema.properties ?? {}).flatMap(([key, child]) => celFields(child, [...path, key])),
  ];
}

test('pool-limits has a case for each field of a CachePool that has a CEL rule, and for no other', () => {
  const tested = CASES['pool-limits'].flatMap(({ trips }) => check(trips).filter(({ rule }) => rule === 'pool-limits'));
  assert.deepEqual(new Set(tested.map(({ field }) => field)), new Set(celFields(CACHE_POOL_RESOURCE.schema)));
});
