// The program's side of a daemon's restart. test/cache/docker.node.test.ts has daemon.sh, in real pods.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { readNote } from '../../disk/files/notes';
import { API, FORK, pullRequest, push, WEB } from '../support/job-events';
import { filesIn, leave, OWNER, planOf, TestDisk, write } from './test-disk';

const dockerPlan = (more = {}) =>
  planOf([], { dockerd: 'dind', folders: [{ name: 'docker', ...OWNER, daemon: 'dind' }], ...more });

/** Runs a job beside a model of dockerd, which notes each order and the files that it has when it starts. */
async function withDockerd(disk: TestDisk, job, step = (_live: string) => {}) {
  const pod = await disk.pod();
  const orders: string[] = [];
  leave('docker/own.db')(disk.live);
  let last = '';
  const timer = setInterval(() => {
    const order = readNote(join(pod.jobFolder, 'dind.order')).trim();
    if (order === last) return;
    last = order;
    const files = filesIn(join(disk.live, 'docker'));
    orders.push(order.startsWith('start') ? `${order} on ${files.join()}` : order);
    const isUsed = order === 'stop' || files.some((file) => file !== 'own.db');
    write(
      join(pod.notes, 'dind.answer'),
      `${order} ${files.includes('corrupt') && order === 'start' ? 'failed' : isUsed ? 'done' : 'unused'}\n`,
    );
  }, 2);
  await pod.started(job);
  step(disk.live);
  await pod.completed();
  await pod.end();
  clearInterval(timer);
  return { ...pod.seen, orders };
}

test("dockerd is restarted on its scope's store, and on no other", async () => {
  const disk = new TestDisk(dockerPlan());
  assert.deepEqual((await withDockerd(disk, push(API), leave('docker/api'))).orders, ['tidy']);
  await withDockerd(disk, push(WEB), leave('docker/web'));
  const { orders, job } = await withDockerd(disk, push(API));
  assert.deepEqual([orders, job.warm], [['stop', 'start on api,own.db', 'tidy'], true]);
  assert.deepEqual((await withDockerd(disk, pullRequest(API))).orders, ['tidy']);
});

test("a store with only dockerd's own files is not warm, and costs no restart", async () => {
  const disk = new TestDisk(dockerPlan());
  await withDockerd(disk, push());
  const { orders, job } = await withDockerd(disk, push());
  assert.deepEqual([orders, job.warm], [['tidy'], false]);
});

test('a store on which dockerd fails is dropped, and the job gets an empty one', async () => {
  const disk = new TestDisk(dockerPlan());
  await withDockerd(disk, push(), leave('docker/corrupt'));
  const { orders, job } = await withDockerd(disk, push());
  assert.deepEqual([orders, job.why], [['stop', 'start on corrupt,own.db', 'start-empty on ', 'tidy'], 'FolderLost']);
});

test('a store is dropped if another architecture filled it, or a new fsGroup has rewritten it', async () => {
  const CHANGES = {
    OtherMachine: (record: string) => write(record, readNote(record).replace(/"machine":"\w+"/, '"machine":"s390x"')),
    OtherUser: (record: string) => fs.chmodSync(join(record, '../docker'), 0o2775),
  };
  for (const [reason, change] of Object.entries(CHANGES)) {
    const disk = new TestDisk(dockerPlan());
    await withDockerd(disk, push(), leave('docker/image'));
    change(join(disk.live, '.scope.json'));
    const { orders, after } = await withDockerd(disk, push());
    assert.deepEqual([orders, after.drops[0].reason], [['tidy'], reason]);
  }
});

test("a fork's job gets dockerd only as dockerForForks says, whether or not the store is kept", async () => {
  for (const plan of [dockerPlan(), dockerPlan({ folders: [] })]) {
    const { orders, lines } = await withDockerd(new TestDisk(plan), pullRequest(API, FORK));
    assert.deepEqual(orders, ['stop']);
    assert.match(lines[1], /^dockerd is stopped, as this job is a fork's.*AfterJob.DISCARD.*dockerForForks/);
  }
  const allowed = await withDockerd(new TestDisk(dockerPlan({ dockerForForks: true })), pullRequest(API, FORK));
  assert.deepEqual([allowed.orders, allowed.lines.length], [['tidy'], 1]);
});

test("a fork's job does not run beside a dockerd that nothing can stop", async () => {
  for (const [job, mayRun] of [
    [pullRequest(API, FORK), false],
    [pullRequest(API), true],
  ] as const) {
    const pod = await new TestDisk(dockerPlan()).pod();
    await pod.end();
    assert.equal(await pod.started(job), mayRun);
  }
});

test("dockerd is stopped for a fork's job though the hook cannot write its notes", async () => {
  const pod = await new TestDisk(dockerPlan()).pod();
  fs.mkdirSync(join(pod.notes, 'first-job'));
  write(join(pod.notes, 'dind.answer'), 'stop done\n');
  await pod.started(pullRequest(API, FORK));
  await pod.end();
  assert.equal(readNote(join(pod.jobFolder, 'dind.order')), 'stop\n');
});

test("a store with only a daemon's own files is not warm after its sidecar was lost either", async () => {
  const disk = new TestDisk(dockerPlan({ dockerd: undefined }));
  await disk.job(push(), leave('docker/own.db'), { sidecarLost: true });
  const { orders, job } = await withDockerd(disk, push());
  assert.deepEqual([orders, job.warm], [[], false]);
});
