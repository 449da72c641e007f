// A burst beside two idle disks, with and without snapshots: how many jobs are warm, and what a clone costs in writes.
import { App, Chart, Size } from 'cdk8s';
import { CachePool, DiskType, WarmfleetController } from '../constructs';
import { startController } from '../test/support/controller';
import { eventually } from '../test/support/eventually';
import { startJob } from '../test/support/pools';
import { DRIVER } from '../test/support/provisioner';
import { startSnapshotter } from '../test/support/snapshotter';
import { report, sizeOf } from './report';
import { onCluster } from './support/volumes';

const BURST = sizeOf('BURST', 50);
const IDLE = 2;

void onCluster(async (cluster, provisioner) => {
  const snapshotter = await startSnapshotter(cluster, provisioner);
  const controller = await startController(cluster);

  async function measure(name: string, snapshots) {
    const chart = new Chart(new App(), name, { namespace: name });
    const disk = DiskType.custom({ provisioner: DRIVER });
    const props = { name, controller: WarmfleetController.existing(), disk, size: Size.gibibytes(1), snapshots };
    new CachePool(chart, 'builds', props);
    await cluster.apply([{ kind: 'Namespace', metadata: { name } }, ...chart.toJson()]);
    const status = async () => (await cluster.get('CachePool', name)).status;
    await eventually(async () => (await status()).conditions[0].status === 'True');
    const start = (count: number) =>
      Promise.all(
        Array.from({ length: count }, () => startJob(cluster, name, { claim: { clone: Boolean(snapshots) } })),
      );

    // One more for the snapshot, whose disk stays parked.
    for (const job of await start(IDLE + (snapshots ? 1 : 0))) {
      provisioner.files.get(job.volume).push('cache');
      await job.finish('passed');
    }
    await eventually(() => status().then(({ idle, snapshots: ready = 1 }) => idle === IDLE && ready === 1));
    const before = cluster.audit().length;
    const jobs = await start(BURST);
    await eventually(async () => (await status()).inUse === BURST);
    const writes = cluster
      .audit()
      .slice(before)
      .filter(({ user, verb }) => user.username.endsWith(':warmfleet:controller') && /create|patch|delete/.test(verb))
      .filter(({ objectRef }) => !['events', 'leases', 'cachepools'].includes(objectRef.resource));
    return {
      warm: jobs.filter(({ volume }) => provisioner.files.get(volume).length > 0).length,
      writes: writes.length,
    };
  }

  const [inPlace, cloned] = [await measure('in-place', undefined), await measure('cloned', {})];
  const perClone = cloned.writes / (BURST - IDLE);
  report({
    measure: `Warm jobs in a burst of ${BURST} beside ${IDLE} idle disks, with snapshots`,
    ours: String(cloned.warm),
    baseline: `${inPlace.warm} without snapshots`,
    target: 'all',
    met: cloned.warm === BURST,
  });
  report({
    measure: 'Writes for a clone, besides Events, Leases and the pool’s status',
    ours: perClone.toFixed(2),
    target: 'at most 5',
    met: perClone <= 5,
  });
  snapshotter.stop();
  await controller.stop();
});
