import assert from 'node:assert/strict';
import fs from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { eventually } from '../support/eventually';
import { API, event, FORK, pullRequest, push, WEB } from '../support/job-events';
import { filesIn, fill, leave, planOf, TestDisk, write } from './test-disk';

const repository = (id: number) => ({ ...API, id, full_name: `example-org/r${id}` });

test("two repositories and a fork take turns on a disk, and each finds its own files and no other's", async () => {
  const disk = new TestDisk();
  const jobs = { api: push(API), web: push(WEB), fork: pullRequest(API, FORK) };
  for (const [name, job] of Object.entries(jobs)) {
    const { found, job: report } = await disk.job(job, leave(`npm/${name}`));
    assert.deepEqual([found, report.warm, report.why], [[], false, 'NewScope']);
  }
  for (const [name, job] of Object.entries(jobs)) {
    const { found, job: report } = await disk.job(job);
    assert.deepEqual([found, report.warm, report.folders], [[`npm/${name}`], true, ['npm']]);
  }
});

test("the job's line and the pod's reports say what the job found, and what the disk holds", async () => {
  const disk = new TestDisk();
  const first = await disk.job(push(), fill('go/a', 400));
  await disk.job(push(WEB), fill('npm/a', 800));
  const { lines, job, before, after, summary } = await disk.job(push());

  assert.deepEqual(
    [...first.lines, ...lines],
    [
      'cold cache for example-org/api (default branch): no job of its scope had left files on this disk. Job 1 on this disk.',
      'warm cache for example-org/api (default branch). Found: go. Job 3 on this disk.',
    ],
  );
  const { seconds, bytesBefore, bytes, ...rest } = job;
  assert.deepEqual(JSON.parse(JSON.stringify(rest)), {
    result: 'passed',
    warm: true,
    repository: 'example-org/api',
    scope: 'default',
    run: 3,
    job: 'build',
    folders: ['go'],
  });
  assert.deepEqual(
    [seconds < 60, first.job.bytesBefore, Math.round(bytesBefore / 102_400), Math.round(bytes / 102_400)],
    [true, 0, 4, 4],
  );
  assert.match(summary(), /^Cache: warm for `example-org\/api`\. Its scope now holds about 4\d\d KiB\.\n$/);
  assert.deepEqual([first.before.disk.scopes, first.after.disk.scopes, before.disk.scopes], [0, 1, 2]);
  assert.deepEqual(
    after.repositories.map(({ id, name, bytes, hasDefault }) => [id, name, Math.round(bytes / 102_400), hasDefault]),
    [
      [102, 'example-org/web', 8, true],
      [101, 'example-org/api', 4, true],
    ],
  );
});

test("a pull request starts from a copy of the default branch's files, and writes nothing back", async () => {
  const disk = new TestDisk();
  await disk.job(push(), (live) => {
    write(join(live, 'go/mod/m/a'), 'main');
    fs.symlinkSync('m/a', join(live, 'go/mod/link'));
    fs.utimesSync(join(live, 'go/mod/m'), 1000, 1000);
    fs.chmodSync(join(live, 'go/mod/m'), 0o555);
  });
  const pull = await disk.job(pullRequest(), (live) => {
    const { mode, mtimeMs } = fs.statSync(join(live, 'go/mod/m'));
    assert.deepEqual([mode & 0o777, mtimeMs, fs.readlinkSync(join(live, 'go/mod/link'))], [0o555, 1e6, 'm/a']);
    fs.appendFileSync(join(live, 'go/mod/m/a'), ' changed');
    write(join(live, 'go/new'));
  });
  assert.match(
    pull.lines[0],
    /^warm cache for example-org\/api \(other branches\)\. Copied from the default branch: go\./,
  );

  const main = await disk.job(push(), (live) => {
    assert.equal(fs.readFileSync(join(live, 'go/mod/m/a'), 'utf8'), 'main');
    write(join(live, 'npm/later'));
  });
  assert.deepEqual(main.found, ['go/mod/link', 'go/mod/m/a']);
  assert.deepEqual((await disk.job(push(API, 'other'))).found, ['go/mod/link', 'go/mod/m/a', 'go/new', 'npm/later']);
});

test('a folder for whose copy the disk has no room is left out whole', async () => {
  const disk = new TestDisk();
  await disk.job(push(), (live) => [fill('go/a', 6000), fill('go/b', 6000), leave('npm/a')].map((step) => step(live)));
  assert.deepEqual((await disk.job(pullRequest())).found, ['npm/a']);
  assert.deepEqual((await disk.job(push())).found, ['go/a', 'go/b', 'npm/a']);
});

test('a tag, an untrusted event and a garbled one each run on an empty scope that is thrown away', async () => {
  const disk = new TestDisk();
  await disk.job(push(), leave('npm/main'));
  const garbled = { ...push(), payload: '{"repository":' };
  for (const job of [
    event('push', API, 'refs/tags/v1'),
    event('pull_request_target', API, 'refs/heads/main'),
    garbled,
    { variables: {}, payload: '' },
  ]) {
    const { found, mayRun, job: report } = await disk.job(job, leave('npm/other'));
    assert.deepEqual([found, mayRun, report.why, report.result], [[], true, 'Throwaway', 'passed']);
  }
  assert.deepEqual((await disk.job(push())).found, ['npm/main']);
});

test("on a pool that discards its disks a fork has the default branch's own files, which no later job gets", async () => {
  const disk = new TestDisk();
  let inode: number;
  await disk.job(push(), (live) => (leave('npm/main')(live), (inode = fs.statSync(join(live, 'npm/main')).ino)));
  const { plan } = disk;
  disk.plan = { ...plan, discards: true };
  await disk.job(pullRequest(API, FORK), (live) => {
    assert.equal(fs.statSync(join(live, 'npm/main')).ino, inode);
    write(join(live, 'npm/fork'));
  });
  // As if the pool had since been told to reuse its disks.
  disk.plan = plan;
  assert.deepEqual((await disk.job(push())).found, []);
});

test('no step can name another scope, by running the hook again or by asking serve-cache itself', async () => {
  const disk = new TestDisk();
  await disk.job(push(), leave('npm/main'));
  const pod = await disk.pod();
  const ask = (request: object) => {
    const socket = connect(join(pod.jobFolder, 'serve.sock'));
    socket.write(`${JSON.stringify(request)}\n`);
    return text(socket);
  };
  const ticket = fs.readFileSync(join(pod.notes, 'ticket'), 'utf8');
  await eventually(() => fs.existsSync(join(pod.jobFolder, 'serve.sock')));
  assert.equal(await ask({ ...push(), ticket: '' }), 'refused');

  await pod.started(pullRequest(API, FORK));
  assert.equal(fs.existsSync(join(pod.notes, 'ticket')), false);
  await pod.started(push());
  assert.equal(await ask({ ...push(), ticket }), 'refused');
  assert.deepEqual([filesIn(disk.live), pod.seen.job.scope], [[], 'fork-901']);
  await pod.end();
});

test("a runner that takes a second job fails it, as the first one's files are still mounted", async () => {
  const pod = await new TestDisk().pod();
  await pod.started(push(API));
  await pod.completed();
  assert.equal(await pod.started(push(WEB)), false);
  assert.match(pod.seen.lines.at(-1), /this pod has had a job before/);
});

test('a job whose sidecar is gone runs cold, keeps nothing, and costs its scope nothing', async () => {
  const disk = new TestDisk();
  await disk.job(push(), leave('npm/first'));
  const pod = await disk.pod();
  await eventually(() => fs.existsSync(join(pod.jobFolder, 'serve.sock')));
  await pod.end();
  assert.equal(await pod.started(push()), true);
  leave('npm/second')(disk.live);
  await pod.completed();
  assert.deepEqual([pod.seen.job.why, pod.seen.job.result], ['NoScope', 'passed']);
  assert.deepEqual((await disk.job(push())).found, ['npm/first']);
});

test('a job that is cut short costs only its own scope', async () => {
  const disk = new TestDisk();
  for (const job of [push(API), push(WEB)]) await disk.job(job, leave('npm/a'));
  assert.equal((await disk.job(push(API), leave('go/torn'), { cutShort: true })).job.result, 'started');
  const next = await disk.job(push(API));
  assert.deepEqual([next.found, next.job.why], [[], 'CutShort']);
  assert.deepEqual(next.before.drops, [{ reason: 'CutShort', repository: 'example-org/api', count: 1 }]);
  assert.equal((await disk.job(push(WEB))).job.warm, true);
});

test("empty folders and a tool's own bookkeeping are not warm", async () => {
  const disk = new TestDisk();
  await disk.job(push(), (live) => {
    fs.mkdirSync(join(live, 'go/build/00'), { recursive: true });
    leave('go/build/README', 'go/build/trim.txt', 'npm/_update-notifier-last-checked')(live);
  });
  const { job, before } = await disk.job(push());
  assert.deepEqual([job.warm, job.folders, before.disk.scopes], [false, [], 0]);
});

test('a job that has lost one folder is cold, and still gets the others', async () => {
  const disk = new TestDisk();
  await disk.job(push(), leave('npm/a', 'go/a'));
  await (await disk.pod()).end();
  const go = join(disk.path, '.warmfleet/scopes/101.default/go');
  fs.rmSync(go, { recursive: true });
  fs.symlinkSync('/etc', go);
  const { found, job, lines, after } = await disk.job(push());
  assert.deepEqual([found, job.warm, job.why, after.drops[0].reason], [['npm/a'], false, 'FolderLost', 'Damaged']);
  assert.match(lines[0], /^cold cache .* Found: npm\. Lost: go\./);
  assert.equal((await disk.job(push())).job.warm, true);
});

test('a fleet leaves alone the folders that only another fleet keeps', async () => {
  const disk = new TestDisk();
  await disk.job(push(), leave('npm/a', 'go/a'));
  disk.plan = planOf(['npm']);
  assert.deepEqual((await disk.job(push())).found, ['npm/a']);
  disk.plan = planOf(['go']);
  assert.deepEqual((await disk.job(push())).found, ['go/a']);
});

test('a full disk drops the scope that was used longest ago, and no more', async () => {
  const disk = new TestDisk();
  for (const id of [1, 2, 3]) await disk.job(push(repository(id)), fill('go/a', 5000));
  await disk.job(push(repository(1)));
  await disk.job(push(repository(4)), fill('go/a', 3000), { sidecarLost: true });
  const { job, before } = await disk.job(push(repository(2)));
  assert.deepEqual([job.why, before.drops], ['Evicted', [{ reason: 'Full', repository: 'example-org/r2', count: 1 }]]);
  assert.deepEqual(disk.scopes(), ['1.default', '2.default', '3.default', '4.default']);
  assert.equal((await disk.job(push(repository(3)))).job.warm, true);
});

test('other scopes make way while a job fills the disk', async () => {
  const disk = new TestDisk();
  for (const id of [1, 2]) await disk.job(push(repository(id)), fill('go/a', 7000));
  const { after } = await disk.job(push(repository(3)), async (live) => {
    fill('go/a', 5000)(live);
    await eventually(() => !disk.scopes().includes('1.default') && fs.readdirSync(disk.path).length === 1);
  });
  assert.deepEqual(after.drops, [{ reason: 'Full', repository: 'example-org/r1', count: 1 }]);
  assert.deepEqual(
    after.repositories.map(({ id, bytes }) => [id, Math.round(bytes / 1_024_000)]),
    [
      [2, 7],
      [3, 5],
    ],
  );
});

test('a fork pushes out only forks, and at last itself', async () => {
  const disk = new TestDisk();
  await disk.job(push(), fill('go/a', 9000));
  await disk.job(pullRequest(API, repository(1)), fill('go/a', 2000));
  await disk.job(pullRequest(API, repository(2)), async (live) => {
    fill('go/a', 9000)(live);
    await eventually(() => !disk.scopes().includes('101.fork-1') && fs.readdirSync(disk.path).length === 1);
  });
  assert.equal((await disk.job(push())).job.warm, true);
  assert.deepEqual(disk.scopes(), ['101.default']);
});

test('a scope that is too large by itself goes alone, by bytes or by inodes', async () => {
  const manyFiles = leave(...Array.from({ length: 350 }, (_, index) => `go/${index}`));
  for (const step of [fill('go/a', 17_500), manyFiles]) {
    const disk = new TestDisk(undefined, { inodes: 400 });
    await disk.job(push(WEB), leave('npm/a'));
    await disk.job(push(API), step, { sidecarLost: true });
    assert.equal((await disk.job(push(WEB))).job.warm, true);
    assert.deepEqual(disk.scopes(), ['102.default']);
  }
});

test("a branch that fills the disk, and leaves no size on record, does not cost the default branch's scope", async () => {
  const disk = new TestDisk();
  await disk.job(push(), leave('npm/a'));
  const { summary } = await disk.job(pullRequest(), fill('go/a', 17_500), { sidecarLost: true });
  assert.match(summary(), /What this job wrote is kept/);
  assert.deepEqual((await disk.job(push())).found, ['npm/a']);
  assert.deepEqual(disk.scopes(), ['101.default']);
});

test('a scope that has filled the disk goes alone, though the trash hides that at first', async () => {
  const disk = new TestDisk();
  await disk.job(push(WEB), leave('npm/a'));
  await disk.job(push(API), fill('go/a', 19_000), { sidecarLost: true });
  for (let index = 0; index < 700; index++) write(join(disk.path, `.trash-old/${index}`), '');
  assert.deepEqual((await disk.job(push(WEB))).found, ['npm/a']);
  assert.deepEqual(disk.scopes(), ['102.default']);
});

test('no second job waits for a copy that took too long, and the other folders are copied then', async (t) => {
  const disk = new TestDisk();
  await disk.job(push(), leave('npm/slow/a', 'go/a'));
  const [now, { mkdir }] = [performance.now.bind(performance), fs.promises];
  let waited = 0;
  t.mock.method(performance, 'now', () => now() + waited);
  t.mock.method(fs.promises, 'mkdir', (path) => ((waited += String(path).endsWith('/slow') ? 21_000 : 0), mkdir(path)));
  assert.deepEqual((await disk.job(pullRequest())).found, []);
  assert.deepEqual([(await disk.job(pullRequest())).found, waited], [['go/a'], 21_000]);
});

test("a copy that was given up adds nothing to its scope's size", async () => {
  const disk = new TestDisk();
  await disk.job(push(), (live) => ['a', 'b', 'c', 'd'].map((name) => fill(`go/${name}`, 3000)(live)));
  assert.ok((await disk.job(pullRequest(), leave('npm/a'))).job.bytes < 100_000);
});
