// The hand-written tables and examples of the manual, held to the code that they describe.
import { App, Chart, Size, Testing } from 'cdk8s';
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { test } from 'node:test';
import { CacheFolder, CachePool, DiskType, GitHub, RunnerSet, Scaling, WarmfleetController } from '../../constructs';
import { CONDITIONS } from '../../controller/pools/pool/conditions';
import { COLD_REASONS } from '../../lib/api/cold-reasons';
import { PAGES } from './pages';

const read = (page: string) => readFileSync(page, 'utf8');

/** For each row of the table with this first heading, the code spans of each cell. */
function codeIn(page: string, heading: string) {
  const table = read(page)
    .split('\n\n')
    .find((block) => block.startsWith(`| ${heading} `));
  const spans = (cell: string) => [...cell.matchAll(/`([^`]+)`/g)].map(([, text]) => text);
  return table
    .split('\n')
    .slice(2)
    .map((row) => row.split('|').slice(1, -1).map(spans));
}

test('the index links every page', () => {
  const pages = PAGES.filter((page) => page.startsWith('docs/') && page !== 'docs/README.md');
  assert.deepEqual(
    pages.filter((page) => !read('docs/README.md').includes(`](${basename(page)})`)),
    [],
  );
});

test("the table of folders has each preset's paths and variables", () => {
  const documented = codeIn('docs/caches.md', '`CacheFolder`')
    .filter(([[name]]) => !name.startsWith('at('))
    .map(([[name], paths, variables]) => [name, { paths: paths.filter((path) => /^[/~]/.test(path)), variables }]);
  const presets = Object.entries(CacheFolder).map(([name, { mounts, alias, env }]) => [
    name,
    {
      paths: [...mounts.map(({ path }) => path), ...(alias ? [alias] : [])].map((path) =>
        path.replace('/home/runner', '~'),
      ),
      variables: Object.keys(env),
    },
  ]);
  assert.deepEqual(Object.fromEntries(documented), Object.fromEntries(presets));
});

test('troubleshooting has a remedy for each reason of a cold start', () => {
  const documented = codeIn('docs/troubleshooting.md', 'Reason').map(([[reason]]) => reason);
  assert.deepEqual(new Set(documented), new Set(Object.keys(COLD_REASONS)));
});

test('each condition of a pool is explained', () => {
  const documented = codeIn('docs/snapshots.md', 'Condition').map(([[type]]) => type);
  assert.deepEqual(new Set(documented), new Set(CONDITIONS.map(({ type }) => type)));
});

test('the example of the default maxIdle is what a pool gets', () => {
  const [, first, second, maxIdle] = /maximums of (\d+) and (\d+) give `maxIdle: (\d+)`/.exec(read('docs/disks.md'));
  const ci = new Chart(new App(), 'ci', { namespace: 'ci' });
  const controller = WarmfleetController.existing();
  const pool = new CachePool(ci, 'builds', { controller, disk: DiskType.ebs(), size: Size.gibibytes(100) });
  for (const [name, max] of Object.entries({ first, second })) {
    new RunnerSet(ci, name, {
      github: GitHub.organization('example-org'),
      scaling: Scaling.onWebhook({ max: Number(max) }),
      cache: { pool, keep: [CacheFolder.NPM] },
    });
  }
  assert.equal(Testing.synth(ci).find(({ kind }) => kind === 'CachePool').spec.maxIdle, Number(maxIdle));
});
