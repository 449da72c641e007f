import assert from 'node:assert/strict';
import { spawnSync, type StdioOptions } from 'node:child_process';
import { existsSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { stringify } from 'yaml';
import { deployment, managedScaleSet } from '../rules/objects';
import { checkFiles, folderWith, warmfleetCheck } from './command';

const BROKEN = stringify(deployment({ 'spec.replicas': '2' }));
const MESSAGE = 'spec.replicas is "2", but must be a whole number, so the API server refuses the object.';
const REMEDY = 'Did you mean 2, without quotes?';

test('the command reads standard input, and prints file, line and column', () => {
  const command = ['--import', 'tsx', join(__dirname, '../../bin/warmfleet.ts'), 'check', '-'];
  const { status, stdout, stderr } = spawnSync(process.execPath, command, { input: BROKEN, encoding: 'utf8' });
  assert.deepEqual(
    { status, stdout, stderr },
    {
      status: 1,
      stdout: `<stdin>:14:3: error: RunnerDeployment ci/build: ${MESSAGE} ${REMEDY} [wrong-type]\n`,
      stderr: 'Checked 1 object: 1 error, 0 warnings.\n',
    },
  );
});

test('output that cannot be written is a failure', { skip: !existsSync('/dev/full') }, () => {
  const command = ['--import', 'tsx', join(__dirname, '../../bin/warmfleet.ts'), 'import', '-'];
  const stdio: StdioOptions = ['pipe', openSync('/dev/full', 'w'), 'pipe'];
  const { status, stderr } = spawnSync(process.execPath, command, {
    input: stringify(deployment()),
    stdio,
    encoding: 'utf8',
  });
  assert.equal(status, 2);
  assert.match(stderr, /^warmfleet import: the output could not be written: ENOSPC/m);
});

test('JSON has each part of a finding on its own', async () => {
  const file = join(folderWith({ 'a.yaml': BROKEN }), 'a.yaml');
  const { out, err } = await warmfleetCheck('--format', 'json', file);
  const object = { kind: 'RunnerDeployment', namespace: 'ci', name: 'build' };
  const finding = {
    file,
    line: 14,
    column: 3,
    rule: 'wrong-type',
    severity: 'error',
    object,
    path: ['spec', 'replicas'],
    field: 'spec.replicas',
    message: MESSAGE,
    remedy: REMEDY,
  };
  assert.deepEqual(JSON.parse(out), { checked: 1, findings: [finding], notices: [] });
  assert.equal(err, '');
});

test('workflow annotations escape what GitHub would read as syntax', async () => {
  const folder = folderWith({ 'a,b:c.yaml': BROKEN.replace('"2"', '75%'), 'bad.yaml': 'a: *b' });
  const [finding, notice] = (await warmfleetCheck('--format=github', folder)).out.split('\n');
  assert.ok(
    finding.startsWith(
      `::error file=${folder}/a%2Cb%3Ac.yaml,line=14,col=3,title=wrong-type::RunnerDeployment ci/build: spec.replicas is "75%25"`,
    ),
    finding,
  );
  assert.ok(notice.startsWith(`::error file=${folder}/bad.yaml,line=1,col=4,title=invalid-yaml::`), notice);
});

test('a name with a line break cannot add a line to the output', async () => {
  const folder = folderWith({ 'a.yaml': stringify(deployment({ 'metadata.name': 'a\n::notice::b' })) });
  for (const format of ['text', 'github']) {
    assert.match((await warmfleetCheck('--format', format, folder)).out, /^.*ci\/a%0A::notice::b.*$/);
  }
});

test('--arc-version says which version label is right, for an object from a cluster too', async () => {
  const codes = async (changes, ...flags) =>
    (await checkFiles({ 'a.json': JSON.stringify(managedScaleSet(changes)) }, ...flags)).code;
  const older = { 'metadata.labels': { 'app.kubernetes.io/version': '0.13.1' } };
  assert.equal(await codes(older), 1);
  assert.equal(await codes(older, '--arc-version', '0.13.0'), 0);
  assert.equal(await codes(older, '--arc-version', 'canary-1a2b'), 0);
  assert.equal(await codes({ ...older, 'metadata.uid': 'a' }), 0);
  assert.equal(await codes({ ...older, 'metadata.uid': 'a' }, '--arc-version', '0.14.2'), 1);
});

for (const [args, wording] of [
  [[], /name a file/],
  [['--format', 'xml', '.'], /no format "xml". Use text, github or json/],
  [['--arc-version', 'v0.14.2', '.'], /without a v/],
  [['--arc-version'], /argument missing/],
  [['--strikt', '.'], /Unknown option '--strikt'. Did you mean --strict\?/],
] as const) {
  test(`the usage "check ${args.join(' ')}" exits 2 and says why`, async () => {
    const { code, out, err } = await warmfleetCheck(...args);
    assert.deepEqual([code, out], [2, '']);
    assert.match(err, wording);
  });
}

test('--help prints the usage', async () => {
  const { code, out } = await warmfleetCheck('--help');
  assert.equal(code, 0);
  assert.match(out, /^Usage: warmfleet check .*--arc-version/s);
});
