import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { CacheScope } from '../../constructs';
import { scratchFolder } from '../support/processes';
import { poolIn } from './fleet';

test("a Tekton step makes a workspace's folders, tidies them and counts the job, with nothing for Flux to rewrite", () => {
  const { chart, pool } = poolIn('ci', { emptyAbovePercent: 99, scope: CacheScope.POOL });
  const step = pool.prepareStep({
    workspace: 'cache',
    folders: ['maven'],
    runAsUser: process.getuid(),
    runAsGroup: process.getgid(),
  });
  assert.doesNotMatch(JSON.stringify(step), /\$\{/);
  const [{ name, valueFrom }] = step.env;
  const { data } = chart.toJson().find(({ metadata }) => metadata.name === valueFrom.configMapKeyRef.name);
  const disk = scratchFolder();
  const args = step.args.map((arg) => arg.replace('$(workspaces.cache.path)', disk));
  const run = () =>
    execFileSync(process.execPath, args, { encoding: 'utf8', env: { [name]: data[valueFrom.configMapKeyRef.key] } });

  assert.match(run(), /^warmfleet: cold cache .* Job 1 on this disk\.\n$/);
  for (const file of ['a.jar', 'b.jar.lastUpdated']) writeFileSync(join(disk, 'maven', file), '');
  assert.match(run(), /^warmfleet: warm cache .* Found: maven\. Job 2 on this disk\.\n$/);
  assert.deepEqual(readdirSync(join(disk, 'maven')), ['a.jar']);
});

test('a Tekton step is refused names that Tekton or the script would read as more than names', () => {
  const step =
    (options, pool = {}) =>
    () =>
      poolIn('ci', pool).pool.prepareStep({ workspace: 'cache', folders: ['go'], ...options });
  assert.throws(step({ folders: ['../x'] }), /ci\/builds: prepareStep\(\) got "..\/x", which is no plain name/);
  assert.throws(step({ workspace: 'a.path)$(b' }), /which is no plain name/);
  assert.throws(step({ folders: ['warmfleet'] }), /which is taken/);
  assert.throws(step({}, { nonRoot: true }), /the pool is nonRoot/);
  assert.throws(step({ repository: '$(params.repo)' }), /the branch undefined, .* Give both/);
  assert.throws(step({ image: 'golang' }, { scope: CacheScope.POOL }), /image is not a prop of prepareStep\(\)/);
  assert.throws(step({ defaultBranch: 'main' }), /Give both/);
});

test('a Tekton step that keeps no runs apart is refused, unless the pool asks for that', () => {
  const step = (options, pool = {}) =>
    poolIn('ci', pool).pool.prepareStep({ workspace: 'cache', folders: ['go'], ...options });
  assert.equal(JSON.parse(step({}, { scope: CacheScope.POOL }).args.at(-1)).shared, true);
  const { env, args } = step({ repository: '$(params.repo)', branch: '$(params.branch)' });
  assert.deepEqual(
    env.slice(0, 2).map(({ value }) => value),
    ['$(=$(params.repo))', '$(=$(params.branch))'],
  );
  assert.equal(JSON.parse(args.at(-1)).shared, false);
  assert.throws(() => step({}), /each run would get every other's files/);
});
