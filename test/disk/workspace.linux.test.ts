import assert from 'node:assert/strict';
import { existsSync, readdirSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { prepareWorkspace } from '../../disk/workspace';
import { RECORD } from '../../lib/api/disk';
import { sourceIn, sourceVariables } from '../../lib/api/run-source';
import { fill, KB, leave, planOf, TestDisk } from './test-disk';

/** Runs the step, and then `build` on the workspace. `found` is what the run's folder held. */
async function run(disk: TestDisk, repository: string, branch: string, build: (workspace: string) => void = () => {}) {
  const variables = sourceVariables({ repository, branch, defaultBranch: 'main' });
  const source = sourceIn(Object.fromEntries(variables.map(({ name, value }) => [name, value])));
  const log = [];
  // Scopes are ordered by the millisecond.
  await sleep(2);
  await prepareWorkspace(disk.path, disk.plan, source, (line) => log.push(line), disk.orders);
  const found = readdirSync(join(disk.path, 'go')).sort();
  build(disk.path);
  return { found, line: log.at(-1) };
}

const newDisk = (plan = {}, size = {}) => new TestDisk(planOf(['go'], plan), size);

test("a branch starts from its own repository's default branch, and writes nothing back", async () => {
  const disk = newDisk();
  await run(disk, 'api', 'main', leave('go/main', 'checkout/secret'));
  assert.deepEqual((await run(disk, 'api', 'a', leave('go/a'))).found, ['main']);
  assert.equal(existsSync(join(disk.path, 'checkout')), false);
  for (const branch of ['a/b', '../a', 'A', 'main ', 'default', '$(BASE)', 'x'.repeat(5000)]) {
    assert.deepEqual((await run(disk, 'api', branch, leave('go/other'))).found, ['main'], branch);
  }
  assert.deepEqual((await run(disk, 'web', 'main', leave('go/web'))).found, []);
  assert.deepEqual((await run(disk, 'api', 'main')).found, ['main']);
  assert.deepEqual((await run(disk, 'api', 'a')).found, ['a', 'main']);
});

test('a run with an empty param gets nothing, and leaves nothing', async () => {
  const disk = newDisk();
  await run(disk, 'api', 'main', leave('go/main'));
  for (const [repository, branch] of [
    ['api', ''],
    ['api', ''],
    ['', 'main'],
  ]) {
    assert.deepEqual((await run(disk, repository, branch, leave('go/unknown'))).found, []);
  }
  assert.deepEqual((await run(disk, 'api', 'main')).found, ['main']);
});

test('a full disk drops the branch that was used longest ago', async () => {
  const disk = newDisk({}, { bytes: 20_000 * KB });
  for (const branch of ['a', 'b', 'c']) await run(disk, 'api', branch, fill(`go/${branch}`, 4500));
  await run(disk, 'api', 'a');
  await run(disk, 'api', 'd', fill('go/d', 4500));
  const found = [];
  for (const branch of ['a', 'b', 'c', 'd']) found.push(...(await run(disk, 'api', branch)).found);
  assert.deepEqual(found, ['a', 'c', 'd']);
});

test("on a pool that discards its disks, a branch works in the default branch's folders", async () => {
  const disk = newDisk();
  await run(disk, 'api', 'main', leave('go/main'));
  disk.plan = { ...disk.plan, discards: true };
  assert.match((await run(disk, 'api', 'a')).line, /^warm .*\(default branch\)\. Found: go\./);
});

test('the folders of a disk from before scopes reach no repository, and the log shows no password', async () => {
  const disk = newDisk();
  leave('go/anyones')(disk.path);
  const { found, line } = await run(disk, 'https://user:password@git.example.com/example-org/api.git', 'main');
  assert.deepEqual(found, []);
  assert.match(line, /^cold cache for example-org\/api \(default branch\)/);
});

test('a run that puts a link in the place of the live area has nothing written through it', async () => {
  const [disk, elsewhere] = [newDisk(), newDisk()];
  await run(elsewhere, 'web', 'main', fill('go/web', 100));
  const { ino } = statSync(join(elsewhere.live, RECORD));
  await run(disk, 'api', 'main', () => {
    rmSync(disk.live, { recursive: true });
    symlinkSync(elsewhere.live, disk.live);
  });
  assert.deepEqual((await run(disk, 'api', 'main')).found, []);
  assert.equal(statSync(join(elsewhere.live, RECORD)).ino, ino);
});

test('a purge finds a repository by the end of its URL, however that is written', async () => {
  for (const repository of [
    'https://git.example/Org/api.git',
    'git@git.example:org/api',
    'https://git.example/org/api/',
  ]) {
    const disk = newDisk();
    await run(disk, repository, 'main', leave('go/token'));
    disk.orders = { purges: { 'org/api': 1 }, epochs: [] };
    assert.deepEqual((await run(disk, repository, 'main')).found, [], repository);
  }
});
