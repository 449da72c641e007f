// Damaged files must end in a report, and never in an exception. WARMFLEET_FUZZ_SECONDS keeps trying for that long.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { runCheck } from '../../bin/check';
import { runDiff } from '../../bin/diff';
import { runImport } from '../../bin/import';
import { folderWith } from './command';

const VALUES = `githubConfigUrl: https://github.com/\${ORG}
githubConfigSecret:
  github_app_id: "1"
  github_app_installation_id: 2
  github_app_private_key: |
    hunter2
x-env: &env [{ name: A, value: 'a' }]
containerMode: { type: dind }
%{ if big }
maxRunners: {{ max }}
%{ endif }
template:
  spec:
    containers:
      - { name: runner, image: "a:1", command: [b], env: *env }
`;
const indented = (spaces: number) => VALUES.replaceAll(/^(?=.)/gm, ' '.repeat(spaces));

const FIXTURES = join(__dirname, 'fixtures');
const MANIFESTS = readdirSync(FIXTURES).map((name) => readFileSync(join(FIXTURES, name), 'utf8'));
const RELEASES = [
  VALUES,
  `large:\n${indented(2)}`,
  `apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: a}\nspec:\n  chart: {spec: {chart: gha-runner-scale-set, version: "~0.13.0"}}\n  valuesFrom: [{kind: Secret, name: a, targetPath: "a.b[1]"}]\n  values:\n${indented(4)}`,
  `apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}\nspec:\n  source:\n    chart: gha-runner-scale-set\n    targetRevision: 0.14.x\n    helm:\n      valueFiles: [$values/old.yaml]\n      parameters: [{name: minRunners, value: "1"}]\n      values: |\n${indented(8)}`,
  'apiVersion: kustomize.config.k8s.io/v1beta1\nhelmCharts: [{name: gha-runner-scale-set-controller, version: 0.14.2, valuesInline: {image: {tag: dev}}}]',
  '{"kind": "List", "items": [{"apiVersion": "tekton.dev/v1", "kind": "PipelineRun", "spec": {"params": [{"name": "a"}]}}]}\n{"minRunners": 1}',
];

const piece = fc.oneof(
  fc.constantFrom(...'[]{},:#&*!|>\'"%@`?-\\\t\r\n \0\u00a0\u2028\ufeff\uf87b'.split('')),
  fc.constantFrom(
    ...'\n---\n;\n...\n;%YAML 1.1\n;%TAG ! a\n;\n- ;\n  ;: ;? ;<<: ;&env ;*env;|+9\n;>-\n;items: ;"\\u{'.split(';'),
  ),
  fc.constantFrom(
    ...'!!omap ;!!set ;!!pairs ;!!binary ;!!timestamp ;!!int ;!!merge ;{{;}};${;%{;{%;\n{{ x }}\n'.split(';'),
  ),
  fc.constantFrom('null', '[]', '{}', '~', '1e999', '.inf', '0x', '__proto__', 'constructor', '${A}'),
);
const edits = fc.array(fc.tuple(fc.nat(), fc.nat(12), piece, fc.boolean()), { minLength: 1, maxLength: 4 });

/** An edit at the start of a value keeps the file YAML more often, and so reaches the readers behind the parser. */
function damaged(text: string, [at, length, inserted, isValue]) {
  const values = [...text.matchAll(/(?<=: )[^\n,}]*/g)];
  const { index = at % (text.length + 1), 0: value = { length } } = (isValue && values[at % values.length]) || {};
  return text.slice(0, index) + inserted + text.slice(index + value.length);
}

test('no damage to a file makes a command throw, or a notice quote the text', async () => {
  const folder = folderWith({});
  const [old, next] = [join(folder, 'old.yaml'), join(folder, 'new.yaml')];
  const sample = fc.oneof(fc.constantFrom(...RELEASES), fc.constantFrom(...MANIFESTS));
  const seen = new Map();
  const property = fc.asyncProperty(sample, edits, fc.nat(7), async (text, changes, turn) => {
    writeFileSync(old, text);
    writeFileSync(next, changes.reduce(damaged, text));
    let printed = '';
    const output = { log: (line) => (printed = line), error() {} };
    const code = await runCheck(['--format=json', next], output);
    seen.set(code, (seen.get(code) ?? 0) + 1);
    assert.doesNotMatch(JSON.stringify(JSON.parse(printed).notices.filter(({ id }) => id !== 'not-judged')), /hunter2/);
    if (turn === 0) await runImport(['--name=a', '--namespace=ci', next], output);
    if (turn === 1) await runDiff([old, next], output);
  });
  const seconds = Number(process.env.WARMFLEET_FUZZ_SECONDS ?? 0);
  await fc.assert(
    property,
    seconds > 0 ? { numRuns: Infinity, interruptAfterTimeLimit: seconds * 1000 } : { numRuns: 300 },
  );
  if (seconds > 0) console.log('Files by exit code:', seen);
  assert.deepEqual(new Set(seen.keys()), new Set([0, 1, 2]));
});
