// examples/pulumi through its whole life.
import assert from 'node:assert/strict';
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { before } from 'node:test';
import { run } from '../package/tarball';
import { importNodeImage } from '../support/node-image';
import { arcChart, startArc } from './support/arc';
import { startCsiDriver } from './support/csi';
import { disks, leftovers, noDiskIsLeft, patiently, step } from './support/lifecycle';
import { cluster, inClusterDir } from './support/node';
import { program } from './support/programs';

const project = inClusterDir('pulumi', 'project');
let github, driver, added;

const PROGRAMS = ['pulumi', 'pulumi-language-nodejs', 'pulumi-resource-kubernetes'] as const;
const pulumi = (...args: string[]) =>
  run(project, 'pulumi', [...args, '--non-interactive'], {
    PATH: [...PROGRAMS.map((name) => dirname(program(name))), process.env.PATH].join(':'),
    HOME: dirname(project),
    PULUMI_BACKEND_URL: `file://${dirname(project)}`,
    PULUMI_CONFIG_PASSPHRASE: 'test',
    PULUMI_SKIP_UPDATE_CHECK: 'true',
    PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: 'true',
  });
const up = (...flags: string[]) => pulumi('up', '--yes', '--skip-preview', ...flags);

function edit(from: string | RegExp, to: string) {
  const file = join(project, 'index.ts');
  const source = readFileSync(file, 'utf8');
  assert.notEqual(source.replace(from, to), source, `The example has no ${from}.`);
  writeFileSync(file, source.replace(from, to));
}

async function startJob() {
  const job = github.queue('builder', 'sleep 45');
  await patiently(() => job.state === 'in_progress');
  return job;
}

before(async () => {
  [github, driver] = await Promise.all([
    startArc({ legacy: false, scaleSets: false, docker: true }),
    startCsiDriver({ name: 'ebs.csi.aws.com' }),
  ]);
  importNodeImage();
  added = await leftovers();

  // As `npm install` would leave it.
  cpSync('examples/pulumi', project, { recursive: true });
  mkdirSync(join(project, 'node_modules'));
  for (const name of readdirSync('node_modules'))
    symlinkSync(resolve('node_modules', name), join(project, 'node_modules', name));
  const { files } = JSON.parse(readFileSync('package.json', 'utf8'));
  for (const name of ['package.json', ...files.filter((pattern) => !pattern.startsWith('!'))])
    cpSync(name, join(project, 'node_modules/warmfleet', name), { recursive: true });
  edit(/'oci:.*'/, JSON.stringify(arcChart('gha-runner-scale-set-controller')));
  await pulumi('stack', 'init', 'dev');
  await pulumi('config', 'set', 'organization', 'example-org');
  await pulumi('config', 'set', '--secret', 'githubToken', 'mock');
});

step('the example comes up, a job runs, and a refresh finds nothing to change', async () => {
  await up();
  assert.equal((await github.run('builder', 'true')).result, 'Succeeded');
  await pulumi('refresh', '--yes', '--skip-preview');
  await pulumi('preview', '--expect-no-changes');
});

step('a parameter is added to the disk and removed again, and the disks stay', async () => {
  const [first] = await disks();
  const iops = async () => (await cluster.get('StorageClass', 'ci-builds')).parameters.iops;
  edit('DiskType.ebs()', 'DiskType.ebs({ iops: 4000 })');
  await up();
  assert.equal(await iops(), '4000');
  edit('{ iops: 4000 }', '');
  await up();
  assert.equal(await iops(), undefined);
  assert.ok((await disks()).includes(first));
});

step('a pool is removed while a job uses one of its disks, and the job finishes', async () => {
  const job = await startJob();
  edit('const pool =', '// const pool =');
  edit('cache: { pool', '// cache: { pool');
  await up();
  assert.equal((await github.completion(job)).result, 'Succeeded');
  await noDiskIsLeft(driver);
  assert.deepEqual(
    (await added()).filter((title) => title.includes('ci-builds')),
    [],
  );
  edit('// const pool', 'const pool');
  edit('// cache:', 'cache:');
});

step('destroy takes the disks, and leaves only CRDs and the namespaces of the two controllers', async () => {
  await up();
  const job = await startJob();
  await pulumi('destroy', '--yes', '--skip-preview');
  assert.equal(job.result, 'Succeeded');
  await noDiskIsLeft(driver);
  await patiently(async () =>
    assert.deepEqual(
      (await added()).filter((title) => !title.startsWith('CustomResourceDefinition')),
      ['Namespace arc-systems', 'Namespace warmfleet'],
    ),
  );
});
