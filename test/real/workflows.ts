// Workflows as people write them, with the real actions, on a fleet whose cache is `{ pool }`.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { afterEach, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { CacheFolder, CacheScope } from '../../constructs';
import { WEB } from '../support/job-events';
import { ownedFolder, SandboxDisk } from './support/sandbox';
import { go, gradle, node, rust } from './support/workflow/projects';
import { Repository } from './support/workflow/repository';

const blankDisk = () => new SandboxDisk({});
const OFFLINE = { online: false };

// Jobs block the event loop, on which the reporter prints.
afterEach(() => sleep(10));

test('setup-go moves no archive on a warm disk, and still restores one on a blank disk', () => {
  const [repository, disk] = [new Repository(go()), blankDisk()];
  assert.ok(repository.run('test', disk).saved > 0);
  repository.commit();
  for (const job of ['test', 'vet']) {
    const { restored, saved, output } = repository.run(job, disk, OFFLINE);
    assert.deepEqual([restored, saved], [0, 0]);
    assert.doesNotMatch(output, /Cannot open|go: downloading/);
    assert.match(output, /^warmfleet: Go's folder is warm/m);
  }
  const blank = repository.run('test', blankDisk(), OFFLINE);
  assert.ok(blank.restored > 0);
  assert.doesNotMatch(blank.output, /Cannot open/);

  const switchedOff = { ...repository.jobs.test, env: { WARMFLEET_ADAPT: 'false' } };
  assert.ok(repository.run(switchedOff, disk, OFFLINE).restored > 0);
});

test("Playwright finds its browser after a runner without warmfleet, and a job's results still reach the next", () => {
  const [repository, disk] = [new Repository(node()), blankDisk()];
  assert.ok(repository.run('test', ownedFolder()).downloaded > 0);
  repository.commit();
  const blank = repository.run('test', disk);
  assert.deepEqual([blank.downloaded, blank.restored > 0], [0, true]);

  repository.commit();
  const warm = repository.run('test', disk, OFFLINE);
  assert.deepEqual([warm.downloaded, warm.restored], [0, 0]);
  assert.ok(warm.saved < 1000, 'only dist/ is saved');
  repository.run('deploy', blankDisk(), OFFLINE);
});

test("actions/cache on a tool's usual path shares its entries with runners without warmfleet", () => {
  const repository = new Repository(go());
  const job = (key: string, run: string) => ({
    steps: [
      { uses: 'actions/checkout@v7' },
      { uses: 'actions/cache@v5', with: { path: '~/go/pkg/mod', key } },
      { run },
    ],
  });
  const [download, check] = ['go mod download', 'GOPROXY=off go mod download'];
  const disk = blankDisk();
  repository.run(job('theirs', download), ownedFolder());
  repository.run(job('theirs', check), disk);
  assert.equal(repository.run(job('theirs', check), disk).restored, 0);
  repository.run(job('ours', download), blankDisk());
  repository.run(job('ours', check), ownedFolder());
});

test("rust-cache brings target/ back from the disk's copy, and deletes no other repository's crates even in a shared scope", () => {
  const disk = new SandboxDisk({}, undefined, { scope: CacheScope.POOL });
  const [repository, other] = [new Repository(rust('itoa@1')), new Repository(rust('hex@0.4'), WEB)];
  const fetch = (flag = '') => ({ steps: [{ uses: 'actions/checkout@v7' }, { run: `cargo fetch ${flag}` }] });
  other.run(fetch(), disk);
  assert.match(repository.run('test', disk).output, /Compiling.* itoa/);
  repository.commit();
  const restoredOn = (machine: SandboxDisk) => {
    const { output, restored } = repository.run('test', machine);
    assert.doesNotMatch(output, /Compiling.* itoa|that was not finished/);
    return restored > 0;
  };
  const second = blankDisk();
  assert.deepEqual([disk, disk, second, second].map(restoredOn), [true, false, true, false]);
  other.run(fetch('--offline'), disk, OFFLINE);

  repository.commit('cargo add hex@0.4; cargo generate-lockfile');
  assert.ok(repository.run('test', disk).saved > 0);
  assert.deepEqual([disk, disk].map(restoredOn), [true, false]);
});

test('Gradle downloads nothing on a warm disk, which restores nothing, or on a blank one, which does', () => {
  const [repository, disk] = [new Repository(gradle()), blankDisk()];
  assert.ok(repository.run('test', disk).saved > 0);
  repository.commit();
  const warm = repository.run('test', disk, OFFLINE);
  assert.deepEqual([warm.restored, warm.saved], [0, 0]);
  assert.ok(repository.run('test', blankDisk(), OFFLINE).restored > 0);
});

test('checkout fetches only what is new, has the same history at every depth, and outlives a damaged store', () => {
  const files = 'head -c 2M /dev/urandom > large';
  const repository = new Repository({ workflow: 'go.yaml', files, change: 'echo $RANDOM >> small' });
  const disk = new SandboxDisk({ alsoKeep: [CacheFolder.GIT] });
  const run =
    'git fsck; test ! -e .git/objects/info/alternates; echo history: $(git log --format=%h; git for-each-ref)';
  function checkOut(depth: number) {
    repository.commit();
    const job = { steps: [{ uses: 'actions/checkout@v7', with: { 'fetch-depth': depth } }, { run }] };
    const [ours, plain] = [repository.run(job, disk), repository.run(job)];
    assert.equal(ours.output.match(/^history: .*/m)[0], plain.output.match(/^history: .*/m)[0]);
    assert.doesNotMatch(ours.output, /^::error/m);
    return ours.git;
  }
  for (let count = 0; count < 4; count++) repository.commit();
  assert.ok(checkOut(1) > 2e6);
  assert.ok(checkOut(1) < 1e4);
  for (const depth of [3, 0]) checkOut(depth);
  for (const depth of [0, 1, 3, 0]) assert.ok(checkOut(depth) < 1e4, `depth ${depth}`);

  execFileSync('find', [disk.path, '-name', '*.pack', '-size', '+1000k', '-exec', 'truncate', '-s', '1M', '{}', '+']);
  assert.ok(checkOut(1) > 2e6);
  assert.ok(checkOut(1) < 1e4);
});
