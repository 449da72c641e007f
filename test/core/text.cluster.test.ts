import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { App, Chart } from 'cdk8s';
import fc from 'fast-check';
import { Manifest } from '../../constructs/core/manifest';
import { startControlPlane } from '../support/control-plane';

let cluster;
before(async () => (cluster = await startControlPlane({ apiOnly: true })));
after(() => cluster.stop());

const KNOWN = [
  '0o022',
  '0X1F',
  '0b-1',
  '1_0',
  '.5_',
  '.inf',
  '1e3',
  '12:30',
  'on',
  '~',
  '<<',
  '=',
  '\tmake\n\ttest',
  ' a\nb',
  'a\n\n',
  '\n',
  'a\r\nb',
  '\u0085',
  '\u007f',
  '\u2028',
  '\ufeffa',
  'constructor',
  '__proto__',
  'a\n---\nb',
];
const textOf = (units: string[]) =>
  fc.array(fc.constantFrom(...units), { minLength: 1, maxLength: 8 }).map((parts) => parts.join(''));
const anyText = fc.oneof(
  textOf('0 1 7 _ . - + e x o b X O B : ,'.split(' ')),
  textOf([
    ' ',
    '\t',
    '\n',
    '\n',
    '\r',
    'a',
    '#',
    ': ',
    '- ',
    '"',
    "'",
    '\\',
    '|',
    '\u00a0',
    '---',
    'a line that is long enough to be folded',
  ]),
  fc.string({ unit: 'binary', minLength: 1 }),
);

test('any text reaches the API server unchanged, as a value and as a key', async () => {
  const texts = [...KNOWN, ...fc.sample(anyText, 10_000)];
  const chart = new Chart(new App(), 'text');
  // A StorageClass takes any text in its parameters, up to 512 of them.
  const groups = Array.from({ length: 30 }, (_, group) => texts.filter((_text, at) => at % 30 === group));
  const expected = groups.map((group) => Object.fromEntries(group.map((text) => [text, text])));
  for (const [at, parameters] of expected.entries()) {
    new Manifest(chart, `class-${at}`, {
      apiVersion: 'storage.k8s.io/v1',
      kind: 'StorageClass',
      metadata: { name: `class-${at}` },
      provisioner: 'example.com/a',
      parameters,
    });
  }
  await cluster.kubectl(['create', '--filename=-'], chart.node.root.synthYaml());
  for (const [at, parameters] of expected.entries()) {
    assert.deepEqual((await cluster.get('StorageClass', `class-${at}`)).parameters, parameters);
  }
});
