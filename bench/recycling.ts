// What a reuse costs in time and requests, beside a script that unbinds with no check at all.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { writeKubeconfig } from '../test/support/control-plane';
import { controllerToken, startController } from '../test/support/controller';
import { eventually } from '../test/support/eventually';
import { end, launch } from '../test/support/processes';
import { median, percentile, report, sizeOf } from './report';
import { addClass, addReleased, addVolume, inParallel, onCluster, watchPhases } from './support/volumes';

const REUSES = sizeOf('REUSES', 500);
const BACKLOG = sizeOf('BACKLOG', 1000);
const IDLE_SECONDS = sizeOf('IDLE_SECONDS', 70);
const ROUNDS = 3;
const WARM_UP = 20;
const WORKERS = '8';

void onCluster(async (cluster) => {
  const { next, reached, reuse, stop } = await watchPhases(cluster);
  await Promise.all([addClass(cluster, 'ours'), addClass(cluster, 'bare', { managed: false })]);

  // The same account for both, so that both pay for authorization, fairness and the audit log.
  const kubeconfig = `${cluster.folder}/bare`;
  writeKubeconfig(kubeconfig, cluster.server, cluster.caFile, await controllerToken(cluster));
  const start = {
    ours: async () => (await startController(cluster, { flags: [`--workers=${WORKERS}`] })).stop,
    async bare() {
      const script = ['--import', 'tsx', `${__dirname}/support/bare-recycler.ts`, 'bare', WORKERS];
      const child = launch(process.execPath, script, { env: { KUBECONFIG: kubeconfig } });
      await once(child.stdout, 'data');
      return () => end(child);
    },
  };

  /** What the API server logged of the controller while `during` ran, less Leases and watches. */
  async function requests(during: () => Promise<unknown>) {
    const from = cluster.audit().length;
    await during();
    return cluster
      .audit()
      .slice(from)
      .filter(
        ({ userAgent, verb, objectRef }) =>
          userAgent === 'warmfleet' && verb !== 'watch' && objectRef?.resource !== 'leases',
      );
  }

  const stops = await Promise.all([start.ours(), start.bare()]);
  const samples = { ours: [], bare: [] };
  const alternate = (count: number) =>
    inParallel(count, 1, async () => {
      for (const pool of ['ours', 'bare']) samples[pool].push(await reuse(pool, pool));
    });
  for (const pool of ['ours', 'bare']) await addVolume(cluster, pool, pool);
  await alternate(WARM_UP);
  const made = await requests(() => alternate(REUSES));

  for (const [name, of, most] of [
    ['median', median, 1.5],
    ['99th percentile', (all) => percentile(all, 0.99), 2],
  ] as const) {
    const [ours, bare] = [of(samples.ours.slice(WARM_UP)), of(samples.bare.slice(WARM_UP))];
    report({
      measure: `Released → Available, ${name} of ${REUSES}`,
      ours: `${ours.toFixed(1)} ms`,
      baseline: `${bare.toFixed(1)} ms for a bare script`,
      ratio: ours / bare,
      target: `within ${most} times`,
      met: ours <= most * bare,
    });
  }

  const statuses = made.filter(({ objectRef }) => objectRef.subresource === 'status');
  const reads = made.filter(({ verb }) => verb === 'get' || verb === 'list').length;
  const writes = made.length - statuses.length - reads;
  report({
    measure: 'API requests per reuse',
    ours: `${(writes / REUSES).toFixed(2)} writes, ${(reads / REUSES).toFixed(2)} reads`,
    baseline: '1 write',
    target: '1 write, and a read only where safety needs one',
    met: writes <= 1.01 * REUSES && reads <= 0.1 * REUSES,
  });
  const times = statuses.map(({ requestReceivedTimestamp }) => Date.parse(requestReceivedTimestamp));
  const gap = (times.at(-1) - times[0]) / (times.length - 1) / 1000;
  report({
    measure: 'Time between status writes of a busy pool',
    ours: `${gap.toFixed(1)} s`,
    target: 'at least 5 s',
    met: gap >= 4.95,
  });

  await eventually(async () => (await cluster.get('CachePool', 'ours')).status.idle === 1);
  await sleep(6000);
  const idle = await requests(() => sleep(1000 * IDLE_SECONDS));
  report({
    measure: `Requests in ${IDLE_SECONDS} idle seconds, besides Lease and watch renewals`,
    ours: String(idle.length),
    target: 'none',
    met: idle.length === 0,
  });
  for (const stopOne of stops) await stopOne();

  /** From the first volume offered to the last, which leaves out how long each program takes to start. */
  async function clearBacklog(pool: string) {
    const names = Array.from({ length: BACKLOG }, () => `pvc-${crypto.randomUUID()}`);
    await inParallel(BACKLOG, 16, (index) => addReleased(cluster, pool, names[index]));
    await Promise.all(names.map((name) => reached(name, 'Released')));
    const [stopIt, ...offered] = await Promise.all([start[pool](), ...names.map((name) => next(name, 'Available'))]);
    await stopIt();
    return (Math.max(...offered) - Math.min(...offered)) / 1000;
  }
  const took = { ours: [], bare: [] };
  for (let round = 0; round < ROUNDS; round++) {
    for (const pool of ['bare', 'ours']) took[pool].push(await clearBacklog(pool));
  }
  const [ours, bare] = [median(took.ours), median(took.bare)];
  report({
    measure: `Backlog of ${BACKLOG} Released volumes, ${WORKERS} at a time, median of ${ROUNDS}`,
    ours: `${ours.toFixed(1)} s`,
    baseline: `${bare.toFixed(1)} s for a bare script`,
    ratio: ours / bare,
    target: 'within 1.5 times',
    met: ours <= 1.5 * bare,
  });
  stop();
});
