// How long a pool goes without a leader: from the signal until the other replica has recycled a volume.
import { startController } from '../test/support/controller';
import { eventually } from '../test/support/eventually';
import { report, sizeOf } from './report';
import { addClass, addReleased, onCluster, watchPhases } from './support/volumes';

const ROUNDS = sizeOf('ROUNDS', 5);
const seconds = (milliseconds: number) => `${(milliseconds / 1000).toFixed(2)} s`;

void onCluster(async (cluster) => {
  const { reached, stop } = await watchPhases(cluster);
  await addClass(cluster, 'ours');
  let volumes = 0;
  async function recycleOne() {
    const name = `volume-${volumes++}`;
    await addReleased(cluster, 'ours', name);
    await reached(name, 'Available');
  }
  async function timed(action: () => Promise<unknown>) {
    const began = performance.now();
    await action();
    return performance.now() - began;
  }

  let leader = await startController(cluster);
  await eventually(async () => (await leader.metric('warmfleet_leader', { lease: 'pool-ours' })) === 1);
  for (const [how, signal, target] of [
    ['a clean stop', 'stop', 2000],
    ['a kill', 'kill', 20_000],
  ] as const) {
    const [floor, takeovers] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      const follower = await startController(cluster);
      floor.push(await timed(recycleOne));
      takeovers.push(await timed(() => leader[signal]().then(recycleOne)));
      leader = follower;
    }
    const worst = Math.max(...takeovers);
    report({
      measure: `Takeover after ${how}, worst of ${ROUNDS}`,
      ours: seconds(worst),
      baseline: `${seconds(Math.max(...floor))} with the leader alive`,
      target: `under ${target / 1000} s`,
      met: worst < target,
    });
  }
  await leader.stop();
  stop();
});
