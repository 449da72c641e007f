// `warmfleet status` and `purge`, on the records that the real controller leaves. test/cache/disk.node.test.ts has the pods' part.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { runPurge } from '../../bin/purge';
import { runStatus } from '../../bin/status';
import { formatReport } from '../../lib/api/job-report';
import { eventually } from '../support/eventually';
import { podStatus, startJob } from '../support/pools';
import {
  changePool,
  cluster,
  controller,
  isDeleted,
  reaches,
  readyPool,
  scenario,
  useCluster,
  volumeOf,
} from './harness';

useCluster();

const GIB = 2 ** 30;

/** `lines` has what the command has said so far. */
function run(command, ...args: string[]) {
  const lines: string[] = [];
  const output = { log: (text: string) => lines.push(text), error: (text: string) => lines.push(text) };
  const ended = command([`--kubeconfig=${cluster.kubeconfig}`, ...args], output).catch(
    (error) => (lines.push(error.message), 2),
  );
  return Object.assign(
    ended.then((code) => ({ code, text: lines.join('\n') })),
    { lines },
  );
}

/** Runs a job whose containers report as real ones do, and resolves to its volume once that is idle. */
async function job(pool: string, name: string, record, purge = 0) {
  const { key, volume, force } = await startJob(cluster, pool, { runs: false, gated: true });
  const disk = { usedBytes: GIB / 2, freeBytes: GIB / 2, scopes: 1, keptBytes: GIB / 2, purge };
  const repositories = [{ id: 101, name, bytes: GIB / 2, lastUsed: Math.floor(Date.now() / 1000), hasDefault: true }];
  const status = podStatus({ prepare: 'warm', job: 'passed' });
  const [[prepare], [runner]] = [status.initContainerStatuses, status.containerStatuses];
  const ended = (report) => ({
    terminated: { exitCode: 0, message: formatReport(report), finishedAt: new Date().toISOString() },
  });
  prepare.state = ended({ disk });
  runner.state = ended({
    job: {
      result: 'passed',
      repository: name,
      scope: 'default',
      job: 'build',
      seconds: 580,
      bytesBefore: 0,
      bytes: GIB / 2,
      ...record,
    },
  });
  const drops = [{ reason: 'Full', count: 1, repository: 'example-org/old' }];
  status.containerStatuses.push({ ...runner, name: 'serve-cache', state: ended({ disk, drops, repositories }) });
  await cluster.patch('Pod', key, { status });
  await force();
  await reaches(volume, 'Available');
  return volume;
}

describe('the commands', { concurrency: true }, () => {
  scenario(
    "each job is in the controller's log and metrics, and the last ten on its volume, where status finds them",
    async (pool) => {
      await readyPool(pool, { placement: 'WarmestFirst' });
      const name = 'example-org/api';
      const volume = await job(pool, name, { run: 1, warm: false, why: 'NewScope' });
      for (let id = 2; id < 11; id++) await job(pool, name, { run: id, warm: true });
      await job(pool, name, { run: 4242, warm: false, why: 'Evicted' });

      const { text } = await run(runStatus, pool);
      assert.match(text, /: Ready\. 1 disk: 1 idle\. 1\.0 GiB paid for, 512 MiB used\./);
      assert.match(text, /^example-org\/api +1 +512 MiB +512 MiB +10 +90% +1 +\d+ min ago$/m);
      const row = new RegExp(
        `^${name} +4242 +build +default +${volume} +cold \\(Evicted\\) +\\S+ +9m40s +0 B -> 512 MiB +passed$`,
        'm',
      );
      assert.match((await run(runStatus, '--run=4242')).text, row);
      const { pools } = JSON.parse((await run(runStatus, `--disk=${volume}`, '--format=json')).text);
      assert.deepEqual(
        pools[0].jobs.map((each) => each.run).sort((a, b) => a - b),
        [2, 3, 4, 5, 6, 7, 8, 9, 10, 4242],
      );
      for (const args of [[pool, '--run=1'], ['no-such-pool'], ['--repo=example-org/none']])
        assert.equal((await run(runStatus, ...args)).code, 1);

      assert.equal(
        await controller.metric('warmfleet_repository_jobs_total', { pool, repository: name, start: 'warm' }),
        9,
      );
      assert.equal(await controller.metric('warmfleet_repository_bytes', { pool, repository: name }), GIB / 2);
      assert.equal(await controller.metric('warmfleet_drops_total', { pool, reason: 'Full' }), 11);
      assert.equal(controller.logs.filter(({ disk, repository }) => disk === volume && repository === name).length, 11);
    },
  );

  scenario(
    'a purge changes nothing until it is confirmed, and --wait ends when a pod has reported the files gone',
    async (pool) => {
      await readyPool(pool, { placement: 'WarmestFirst' });
      const name = 'example-org/leaky';
      const volume = await job(pool, name, {});
      const list = () => cluster.get('ConfigMap', `${pool}/warmfleet-purges-${pool}`);
      const purge = (...args: string[]) => run(runPurge, `--pool=${pool}`, ...args);
      assert.match((await purge(`--repo=${name}`, '--dry-run')).text, /1 idle disk: cleaned by the next pod/);
      assert.deepEqual(
        [(await purge('--repo=example-org/typo', '--yes')).code, (await purge('--yes')).code, await list()],
        [1, 2, null],
      );

      const waiting = purge(`--repo=${name}`, '--yes', '--wait=3m');
      await eventually(async () => (await controller.metric('warmfleet_purge_pending', { pool })) === 1);
      const purges = JSON.parse((await list()).data['purges.json']);
      assert.deepEqual(Object.keys(purges), ['101', name]);
      await eventually(() => waiting.lines.includes('1 disk left, 1 of them idle.'));
      assert.equal(await job(pool, name, {}, purges[name]), volume);
      assert.match((await waiting).text, /The files are gone from every disk/);

      assert.equal((await purge('--all', '--yes', '--wait=3m')).code, 0);
      await isDeleted(volume);
    },
  );

  scenario(
    'a pod that cannot apply a purge is named, and a disk that has not applied it goes before a new namespace can have it',
    async (pool) => {
      await readyPool(pool, { placement: 'WarmestFirst' });
      const volume = await job(pool, 'example-org/api', {});
      const busy = await startJob(cluster, pool, { gated: true });
      const { code, text } = await run(runPurge, `--pool=${pool}`, '--repo=example-org/api', '--yes');
      assert.deepEqual([code, text.includes(busy.key)], [1, true]);
      await busy.end();
      await reaches(volume, 'Available');
      await changePool(pool, { namespaces: [pool, 'later'] });
      await isDeleted(volume);
    },
  );

  scenario('a disk that has not applied a purge goes if one of the namespaces could not be told', async (pool) => {
    await readyPool(pool, { placement: 'WarmestFirst' });
    const volume = await job(pool, 'example-org/api', {});
    await changePool(pool, { namespaces: [pool, 'not-yet-made'] });
    assert.equal((await run(runPurge, `--pool=${pool}`, '--repo=example-org/api', '--yes')).code, 0);
    await isDeleted(volume);
  });

  scenario('a disk that was busy goes even if the change of epoch is undone', async (pool) => {
    await readyPool(pool, { epoch: '1' });
    const { volume, end } = await startJob(cluster, pool);
    await changePool(pool, { epoch: 'leak' });
    await eventually(async () => (await volumeOf(volume)).metadata.annotations['warmfleet.dev/discard']);
    await changePool(pool, { epoch: '1' });
    await end();
    await isDeleted(volume);
  });

  scenario('without the rights a purge says which are missing, and changes nothing', async (pool) => {
    await readyPool(pool);
    const { code, text } = await run(
      runPurge,
      `--kubeconfig=${controller.kubeconfig}`,
      `--pool=${pool}`,
      '--all',
      '--yes',
    );
    assert.deepEqual([code, /nothing was changed, as you may not .*get configmaps in/.test(text)], [2, true], text);
    assert.equal((await cluster.get('CachePool', pool)).metadata.annotations?.['warmfleet.dev/purge'], undefined);
  });

  test('a cluster that cannot be reached is an error', async () => {
    const { code, text } = await run(runStatus, '--context=none');
    assert.deepEqual([code, /context/.test(text)], [2, true]);
  });
});
