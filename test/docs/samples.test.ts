import { transformSync } from 'esbuild';
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { test } from 'node:test';
import { compileFunction } from 'node:vm';
import ts from 'typescript';
import * as warmfleet from '../../constructs';
import { registered } from '../pulumi/mocks';
import { scratchFolder } from '../support/processes';
import { blocksOf, PAGES } from './pages';

/** What a fragment may use without declaring it. */
const complete = (fragment: string) => `
  import { App, Chart, Duration, JsonPatch, Size, Yaml } from 'cdk8s';
  import { Namespace, Secret, ServiceAccount } from 'cdk8s-plus-27';
  import { ${Object.keys(warmfleet).join(', ')} } from 'warmfleet';

  const app = new App();
  const controller = new WarmfleetController(new Chart(app, 'warmfleet'), 'controller');
  const ci = new Chart(app, 'ci', { namespace: 'ci' });
  const pool = new CachePool(ci, 'builds', { controller, disk: DiskType.ebs(), size: Size.gibibytes(100) });
  const arc = new ArcController({ version: '0.14.2' });
  const github = GitHub.organization('example-org', { credentials: Secret.fromSecretName(ci, 'credentials', 'github') });
  {
    ${fragment}
  }
  app.synth();`;

const samples = PAGES.flatMap((page) =>
  blocksOf(page, 'ts').map(({ line, code }) => ({
    name: `${page}:${line}`,
    file: resolve(`${page}.${line}.ts`),
    isFragment: !/^import /m.test(code),
    // A fragment that only computes values, such as `pool.workspace()`, or that has a second App, adds no object.
    addsObjects: /\bnew [A-Z]|\.(add\w+|argoCdApplication)\(/.test(code) && !/^(?!const app).*new App\(/m.test(code),
    source: /^import /m.test(code) ? code : complete(code),
  })),
);

test('every sample in the manual compiles', () => {
  const { config } = ts.readConfigFile('tsconfig.json', (file) => readFileSync(file, 'utf8'));
  const options = { ...ts.parseJsonConfigFileContent(config, ts.sys, resolve()).options, noUnusedLocals: false };
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => samples.find(({ file }) => file === path)?.source ?? ts.sys.readFile(path);
  const program = ts.createProgram(
    samples.map(({ file }) => file),
    options,
    host,
  );
  const problems = samples.flatMap(({ file }) => ts.getPreEmitDiagnostics(program, program.getSourceFile(file)));
  assert.equal(ts.formatDiagnostics(problems, host), '');
});

/** The reader's own values.yaml, which a sample may load. */
const HELM_VALUES = `
githubConfigUrl: https://github.com/example-org
githubConfigSecret: github-app
maxRunners: 20
containerMode: { type: dind }
`;

function run(source: string) {
  process.env.CDK8S_OUTDIR = scratchFolder();
  const { code } = transformSync(source, { loader: 'ts', format: 'cjs' });
  const home = process.cwd();
  process.chdir(scratchFolder());
  try {
    writeFileSync('values.yaml', HELM_VALUES);
    compileFunction(code, ['require', 'module'])(require, {});
  } finally {
    process.chdir(home);
  }
}

/** Every manifest that a program writes, as one text. */
function synthesized(source: string) {
  run(source);
  const folder = process.env.CDK8S_OUTDIR;
  return readdirSync(folder)
    .map((file) => readFileSync(resolve(folder, file), 'utf8'))
    .join('');
}

for (const { name, source, isFragment, addsObjects } of samples) {
  test(`${name} runs${addsObjects ? ' and changes the manifests' : ''}, with no warning`, async (t) => {
    const warn = t.mock.method(console, 'warn', () => {});
    if (source.includes('warmfleet/pulumi')) assert.ok((await registered(() => run(source))).size > 0);
    else if (!addsObjects) run(source);
    else assert.notEqual(synthesized(source), isFragment ? synthesized(complete('')) : '');
    assert.deepEqual(
      warn.mock.calls.map((call) => call.arguments[0]),
      [],
    );
  });
}

test("the README's example is the one that `npm run synth` runs", () => {
  const [example] = /examples\/\S+/.exec(readFileSync('cdk8s.yaml', 'utf8'));
  assert.equal(blocksOf('README.md', 'ts').at(-1).code, readFileSync(example, 'utf8').replace(/^\/\/.*\n/, ''));
});
