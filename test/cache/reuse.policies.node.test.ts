import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { CacheFolder, Placement } from '../../constructs';
import { eventually } from '../support/eventually';
import { deployController } from '../support/node-image';
import { jobPod } from '../support/pools';
import { cluster, IMAGE, importRunnerImages, localPool, localRunner, localVolume, newDisk, runJob } from './node';

before(() => (importRunnerImages(), deployController(cluster)));
after(() => cluster.agent.destroy());

describe('with the generated Deployment running', { concurrency: true }, () => {
  for (const placement of [Placement.SCHEDULER, Placement.WARMEST_FIRST]) {
    test(`the second job reads what the first wrote as uid 1001 (${placement})`, async () => {
      const namespace = `reuse-${placement.toLowerCase()}`;
      const { chart, pool } = localPool(namespace, { placement });
      const runner = localRunner(pool, [CacheFolder.NPM]);
      await cluster.apply([
        { kind: 'Namespace', metadata: { name: namespace } },
        ...chart.toJson().filter(({ kind }) => kind !== 'RunnerSet'),
        localVolume(pool, namespace, newDisk(namespace).path),
      ]);
      const statusOf = async (kind: string, name: string) => (await cluster.get(kind, name)).status;
      await eventually(async () => (await statusOf('CachePool', pool.name)).conditions[0].status === 'True');

      const first = await runJob(`${namespace}/first`, runner, 'echo "by $(id -u)" > $npm_config_cache/note');
      assert.ok(first.passed, JSON.stringify(first.logs));
      await eventually(async () => (await statusOf('PersistentVolume', namespace)).phase === 'Available');
      const second = await runJob(`${namespace}/second`, runner, 'cat $npm_config_cache/note');

      assert.equal(second.output, 'by 1001');
      assert.deepEqual([first.volumeName, second.volumeName], [namespace, namespace]);
      await eventually(async () => {
        const { coldStarts, warmStarts } = await statusOf('CachePool', pool.name);
        assert.deepEqual({ coldStarts, warmStarts }, { coldStarts: 1, warmStarts: 1 });
      });
    });
  }

  test('no second job gets the disk of a pod that was deleted by force while its container still writes', async () => {
    const { chart, pool } = localPool('forced');
    const disk = newDisk('forced');
    await cluster.apply([
      { kind: 'Namespace', metadata: { name: 'forced' } },
      ...chart.toJson(),
      localVolume(pool, 'forced', disk.path),
    ]);
    const start = (name: string, script: string) => {
      const volumeMounts = [{ name: 'cache', mountPath: '/disk' }];
      const containers = [
        { name: 'job', image: IMAGE, imagePullPolicy: 'Never', command: ['sh', '-c', script], volumeMounts },
      ];
      const spec = { containers, restartPolicy: 'Never', terminationGracePeriodSeconds: 10 };
      return cluster.create(jobPod(pool.name, { name, namespace: 'forced', claim: { size: '32Mi' }, spec }));
    };
    const reaches = (name: string, phase: string) =>
      eventually(async () => (await cluster.get('Pod', `forced/${name}`)).status.phase === phase, { within: 180_000 });
    const writers = () => disk.run('uniq log').split('\n');

    // As the container's first process, the shell ignores SIGTERM.
    await start('first', 'while :; do echo first >> /disk/log; sleep 0.1; done');
    await reaches('first', 'Running');
    await start('second', 'echo second >> /disk/log; sleep 1');
    await cluster.delete('Pod', 'forced/first', { gracePeriodSeconds: 0 });
    disk.run('echo deleted >> log');
    await reaches('second', 'Succeeded');
    assert.deepEqual(writers().slice(-3), ['deleted', 'first', 'second']);
  });
});
