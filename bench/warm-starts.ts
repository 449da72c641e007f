// A model of a fleet on nine nodes in three zones: how long a queue takes, how many jobs are warm, and on how many disks.
// The controller is the real one. Kubernetes, the cloud and ARC are models, and time is simulated, so any machine gives
// the same figures. `npm run test:real -- queue-time` measures beside the real ARC.
import { keyOf } from '../test/pools/simulation/api-server';
import { VOLUMES } from '../test/pools/simulation/kubernetes';
import { DAY, SECOND, Simulation } from '../test/pools/simulation/simulation';
import { diceFor } from '../test/soak/dice';
import { report, sizeOf } from './report';

const JOBS = sizeOf('JOBS', 400);
const RUNNERS = sizeOf('RUNNERS', 20);
const SEEDS = sizeOf('SEEDS', 1);

/** Jobs take from half to one and a half times this. */
const JOB = sizeOf('JOB_SECONDS', 60) * SECOND;

/** From the end of a job until its pod is gone. ARC makes the next pod at the start of that time. */
const STOPPING = sizeOf('STOP_SECONDS', 3) * SECOND;

/** The seconds that an attach takes, and a detach. */
const CLOUDS = { 'a fast cloud': 3, 'a slow cloud': 12 };

/** ARC's recycler unbinds each volume as soon as it is Released, and leaves the rest to the scheduler. */
function recycleAsArcDoes(sim: Simulation) {
  sim.kill();
  sim.api.listeners.push((plural, _, volume) => {
    if (plural === VOLUMES && volume?.status.phase === 'Released' && volume.spec.claimRef)
      sim.api.patch(VOLUMES, keyOf(volume), { spec: { claimRef: null } });
  });
}

async function run(reuse: string, attach: number, load: number, coldFor: number, seed: string) {
  const sim = new Simulation(seed);
  sim.api.delete('nodes', 'node-a');
  for (let node = 0; node < 9; node++) sim.addNode(`node-${node}`, 'abc'[node % 3], Math.ceil(RUNNERS / 7));
  Object.assign(sim.kubernetes.node, { attach: attach * SECOND, report: 10 * SECOND });
  Object.assign(sim.kubernetes.driver, { make: 2 * SECOND, detach: attach * SECOND });
  await sim.addPool('ci', reuse === 'WarmestFirst' ? { placement: reuse } : {});
  if (reuse === 'ARC') recycleAsArcDoes(sim);

  // At full load every job is queued at the start. Otherwise they come at random, for that share of the runners.
  const dice = diceFor(`${seed} jobs`);
  const start = sim.clock.now();
  let time = start;
  const queue = Array.from({ length: JOBS }, () => ({
    queued: load === 1 ? start : (time += dice.below((2 * JOB) / (load * RUNNERS))),
    lasts: JOB / 2 + dice.below(JOB),
  }));
  const total = { warm: 0, inQueue: 0, finished: 0 };
  async function runner() {
    for (let job = queue.shift(); job; job = queue.shift()) {
      await sim.clock.sleep(Math.max(0, job.queued - sim.clock.now()));
      const { warm } = await sim.job('ci', { lasts: job.lasts, stopping: STOPPING, coldFor });
      total.warm += Number(warm);
      total.inQueue += (sim.clock.now() - job.queued) / SECOND / JOBS;
      total.finished = (sim.clock.now() - start) / SECOND;
    }
  }
  await sim.finish(Promise.all(Array.from({ length: RUNNERS }, runner)), DAY);
  sim.kill();
  return { ...total, disks: sim.kubernetes.made };
}

async function mean(...setting: [string, number, number, number]) {
  const runs = [];
  for (let seed = 0; seed < SEEDS; seed++) runs.push(await run(...setting, `seed ${seed}`));
  const of = (figure: string) => runs.reduce((sum, each) => sum + each[figure], 0) / SEEDS;
  const text = `${of('finished').toFixed(0)} s in all, ${of('inQueue').toFixed(1)} s a job, ${of('warm').toFixed(0)} warm on ${of('disks').toFixed(0)} disks`;
  return { finished: of('finished'), perJob: of('inQueue'), text };
}

void (async () => {
  for (const [cloud, attach] of Object.entries(CLOUDS)) {
    for (const load of [1, 0.5]) {
      for (const cold of [20, 120]) {
        const arc = await mean('ARC', attach, load, cold * SECOND);
        for (const placement of ['Scheduler', 'WarmestFirst']) {
          const ours = await mean(placement, attach, load, cold * SECOND);
          // Below full load the last job's arrival decides the end, so the time from queued to done says more.
          const ratio = load === 1 ? ours.finished / arc.finished : ours.perJob / arc.perJob;
          report({
            measure: `${placement}: ${JOBS} jobs on ${RUNNERS} runners, ${cloud}, ${100 * load}% load, cold jobs ${cold} s slower`,
            ours: ours.text,
            baseline: `${arc.text}, for a model of ARC's recycler`,
            ratio,
            ...(placement === 'WarmestFirst' && { target: 'at most 1', met: ratio <= 1 }),
          });
        }
      }
    }
  }
})();
