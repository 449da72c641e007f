import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { addNode, claimTemplate, heartbeat, jobPod, podStatus, report } from '../support/pools';
import { HOSTNAME, type Provisioner } from '../support/provisioner';
import { DAMAGE } from '../support/snapshotter';
import { CHAINS } from '../support/tekton';
import { UNBOUND_BY_ARC } from './checker';
import type { Dice } from './dice';
import { CONTROLS, pendingRun } from './world';

/** Outlasts any one fault. A job that takes longer than this is stranded. */
export const persist = (step) => eventually(step, { within: 180_000, every: 250 });

/** How long a pod may outlive its claim. It is longer than a fault, or the controller would seldom be there to be tempted. */
const LINGERING = 10_000;

const NOW = { gracePeriodSeconds: 0 };

/** The things that users and ARC do, each from its start to its end. `name` is never used twice. */
export function workload(cluster: Cluster, provisioner: Provisioner, dice: Dice, objection: (text: string) => void) {
  const hung = new Map<string, number>();
  /** By volume: the pod whose containers have outlived it. */
  const outlived = new Map<string, string>();
  // An earlier try may have lost only its reply.
  const create = (object) => persist(() => cluster.create(object).catch(({ code }) => code === 409));
  const remove = (kind: string, key: string) => persist(() => cluster.delete(kind, key, NOW));
  const work = async (key: string) => {
    await persist(async () => (await cluster.get('Pod', key)).spec.nodeName ?? false).catch(async () => {
      const [namespace, name] = key.split('/');
      const story = await cluster.kubectl(['describe', `--namespace=${namespace}`, 'pods,pvc']);
      const about = story.split('\n\n\n').filter((part) => new RegExp(`^Name: .*\\b${name}\\b`).test(part));
      const around = await cluster.kubectl(['get', '--namespace=warmfleet', 'cachepools,leases,pvc']).catch(String);
      throw new Error(`${key} was never scheduled:\n${[...about, around].join('\n\n')}`);
    });
    await sleep(dice.below(400));
  };

  async function diskOf(key: string) {
    const volume: string = await persist(
      async () => (await cluster.get('PersistentVolumeClaim', `${key}-cache`)).spec.volumeName,
    );
    if (outlived.has(volume)) objection(`${key} got ${volume} while ${outlived.get(volume)} still wrote to it`);
    return volume;
  }

  /** The Pod object is forced away, after `first`. Its containers go on, and keep the disk attached. */
  async function outlive(name: string, spec = {}, first = async (_key: string) => {}) {
    const key = `gated/${name}`;
    await create(jobPod('gated', { name, gated: true, spec }));
    await work(key);
    const volume = await diskOf(key);
    if (provisioner.dead.has(volume)) return hangOn(volume, key);
    const { nodeName } = (await persist(() => cluster.get('Pod', key))).spec;
    const isAttached = ({ metadata, spec: { source, nodeName: node }, status }) =>
      source.persistentVolumeName === volume && node === nodeName && status.attached && !metadata.deletionTimestamp;
    await persist(async () => (await cluster.list('VolumeAttachment')).some(isAttached));
    provisioner.stuck.add(volume);
    outlived.set(volume, key);
    await persist(() => report(cluster, key, { prepare: 'warm' }));
    await first(key);
    await remove('Pod', key);
    await sleep(2000 + dice.below(2000));
    outlived.delete(volume);
    provisioner.stuck.delete(volume);
  }

  /** As Kubernetes does after a while, this marks the pod Failed. Half the time nothing has marked the node yet. */
  async function loseNode(name: string) {
    await addNode(cluster, name, 'a', { taints: [{ key: name, effect: 'NoSchedule' }] });
    const spec = { nodeSelector: { [HOSTNAME]: name }, tolerations: [{ key: name, operator: 'Exists' }] };
    await outlive(name, spec, async (key) => {
      // A kubelet mounts nothing before this. And if its Node went sooner, Kubernetes would not detach for 6 minutes.
      await persist(async () => (await cluster.get('Node', name)).status.volumesAttached?.length > 0);
      if (dice.below(2)) await remove('Node', name);
      await persist(() => cluster.patch('Pod', key, { status: { phase: 'Failed' } }));
    });
    await remove('Node', name);
  }

  async function ephemeral(pool: string, name: string) {
    const key = `${pool}/${name}`;
    const cloned = pool === 'main' || pool === 'pulls';
    // A deleted pool stays for as long as jobs keep asking it for clones, so only those under way meet its deletion.
    if (cloned) await persist(async () => !(await cluster.get('CachePool', pool)).metadata.deletionTimestamp);
    await create(
      jobPod(pool, { name, gated: pool === 'gated', claim: { clone: cloned }, spec: { restartPolicy: 'Never' } }),
    );
    await work(key);
    const volume = await diskOf(key);
    if (provisioner.dead.has(volume)) return hangOn(volume, key);

    const files = provisioner.files.get(volume);
    if (files.includes(DAMAGE))
      return persist(() => report(cluster, key, { prepare: 'failed' })).then(() => remove('Pod', key));
    const job = dice.pick(['passed', 'passed', 'passed', 'failed', 'started']);
    const foreign = cloned && files.find((file) => file !== 'main passed');
    if (foreign) objection(`${key} found the files of a job of ${foreign}`);
    if (cloned) files.push(`${pool} ${job}`);
    // ARC deletes a pod as soon as its runner has exited, which is before the kubelet has ended its phase.
    const lingers = !cloned && dice.below(2) === 0;
    const status = { ...podStatus({ prepare: 'warm', job }), ...(lingers && { phase: 'Running' }) };
    await persist(() => cluster.patch('Pod', key, { status }));
    if (lingers) await persist(() => cluster.delete('Pod', key)).then(() => sleep(dice.below(1000)));
    await remove('Pod', key);
    if (pool === 'gated' && dice.below(15) === 0) provisioner.dead.add(volume);
  }

  /** The pod never starts, and someone deletes it. A fault can hide a failure from the controller, but not many. */
  async function hangOn(volume: string, key: string) {
    hung.set(volume, (hung.get(volume) ?? 0) + 1);
    if (hung.get(volume) > 8) objection(`the dead disk ${volume} was handed out ${hung.get(volume)} times`);
    const answered = ({ spec, status }) =>
      spec.source.persistentVolumeName === volume && (status.attachError ?? status.attached);
    await persist(async () => (await cluster.list('VolumeAttachment')).some(answered));
    const { nodeName } = (await persist(() => cluster.get('Pod', key))).spec;
    await remove('Pod', key);
    await sleep(1000);
    await persist(() => heartbeat(cluster, nodeName));
  }

  /** As Tekton does on a cancel: the claim is forced away, so its volume is Released under a live pod. */
  async function releasedEarly(name: string) {
    const key = `plain/${name}`;
    await create({
      kind: 'PersistentVolumeClaim',
      metadata: { name, namespace: 'plain' },
      spec: claimTemplate('plain').spec,
    });
    await create(
      jobPod('plain', { name, spec: { volumes: [{ name: 'cache', persistentVolumeClaim: { claimName: name } }] } }),
    );
    await work(key);
    await remove('PersistentVolumeClaim', key);
    await persist(() =>
      cluster.patch('PersistentVolumeClaim', key, { metadata: { finalizers: null } }).catch(({ code }) => code === 404),
    );
    await sleep(dice.below(LINGERING));
    await remove('Pod', key);
  }

  /** One runner of a RunnerSet. Half the time ARC recycles its disk as well, and otherwise leaks it. */
  async function statefulRunner(name: string) {
    const labels = { 'runnerset-name': 'legacy', 'runner-template-hash': name };
    const pod = { containers: jobPod('legacy').spec.containers, terminationGracePeriodSeconds: 0 };
    const volumeClaimTemplates = [{ metadata: { name: 'cache' }, spec: claimTemplate('legacy').spec }];
    const spec = {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: pod },
      volumeClaimTemplates,
    };
    const claim = `legacy/cache-${name}-0`;
    await create({ kind: 'StatefulSet', metadata: { name, namespace: 'legacy' }, spec });
    await work(`legacy/${name}-0`);
    const volume = await persist(async () => (await cluster.get('PersistentVolumeClaim', claim)).spec.volumeName);
    await remove('StatefulSet', `legacy/${name}`);
    if (dice.below(2)) return;
    // Like ARC, without looking whose the volume is by now.
    await cluster
      .patch('PersistentVolume', volume, { metadata: { labels: { 'pending-cleanup': name } } })
      .catch(() => {});
    await remove('PersistentVolumeClaim', claim);
  }

  return {
    forceAway: (name: string) => outlive(name),
    loseNode,

    job: (name: string) =>
      dice.pick([
        () => ephemeral('plain', name),
        () => ephemeral('gated', name),
        () => ephemeral('gated', name),
        () => ephemeral('main', name),
        () => ephemeral('pulls', name),
        () => (dice.below(4) ? releasedEarly(name) : outlive(name)),
        () => statefulRunner(name),
      ])(),

    /** A run, which its author sometimes cancels or deletes. A finalizer holds some of the deleted ones for good. */
    async run(serial: number) {
      const control = dice.pick(CONTROLS).metadata.name;
      const name = `${control}-${serial}`;
      const run = pendingRun(name, dice.pick(['test', 'prod']), { 'tekton.dev/concurrency': control });
      const whim = dice.below(10);
      await cluster.create({ ...run, metadata: { ...run.metadata, finalizers: whim > 7 ? [CHAINS] : undefined } });
      await sleep(dice.below(600));
      if (whim === 0 || whim > 7) await cluster.delete('PipelineRun', `runs/${name}`);
      if (whim === 1) await cluster.patch('PipelineRun', `runs/${name}`, { spec: { status: 'Cancelled' } });
    },
  };
}

/** ARC's own recycler: it unbinds any Released volume that has its label, whatever its policy. */
export function recycleAsArcDoes(cluster: Cluster) {
  return cluster.watch('PersistentVolume', ({ metadata: { name, labels, resourceVersion }, spec, status }, type) => {
    if (type === 'DELETED' || !labels?.['pending-cleanup'] || !spec.claimRef || status.phase !== 'Released') return;
    const metadata = {
      resourceVersion,
      labels: { 'pending-cleanup': null },
      annotations: { [UNBOUND_BY_ARC]: resourceVersion },
    };
    cluster.patch('PersistentVolume', name, { metadata, spec: { claimRef: null } }).catch(() => {});
  });
}
