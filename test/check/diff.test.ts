import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Duration, JsonPatch, Size, Yaml } from 'cdk8s';
import { runAdopt } from '../../bin/adopt';
import { runDiff } from '../../bin/diff';
import {
  CacheFolder,
  CacheScope,
  ContainerMode,
  DiskType,
  RunnerDeployment,
  RunnerScaleSet,
  RunnerSet,
  Scaling,
} from '../../constructs';
import { buildExample, manifestsOf as manifestsOfApp } from '../gitops/examples';
import { build, manifestsOf } from '../runners/fleets';
import { runOn } from './command';
import { KIND_SCHEMAS } from '../../lib/arc/schema/kinds';
import { rowFor } from '../../lib/diff/diff';
import { effectsOfKind } from '../../lib/diff/kinds';
import { setupOf } from '../../lib/input/load';
import { ManifestObject } from '../../lib/manifest/object';

const diff = (old, next, ...flags: string[]) =>
  runOn(
    runDiff,
    { 'old.json': JSON.stringify(old), 'new.json': JSON.stringify(next) },
    ...flags,
    'old.json',
    'new.json',
  );

/** The exit code, and the worst that happens to any object. */
async function verdict(old, next) {
  const { code, out } = await diff(old, next, '--format=json');
  const [worst] = JSON.parse(out).effects;
  return `${code} ${worst ? `${worst.impact} ${worst.object.split(' ')[0]}` : 'nothing'}`;
}

const fleet = (Kind, props: object = {}) => build(Kind, props).all;
function patched(Kind, path: string, value) {
  const { construct } = build(Kind, { sidecars: [{ name: 'redis', image: 'redis:7' }] });
  if (value !== undefined) construct.apiObject.addJsonPatch(JsonPatch.add(path, value));
  return manifestsOf(construct);
}
const cached = (props: object = {}, max = 2) =>
  fleet(RunnerScaleSet, ({ pool }) => ({
    scaling: Scaling.onAssignedJobs({ max }),
    cache: { pool: pool(props), keep: [CacheFolder.NPM] },
  }));
const keeping = (Kind, ...keep) => fleet(Kind, ({ pool }) => ({ cache: { pool: pool(), keep } }));
const withPool = (spec) =>
  cached().map((each) => (each.kind === 'CachePool' ? { ...each, spec: { ...each.spec, ...spec } } : each));
const control = (spec) => [
  { apiVersion: 'tekton.dev/v1alpha1', kind: 'ConcurrencyControl', metadata: { name: 'a', namespace: 'ci' }, spec },
];
const OTHER = [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'other' } }];
const VAULT = {
  type: 'azure_key_vault',
  azureKeyVault: { certificatePath: '/c', clientId: 'c', tenantId: 't', url: 'u' },
};
const queue = (more = {}) => control({ selector: {}, strategy: 'Queue', maxWaiting: 5, maxWait: '1h', ...more });
const role = (...verbs) => [
  { apiVersion: RBAC, kind: 'Role', metadata: { name: 'a' }, rules: [rule(['pods'], verbs)] },
];
const roleWith = (more) => role('get').map((each) => ({ ...each, rules: [{ ...each.rules[0], ...more }] }));
const POLICY = { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata: { name: 'a' } };
const env = { A: '1' };
const { DOCKER, GO, NPM } = CacheFolder;
const jobPods = { containerMode: ContainerMode.kubernetes({ storageClassName: 'scratch' }) };

const VALUES = { githubConfigUrl: 'https://github.com/example-org', githubConfigSecret: 'github-app' };
const release = (version, spec = {}, chart = 'gha-runner-scale-set') => ({
  apiVersion: 'helm.toolkit.fluxcd.io/v2',
  kind: 'HelmRelease',
  metadata: { name: chart.endsWith('set') ? 'builder' : 'arc', namespace: 'ci' },
  spec: { chart: { spec: { chart, version } }, values: VALUES, ...spec },
});
const onArc = (version, values = {}) => [
  release('0.13.0'),
  release(version, { values }, 'gha-runner-scale-set-controller'),
];

const CHANGES = [
  ['nothing', () => [cached(), cached().toReversed()], '0 nothing'],
  ["a RunnerSet's pod", () => [fleet(RunnerSet), fleet(RunnerSet, { env })], '1 jobs-lost RunnerSet'],
  ["a RunnerSet's labels", () => [fleet(RunnerSet), fleet(RunnerSet, { labels: ['a'] })], '1 jobs-lost RunnerSet'],
  [
    "a RunnerSet's pod annotations",
    () => [fleet(RunnerSet), fleet(RunnerSet, { preventEviction: true })],
    '0 harmless RunnerSet',
  ],
  [
    "a RunnerSet's count",
    () => [fleet(RunnerSet), fleet(RunnerSet, { scaling: Scaling.fixed(0) })],
    '0 harmless RunnerSet',
  ],
  [
    "a RunnerDeployment's pod",
    () => [fleet(RunnerDeployment), fleet(RunnerDeployment, { env })],
    '0 restart RunnerDeployment',
  ],
  [
    "a RunnerDeployment's name",
    () => [fleet(RunnerDeployment), fleet(RunnerDeployment, { name: 'b' })],
    '1 jobs-lost RunnerDeployment',
  ],
  [
    "a scale set's pod",
    () => [fleet(RunnerScaleSet), fleet(RunnerScaleSet, { env })],
    '0 restart AutoscalingRunnerSet',
  ],
  [
    "a scale set's labels",
    () => [fleet(RunnerScaleSet), fleet(RunnerScaleSet, { labels: ['a'] })],
    '0 not-in-place AutoscalingRunnerSet',
  ],
  [
    "a scale set's listener",
    () => [fleet(RunnerScaleSet), fleet(RunnerScaleSet, { listener: { env } })],
    '0 harmless AutoscalingRunnerSet',
  ],
  [
    "a scale set's vault",
    () => [undefined, VAULT].map((vault) => patched(RunnerScaleSet, '/spec/vaultConfig', vault)),
    '0 restart AutoscalingRunnerSet',
  ],
  ['a scale set that goes', () => [fleet(RunnerScaleSet), OTHER], '0 restart AutoscalingRunnerSet'],
  [
    'leaving Kubernetes mode',
    () => [fleet(RunnerScaleSet, jobPods), fleet(RunnerScaleSet)],
    '1 jobs-lost AutoscalingRunnerSet',
  ],
  ['a lower maximum, with the default maxIdle', () => [cached({}, 9), cached({}, 2)], '0 harmless CachePool'],
  ['a new cache', () => [fleet(RunnerScaleSet), cached()], '0 restart AutoscalingRunnerSet'],
  [
    'another pool',
    () => [
      cached({ whenDeleted: undefined }),
      [...cached({ name: 'b' }), ...cached().filter(({ kind }) => kind === 'CachePool')],
    ],
    '1 caches-lost AutoscalingRunnerSet',
  ],
  [
    'one more kept folder',
    () => [keeping(RunnerScaleSet, NPM), keeping(RunnerScaleSet, NPM, DOCKER)],
    '0 restart AutoscalingRunnerSet',
  ],
  [
    'one kept folder less',
    () => [keeping(RunnerScaleSet, NPM, DOCKER), keeping(RunnerScaleSet, NPM)],
    '1 caches-lost AutoscalingRunnerSet',
  ],
  [
    'another kept folder',
    () => [keeping(RunnerDeployment, NPM), keeping(RunnerDeployment, GO)],
    '1 caches-lost RunnerDeployment',
  ],
  [
    'a RunnerDeployment that leaves its pool',
    () => [
      keeping(RunnerDeployment, NPM),
      [...keeping(RunnerDeployment, NPM).filter(({ kind }) => kind === 'CachePool'), ...fleet(RunnerDeployment)],
    ],
    '1 caches-lost RunnerDeployment',
  ],
  ['the epoch', () => [cached(), cached({ epoch: '2' })], '1 caches-lost CachePool'],
  ['a larger size', () => [cached(), cached({ size: Size.gibibytes(11) })], '1 caches-lost CachePool'],
  ['a size in another unit', () => [cached(), withPool({ size: '10240Mi' })], '0 nothing'],
  ['a time in another unit', () => [cached(), withPool({ idleTimeout: '5760m0s' })], '0 nothing'],
  ['too few idle disks', () => [cached(), cached({ maxIdle: 1 })], '1 caches-lost CachePool'],
  ['a shorter life', () => [cached(), cached({ idleTimeout: Duration.hours(1) })], '1 caches-lost CachePool'],
  ['a longer life', () => [cached(), cached({ idleTimeout: Duration.days(9) })], '0 harmless CachePool'],
  ['discarding after each job', () => [cached(), withPool({ afterJob: 'Discard' })], '1 caches-lost CachePool'],
  ['no more snapshots', () => [withPool({ snapshots: {} }), cached()], '1 caches-lost CachePool'],
  [
    'fewer snapshots',
    () => [withPool({ snapshots: { keep: 3 } }), withPool({ snapshots: { keep: 1 } })],
    '0 harmless CachePool',
  ],
  ['more spares', () => [1, 2].map((spares) => withPool({ cloneFrom: 'main', spares })), '0 harmless CachePool'],
  ['spares with nothing to clone', () => [cached(), withPool({ spares: 2 })], '1 new-error CachePool'],
  ['an unknown field', () => [withPool({ wipe: 1 }), withPool({ wipe: 2 })], '0 unclassified CachePool'],
  [
    'an unknown field in a known map',
    () => [1, 2].map((wipe) => withPool({ snapshots: { wipe } })),
    '0 unclassified CachePool',
  ],
  ['an unknown kind', () => [OTHER, [...OTHER, POLICY]], '0 unclassified NetworkPolicy'],
  ['more rights', () => [role('get'), role('get', 'list')], '0 harmless Role'],
  ['fewer rights', () => [role('get', 'list'), role('get')], '0 unclassified Role'],
  [
    'rights to more names',
    () => [['a'], ['a', 'b']].map((resourceNames) => roleWith({ resourceNames })),
    '0 harmless Role',
  ],
  [
    'rights to fewer names',
    () => [[], ['a']].map((resourceNames) => roleWith({ resourceNames })),
    '0 unclassified Role',
  ],
  [
    'rights to fewer URLs',
    () => [['/a', '/b'], ['/a']].map((nonResourceURLs) => roleWith({ nonResourceURLs })),
    '0 unclassified Role',
  ],
  ['a longer queue', () => [queue(), queue({ maxWaiting: 6, maxWait: '2h' })], '0 harmless ConcurrencyControl'],
  ['a shorter queue', () => [queue(), queue({ maxWaiting: 4 })], '1 jobs-lost ConcurrencyControl'],
  ['a shorter wait', () => [queue(), queue({ maxWait: '59m' })], '1 jobs-lost ConcurrencyControl'],
  ['a queue that goes', () => [[...queue(), ...OTHER], OTHER], '1 jobs-lost ConcurrencyControl'],
  ['a new patch of ARC', () => [[release('0.13.0')], [release('0.13.1')]], '0 harmless AutoscalingRunnerSet'],
  [
    'a new patch of ARC before 0.12',
    () => [[release('0.10.0')], [release('0.10.1')]],
    '0 not-in-place AutoscalingRunnerSet',
  ],
  ["a new patch of ARC's controller", () => [onArc('0.13.0'), onArc('0.13.1')], '0 harmless HelmValues'],
  ["an upgrade of only ARC's controller", () => [onArc('0.13.0'), onArc('0.14.2')], '1 new-error AutoscalingRunnerSet'],
  [
    'a controller that looks away',
    () => [onArc('0.13.0'), onArc('0.13.0', { flags: { watchSingleNamespace: 'cd' } })],
    '0 not-in-place AutoscalingRunnerSet',
  ],
  [
    'values from a Secret',
    () => [0, 1].map(() => [release('0.14.2', { valuesFrom: [{ kind: 'Secret', name: 'a' }] })]),
    '0 unclassified The',
  ],
  ["a pool's class", () => [cached(), withPool({ storageClassName: 'b' })], '0 not-in-place CachePool'],
  [
    "a class's parameters",
    () => [cached(), cached({ disk: DiskType.ebs({ iops: 6000 }) })],
    '0 not-in-place StorageClass',
  ],
  ['a pool that goes with its disks', () => [withPool({ whenDeleted: 'Delete' }), OTHER], '1 caches-lost CachePool'],
  [
    'a pool that leaves its disks',
    () => [withPool({ whenDeleted: 'Retain' }), OTHER],
    '0 restart AutoscalingRunnerSet',
  ],
  [
    'a lower limit that cancels',
    () => [control({ strategy: 'Cancel', limit: 2 }), control({ strategy: 'Cancel' })],
    '1 jobs-lost ConcurrencyControl',
  ],
  [
    "a queue's lower limit",
    () => [control({ strategy: 'Queue', limit: 2 }), control({ strategy: 'Queue' })],
    '0 harmless ConcurrencyControl',
  ],
] as const;

for (const [change, sides, expected] of CHANGES) {
  test(`${change}: ${expected}`, async () => {
    const [old, next] = sides();
    assert.equal(await verdict(old, next), expected);
  });
}

const limits = (amounts) => ({ limits: amounts });

/** A field of the pod's spec, two ways to write it, and whether ARC's hash of the pod tells them apart. */
const POD_SPELLINGS = [
  [
    'containers/0/resources',
    limits({ cpu: 2, 'nvidia.com/gpu': 1 }),
    limits({ cpu: '2', 'nvidia.com/gpu': '1' }),
    false,
  ],
  ['containers/0/resources', {}, undefined, false],
  ['containers/0/env', [{ name: 'A', value: '' }], [{ name: 'A' }], false],
  ['containers/0/volumeMounts', [{ name: 'a', readOnly: false }], [{ name: 'a' }], false],
  ['tolerations', null, undefined, false],
  ['containers/0/resources', limits({ cpu: 2 }), limits({ cpu: '3' }), true],
  ['containers/0/resources', limits({ memory: '1024Mi' }), limits({ memory: '1Gi' }), true],
  ['containers/0/resources', limits({ cpu: '0.5' }), limits({ cpu: '500m' }), true],
  ['containers/0/resources', limits({}), undefined, true],
  ['tolerations', [], undefined, true],
  ['nodeSelector', {}, undefined, true],
] as const;

for (const [Kind, replaced] of [
  [RunnerSet, '1 jobs-lost RunnerSet'],
  [RunnerDeployment, '0 restart RunnerDeployment'],
  [RunnerScaleSet, '0 restart AutoscalingRunnerSet'],
] as const) {
  test(`a spelling in the pod of a ${Kind.name} is a change only if ARC takes it for one`, async () => {
    for (const [path, one, other, differs] of POD_SPELLINGS) {
      const [old, next] = [one, other].map((value) => patched(Kind, `/spec/template/spec/${path}`, value));
      const expected = differs ? replaced : '0 nothing';
      assert.deepEqual([await verdict(old, next), await verdict(next, old)], [expected, expected], JSON.stringify(one));
    }
  });
}

test("a RunnerSet's empty list is no change if ARC adds to it, or if it is outside the pod's spec", async () => {
  const emptied = (path: string) => verdict(patched(RunnerSet, path, undefined), patched(RunnerSet, path, []));
  for (const path of ['template/spec/volumes', 'template/spec/containers/0/env', 'volumeClaimTemplates'])
    assert.equal(await emptied(`/spec/${path}`), '0 nothing', path);
  assert.equal(await emptied('/spec/template/spec/containers/2/env'), '1 jobs-lost RunnerSet');
});

const rule = (resources, verbs) => ({ apiGroups: [''], resources, verbs });
const claim = (storage, more = {}) => ({ spec: { resources: { requests: { storage } }, ...more } });
const RBAC = 'rbac.authorization.k8s.io/v1';

/** A kind, its fields, the same in other words, and fields that do differ. */
const OTHER_SPELLINGS = [
  ['v1', 'PersistentVolumeClaim', claim('1024Mi', { accessModes: [] }), claim('1Gi'), claim('1G')],
  ['v1', 'ConfigMap', { data: {} }, {}, { data: { value: '' } }],
  [
    'storage.k8s.io/v1',
    'StorageClass',
    { parameters: {}, reclaimPolicy: 'Delete', volumeBindingMode: 'Immediate' },
    {},
    { reclaimPolicy: 'Retain' },
  ],
  [
    RBAC,
    'Role',
    { rules: [rule(['pods', 'secrets'], ['get', 'list'])] },
    { rules: [rule(['secrets'], ['list', 'get']), rule(['pods'], ['get', 'list'])] },
    { rules: [rule(['secrets'], ['list', 'get']), rule(['pods'], ['get'])] },
  ],
  [
    'tekton.dev/v1alpha1',
    'ConcurrencyControl',
    { spec: { selector: { matchLabels: {} } } },
    { spec: { selector: {} } },
    { spec: {} },
  ],
] as const;

for (const [apiVersion, kind, ...bodies] of OTHER_SPELLINGS) {
  test(`a ${kind} that is only spelt differently has not changed`, async () => {
    const [old, same, other] = bodies.map((body) => [{ apiVersion, kind, metadata: { name: 'a' }, ...body }]);
    assert.equal(await verdict(old, same), '0 nothing');
    assert.match(await verdict(old, other), new RegExp(` ${kind}$`));
  });
}

test('a report names the fields by container, and shows no value of a pod or a Secret', async () => {
  const secret = (token) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' }, stringData: { token } });
  const side = (value) => [...fleet(RunnerSet, { env: { TOKEN: value } }), secret(value)];
  const { out } = await diff(side('hunter1'), side('hunter2'));
  assert.match(
    out,
    /^Running jobs are cancelled:\n- RunnerSet ci\/builder: .*\n {2}- spec.template.spec.containers\[runner\].env\[TOKEN\].value\n/,
  );
  assert.doesNotMatch(out, /hunter/);
});

/** The impact of each effect that is of an object, or names it. */
async function saidOf(title: string, old, next) {
  const { effects } = JSON.parse((await diff(old, next, '--format=json')).out);
  return effects.filter(({ object, fields }) => [object, ...fields].includes(title)).map(({ impact }) => impact);
}

test('a removed Secret is harmless only if no fleet needs it', async () => {
  const name = 'mine';
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace: 'ci' } };
  const pod = '/spec/template/spec';
  for (const [Kind, path, value, expected = 'not-in-place'] of [
    [RunnerScaleSet, '/spec/githubConfigSecret', name],
    [RunnerScaleSet, '/spec/proxy', { https: { url: 'http://proxy', credentialSecretRef: name } }],
    [RunnerScaleSet, `${pod}/imagePullSecrets`, [{ name }]],
    [RunnerScaleSet, `${pod}/volumes`, [{ name: 'a', secret: { secretName: name } }]],
    [RunnerScaleSet, `${pod}/volumes`, [{ name: 'a', projected: { sources: [{ secret: { name } }] } }]],
    [RunnerSet, '/spec/githubAPICredentialsFrom', { secretRef: { name } }],
    [RunnerDeployment, `${pod}/env`, [{ name: 'A', valueFrom: { secretKeyRef: { name, key: 'a' } } }]],
    [RunnerDeployment, `${pod}/envFrom`, [{ secretRef: { name } }]],
    [RunnerDeployment, `${pod}/envFrom`, [{ secretRef: { name, optional: true } }], 'harmless'],
    [RunnerDeployment, `${pod}/envFrom`, [{ configMapRef: { name } }], 'harmless'],
  ] as const) {
    const next = patched(Kind, path, value);
    // The fleet either stays or is new, as when it is renamed.
    for (const old of [next, OTHER])
      assert.deepEqual(await saidOf('Secret ci/mine', [...old, secret], next), [expected], JSON.stringify(value));
  }
  assert.deepEqual(
    await saidOf('Secret ci/mine', [...patched(RunnerScaleSet, '/spec/githubConfigSecret', name), secret], OTHER),
    ['harmless'],
  );
});

test('a removed object that runners or a pool still need is not harmless', async () => {
  const old = fleet(RunnerScaleSet, ({ pool }) => ({ ...jobPods, cache: { pool: pool() } }));
  for (const [title, expected] of [
    ['ConfigMap ci/warmfleet-program-ci-builds', 'not-in-place'],
    ['StorageClass ci-builds', 'not-in-place'],
    ['StorageClass ci-builds.work', 'not-in-place'],
    ['RoleBinding ci/warmfleet-pool-ci-builds', 'not-in-place'],
    ...['Role', 'RoleBinding'].map((kind) => [`${kind} ci/builder-gha-rs-manager`, 'not-in-place']),
    ...['ServiceAccount', 'Role', 'RoleBinding'].map((kind) => [`${kind} ci/builder-gha-rs-kube-mode`, 'jobs-lost']),
  ]) {
    const next = old.filter((each) => new ManifestObject(each).title !== title);
    assert.deepEqual(await saidOf(title, old, next), [expected], title);
  }
});

/** The paths of a schema's fields, as a row names them. */
function fieldsIn(schema, above: string): string[] {
  const own = Object.entries((schema.items ?? schema).properties ?? {});
  return own.length === 0 ? [above] : own.flatMap(([key, child]) => fieldsIn(child, `${above}.${key}`));
}

test('every field of every schema has a row that says what a change to it does', () => {
  for (const { apiVersion, kind, schema } of KIND_SCHEMAS) {
    const { rows } = effectsOfKind(new ManifestObject({ apiVersion, kind }), setupOf([]));
    const lacking = fieldsIn(schema.properties.spec, 'spec').filter((path) => !rowFor(rows, path));
    const file = /CachePool|Control/.test(kind) ? 'pools' : 'fleets';
    assert.deepEqual(
      lacking,
      [],
      `Add a row for ${lacking.join(' and ')} to the table of ${kind} in lib/diff/${file}.ts.`,
    );
  }
});

test('the summary promises nothing of a change that is unclassified', async () => {
  const { out } = await diff(withPool({ wipe: 1 }), withPool({ wipe: 2 }));
  assert.match(out, /^Unclassified:\n.*\n {2}- spec.wipe: 1 → 2\n\n.*may lose jobs or caches\.$/);
});

test('values files in folders are paired by their paths', async () => {
  const values = (maxRunners) => JSON.stringify({ ...VALUES, maxRunners });
  const files = { 'old/b/values.yaml': values(1), 'old/c/values.yaml': values(2) };
  const next = { 'new/a/values.yaml': values(3), 'new/b/values.yaml': values(1), 'new/c/values.yaml': values(4) };
  const { effects } = JSON.parse((await runOn(runDiff, { ...files, ...next }, '--format=json', 'old', 'new')).out);
  assert.deepEqual(
    effects.filter(({ object }) => object.startsWith('Autoscaling')).map(({ object, fields }) => [object, fields]),
    [
      ['AutoscalingRunnerSet c-values.yaml', ['spec.maxRunners']],
      ['AutoscalingRunnerSet a-values.yaml', []],
    ],
  );
});

test('values can be either side, and leaving Helm is pointed out', async () => {
  const values = { githubConfigUrl: 'https://github.com/example-org', githubConfigSecret: 'github-app' };
  assert.equal(await verdict(values, { ...values, maxRunners: 3 }), '0 harmless AutoscalingRunnerSet');
  assert.match(
    (await diff(values, fleet(RunnerScaleSet))).out,
    /AutoscalingRunnerSet ci\/builder: .*Run warmfleet adopt first/,
  );
});

test("in Markdown, users' text stays within one code span", async () => {
  const hostile = '`` @all <img src=x> [a](b) |\n# title';
  const { out } = await diff(
    withPool({}),
    withPool({ epoch: hostile }).concat({ ...OTHER[0], metadata: { name: hostile } }),
    '--format=markdown',
  );
  assert.equal(out.match(/``` .*@all.* ```/g).length, 2);
  assert.doesNotMatch(out.replaceAll(/``` .*? ```/g, ''), /@all|<img|title/);
});

test('bad input exits 2, and only OLD may be an empty folder', async () => {
  const good = JSON.stringify(cached());
  const twice = JSON.stringify([...cached(), ...cached({ epoch: '2' })]);
  for (const bad of ['', 'a: [', 'a: b', twice])
    assert.equal((await runOn(runDiff, { 'a.yaml': good, 'b.yaml': bad }, 'a.yaml', 'b.yaml')).code, 2, bad);
  for (const args of [['a.yaml'], ['a.yaml', 'missing'], ['--format=html', 'a.yaml', 'a.yaml']])
    assert.equal((await runOn(runDiff, { 'a.yaml': good }, ...args)).code, 2);
  assert.equal((await runOn(runDiff, { 'old/README': '', 'a.yaml': good }, 'old', 'a.yaml')).code, 0);
  assert.equal((await runOn(runDiff, { 'new/README': '', 'a.yaml': good }, 'a.yaml', 'new')).code, 2);
});

/** The folders that a change loses, under the first words of the reason. */
async function foldersLost(old, next) {
  const { effects } = JSON.parse((await diff(old, next, '--format=json')).out);
  const lost = effects.filter(({ impact }) => impact === 'caches-lost');
  return lost.map(
    ({ text, fields }) =>
      `${/uid|fsGroup|architecture|scopes|no longer get/.exec(text)[0]} ${fields.join().replaceAll('folder: ', '')}`,
  );
}

test('a new user, fsGroup, architecture or scope loses the folders that the pod then drops or cannot see', async () => {
  const side = (props = {}, poolProps = {}) =>
    fleet(RunnerScaleSet, ({ pool }) => ({ cache: { pool: pool(poolProps), keep: [DOCKER, NPM] }, ...props }));
  const fsGroup = side({ securityContext: { fsGroup: 1001 } });
  assert.deepEqual(await foldersLost(side(), side({ securityContext: { runAsUser: 1000 } })), ['uid npm']);
  assert.deepEqual(await foldersLost(side(), side({ securityContext: { runAsUser: 1001 } })), []);
  assert.deepEqual([await foldersLost(side(), fsGroup), await foldersLost(fsGroup, side())], [['fsGroup docker'], []]);
  assert.deepEqual(await foldersLost(side(), side({ nodeSelector: { 'kubernetes.io/arch': 'arm64' } })), [
    'architecture docker,npm',
  ]);
  assert.deepEqual(await foldersLost(side(), side({ nodeSelector: { 'kubernetes.io/arch': 'amd64' } })), []);
  assert.deepEqual(await foldersLost(side(), side({}, { scope: CacheScope.POOL })), ['scopes docker,npm']);
});

test("the folders of a pod of release 0.2 pass only to a pool's shared scope, and only to their owner", async () => {
  const side = (scope, props = {}) =>
    fleet(RunnerScaleSet, ({ pool }) => ({ cache: { pool: pool({ scope }), keep: [NPM] }, ...props }));
  const old = structuredClone(side(CacheScope.POOL));
  const pod = old.find(({ kind }) => kind === 'AutoscalingRunnerSet').spec.template.spec;
  pod.initContainers = [
    {
      name: 'prepare-cache',
      image: 'a',
      args: '/warmfleet/disk 85 folder npm 1001 1001 hooks runner 1001 1001'.split(' '),
    },
  ];
  pod.containers = [
    { ...pod.containers[0], volumeMounts: [{ name: 'cache', mountPath: '/home/runner/.npm', subPath: 'npm' }] },
  ];
  assert.deepEqual(await foldersLost(old, side(CacheScope.POOL)), []);
  assert.deepEqual(await foldersLost(old, side(CacheScope.REPOSITORY)), ['scopes npm']);
  assert.deepEqual(await foldersLost(old, side(CacheScope.POOL, { securityContext: { runAsUser: 1000 } })), [
    'uid npm',
  ]);
});

test('the upgrade from 0.1 cancels the jobs of a RunnerSet with a cache, and each cached fleet starts cold', async () => {
  const old = Yaml.load(`${__dirname}/../compatibility/fixtures/synthesized-0.1.yaml`);
  const today = manifestsOfApp((app) => buildExample('../test/compatibility/fixtures/app-0.1.ts', app));
  const { effects } = JSON.parse((await diff(old, today, '--format=json')).out);
  const serious = effects.filter(({ impact }) => impact !== 'harmless' && impact !== 'unclassified');
  assert.deepEqual(
    new Set(serious.map(({ impact, object }) => `${impact} ${object}`)),
    new Set(['jobs-lost RunnerSet ci/builder', 'caches-lost RunnerSet ci/builder']),
  );
});

test("a pool's fields that have the same effect are listed together", async () => {
  const { out } = await diff(cached(), withPool({ spares: 1, cloneFrom: 'main' }), '--format=json');
  assert.deepEqual(
    JSON.parse(out).effects.map(({ fields }) => fields.length),
    [2],
  );
});

test("adopt gives Helm's fields to the new manager, leaves labels without an owner, and prints no Secret", async () => {
  const entry = (manager, fieldsV1) => ({ manager, operation: 'Update', fieldsType: 'FieldsV1', fieldsV1 });
  const managedFields = [
    entry('helm-controller', { 'f:metadata': { 'f:labels': {} }, 'f:spec': { 'f:maxRunners': {} } }),
    entry('manager', { 'f:status': {} }),
  ];
  const objects = ['Role', 'Secret'].map((kind) => ({
    apiVersion: 'v1',
    kind,
    metadata: { name: 'a', managedFields },
  }));
  const { out } = await runOn(
    runAdopt,
    { 'live.json': JSON.stringify(objects) },
    '--field-manager=argocd-controller',
    'live.json',
  );
  assert.deepEqual(
    JSON.parse(out).items.map(({ metadata }) => metadata.managedFields),
    [
      [
        { ...entry('argocd-controller', { 'f:spec': { 'f:maxRunners': {} } }), operation: 'Apply', apiVersion: 'v1' },
        managedFields[1],
      ],
    ],
  );
  const { code, err } = await runOn(runAdopt, { 'live.json': JSON.stringify(OTHER) }, 'live.json');
  assert.deepEqual([code, err.includes('--show-managed-fields')], [2, true]);
});

test('only an annotation that is enabled makes Flux create a StorageClass again', async () => {
  for (const [force, isMadeAnew] of [
    ['enabled', true],
    ['disabled', false],
  ] as const) {
    const metadata = { name: 'disks', annotations: { 'kustomize.toolkit.fluxcd.io/force': force } };
    const storageClass = (provisioner: string) => [
      { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', metadata, provisioner },
    ];
    const { out } = await diff(storageClass('old.test'), storageClass('new.test'), '--format=json');
    assert.match(out, isMadeAnew ? /Flux make it anew/ : /Delete it first/);
  }
});
