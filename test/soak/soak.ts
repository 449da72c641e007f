import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { POOL_LABEL } from '../../lib/api/labels';
import { startControlPlane } from '../support/control-plane';
import { installController, startController } from '../support/controller';
import { startFaultProxy } from '../support/fault-proxy';
import { addZones } from '../support/pools';
import { startProvisioner } from '../support/provisioner';
import { DAMAGE, startSnapshotter } from '../support/snapshotter';
import { isDone, startTekton } from '../support/tekton';
import { Checker, FOREIGN } from './checker';
import { diceFor } from './dice';
import { faultsOn, LEASE } from './faults';
import { followHistory, READABLE_STORAGE } from './history';
import { snapshotFaultsOn } from './snapshot-faults';
import { persist, recycleAsArcDoes, workload } from './workload';
import { groupOf, MAX_IDLE, POOLS, populate } from './world';

/** Without the watch cache, a compaction of etcd really does cost these watches their place. */
const UNCACHED = '--watch-cache-sizes=persistentvolumes#0,volumeattachments.storage.k8s.io#0';

const isOurs = ({ metadata }) => !metadata.name.includes(FOREIGN);

/** Two replicas, a real control plane, and a checker on every write. The seed fixes the choices, not the timing. */
export async function startSoak(seed: string) {
  const dice = diceFor(seed);
  const cluster = await startControlPlane({ apiServerFlags: [READABLE_STORAGE, UNCACHED, '--event-ttl=5m'] });
  const checker = new Checker(groupOf);
  const history = await followHistory(cluster, (plural, key, object) => checker.write(plural, key, object));
  await Promise.all([installController(cluster, { admissionPolicies: false }), addZones(cluster)]);
  const tekton = await startTekton(cluster, {
    runFor: () => dice.below(500),
    phaseFor: () => dice.pick(['Succeeded', 'Succeeded', 'Succeeded', 'Failed']),
    beforeRetry: (run) => sleep(dice.below(run.metadata.finalizers ? 5000 : 200)),
  });
  const provisioner = await startProvisioner(cluster, { detachAfter: () => dice.pick([200, 200, 200, 5000]) });
  const snapshotter = await startSnapshotter(cluster, provisioner);
  const stopArc = await recycleAsArcDoes(cluster);
  await populate(cluster);
  const proxy = await startFaultProxy(cluster);
  const flags = [`--lease-duration=${LEASE}ms`, '--watch-timeout=3s'];
  const startReplica = () => startController(cluster, { flags, server: proxy.server });
  const replicas = await Promise.all([startReplica(), startReplica()]);
  const users = workload(cluster, provisioner, dice, (text) => checker.violations.push(text));
  const faults = Object.entries(
    faultsOn({ cluster, proxy, replicas, startReplica, users, dice: diceFor(`${seed} faults`) }),
  );
  const order = diceFor(`${seed} order`);
  faults.push(...Object.entries(snapshotFaultsOn(cluster, provisioner, snapshotter, diceFor(`${seed} snapshots`))));
  const done = { jobs: 0, runs: 0, faults: 0 };
  const deck = [];
  let serial = 0;

  /** Goes on until there have been this many jobs and faults in all. Every kind of fault comes once before any comes twice. */
  async function churn(least: { jobs: number; faults: number }, slots: number, tell = (_line: string) => {}) {
    let failed = false;
    const repeat = async (step) => {
      while (!failed && (done.jobs < least.jobs || done.faults < least.faults)) {
        await step().catch((error) => ((failed = true), Promise.reject(error)));
      }
    };

    const fault = async () => {
      if (deck.length === 0) deck.push(...faults);
      const [[name, inflict]] = deck.splice(order.below(deck.length), 1);
      tell(`${done.jobs} jobs, ${done.runs} runs, fault ${done.faults + 1}: ${name}`);
      await inflict();
      done.faults++;
      // Jobs must get through between faults, or the next would strike an idle controller.
      const before = done.jobs;
      await persist(
        () => failed || done.jobs >= Math.min(before + slots / 2, done.faults < least.faults ? Infinity : least.jobs),
      );
      proxy.requests.length = 0;
    };
    await Promise.all([
      repeat(fault),
      ...Array.from({ length: slots }, () => repeat(() => users.job(`job-${serial++}`).then(() => done.jobs++))),
      repeat(() =>
        users.run(serial++).then(
          () => done.runs++,
          () => sleep(200),
        ),
      ),
    ]);
  }

  /** With no more jobs and no more faults, everything must come to rest. */
  const settle = () =>
    persist(async () => {
      const names = (objects) => objects.filter(isOurs).map(({ metadata }) => metadata.name);
      // Each snapshot keeps its disk, in a claim of its own name. A dead disk is kept back until another has worked.
      const snapshots = names(await cluster.list('VolumeSnapshot'));
      const isDead = (name: string) => provisioner.dead.has(name) || provisioner.files.get(name)?.includes(DAMAGE);
      const isSound = ({ files }) => !files.includes(DAMAGE);
      const volumes = (await cluster.list('PersistentVolume'))
        .filter(isOurs)
        .filter(({ metadata, spec }) => !snapshots.includes(spec.claimRef?.name) && !isDead(metadata.name));
      const idle = ({ spec, status }) =>
        status.phase === 'Available' && !spec.claimRef && spec.persistentVolumeReclaimPolicy === 'Retain';
      const count = (name: string) => volumes.filter(({ metadata }) => metadata.labels?.[POOL_LABEL] === name).length;
      const left = {
        strandedRuns: (await cluster.list('PipelineRun'))
          .filter((run) => isOurs(run) && !isDone(run) && !run.metadata.deletionTimestamp)
          .map(({ metadata, spec, status }) => JSON.stringify([metadata.name, metadata.annotations, spec, status])),
        leakedClaims: names(await cluster.list('PersistentVolumeClaim')).filter((name) => !snapshots.includes(name)),
        // One that is set aside does not count towards `keep`.
        surplusSnapshots: snapshots.slice([...provisioner.snapshots.values()].every(isSound) ? 1 : 2),
        orphanedSnapshots: [...provisioner.snapshots.keys()].slice(snapshots.length),
        lostVolumes: volumes.filter((volume) => !idle(volume)).map((volume) => JSON.stringify(volume)),
        orphanedDisks: await provisioner.orphans(),
        overfullPools: names(POOLS.map(({ pool }) => pool).filter(({ metadata }) => count(metadata.name) > MAX_IDLE)),
        deadReplicas: replicas.filter(({ child }) => child.exitCode !== null).map(({ identity }) => identity),
      };
      assert.deepEqual(
        Object.entries(left).filter(([, found]) => found.length > 0),
        [],
      );
    });

  /** The checker's verdict on every write up to now. */
  async function violations() {
    const mark = { kind: 'ConfigMap', metadata: { generateName: 'mark-', namespace: 'default' } };
    const { metadata } = await cluster.create(mark);
    await persist(() => history.reached(metadata.resourceVersion));
    return checker.violations;
  }

  async function stop() {
    await Promise.all(replicas.map((replica) => replica.kill()));
    for (const part of [history, tekton, provisioner, snapshotter, proxy]) part.stop();
    stopArc();
    await cluster.stop();
  }

  return { cluster, provisioner, checker, done, kindsOfFault: faults.length, churn, settle, violations, stop };
}
