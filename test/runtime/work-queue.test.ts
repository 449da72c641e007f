import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { setImmediate as settle } from 'node:timers/promises';
import { ApiError, backoff } from '../../controller/kube/errors';
import { SystemClock } from '../../controller/kube/clock';
import { endpoints } from '../../controller/kube/endpoints';
import { wait } from '../../controller/kube/requeue';
import { Runtime } from '../../controller/kube/runtime';
import { WorkQueue } from '../../controller/kube/work-queue';

const log = { debug() {}, info() {}, warn() {}, error() {} };

/** A queue whose reconciles end when the test says so, on a clock that the test moves. */
function controlled(t, workers = 1) {
  let now = 0;
  t.mock.timers.enable({ apis: ['setTimeout', 'Date'] });
  t.mock.method(performance, 'now', () => now);
  const calls = [];
  const reconcile = (key) =>
    new Promise((resolve, reject) => calls.push({ key, resolve: (result = wait()) => resolve(result), reject }));
  const queue = new WorkQueue({
    name: 'test',
    reconcile,
    workers,
    longestBackoff: 30_000,
    log,
    clock: new SystemClock(),
  });
  queue.start();
  const keys = () => settle().then(() => calls.map(({ key }) => key));
  const pass = async (milliseconds) => {
    await settle();
    now += milliseconds;
    t.mock.timers.tick(milliseconds);
  };
  return { queue, calls, keys, pass };
}

test('no more keys than workers are worked on at once, in order of arrival', async (t) => {
  const { queue, calls, keys } = controlled(t, 2);
  for (const key of ['a', 'b', 'c', 'c', 'd']) queue.add(key);
  assert.deepEqual(await keys(), ['a', 'b']);
  assert.equal(queue.depth, 2);
  calls[1].resolve();
  assert.deepEqual(await keys(), ['a', 'b', 'c']);
});

test('a key added while it is worked on is looked at once more, afterwards', async (t) => {
  const { queue, calls, keys } = controlled(t, 4);
  for (let i = 0; i < 3; i++) queue.add('a');
  assert.deepEqual(await keys(), ['a']);
  calls[0].resolve();
  assert.deepEqual(await keys(), ['a', 'a']);
  calls[1].resolve();
  assert.deepEqual(await keys(), ['a', 'a']);
});

test('a key comes back when its reconcile asks, even a month later', async (t) => {
  const { queue, calls, keys, pass } = controlled(t);
  const day = 24 * 3_600_000;
  queue.add('a');
  await keys();
  calls[0].resolve(wait(30 * day));
  await pass(day - 1);
  assert.deepEqual(await keys(), ['a']);
  await pass(29 * day);
  assert.deepEqual(await keys(), ['a', 'a']);
});

test('a failing key is retried, and holds up no other', async (t) => {
  const { queue, calls, keys, pass } = controlled(t);
  queue.add('bad');
  queue.add('good');
  await keys();
  calls[0].reject(new Error('boom'));
  assert.deepEqual(await keys(), ['bad', 'good']);
  assert.equal(queue.failing, 1);
  calls[1].resolve();
  await pass(50);
  assert.deepEqual(await keys(), ['bad', 'good', 'bad']);
  calls[2].resolve();
  await keys();
  assert.equal(queue.failing, 0);
});

test('backoff doubles up to its cap', () => {
  for (const [failures, most] of [
    [1, 50],
    [2, 100],
    [5, 800],
    [40, 30_000],
    [5000, 30_000],
  ]) {
    const delay = backoff(failures, 30_000, new Error('boom'));
    assert.ok(delay >= most / 2 && delay <= most, `${delay} ms after ${failures} failures`);
  }
});

test('Retry-After is kept, whatever events arrive meanwhile', async (t) => {
  const { queue, calls, keys, pass } = controlled(t);
  queue.add('a');
  await keys();
  queue.add('a');
  calls[0].reject(new ApiError(429, 'slow down', 3000));
  await pass(2999);
  queue.add('a');
  assert.deepEqual(await keys(), ['a']);
  await pass(1);
  assert.deepEqual(await keys(), ['a', 'a']);
});

test('stopping waits for the work under way and starts no more', async (t) => {
  const { queue, calls, keys } = controlled(t);
  queue.add('a');
  queue.add('b');
  let stopped = false;
  void queue.stop().then(() => (stopped = true));
  await keys();
  assert.equal(stopped, false);
  calls[0].resolve();
  assert.deepEqual(await keys(), ['a']);
  assert.equal(stopped, true);
});

test('liveness fails once a reconcile has hung for five minutes', async (t) => {
  const runtime = new Runtime({ log, workers: 1 });
  const server = endpoints(runtime).listen(0, '127.0.0.1');
  t.after(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const healthz = () => fetch(`http://127.0.0.1:${server.address().port}/healthz`);
  const queue = runtime.queue(
    'volumes',
    () => new Promise(() => {}),
    () => [],
  );
  queue.start();
  queue.add('a');
  assert.equal((await healthz()).status, 200);

  const later = performance.now() + 5 * 60_000 + 1;
  t.mock.method(performance, 'now', () => later);
  const answer = await healthz();
  assert.deepEqual([answer.status, await answer.text()], [500, 'the volumes queue is stuck\n']);
});
