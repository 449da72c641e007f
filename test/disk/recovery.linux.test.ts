import fc from 'fast-check';
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { eventually } from '../support/eventually';
import { API, FORK, pullRequest, push, WEB } from '../support/job-events';
import { scratchFolder } from '../support/processes';
import { filesIn, fill, leave, planOf, TestDisk, write } from './test-disk';

const isEmptied = (disk: TestDisk) => () =>
  eventually(() => fs.readdirSync(disk.path).every((name) => !name.startsWith('.trash-')), { every: 2 });

/** Once `left` changes have been made to the disk, no further one is, as if the pod had been killed. */
const power = { disk: '', left: Infinity };
for (const [module, names] of [
  [fs, ['renameSync', 'mkdirSync', 'rmdirSync', 'rmSync', 'unlinkSync', 'writeFileSync']],
  [fs.promises, ['copyFile', 'mkdir']],
] as const) {
  for (const name of names) {
    const real = module[name];
    module[name] = (path, ...rest) => {
      const isOnDisk = String(path).startsWith(power.disk) || String(path).startsWith('/proc/');
      if (power.disk !== '' && isOnDisk && power.left-- <= 0) throw new Error('killed');
      return real(path, ...rest);
    };
  }
}

const JOBS = { api: push(API), pull: pullRequest(API), web: push(WEB), fork: pullRequest(API, FORK) };
const MAY_READ = { api: ['api'], pull: ['api', 'pull'], web: ['web'], fork: ['fork'] };
const filesOf = (name: string) =>
  ['npm', 'go'].flatMap((folder) => ['a', 'b/c'].map((file) => `${folder}/${name}-${file}`));

test("a pod that is killed at any step costs at most one scope, and no job finds half a folder or another's file", async () => {
  const name = fc.constantFrom(...Object.keys(JOBS));
  let kills = 0;
  await fc.assert(
    fc.asyncProperty(name, fc.boolean(), async (killed, isFull) => {
      const before = new TestDisk();
      await before.job(JOBS.web, (live) => (leave(...filesOf('web'))(live), fill('go/web-big', 9000)(live)));
      const last = (live: string) => (leave(...filesOf('api'))(live), fill('go/api-big', isFull ? 8500 : 1)(live));
      await before.job(JOBS.api, last, { sidecarLost: true });
      for (let step = 0, wasKilled = true; wasKilled; step++, kills++) {
        const disk = new TestDisk();
        fs.cpSync(before.path, disk.path, { recursive: true });
        Object.assign(power, { disk: disk.path, left: step });
        await disk.job(JOBS[killed], leave(...filesOf(killed))).catch(() => {});
        wasKilled = power.left < 0;
        power.disk = '';

        for (const reader of new Set([killed, 'api', 'web'])) {
          const { found, mayRun, job } = await disk.job(JOBS[reader], isEmptied(disk), { cutShort: true });
          const where = `${reader} found ${found.join()} after ${killed} was killed at step ${step}`;
          assert.ok(mayRun && job.why !== 'NoScope', where);
          for (const [folder, writer] of found.map((path) => path.split(/[/-]/))) {
            assert.ok(MAY_READ[reader].includes(writer), where);
            assert.ok(
              filesOf(writer).every((file) => !file.startsWith(folder) || found.includes(file)),
              where,
            );
          }
          if (reader !== killed && !(reader === 'web' && isFull)) assert.equal(job.warm, true, where);
        }
        fs.rmSync(disk.path, { recursive: true });
      }
    }),
    {
      numRuns: 3,
      endOnFailure: true,
      examples: [
        ['pull', false],
        ['api', true],
      ],
    },
  );
  assert.ok(kills > 90, `only ${kills} steps were tried`);
});

test('whatever is in the place of any part of the disk, the next job runs, and nothing outside is touched', async () => {
  const outside = scratchFolder();
  leave('npm/a', 'live/npm/a', 'scopes/101.default/npm/a')(outside);
  const untouched = filesIn(outside);
  const LITTER = {
    link: (path: string) => fs.symlinkSync(outside, path),
    pipe: (path: string) => execFileSync('mkfifo', [path]),
    folder: (path: string) => write(join(path, 'x')),
    garbled: (path: string) => write(path, '{"id":"../../x","jobs":-1,"losses":[null],"folders":[".."]}'),
    huge: (path: string) => (write(path, '['.repeat(100_000)), fs.truncateSync(path, 2 ** 40)),
  };
  const parts = [
    '',
    'live',
    'live/npm',
    'live/.notes',
    'live/.notes/unsynced',
    'live/.scope.json',
    'history.json',
    'history.json.new',
    'scopes',
    'scopes/101.default',
    'scopes/102.default/npm',
    'scopes/102.default/.scope.json',
    '../warmfleet',
    '../.trash-x',
  ];
  const before = new TestDisk();
  for (const job of [push(WEB), push(API)]) await before.job(job, leave('npm/own'));
  for (const part of parts) {
    for (const [kind, litter] of Object.entries(LITTER)) {
      const disk = new TestDisk();
      fs.cpSync(before.path, disk.path, { recursive: true });
      const path = join(disk.path, '.warmfleet', part);
      fs.rmSync(path, { recursive: true, force: true });
      litter(path);
      const { mayRun, found } = await disk.job(part.includes('102') ? push(WEB) : push(API), leave('npm/new'));
      assert.ok(mayRun && !found.includes('npm/a'), `${kind} at ${part}`);
      assert.ok(
        (await disk.job(part.includes('102') ? push(WEB) : push(API), undefined, { cutShort: true })).found.includes(
          'npm/new',
        ),
        `${kind} at ${part}`,
      );
      assert.deepEqual(filesIn(outside), untouched);
    }
  }
});

test('odd names, links and locked folders are kept, copied and deleted like any others', async () => {
  const outside = scratchFolder();
  leave('a.lastUpdated')(outside);
  const disk = new TestDisk(planOf(['maven']));
  const odd = Buffer.concat([Buffer.from(`${disk.live}/maven/-rf \n`), Buffer.from([0xff, 0xfe])]);
  await disk.job(push(), (live) => {
    fs.mkdirSync(odd);
    fs.writeFileSync(Buffer.concat([odd, Buffer.from('/a')]), 'odd');
    fs.chmodSync(odd, 0o500);
    fs.symlinkSync(outside, join(live, 'maven/out'));
  });
  for (const job of [pullRequest(), push()]) {
    const pod = await disk.pod();
    await pod.started(job);
    assert.equal(fs.readFileSync(Buffer.concat([odd, Buffer.from('/a')]), 'utf8'), 'odd');
    await pod.end();
  }
  assert.equal((await disk.job(push(), isEmptied(disk))).after.disk.stuck, undefined);
  assert.deepEqual(filesIn(outside), ['a.lastUpdated']);
});

test('a folder that is nested deeper than any path is dropped and deleted', async () => {
  const disk = new TestDisk();
  const nest = 'p=$(printf "folder/%.0s" $(seq 100)); for i in $(seq 8); do mkdir -p $p; cd -P $p; done; touch a';
  await disk.job(
    push(),
    (live) => (leave('npm/a')(live), execFileSync('bash', ['-c', nest], { cwd: join(live, 'go') })),
  );
  const { found, job, after } = await disk.job(push(), isEmptied(disk));
  assert.deepEqual([found, job.why, after.disk.stuck], [['npm/a'], 'FolderLost', undefined]);
});

test('a disk with a file that cannot be deleted says so, and loses no other scope for it', async (t) => {
  const disk = new TestDisk();
  await disk.job(push(WEB), leave('npm/a'));
  await disk.job(push(API), fill('go/immutable', 17_100), { sidecarLost: true });
  const { unlinkSync } = fs;
  t.mock.method(fs, 'unlinkSync', (path) => {
    if (String(path).endsWith('immutable')) throw new Error('EPERM');
    unlinkSync(path);
  });
  const { after, job } = await disk.job(push(WEB));
  assert.deepEqual([after.disk.stuck, job.warm], [true, true]);
});
