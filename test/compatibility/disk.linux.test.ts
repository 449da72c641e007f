import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { prepareWorkspace } from '../../disk/workspace';
import { planOf, TestDisk, write } from '../disk/test-disk';
import { API, event, FORK, pullRequest, push, WEB } from '../support/job-events';

function storedDisk() {
  const disk = new TestDisk(planOf(['npm']));
  const files: Record<string, string> = parse(readFileSync(`${__dirname}/fixtures/disk-0.3.yaml`, 'utf8'));
  for (const [path, text] of Object.entries(files)) {
    if (path.endsWith('/')) mkdirSync(join(disk.path, path));
    else write(join(disk.path, path), text);
  }
  return disk;
}

test('each job finds its own scope on a disk of release 0.3, and the history carries on', async () => {
  const disk = storedDisk();
  disk.orders = { purges: { 'example-org/web': 1 }, epochs: ['ci-builds/1'] };
  const jobs = {
    default: push(API),
    branches: pullRequest(API),
    protected: push(API, 'release', { GITHUB_REF_PROTECTED: 'true' }),
    queue: event('merge_group', API, 'refs/heads/gh-readonly-queue/main/pr-8'),
    fork: pullRequest(API, FORK),
    'other-server': push(API, 'main', { GITHUB_SERVER_URL: 'https://github.example.com' }),
  };
  for (const [name, each] of Object.entries(jobs)) {
    const { found, job } = await disk.job(each);
    assert.deepEqual([found, job.warm], [[`npm/${name}`], true]);
  }
  assert.match((await disk.job(push(WEB))).lines[0], /were purged.* Job 15 on this disk/);

  const source = { repository: 'https://git.example/example-org/app.git', branch: 'feature', defaultBranch: 'main' };
  await prepareWorkspace(disk.path, disk.plan, source, () => {});
  assert.deepEqual(readdirSync(join(disk.path, 'npm')), ['tekton']);
});

test('its scopes go for a later purge or a new epoch, and not for a purge that came before them', async () => {
  const found = async (purge: number, epoch: string) => {
    const disk = storedDisk();
    disk.orders = { purges: { 'example-org/api': purge }, epochs: [`ci-builds/${epoch}`] };
    return (await disk.job(push(API))).found;
  };
  assert.deepEqual([await found(1, '1'), await found(2, '1'), await found(1, '2')], [['npm/default'], [], []]);
});
