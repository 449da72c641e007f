// Helm's own output is the oracle for what we make of the chart's values.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { parse, parseAllDocuments } from 'yaml';
import { CHART_KEYS } from '../../lib/arc/chart/keys';
import { renderScaleSet } from '../../lib/arc/chart/render';
import { VALUES_RULES } from '../../lib/rules/values';
import { keysOf, mergeValues, setValue, withSet } from '../../lib/arc/values';
import { Field } from '../../lib/manifest/field';
import { anyValues } from './any-values';
import '../support/tools';
import { controllerOfRelease } from '../../lib/arc/controller';
import { setupOf } from '../../lib/input/load';

const chartAt = (name: string) => join(process.env.WARMFLEET_UPSTREAM_CHARTS, name);
const CHART = 'gha-runner-scale-set';
const { version } = parse(readFileSync(join(chartAt(CHART), 'Chart.yaml'), 'utf8'));

const BASE = {
  githubConfigUrl: 'https://github.com/acme',
  githubConfigSecret: 'github-app',
  controllerServiceAccount: { name: 'arc-gha-rs-controller', namespace: 'arc-systems' },
};

/** The API server makes no difference between null, an empty list, and no key. Nor for metadata that is empty. */
function comparable(objects) {
  const clean = (value) => {
    if (Array.isArray(value)) return value.map(clean);
    if (typeof value !== 'object') return value;
    const entries = Object.entries(value).flatMap(([key, child]) => (child === null ? [] : [[key, clean(child)]]));
    const isNothing = ([key, child]) =>
      key === 'actions.github.com/values-hash' ||
      (Array.isArray(child)
        ? child.length === 0
        : /^(metadata|labels|annotations)$/.test(key) && Object.keys(child).length === 0);
    return Object.fromEntries(entries.filter((entry) => !isNothing(entry)));
  };
  return Object.fromEntries(objects.map((object) => [`${object.kind} ${object.metadata.name}`, clean(object)]));
}

function helmTemplate(values, ...flags: string[]) {
  const args = [
    'template',
    'builder',
    chartAt(CHART),
    '--namespace=ci',
    '--kube-version=1.34.0',
    '--values=-',
    ...flags,
  ];
  const { status, stdout, stderr } = spawnSync('helm', args, { input: JSON.stringify(values), encoding: 'utf8' });
  assert.ok(status !== null, 'helm did not run');
  const documents = parseAllDocuments(stdout, { uniqueKeys: false, version: '1.1' }).flatMap(
    (document) => document.toJS() ?? [],
  );
  return { error: status === 0 ? undefined : stderr, objects: comparable(documents) };
}

const ours = (values) =>
  comparable(renderScaleSet(values, { name: 'builder', namespace: 'ci', version }).map(({ value }) => value));

const rulesOn = (values) =>
  VALUES_RULES.filter((rule) => [...rule.check(new Field(values), { chart: CHART })].length > 0).map(({ id }) => id);

test('any values give the objects that Helm renders', () => {
  const property = fc.property(anyValues, (values) => {
    const { error, objects } = helmTemplate(values);
    assert.equal(error, undefined);
    assert.deepEqual(ours(values), objects);
  });
  fc.assert(property, { seed: 14, numRuns: Number(process.env.WARMFLEET_PROPERTY_RUNS ?? 40), endOnFailure: true });
});

test('text that the chart prints without quotes comes out as it does from Helm, or is said to break the release', () => {
  for (const runnerGroup of ['Team #2', "'Team #2'", ' padded ', 'a#b', '2024', 'yes', 'a: b', '[a]', '*a', '@a']) {
    const values = { ...BASE, runnerGroup };
    const { error, objects } = helmTemplate(values);
    const printed = error ? undefined : objects['AutoscalingRunnerSet builder'].spec.runnerGroup;
    assert.equal(rulesOn(values).includes('values-refused'), typeof printed !== 'string', runnerGroup);
    if (typeof printed === 'string') assert.deepEqual(ours(values), objects);
  }
});

test("the controller's account, version and namespace are those of the Deployment that Helm renders", () => {
  const cases = [
    ['arc', {}],
    ['my-gha-rs-controller', { image: { tag: '0.13.1' }, flags: { watchSingleNamespace: 'ci' } }],
    [
      'arc',
      { nameOverride: 'manager', namespaceOverride: 'other', flags: { excludeLabelPropagationPrefixes: ['a/'] } },
    ],
    ['arc', { fullnameOverride: 'whole' }],
    ['arc', { serviceAccount: { name: 'own' } }],
  ] as const;
  for (const [name, values] of cases) {
    const chart = `${CHART}-controller`;
    const args = ['template', name, chartAt(chart), '--namespace=system', '--values=-'];
    const { stdout } = spawnSync('helm', args, { input: JSON.stringify(values), encoding: 'utf8' });
    const [deployed] = setupOf(parseAllDocuments(stdout).flatMap((document) => document.toJS() ?? [])).installed;
    const release = { chart, name, namespace: 'system', version, origin: '', unseen: [], at: {} };
    assert.deepEqual({ ...controllerOfRelease(release, new Field(values)), title: deployed.title }, deployed);
  }
});

test('--set changes the values as Helm does', () => {
  const values = { ...BASE, template: { spec: { containers: [{ name: 'runner', image: 'a', command: ['b'] }] } } };
  const sets = [
    'maxRunners=3',
    'template.spec.containers[0].image=c:1',
    'scaleSetLabels={x1,x2}',
    'template.spec.nodeSelector.kubernetes\\.io/os=linux',
    'template.spec.hostNetwork=true',
  ];
  const layers = sets
    .map((pair) => pair.split('='))
    .reduce(
      (all, [name, text]) => withSet(all, keysOf(name), setValue(text), undefined),
      [{ value: values, locate: undefined }],
    );
  assert.deepEqual(
    ours(mergeValues(layers.map(({ value }) => value))),
    helmTemplate(values, ...sets.map((pair) => `--set=${pair}`)).objects,
  );
});

test('what we call dropped or unknown changes nothing in what Helm renders', () => {
  const runner = { name: 'runner', image: 'a', command: ['b'] };
  const dind = { containerMode: { type: 'dind' }, template: { spec: { containers: [runner] } } };
  const cases = [
    [{ maxRunners: '5' }],
    [{ minRunners: '1' }],
    [{ containerMode: { type: 'Dind' } }],
    [{ scaleSetLabels: 'gpu' }],
    [{ runnerLabels: ['gpu'] }],
    [{ nodeSelector: { a: 'b' } }],
    [{ template: { nodeSelector: { a: 'b' } } }],
    [{ template: { metadata: { name: 'a' } } }],
    [{ labels: { 'app.kubernetes.io/version': '1' } }],
    [{ containerMode: { kubernetesModeServiceAccount: { annotations: { a: 'b' } } } }],
    [{ containerMode: { kubernetesModeAdditionalRoleRules: [{ verbs: ['get'] }] } }],
    [{ containerMode: { kubernetesModeWorkVolumeClaim: { storageClassName: 'a' } } }, dind],
    [{ template: { spec: { containers: [runner, { name: 'dind', image: 'c' }] } } }, dind],
  ];
  for (const [dropped, base = {}] of cases) {
    const values = mergeValues([BASE, base, dropped]);
    assert.match(rulesOn(values).join(), /^values-(dropped|unknown-key)$/, JSON.stringify(dropped));
    assert.deepEqual(helmTemplate(values), helmTemplate({ ...BASE, ...base }));
  }
});

test('Helm fails on just the values that we say it refuses', () => {
  const cases = [
    { containerMode: 'dind' },
    { containerMode: null },
    { containerMode: {} },
    { template: null },
    { template: { spec: null } },
    { template: { metadata: null } },
    { template: 'a' },
    { proxy: 'http://proxy' },
    { proxy: null },
    { githubServerTLS: 'ca' },
    { resourceMeta: null },
    { keyVault: { type: 'hashicorp' } },
    { githubConfigSecret: '' },
    { githubConfigSecret: { github_token: '' } },
    { githubConfigSecret: { name: 'github-app' } },
  ];
  const verdicts = (judge) =>
    Object.fromEntries(cases.map((each) => [JSON.stringify(each), judge({ ...BASE, ...each })]));
  assert.deepEqual(
    verdicts((values) => rulesOn(values).includes('values-refused')),
    verdicts((values) => helmTemplate(values).error !== undefined),
  );
});

test("we know every key that the charts' templates read", () => {
  for (const [chart, keys] of Object.entries(CHART_KEYS)) {
    const folder = join(chartAt(chart), 'templates');
    const templates = readdirSync(folder).map((file) => readFileSync(join(folder, file), 'utf8'));
    const read = [...templates.join().matchAll(/\.Values\.([\w.]*\w)/g)].map(([, path]) => path);
    assert.ok(read.length > 20);
    const isKnown = (path: string) =>
      path.split('.').reduce((known, key) => (known === true ? true : known?.[key]), keys) !== undefined;
    assert.deepEqual([...new Set(read.filter((path) => !isKnown(path)))], []);
  }
});
