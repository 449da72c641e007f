import assert from 'node:assert/strict';
import { cpSync, existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { before, describe, test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { blocksOf, PAGES } from '../docs/pages';
import { scratchFolder } from '../support/processes';
import { packTarball, run } from './tarball';

const { devDependencies, version } = JSON.parse(readFileSync('package.json', 'utf8'));
const EXAMPLE = readFileSync('examples/warm-runners.ts', 'utf8');

const project = scratchFolder();
const installed = join(project, 'node_modules/warmfleet');
const npx = (...args: string[]) => run(project, 'npx', ['--no', '--', ...args]);
let tarball: string;

before(async () => {
  tarball = await packTarball();
  writeFileSync(join(project, 'package.json'), '{"private": true}');
  const compilerOptions = { strict: true, module: 'commonjs', target: 'es2022' };
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  const tools = ['typescript', 'tsx', '@types/node'].map((name) => `${name}@${devDependencies[name]}`);
  const flags = ['--prefer-offline', '--no-audit', '--no-fund', '--ignore-scripts'];
  await run(project, 'npm', ['install', ...flags, tarball, ...tools, 'ts-node@10.9.2', 'cdk8s-plus-33@2.5.57']);
});

/** Resolves to the files that the program writes, by name. */
async function synthesize(runner: string, file: string, source: string) {
  writeFileSync(join(project, file), source);
  const folder = join(project, `${file}.out`);
  await run(project, 'npx', ['--no', '--', runner, file], { CDK8S_OUTDIR: folder });
  return Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]));
}

const objectsIn = (files: Record<string, string>) =>
  Object.values(files).flatMap((text) => parseAllDocuments(text).map((document) => document.toJS()));

describe('a fresh project that installed the tarball', { concurrency: 2 }, () => {
  test('synthesizes the same files as CommonJS with ts-node and as ESM with tsx, and they pass the check', async () => {
    const files = await synthesize('ts-node', 'main.ts', EXAMPLE);
    const kinds = objectsIn(files).map(({ kind }) => kind);
    for (const kind of ['ConfigMap', 'Deployment', 'CachePool', 'RunnerSet', 'ConcurrencyControl']) {
      assert.ok(kinds.includes(kind), kind);
    }
    assert.deepEqual(await synthesize('tsx', 'main.mts', EXAMPLE), files);
    await npx('warmfleet', 'check', 'main.ts.out');
  });

  test('has declarations that compile, although internal members were stripped from them', async () => {
    writeFileSync(join(project, 'types.ts'), "export * from 'warmfleet';");
    assert.equal(await npx('tsc', '--noEmit', '--strict', '--module', 'nodenext', 'types.ts'), '');
  });

  test("takes a newer cdk8s-plus's objects as props", async () => {
    const source = EXAMPLE.replace(
      "{ Namespace } from 'cdk8s-plus-27'",
      "{ Namespace, Secret } from 'cdk8s-plus-33'",
    ).replace(
      "GitHub.organization('example-org')",
      "GitHub.organization('example-org', { credentials: Secret.fromSecretName(ci, 'secret', 'github-app') })",
    );
    const { spec } = objectsIn(await synthesize('ts-node', 'newer.ts', source)).find(
      ({ kind }) => kind === 'RunnerSet',
    );
    assert.equal(spec.githubAPICredentialsFrom.secretRef.name, 'github-app');
  });

  test("has neither Pulumi nor Grafana's SDK in it, and still makes the dashboard", async () => {
    for (const scope of ['@pulumi', '@grafana']) assert.equal(existsSync(join(project, 'node_modules', scope)), false);
    const [{ code }] = blocksOf('docs/operations.md', 'ts');
    const { data } = objectsIn(await synthesize('tsx', 'dashboard.ts', code)).find((each) => each.data);
    assert.equal(JSON.parse(data['warmfleet.json']).title, 'warmfleet');
  });

  test('holds the manual, whose links lead to files in the package', () => {
    const broken = PAGES.filter((page) => page !== 'CONTRIBUTING.md').flatMap((page) =>
      [...readFileSync(join(installed, page), 'utf8').matchAll(/\]\((?!https:)([^)#]+)/g)]
        .filter(([, path]) => !existsSync(join(installed, dirname(page), path)))
        .map(([, path]) => `${page}: ${path}`),
    );
    assert.deepEqual(broken, []);
  });

  test('holds the examples, which run from where they are', async () => {
    assert.deepEqual(readdirSync(join(installed, 'examples')), readdirSync('examples'));
    await run(project, 'npx', ['--no', '--', 'tsx', join(installed, 'examples/tutorial.ts')], {
      CDK8S_OUTDIR: 'tutorial',
    });
    assert.deepEqual(readdirSync(join(project, 'tutorial')), ['tutorial.k8s.yaml', 'warmfleet.k8s.yaml']);
  });

  test('runs both commands', async () => {
    assert.equal((await npx('warmfleet', '--version')).trim(), version);
    assert.match(await npx('warmfleet', 'controller', '--help'), /^Usage: warmfleet controller/);
    const runners = {
      apiVersion: 'actions.summerwind.dev/v1alpha1',
      kind: 'RunnerSet',
      metadata: { name: 'a' },
      spec: {},
    };
    writeFileSync(join(project, 'wrong.yaml'), JSON.stringify(runners));
    await assert.rejects(npx('warmfleet', 'check', 'wrong.yaml'), { code: 1, stdout: /wrong\.yaml/ });
  });

  test('holds the health checks, and the licences of what the controller bundles', () => {
    const read = (file: string) => readFileSync(join(installed, file), 'utf8');
    assert.match(read('constructs/gitops/argocd-cm.yaml'), /health\.warmfleet\.dev_CachePool/);
    for (const name of ['@kubernetes/client-node', 'prom-client']) {
      assert.ok(read('dist/controller.cjs').includes(`// === ${name} ${devDependencies[name]}\n`), name);
    }
    assert.match(read('dist/controller.cjs'), /^\/\/ +Apache License$/m);
  });

  test('compiles and runs examples/pulumi, under mocks', async () => {
    const folder = scratchFolder();
    cpSync('examples/pulumi', folder, { recursive: true });
    cpSync(join(project, 'node_modules'), join(folder, 'node_modules'), { recursive: true, verbatimSymlinks: true });
    symlinkSync(resolve('node_modules/@pulumi'), join(folder, 'node_modules/@pulumi'));
    const mocked = `require('@pulumi/pulumi').runtime
      .setMocks({ newResource: ({ name, inputs }) => (console.log(name), { id: name, state: inputs }) })
      .then(() => require('./bin'))`;
    const config = { 'project:organization': 'example-org', 'project:githubToken': 'token' };
    await run(folder, 'npx', ['--no', '--', 'tsc']);
    const names = await run(folder, 'node', ['--eval', mocked], { PULUMI_CONFIG: JSON.stringify(config) });
    assert.match(names, /^ci:CachePool\/ci-builds$/m);
    assert.match(names, /^ci:AutoscalingRunnerSet\/ci\/builder$/m);
  });

  test('publint finds nothing in the tarball', () =>
    run('.', 'npx', ['--no', '--', 'publint', '--strict', tarball]).then(() => {}));

  test('its types resolve in every module mode', () => run('.', 'npx', ['--no', '--', 'attw', tarball]).then(() => {}));
});
