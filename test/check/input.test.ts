import assert from 'node:assert/strict';
import { symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { stringify } from 'yaml';
import { autoscaler, deployment, POD } from '../rules/objects';
import { checkFiles, folderWith, warmfleetCheck } from './command';

/** Has replicas on line 7, which is wrong only beside the autoscaler. */
const FLEET = `apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerDeployment
metadata:
  name: build
  namespace: ci
spec:
  replicas: 2
  template:
    spec:
      organization: acme
`;
const BOTH = `${FLEET}---\n${stringify(autoscaler())}`;
const OBJECTS = [deployment({ 'spec.replicas': 2 }), autoscaler()];
const json = (value) => JSON.stringify(value, undefined, '\t');

const FORMS: Record<string, [text: string, encoding?: BufferEncoding]> = {
  'plain documents': [BOTH],
  'comments and empty documents': [`# Source: chart/a.yaml\n---\n---\n# none\n--- # here\n${BOTH}...\n---\n`],
  'CRLF line ends': [BOTH.replaceAll('\n', '\r\n')],
  'CR line ends': [BOTH.replaceAll('\n', '\r')],
  'a byte-order mark': [`\uFEFF${BOTH}`],
  'UTF-16, as PowerShell redirects': [`\uFEFF${BOTH}`, 'utf16le'],
  'a comment in Latin-1': [`# é\n${BOTH}`, 'latin1'],
  'brackets and quotes whose later lines are not indented': [
    BOTH.replace(
      'organization: acme',
      'organization: acme\n      labels: [\n"a\nb",\n  c\n]\n      workDir: \'/a\nb\'',
    ),
  ],
  'an ordered map': [BOTH.replace('acme', 'acme\n      imagePullSecrets: !!omap\n        - name: a')],
  'a List': [stringify({ apiVersion: 'v1', kind: 'List', items: OBJECTS })],
  'a JSON List': [json({ kind: 'List', items: OBJECTS })],
  'a JSON array': [json(OBJECTS)],
  'one JSON object after another': [
    OBJECTS.toReversed()
      .map((object) => JSON.stringify(object))
      .join('\n'),
  ],
};

for (const [form, [text, encoding]] of Object.entries(FORMS)) {
  test(`a mistake is found and placed in ${form}`, async () => {
    const before = text.slice(0, text.search(/"?replicas/)).split(/\r\n?|\n/);
    const expected = `a.yaml:${before.length}:${before.at(-1).length + 1} replicas-with-autoscaler`;
    const { code, said, checked } = await checkFiles({ 'a.yaml': Buffer.from(text, encoding) });
    assert.deepEqual({ code, said, checked }, { code: 1, said: [expected], checked: 2 });
  });
}

test('objects are judged against those in other files and folders', async () => {
  const { said } = await checkFiles({ 'fleets/a.yml': FLEET, 'scaling/b.json': json(autoscaler()) });
  assert.deepEqual(said, ['fleets/a.yml:7:3 replicas-with-autoscaler']);
});

test('a missing field is placed at the map that should have it', async () => {
  const { said } = await checkFiles({ 'a.yaml': FLEET.replace('organization: acme', 'ephemeral: true') });
  assert.deepEqual(said, ['a.yaml:9:5 runner-scope']);
});

test('a mistake that arrives through a merge key is placed where it is written', async () => {
  const text = `${FLEET}      resources: &small\n        limit: {}\n      dockerdContainerResources:\n        <<: *small\n`;
  const { said, findings } = await checkFiles({ 'a.yaml': text });
  assert.deepEqual(said, ['a.yaml:12:9 unknown-field', 'a.yaml:12:9 unknown-field']);
  assert.deepEqual(
    findings.map(({ field }) => field),
    [`${POD}.resources.limit`, `${POD}.dockerdContainerResources.limit`],
  );
});

test('scalars have the types that kubectl gives them', async () => {
  const text = `${FLEET}      dockerEnabled: off\n      labels: [on, "on", 1e3, 0o17, 12:30, 2026-03-02, 1.2.3, !!str 5]\n`;
  const { findings } = await checkFiles({ 'a.yaml': text });
  assert.deepEqual(
    findings.map(({ message }) => /\[\d\] is \w+/.exec(message)[0]),
    ['[0] is true', '[2] is 1000', '[3] is 15'],
  );
});

test('a key that is there twice is a warning, and the last value counts', async () => {
  const { code, said } = await checkFiles({ 'a.yaml': `${FLEET}      ephemeral: maybe\n      ephemeral: true\n` });
  assert.deepEqual({ code, said }, { code: 0, said: ['a.yaml:12:7 duplicate-key'] });
});

test('other kinds and files that are no manifests are passed over', async () => {
  const { code, said, checked } = await checkFiles(
    {
      'a.yaml': FLEET,
      'README.md': '# Runners: {{ see: below',
      'tsconfig.json': '{ // a comment: here\n "a": 1, }} ',
      'values.yaml': 'replicas: 2\nreplicas: 3\nkind: 5\n',
      'playbook.yaml': '- hosts: all\n- text\n',
      'empty.yaml': '',
      'service.yaml': 'apiVersion: v1\nkind: Service\nspec: [',
      'rule.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: A}\ndata: {a: "{{ .Values.a }}"}\n',
      '.github/workflows/ci.yml': 'on: push\nname: ${{ github.ref }}\n',
      'node_modules/x/broken.yaml': 'a: [',
    },
    '--strict',
  );
  assert.deepEqual({ code, said, checked }, { code: 0, said: [], checked: 1 });
});

test("a kustomization's patches are not taken for whole objects", async () => {
  const patch = stringify(deployment({ spec: { replicas: 5 } }));
  const { said } = await checkFiles({
    'a.yaml': FLEET,
    'more.yaml': patch,
    'old/fewer.yaml': patch,
    'kustomization.yaml':
      'resources: [a.yaml]\npatches: [{path: more.yaml}]\npatchesStrategicMerge: [old/fewer.yaml]\n',
  });
  assert.deepEqual(said, []);
});

test('one name twice is an error in a folder, and a warning across folders, which may be clusters', async () => {
  const scaled = [deployment(), autoscaler()].map((object) => stringify(object)).join('---\n');
  assert.equal((await checkFiles({ 'a.yaml': FLEET, 'b.yaml': FLEET })).code, 1);
  const { code, said } = await checkFiles({ 'production/a.yaml': scaled, 'staging/a.yaml': FLEET });
  assert.deepEqual({ code, said }, { code: 0, said: ['staging/a.yaml:4:3 duplicate-object'] });
});

test('a file is read once, however many paths and links lead to it', async () => {
  const folder = folderWith({ 'a.yaml': FLEET });
  symlinkSync(folder, join(folder, 'loop'));
  symlinkSync('a.yaml', join(folder, 'b.yaml'));
  symlinkSync('nowhere', join(folder, 'dangling'));
  const result = await warmfleetCheck(folder, join(folder, 'a.yaml'));
  assert.deepEqual(result, { code: 0, out: '', err: 'Checked 1 object: 0 errors, 0 warnings.' });
});

test('bad YAML gets its line, and the other documents and files are still checked', async () => {
  const { code, said } = await checkFiles({
    'a.yaml': `a: 1\n\tb: 2\n---\n${FLEET}`,
    'b.yaml': stringify(autoscaler()),
  });
  assert.deepEqual(
    { code, said },
    { code: 2, said: ['a.yaml:10:3 replicas-with-autoscaler', 'a.yaml:2:1 invalid-yaml'] },
  );
});

const UNREADABLE = {
  'an alias without its anchor': ['a: 1\nb: *c\n', /alias needs/],
  'an anchor from another document': ['a: &c 1\n---\nb: *c\n', /same document/],
  'an alias inside its own anchor': ['a: &c [*c]\n', /finished anchor/],
  'a merge of something that is no map': ['<<: text\n', /takes a map/],
  'a list as a key': ['[a]: 1\n', /key must be text/],
  'nesting without end': ['['.repeat(5000) + ']'.repeat(5000), /not checked/],
  'an alias bomb': [
    `a0: &a0 [x]\n${Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`).join()}]\n`).join('')}`,
    /alias bomb/,
  ],
  'aliases of a long text': [`a: &a ${'x'.repeat(100_000)}\nb: [${'*a,'.repeat(100)}]`, /alias bomb/],
  'aliases of a long key': [`a: &a {? ${'x'.repeat(100_000)}}\nb: [${'*a,'.repeat(100)}]`, /alias bomb/],
  'a Helm template with control flow': [`{{- if .Values.enabled }}\n${FLEET}{{- end }}\n`, /unrendered Helm template/],
  'a Helm template that is valid YAML': [FLEET.replace('build', '{{ .Release.Name }}'), /unrendered Helm template/],
  'a Helm template with quoted actions': [FLEET.replace('acme', '"{{ .Values.org }}"'), /unrendered Helm template/],
} as const;

for (const [what, [text, wording]] of Object.entries(UNREADABLE)) {
  test(`${what} is named as such`, async () => {
    const { code, notices, findings } = await checkFiles({ 'a.yaml': text });
    assert.deepEqual([code, notices.length, findings], [2, 1, []]);
    assert.match(notices[0].message, wording);
  });
}

test('a no-break space is named, at its place', async () => {
  const { said, notices } = await checkFiles({ 'a.yaml': 'minRunners: 1\ngithubConfigUrl:\u00a0a\nmaxRunners: 2\n' });
  assert.deepEqual(said, ['a.yaml:2:17 invalid-yaml']);
  assert.match(notices[0].message, /no-break space/);
});

test('an anchor may be used a thousand times', async () => {
  const text = `${FLEET}      tolerations:\n      - &any {operator: Exists}\n${'      - *any\n'.repeat(1000)}`;
  assert.deepEqual((await checkFiles({ 'a.yaml': text })).said, []);
});

/** More than any other document may hold, in few values, so that it is quick to parse. */
const PADDING = Array.from({ length: 90 }, (_, index) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: `notes-${index}` },
  data: { text: 'x'.repeat(100_000) },
}));
const MANY = [
  OBJECTS[1],
  ...PADDING.slice(0, 45),
  OBJECTS[0],
  ...PADDING.slice(45),
  deployment({ 'metadata.name': 'z' }),
];

const LONG_LISTS = {
  'YAML, as kubectl prints it': stringify({ apiVersion: 'v1', items: MANY, kind: 'List' }, { indentSeq: false }),
  'YAML with comments between the items': `%YAML 1.1\n---\n${stringify(MANY).replaceAll(/^- /gm, '\n# next\n- ')}`,
  'indented JSON': json({ apiVersion: 'v1', items: MANY, kind: 'List' }),
  'a JSON array on one line': JSON.stringify(MANY),
};

for (const [form, text] of Object.entries(LONG_LISTS)) {
  test(`a list of more than 8 MiB is checked in ${form}`, async () => {
    const before = text.slice(0, text.search(/"?replicas/)).split('\n');
    const expected = `a.yaml:${before.length}:${before.at(-1).length + 1} replicas-with-autoscaler`;
    const { said, checked } = await checkFiles({ 'a.yaml': text });
    assert.deepEqual({ said, checked }, { said: [expected], checked: 3 });
  });
}

test('a missing comma in a long list is reported, and an alias in one still finds its anchor', async () => {
  const items = PADDING.slice(0, 12);
  const { said } = await checkFiles({
    'a.json': json(items).replace(/,(?=\s*\{[^}]*notes-5")/, ''),
    'b.yaml': `- &first {}\n${stringify(items)}- *first\n`,
  });
  assert.match(said.join(), /^a.json:\d+:\d+ invalid-yaml$/);
});

test('any other document of more than 8 MiB is refused, and those before it are checked', async () => {
  const { code, said, notices } = await checkFiles({ 'a.yaml': `${BOTH}---\n${stringify({ other: PADDING })}` });
  const line = BOTH.split('\n').length;
  assert.deepEqual(
    { code, said },
    { code: 2, said: ['a.yaml:7:3 replicas-with-autoscaler', `a.yaml:${line}:1 unreadable`] },
  );
  assert.match(notices[0].message, /larger than 8 MiB/);
});

test('a short document of very many values is refused too', async () => {
  const list = (length: number) => `a: [${'1,'.repeat(length)}]\n`;
  const { notices } = await checkFiles({
    'a.yaml': list(400_000),
    'b.yaml': list(3_900_000),
    'c.yaml': list(400_000).slice(3),
  });
  assert.match(notices[0].message, /more than 1,000,000 YAML tokens/);
  assert.match(notices[1].message, /more than 3,000,000 lines and list entries/);
  assert.match(notices[2].message, /more than 1,000,000 YAML tokens/);
});

test('a file over 50 MiB and one that is missing are refused, and the rest is checked', async () => {
  const folder = folderWith({ 'a.yaml': BOTH, 'huge.yaml': '' });
  truncateSync(join(folder, 'huge.yaml'), 50 * 1024 * 1024 + 1);
  const { code, out, err } = await warmfleetCheck(folder, join(folder, 'gone'));
  assert.equal(code, 2);
  assert.match(out, /replicas-with-autoscaler/);
  assert.match(err, /huge.yaml: error: .*larger than 50 MiB.*\n.*gone: error: .*no such file or directory/);
});

test('finding nothing to check is an error without any object, and a warning with only other kinds', async () => {
  const others = { 'a.yaml': 'apiVersion: v1\nkind: ConfigMap\n' };
  const results = [await checkFiles({}), await checkFiles(others), await checkFiles(others, '--strict')];
  assert.deepEqual(
    results.map(({ code, said }) => `${code} ${said}`),
    ['2 nothing-to-check', '0 nothing-to-check', '1 nothing-to-check'],
  );
});
