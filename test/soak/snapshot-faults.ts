import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../support/cluster';
import type { Provisioner } from '../support/provisioner';
import type { startSnapshotter } from '../support/snapshotter';
import type { Dice } from './dice';
import { persist } from './workload';
import { WORK_CLASSES } from './world';

/** Longer than the `cloneTimeout` of the pool for pull requests. */
const SLOW_RESTORE = 7000;

/** What the driver and a sync can do to snapshots and restores. */
export function snapshotFaultsOn(
  cluster: Cluster,
  provisioner: Provisioner,
  snapshotter: Awaited<ReturnType<typeof startSnapshotter>>,
  dice: Dice,
) {
  const aWhile = () => sleep(1000 + dice.below(2000));

  async function whileRestores(behave: () => unknown, during: () => Promise<unknown> = aWhile) {
    for (const { metadata } of WORK_CLASSES)
      provisioner.making.set(metadata.name, ({ spec }) => spec.dataSourceRef && behave());
    await during();
    provisioner.making.clear();
  }

  return {
    'fail restores': () => whileRestores(() => false),
    'replace the work classes under slow restores': () =>
      whileRestores(
        () => sleep(SLOW_RESTORE),
        async () => {
          await aWhile();
          for (const { metadata } of WORK_CLASSES) await persist(() => cluster.delete('StorageClass', metadata.name));
          await persist(() => cluster.apply(WORK_CLASSES));
        },
      ),
    async 'fail snapshots, or their deletion'() {
      snapshotter.faults.set('main', dice.pick(['down', 'over quota']));
      await aWhile();
      snapshotter.faults.clear();
    },
    'damage the next snapshot': async () => void snapshotter.damages.add('main'),
  };
}
