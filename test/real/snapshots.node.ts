// The real hostpath CSI driver with its sidecars, the real ARC and real pods, under a confined controller.
import { App, Duration } from 'cdk8s';
import assert from 'node:assert/strict';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { AfterJob, CacheFolder, Placement, WarmfleetController } from '../../constructs';
import { keyOf } from '../support/cluster';
import { eventually } from '../support/eventually';
import { startArc } from './support/arc';
import { startCsiDriver } from './support/csi';
import { addFleet, addPool, chartFor, deploy, startWarmfleet } from './support/fleet';
import { cluster, inClusterDir } from './support/node';

const soon = (check) => eventually(check, { within: 240_000, every: 500 });

const [SLOW, RESTORING] = [inClusterDir('slow'), inClusterDir('restoring')];

/** The driver restores with `tar`. This one waits while SLOW exists, and loses a disk that has a file called `damage`. */
function withFaultyTar() {
  const script = `#!/bin/sh
PATH=\${PATH#*:}
[ "$1" = zxvf ] || exec tar "$@"
while [ -e '${SLOW}' ]; do touch '${RESTORING}'; sleep 1; done
tar "$@" || exit
[ -z "$(find "$4" -name damage)" ] || rm -r "$4"
`;
  mkdirSync(inClusterDir('faulty'));
  writeFileSync(inClusterDir('faulty/tar'), script, { mode: 0o755 });
  return { ...process.env, PATH: `${inClusterDir('faulty')}:${process.env.PATH}` };
}

test("a pull request in another namespace reads main's files, and main never sees the pull request's", async (t) => {
  const [github, driver] = await Promise.all([
    startArc(),
    startCsiDriver({ snapshots: true, env: withFaultyTar() }),
    startWarmfleet(),
  ]);
  const app = new App();
  const controller = WarmfleetController.existing();
  const [main, pulls] = [chartFor('main', app), chartFor('pulls', app)];
  const trusted = addPool(main, { controller, snapshots: {}, afterJob: AfterJob.REUSE_IF_PASSED });
  const clones = addPool(pulls, {
    controller,
    cloneFrom: trusted,
    afterJob: AfterJob.DISCARD,
    placement: Placement.WARMEST_FIRST,
    spares: 1,
  });
  addFleet(main, 'RunnerScaleSet', { cache: { pool: trusted, keep: [CacheFolder.NPM] } });
  addFleet(pulls, 'RunnerScaleSet', { slots: 2, cache: { pool: clones, keep: [CacheFolder.NPM] } });
  const removals = [await deploy(main), await deploy(pulls)];

  /** Resolves to the files that the job found. */
  async function job(fleet: string, file: string, exitCode = 0) {
    const { output } = await github.run(
      fleet,
      `echo "found: $(ls /cache/npm | xargs)."; touch /cache/npm/${file}; exit ${exitCode}`,
    );
    return { output, found: /found: (.*)\./.exec(output)[1] };
  }

  assert.equal((await job('main', 'from-main')).found, '');
  await soon(async () => (await cluster.get('CachePool', clones.name)).status.idle === 1);
  for (const { found, output } of await Promise.all([1, 2, 3].map((number) => job('pulls', `from-pull-${number}`)))) {
    assert.equal(found, 'from-main');
    assert.match(output, /clone/);
    t.diagnostic(/warmfleet.*/.exec(output)[0]);
  }
  assert.equal((await job('main', 'from-failed-job', 1)).found, 'from-main');
  assert.equal((await job('main', 'again')).found, 'from-main');

  // The legacy kinds' CRDs have to keep the claim's dataSourceRef too.
  for (const kind of ['RunnerSet', 'RunnerDeployment'] as const) {
    const chart = chartFor(kind.toLowerCase(), app);
    const pool = addPool(chart, { controller, cloneFrom: trusted, afterJob: AfterJob.DISCARD });
    addFleet(chart, kind, { cache: { pool, keep: [CacheFolder.NPM] } });
    await cluster.apply([trusted.apiObject.toJson()]);
    const remove = await deploy(chart);
    assert.equal((await job(chart.namespace, 'from-legacy')).found, 'from-main');
    await remove();
  }

  const faults = chartFor('faults', app);
  const cloneTimeout = Duration.minutes(8);
  const pool = addPool(faults, { controller, cloneFrom: trusted, afterJob: AfterJob.DISCARD, cloneTimeout });
  addFleet(faults, 'RunnerScaleSet', { slots: 2, cache: { pool, keep: [CacheFolder.NPM] } });
  await cluster.apply([trusted.apiObject.toJson()]);

  removals.push(await deploy(faults));

  await t.test('a damaged snapshot is set aside, and the jobs run on the one before it', async () => {
    await job('main', 'damage');
    const isOfMain = ({ spec, status }) => spec.storageClassName === trusted.name && status.phase === 'Available';
    const [disk] = await soon(async () =>
      ((found) => found.length > 0 && found)((await cluster.list('PersistentVolume')).filter(isOfMain)),
    );
    await cluster.patch('PersistentVolume', keyOf(disk), {
      metadata: { annotations: { 'warmfleet.dev/snapshot': 'true' } },
    });
    await soon(async () => (await cluster.get('CachePool', pool.name)).status.snapshots === 2);

    const jobs = Promise.all([1, 2].map((number) => job('faults', `from-fault-${number}`)));
    const stuck = await soon(async () => {
      const pods = (await cluster.list('Pod', 'faults')).filter(({ spec }) => spec.nodeName);
      return pods.length === 2 && pods;
    });
    // They cannot mount their disks, and someone deletes them.
    await sleep(130_000);
    await Promise.all(stuck.map((pod) => cluster.delete('Pod', keyOf(pod))));
    assert.deepEqual(
      (await jobs).map(({ found }) => found),
      ['from-main', 'from-main'],
    );
    const { conditions } = (await cluster.get('CachePool', pool.name)).status;
    assert.deepEqual(
      conditions.map(({ reason }) => reason),
      ['Ready', 'SnapshotSetAside'],
    );
  });

  await t.test('a slow restore outlasts a replaced StorageClass and a restart of the provisioner', async () => {
    writeFileSync(SLOW, '');
    const slow = job('faults', 'from-slow');
    await soon(() => existsSync(RESTORING));
    await sleep(130_000);
    const work = faults.toJson().find(({ metadata }) => metadata.name === `${pool.name}.work`);
    await cluster.delete('StorageClass', keyOf(work));
    await sleep(3000);
    await cluster.apply([work]);
    await driver.restartProvisioner();
    rmSync(SLOW);
    assert.equal((await slow).found, 'from-main');
  });

  await Promise.all(removals.map((remove) => remove()));
  await cluster.kubectl(['delete', 'cachepools', '--all', '--timeout=4m']);
  await soon(async () => {
    const { Volumes, Snapshots } = driver.state();
    const kinds = ['PersistentVolume', 'PersistentVolumeClaim', 'VolumeSnapshot', 'VolumeSnapshotContent'];
    assert.deepEqual(
      [Volumes ?? [], Snapshots ?? [], ...(await Promise.all(kinds.map((kind) => cluster.list(kind))))].flat(),
      [],
    );
  });
});
