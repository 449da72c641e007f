import assert from 'node:assert/strict';
import { mock, test } from 'node:test';
import { App, Chart, Lazy, Size } from 'cdk8s';
import { CacheFolder, CachePool, DiskType, GitHub, RunnerSet, WarmfleetController } from '../../constructs';
import { appWith, appWithTokens } from './every-text';

mock.method(console, 'warn', () => {});

test("a resolver's tokens give the manifests that their values would, also beside the same text", () => {
  const expected = appWith((value) => value).synthYaml();
  for (const isToken of [() => true, (at) => at % 2 === 0, (at) => at % 2 === 1, (at) => at % 3 === 0])
    assert.equal(appWithTokens(isToken).synthYaml(), expected);
});

const LAZY = {
  works: ['gp3', 'key', 'rbd', 'vg', 'docker:28-dind', 'amd64', 'registry.example/warmfleet:1', 'test'],
  isRefused: ['rook', 'cd', '0.14.2', 'large', 'build_large', '10.96.0.0/12', 'branch', 'pull', 'manifests'],
};

test('a Lazy value gives the manifests that its value would, or is refused by name', () => {
  const withLazy = (values) =>
    appWith((value) => (values.includes(value) ? Lazy.any({ produce: () => value }) : value));
  assert.equal(withLazy(LAZY.works).synthYaml(), withLazy([]).synthYaml());
  for (const value of LAZY.isRefused) assert.throws(() => withLazy([value]).synthYaml(), /a Lazy value/i, value);
});

test('what a token resolves to is checked', () => {
  const app = appWithTokens(
    () => true,
    (value) => (value === 'https://mirror.example' ? '$(id)' : value),
  );
  assert.throws(() => app.synthYaml(), /registryMirror is not a plain address/);
});

test('a token that is defined last works, unless it decides what is generated', () => {
  const synthesize = (value: string, { image = 'registry.example/runner', path = '/cache/tool' }) => {
    let defined;
    const resolver = {
      resolve(context) {
        if (typeof context.value === 'string' && context.value.includes('${late}'))
          context.replaceValue(context.value.replace('${late}', defined ?? assert.fail('no such output')));
      },
    };
    const app = new App({ resolvers: [resolver] });
    const chart = new Chart(app, 'ci', { namespace: 'ci' });
    const controller = WarmfleetController.existing();
    const pool = new CachePool(chart, 'builds', { controller, disk: DiskType.ebs(), size: Size.gibibytes(1) });
    const cache = { pool, keep: [CacheFolder.at(path)] };
    new RunnerSet(chart, 'build', { github: GitHub.organization('acme'), image, cache });
    defined = value;
    return app.synthYaml();
  };
  assert.equal(synthesize('registry.example/runner', { image: '${late}' }), synthesize('', {}));
  assert.throws(
    () => synthesize('tool', { path: '/cache/${late}' }),
    /"\/cache\/\$\{late\}" decides what this construct/,
  );
});
