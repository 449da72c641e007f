import { setTimeout as sleep } from 'node:timers/promises';
import { keyOf } from '../support/cluster';
import { type ControlPlane, writeKubeconfig } from '../support/control-plane';
import { type Controller, controllerToken, installController } from '../support/controller';
import { eventually } from '../support/eventually';
import { compactEtcd, type Fault, type startFaultProxy } from '../support/fault-proxy';
import { FOREIGN } from './checker';
import type { Dice } from './dice';
import { persist, type workload } from './workload';
import { CONTROLS, POOLS } from './world';

export const LEASE = 3000;

const GARBAGE = ['', '{"', 'null', '[]', '-1', '9999-99-99T99:99:99Z', '2999-01-01T00:00:00Z', '💥'];

export interface Stage {
  cluster: ControlPlane;
  proxy: Awaited<ReturnType<typeof startFaultProxy>>;
  replicas: Controller[];
  startReplica: () => Promise<Controller>;
  users: ReturnType<typeof workload>;
  dice: Dice;
}

/** Each fault is over when its function resolves, though its effects need not be. */
export function faultsOn({ cluster, proxy, replicas, startReplica, users, dice }: Stage) {
  let victims = 0;
  const aWhile = () => sleep(500 + dice.below(1500));
  const reinstall = () => persist(() => installController(cluster, { admissionPolicies: false }));

  async function aLeader() {
    const holder = dice.pick(await persist(() => cluster.list('Lease', 'warmfleet')))?.spec.holderIdentity;
    return Math.max(
      0,
      replicas.findIndex(({ identity }) => identity === holder),
    );
  }

  async function answer(fault: (request) => Fault) {
    proxy.fault = fault;
    await aWhile();
    proxy.fault = () => undefined;
  }

  async function freeze(pattern: RegExp) {
    const thaw = proxy.freeze(pattern);
    await aWhile();
    thaw();
  }

  async function removeAndRestoreCrd(name: string, objects) {
    await persist(() => cluster.delete('CustomResourceDefinition', name));
    await persist(async () => !(await cluster.get('CustomResourceDefinition', name))).catch(async () => {
      const left = await cluster.kubectl(['get', '--namespace=warmfleet', `${name},pvc,volumesnapshots`]);
      throw new Error(`${name} was never deleted:\n${left}`);
    });
    await aWhile();
    await reinstall();
    await persist(() => cluster.apply(objects));
  }

  /** Deleting a pod takes two writes, and an API server can die between them. A kubelet would delete the pod again. */
  async function finishDeletingPods() {
    for (const pod of await cluster.list('Pod')) {
      if (pod.metadata.deletionGracePeriodSeconds === 0) await cluster.delete('Pod', keyOf(pod));
    }
  }

  /** Garbles our annotations on a few objects. */
  async function garble(kind: string, more = {}) {
    const objects = (await persist(() => cluster.list(kind))).filter(
      ({ metadata }) => !metadata.name.includes(FOREIGN),
    );
    const recent = objects.toSorted((a, b) => b.metadata.resourceVersion - a.metadata.resourceVersion).slice(0, 3);
    for (const object of recent) {
      const ours = Object.keys(object.metadata.annotations ?? {}).filter((key) => key.startsWith('warmfleet.dev/'));
      const metadata = { annotations: Object.fromEntries(ours.map((key) => [key, dice.pick(GARBAGE)])), ...more };
      await cluster.patch(kind, keyOf(object), { metadata }).catch(() => {});
    }
  }

  return {
    async 'kill a leader'() {
      const index = await aLeader();
      await replicas[index].kill();
      replicas[index] = await startReplica();
    },
    async 'pause a leader past its Lease'() {
      const { child } = replicas[await aLeader()];
      child.kill('SIGSTOP');
      await sleep(LEASE + 500 + dice.below(1000));
      child.kill('SIGCONT');
    },
    async 'restart the API server'() {
      await cluster.stopApiServer();
      await cluster.startApiServer();
      await persist(finishDeletingPods);
    },
    async 'compact etcd under the watches'() {
      const thaw = proxy.freeze(/watch=true/);
      await aWhile();
      await compactEtcd(cluster);
      thaw();
    },
    'freeze every connection': () => freeze(/./),
    'freeze one watch': () =>
      freeze(
        new RegExp(
          `/${dice.pick(['pods', 'persistentvolumeclaims', 'volumeattachments', 'pipelineruns', 'leases'])}\\?.*watch=true`,
        ),
      ),
    'answer 429': () => answer(() => (dice.below(2) ? { code: 429, retryAfter: 1 } : undefined)),
    'answer 500': () => answer(() => (dice.below(2) ? { code: 500 } : undefined)),
    'apply writes and drop their replies': () => answer(({ method }) => (method === 'GET' ? undefined : 'lose-reply')),
    async 'rotate the token'() {
      await persist(() => cluster.delete('ServiceAccount', 'warmfleet/controller'));
      await reinstall();
      const token = await eventually(() => controllerToken(cluster));
      for (const { kubeconfig } of replicas) writeKubeconfig(kubeconfig, proxy.server, cluster.caFile, token);
    },
    'remove and restore the CachePool CRD': () =>
      removeAndRestoreCrd(
        'cachepools.warmfleet.dev',
        POOLS.map(({ pool }) => pool),
      ),
    'remove and restore the ConcurrencyControl CRD': () =>
      removeAndRestoreCrd('concurrencycontrols.tekton.dev', CONTROLS),
    async 'remove and restore a RoleBinding'() {
      const { binding } = dice.pick(POOLS);
      await persist(() => cluster.delete('RoleBinding', `${binding.metadata.namespace}/${binding.metadata.name}`));
      await aWhile();
      await persist(() => cluster.apply([binding]));
    },
    'delete a pod by force': () => users.forceAway(`forced-${++victims}`),
    'lose a node': () => users.loseNode(`lost-${++victims}`),
    async 'garble annotations and strip labels'() {
      await garble('PersistentVolume', { labels: null });
      await garble('PipelineRun');
    },
  };
}
