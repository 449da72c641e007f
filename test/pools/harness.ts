import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { POOL_LABEL } from '../../lib/api/labels';
import { type ControlPlane, startControlPlane } from '../support/control-plane';
import { type Controller, installController, startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { addPool, addZones, startJob } from '../support/pools';
import { type Provisioner, startProvisioner } from '../support/provisioner';

export let cluster: ControlPlane;
export let provisioner: Provisioner;
export let controller: Controller;

/** Gives the file a control plane with a node in each of three zones, a driver and, unless told not to, a controller. */
export function useCluster({ running = true, admissionPolicies = false, prepare = async () => {} } = {}) {
  before(async () => {
    cluster = await startControlPlane();
    await Promise.all([installController(cluster, { admissionPolicies }), addZones(cluster), prepare()]);
    provisioner = await startProvisioner(cluster);
    if (running) controller = await startController(cluster);
  });
  after(async () => {
    provisioner?.stop();
    await controller?.stop();
    await cluster?.stop();
  });
}

let scenarios = 0;

/** A test that gets a name for its own pool, and after which no disk may be left without a volume. */
export function scenario(title: string, body: (pool: string, t) => Promise<void>) {
  const pool = `pool-${++scenarios}`;
  test(title, { timeout: 240_000 }, async (t) => {
    await body(pool, t);
    await eventually(async () => assert.deepEqual(await provisioner.orphans(), []));
  });
}

export const volumeOf = (name: string) => cluster.get('PersistentVolume', name);

export const phaseOf = async (name: string) => (await volumeOf(name))?.status.phase;

export const reaches = (name: string, phase: string) =>
  eventually(async () => assert.equal(await phaseOf(name), phase));

export const isGone = (kind: string, key: string) => eventually(async () => !(await cluster.get(kind, key)));

export const annotate = (name: string, annotations) =>
  cluster.patch('PersistentVolume', name, { metadata: { annotations } });

export const changePool = (pool: string, spec) => cluster.patch('CachePool', pool, { spec });

export const isStamped = (name: string) => eventually(async () => POOL_LABEL in (await volumeOf(name)).metadata.labels);

/** The pool's status, once it describes the present spec and its Ready condition has this reason. */
export const statusWhen = (pool: string, reason = 'Ready') =>
  eventually(async () => {
    const { metadata, status } = await cluster.get('CachePool', pool);
    assert.equal(status.conditions[0].reason, reason);
    assert.equal(status.observedGeneration, metadata.generation);
    return status;
  });

export async function readyPool(pool: string, spec = {}, options = {}) {
  await addPool(cluster, pool, spec, options);
  await statusWhen(pool);
}

/** The message of an event with this reason about an object. */
export const eventAbout = (name: string, reason: string): Promise<string> =>
  eventually(async () => {
    const fieldSelector = `involvedObject.name=${name},reason=${reason}`;
    return (await cluster.list('Event', '', { fieldSelector }))[0].message;
  });

export async function isDeleted(volume: string) {
  await isGone('PersistentVolume', volume);
  assert.deepEqual(
    provisioner.deleted.filter((disk) => disk === volume),
    [volume],
  );
}

/** Runs one job for each of the options at once, and ends them in order. Resolves to their idle volumes. */
export async function idleDisks(pool: string, ...options) {
  const jobs = await Promise.all(options.map((each) => startJob(cluster, pool, each)));
  for (const job of jobs) {
    await job.end();
    await reaches(job.volume, 'Available');
  }
  return jobs.map(({ volume }) => volume);
}

/**
 * Gives the controller its chance to act on all that happened so far. Each watch tells of a later job only after all
 * that, and once that job's disk is recycled, each queue has started on its earlier keys. One may still be under way,
 * so a second job follows. test/pools/simulation has no such doubt, since it can let the controller come to rest.
 */
export const sentinel = (pool: string) => idleDisks(pool, { zone: 'c' }).then(() => idleDisks(pool, { zone: 'c' }));

/** Deletes a claim although a pod uses it, as Tekton does on a cancel. */
export async function purgeClaim(key: string) {
  await cluster.delete('PersistentVolumeClaim', key);
  await cluster.patch('PersistentVolumeClaim', key, { metadata: { finalizers: null } });
}

export const podNaming = (namespace: string, name: string, claimName: string) => ({
  kind: 'Pod',
  metadata: { name, namespace },
  spec: {
    containers: [{ name: 'job', image: 'warmfleet.test/job' }],
    volumes: [{ name: 'cache', persistentVolumeClaim: { claimName } }],
  },
});

export const isAttached = (volume: string) =>
  eventually(async () =>
    (await cluster.list('VolumeAttachment')).some(
      ({ spec, status }) => spec.source.persistentVolumeName === volume && status.attached,
    ),
  );
