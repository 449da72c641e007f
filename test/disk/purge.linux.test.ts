import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { appliedIn } from '../../lib/api/purges';
import { eventually } from '../support/eventually';
import { API, FORK, pullRequest, push, WEB } from '../support/job-events';
import { filesIn, leave, planOf, TestDisk } from './test-disk';

const purge = (disk: TestDisk, purges: Record<string, number>) => (disk.orders = { ...disk.orders, purges });

async function diskWithBoth(plan = planOf(['npm'])) {
  const disk = new TestDisk(plan);
  for (const job of [push(API), pullRequest(API), pullRequest(API, FORK)]) await disk.job(job, leave('npm/token'));
  await disk.job(push(WEB), leave('npm/web'));
  return disk;
}

test("a purge by name or by id takes all of a repository's scopes, once, and no other's", async () => {
  for (const subject of ['example-org/api', '101']) {
    const disk = await diskWithBoth();
    purge(disk, { [subject]: 7 });
    const web = await disk.job(push(WEB), () => eventually(() => fs.readdirSync(disk.path).length === 1, { every: 2 }));
    assert.deepEqual([web.found, web.after.disk.purge, disk.scopes()], [['npm/web'], 7, ['102.default']]);
    const first = await disk.job(push(API), leave('npm/new'));
    assert.deepEqual([first.found, first.job.why], [[], 'Purged']);
    assert.deepEqual((await disk.job(push(API))).found, ['npm/new']);
  }
});

test('an idle runner applies a purge before its job, and says so', async () => {
  const disk = await diskWithBoth();
  const pod = await disk.pod();
  purge(disk, { '101': 1 });
  await pod.started(pullRequest(API));
  assert.deepEqual(filesIn(disk.live), []);
  await eventually(() => appliedIn(pod.seen.log.join('\n')) === 1);
  await pod.end();
});

test('the files of a job that was running are not counted as gone, and no later job gets them', async () => {
  const disk = await diskWithBoth();
  const busy = await disk.job(push(API), () => purge(disk, { '101': 1 }));
  assert.deepEqual([busy.found, busy.after.disk.purge], [['npm/token'], undefined]);
  assert.deepEqual((await disk.job(push(API))).found, []);
});

test('any purge takes the scopes that repositories share, and the folders of release 0.2', async () => {
  const disk = await diskWithBoth(planOf(['npm'], { shared: true }));
  leave('npm/old')(disk.path);
  purge(disk, { 'example-org/other': 1 });
  assert.deepEqual([(await disk.job(push(WEB))).found, fs.existsSync(join(disk.path, 'npm'))], [[], false]);
});

test("a new epoch reaches an idle runner and a clone of the old one, and the source's present epoch is no change", async () => {
  const found = async (epochs: string[]) => {
    const disk = await diskWithBoth();
    const pod = await disk.pod();
    disk.orders = { purges: {}, epochs };
    await pod.started(push(WEB));
    await pod.end();
    return filesIn(disk.live);
  };
  assert.deepEqual(await found(['ci-builds/2']), []);
  assert.deepEqual(await found(['pulls/1+2', 'ci-builds/2']), []);
  assert.deepEqual(await found(['pulls/1', 'ci-builds/1']), ['npm/web']);
});

test("a disk counts as purged though its job's own logs are still in the trash", async () => {
  const disk = await diskWithBoth();
  purge(disk, { '101': 1 });
  const { after } = await disk.job(push(WEB), async (live) => {
    await eventually(() => fs.readdirSync(disk.path).length === 1, { every: 2 });
    leave('npm/_logs/debug-0.log')(live);
  });
  assert.equal(after.disk.purge, 1);
});

test('a scope that is purged before it was tidied is not called damaged', async () => {
  const disk = new TestDisk();
  const files = Array.from({ length: 300 }, (_, index) => `npm/${index}`);
  await disk.job(push(API), leave(...files, 'go/a'), { sidecarLost: true });
  purge(disk, { '101': 1 });
  const { job, after } = await disk.job(push(API));
  assert.deepEqual([job.why, after.drops.map(({ reason }) => reason)], ['Purged', ['Purged']]);
});
