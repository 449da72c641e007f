// The Git store, under the commands that actions/checkout runs.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { scratchFolder } from '../support/processes';
import { TestJob } from './test-job';

const sh = (cwd: string, script: string) => execFileSync('sh', ['-ec', script], { cwd, encoding: 'utf8' }).trim();

function setUp() {
  const [job, origin] = [new TestJob([]), scratchFolder()];
  const commit = (count: number) =>
    sh(
      origin,
      `for n in $(seq ${count}); do date +%N >file; git add .; git -c user.name=a -c user.email=a@b commit -qm $n; done`,
    );
  sh(origin, 'git init -q -b main; head -c 300000 /dev/urandom >large');
  commit(6);
  const store = join(job.top, 'cache/git/101.git');
  const sent = join(job.top, 'sent');

  async function checkOut(depth: number, inputs = {}, env = {}) {
    fs.rmSync(job.workspace, { recursive: true });
    fs.mkdirSync(job.workspace);
    const main = `cd ${job.workspace}; rm -rf * ${sent}; git init -q; git remote add origin file://${origin}
      GIT_TRACE_PACKFILE=${sent} git fetch --no-tags ${depth ? `--depth=${depth}` : '$(test ! -e .git/shallow || echo --unshallow)'} origin
      git checkout -f -B main origin/main`;
    const all = { repository: 'Example-Org/api', 'fetch-depth': String(depth), ...inputs };
    const { statuses, lines } = await job.step('actions/checkout', all, env, { main });
    assert.equal(statuses[0], 0);
    const state =
      'git fsck --unreachable 2>&1; git log --format=%H; git for-each-ref; cat .git/shallow 2>&1; ls .git .git/objects/info/alternates 2>&1 || true';
    return {
      state: sh(job.workspace, `set +e; ${state}`),
      isSmall: (fs.statSync(sent, { throwIfNoEntry: false })?.size ?? 0) < 100_000,
      lines,
    };
  }
  const without = async (depth: number) => (await checkOut(depth, {}, { WARMFLEET_ADAPT: 'false' })).state;
  return { job, origin, store, commit, checkOut, without };
}

test('every depth after every other gives the repository that it gives without a store, for a small fetch', async () => {
  const { origin, store, commit, checkOut, without } = setUp();
  assert.equal((await checkOut(1)).isSmall, false);
  for (const [index, depth] of [1, 3, 1, 0, 0, 1, 3, 0].entries()) {
    if (index === 2) sh(origin, 'git reset -q --hard HEAD~1');
    commit(index % 3);
    const { state, isSmall, lines } = await checkOut(depth);
    assert.equal(state, await without(depth), `checkout ${index}`);
    assert.equal(lines.length, 1, lines.join('\n'));
    // To deepen a shallow store, the server may send its files again.
    if (depth === 1 || index > 3) assert.ok(isSmall, `checkout ${index}`);
    assert.ok(fs.existsSync(store));
  }
});

for (const [what, damage] of Object.entries({
  'a pack with wrong bytes':
    'for pack in objects/pack/*.pack; do chmod u+w $pack; dd if=/dev/zero of=$pack bs=1k seek=100 count=1 conv=notrunc 2>&1; done',
  'no objects': 'rm -r objects',
  'no record of where its history ends': 'rm shallow',
  'a lock': 'touch refs/last.lock shallow.lock',
})) {
  test(`a store with ${what} costs one cold checkout`, async () => {
    const { store, commit, checkOut, without } = setUp();
    await checkOut(1);
    sh(store, damage);
    commit(1);
    assert.equal((await checkOut(0)).state, await without(0));
    await checkOut(0);
    commit(1);
    assert.ok((await checkOut(0)).isSmall);
  });
}

test('another repository, submodules and a partial clone get no store', async () => {
  const { store, checkOut } = setUp();
  for (const inputs of [
    { repository: 'example-org/web' },
    { submodules: 'recursive' },
    { filter: 'blob:none' },
    { 'sparse-checkout': 'a' },
    { 'fetch-tags': 'true' },
  ]) {
    assert.deepEqual((await checkOut(1, inputs)).lines, []);
  }
  assert.ok(!fs.existsSync(store));
});

test('a checkout that fails by itself still fails', async () => {
  const { job, checkOut } = setUp();
  await checkOut(1);
  const { statuses } = await job.step(
    'actions/checkout',
    { repository: 'example-org/api', path: 'b' },
    {},
    { main: 'exit 7' },
  );
  assert.equal(statuses[0], 7);
});
