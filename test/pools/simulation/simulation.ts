import assert from 'node:assert/strict';
import { Runtime } from '../../../controller/kube/runtime';
import { setUpPools } from '../../../controller/pools/setup';
import { CACHE_GATE, POOL_LABEL } from '../../../lib/api/labels';
import { diceFor } from '../../soak/dice';
import { claimTemplate, podStatus } from '../../support/pools';
import { DAMAGE } from '../../support/snapshotter';
import { keyOf, ModelApiServer, ModelClock } from './api-server';
import { ATTACHMENTS, ModelKubernetes, PODS, SNAPSHOTS, VOLUMES } from './kubernetes';
import { withContents } from './reports';

export const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];

const log = { debug() {}, info() {}, warn() {}, error() {} };

/** The whole pool controller, on a model cluster and a clock that the test moves. It checks each write as it lands. */
export class Simulation {
  readonly clock = new ModelClock();
  readonly api = new ModelApiServer(this.clock);
  readonly dice;
  readonly kubernetes;
  readonly violations: string[] = [];
  /** The last spec of each pool. A fleet's pod template outlasts the pool. */
  private readonly specs = new Map();
  private replica;
  private jobs = 0;

  /** A test that restarts the controller needs a Lease that runs out. */
  constructor(
    seed = 'seed',
    private readonly leaseDuration = 100 * DAY,
  ) {
    this.dice = diceFor(seed);
    this.kubernetes = new ModelKubernetes(this.api, (items) => this.dice.pick(items));
    this.api.listeners.push((plural, before, after, ours) => {
      if (plural === VOLUMES && ours) this.judge(before, after);
      if (plural === 'cachepools' && after) this.specs.set(keyOf(after), after.spec);
      if (plural === SNAPSHOTS && !after) this.kubernetes.snapshots.delete(before.metadata.name);
    });
    this.addNode('node-a', 'a');
    this.restart();
  }

  private judge(before, after) {
    const name = keyOf(before);
    const { claimRef, persistentVolumeReclaimPolicy: policy, storageClassName } = before.spec;
    const taken =
      claimRef?.uid &&
      (claimRef.uid !== after.spec.claimRef?.uid || policy !== after.spec.persistentVolumeReclaimPolicy);
    if (taken && this.kubernetes.mounted.has(name))
      this.violations.push(`${name} was taken from ${this.kubernetes.mounted.get(name)}`);
    const parked = storageClassName !== after.spec.storageClassName;
    if (parked && this.api.get(ATTACHMENTS, name)) this.violations.push(`${name} was parked while attached`);
    if (storageClassName.split('.')[0] !== after.spec.storageClassName.split('.')[0])
      this.violations.push(`${name} changed pools`);
  }

  /** Kills the controller, and starts one that remembers nothing. */
  restart() {
    const replica = (this.replica = { identity: `replica-${this.dice.below(1e9)}` });
    const { api, clock, leaseDuration } = this;
    const connection = api.connect(() => this.replica === replica);
    const options = { namespace: 'warmfleet', workers: 8, resync: DAY, watchTimeout: DAY, leaseDuration };
    const runtime = new Runtime({ ...options, ...replica, connection, log, clock });
    setUpPools(runtime, {});
    void runtime.start();
  }

  kill() {
    this.replica = undefined;
  }

  addNode(name: string, zone: string, cpu = 1000) {
    const metadata = { name, labels: { zone, 'kubernetes.io/hostname': name } };
    this.api.create('nodes', { metadata, status: { allocatable: { cpu: String(cpu) } } });
  }

  async addPool(name: string, spec = {}) {
    for (const [suffix, reclaimPolicy] of [
      ['', 'Retain'],
      ['.work', 'Delete'],
    ]) {
      const metadata = { name: name + suffix, labels: { [POOL_LABEL]: name } };
      this.api.create('storageclasses', { metadata, reclaimPolicy, volumeBindingMode: 'WaitForFirstConsumer' });
    }
    this.api.create('cachepools', {
      metadata: { name },
      spec: { storageClassName: name, namespaces: [name], size: '1Gi', ...spec },
    });
    await this.pass(SECOND);
  }

  /** As a sync does when the class's parameters change. */
  async replaceClass(name: string, away: number) {
    const { metadata, ...rest } = this.api.delete('storageclasses', name);
    await this.clock.sleep(away);
    this.api.create('storageclasses', { ...rest, metadata: { name, labels: metadata.labels } });
  }

  /** As when their CRD is removed and restored: all the pools have to be gone before any can be made again. */
  async recreatePools() {
    for (const name of this.specs.keys()) this.api.delete('cachepools', name);
    await this.until(() => this.api.all('cachepools').length === 0);
    await this.clock.sleep(this.dice.below(3000));
    for (const [name, spec] of this.specs) this.api.create('cachepools', { metadata: { name }, spec });
  }

  status = (pool: string) => this.api.get('cachepools', pool).status;
  volumes = (className: string) => this.api.all(VOLUMES).filter(({ spec }) => spec.storageClassName === className);
  events = (reason: string) => this.api.all('events').filter((event) => event.reason === reason);

  async pass(milliseconds: number) {
    await this.clock.pass(milliseconds);
    assert.deepEqual(this.violations, []);
  }

  /** Lets time pass until the work is done. */
  async finish<T>(work: Promise<T>, within = 2 * HOUR, step = SECOND): Promise<T> {
    let done = false;
    work.then(
      () => (done = true),
      () => (done = true),
    );
    for (let waited = 0; !done; waited += step) {
      assert.ok(waited < within, 'the work never ended');
      await this.pass(step);
    }
    return work;
  }

  private async until(condition: () => unknown) {
    while (!condition()) await this.clock.sleep(500);
  }

  /**
   * One runner, from its pod's creation to its end. `result` is what its hooks report, or '' if it gets no job.
   * Like ARC, the caller hears that it is over as the pod's deletion begins. Its sidecar takes `stopping` to exit.
   * A pod that is `forced` away is gone at once, and its containers go on for that long.
   */
  async job(
    pool: string,
    {
      result = 'passed',
      lasts = 30 * SECOND,
      stopping = 5 * SECOND,
      fleet = 'builder',
      broken = false,
      finds = undefined,
      leaves = undefined,
      forced = false,
      coldFor = 0,
    } = {},
  ) {
    const { api, clock, kubernetes } = this;
    const { placement, snapshots, cloneFrom, cloneTimeout, size } = this.specs.get(pool);
    const name = `${pool}-${++this.jobs}`;
    const key = `${pool}/${name}`;
    const volumeClaimTemplate = claimTemplate(pool, {
      size,
      clone: Boolean(snapshots ?? cloneFrom) && cloneTimeout !== '0s',
    });
    const created = clock.now();
    const pod = api.create(PODS, {
      metadata: {
        name,
        namespace: pool,
        labels: { 'actions.github.com/scale-set-name': fleet },
        finalizers: ['kubelet'],
      },
      spec: {
        containers: [{ name: 'runner', resources: { requests: { cpu: '1' } } }, { name: 'docker' }],
        volumes: [{ name: 'cache', ephemeral: { volumeClaimTemplate } }],
        schedulingGates: placement && [{ name: CACHE_GATE }],
      },
    });
    await this.until(() => api.get(PODS, key).spec.nodeName);
    const disk: string = kubernetes.claimOf(pod).spec.volumeName;
    const { nodeName } = api.get(PODS, key).spec;
    const isAttached = ({ metadata, spec, status } = api.get(ATTACHMENTS, disk) ?? {}) =>
      spec?.nodeName === nodeName && !metadata.deletionTimestamp && (status.attached ?? status.attachError);
    await Promise.all([
      this.until(() => api.all('csidrivers').length > 0 || isAttached()),
      clock.sleep(kubernetes.untilReport(nodeName)),
    ]);
    const waited = clock.now() - created;
    assert.equal(kubernetes.mounted.get(disk), undefined, `${name} shares ${disk}`);
    kubernetes.mounted.set(disk, name);

    const found = [...kubernetes.disks.get(disk)];
    const crashes = broken || found.includes(DAMAGE);
    const prepare = crashes ? 'failed' : found.length > 0 ? 'warm' : 'blank';
    const starts = !crashes && !kubernetes.dead.has(disk);
    if (!kubernetes.dead.has(disk))
      api.patch(PODS, key, { status: withContents(podStatus({ prepare }), result, finds, leaves) });
    if (starts && result) kubernetes.disks.get(disk).push(`${name} ${result}`);
    await clock.sleep(lasts + (found.length > 0 ? 0 : coldFor));
    if (forced) api.patch(PODS, key, { metadata: { deletionGracePeriodSeconds: 0, finalizers: null } });
    else if (starts)
      api.patch(PODS, key, { status: withContents(podStatus({ prepare, job: result }), result, finds, leaves) });
    api.delete(PODS, key);
    clock.after(stopping, () => {
      kubernetes.mounted.delete(disk);
      if (forced) kubernetes.wake();
      else this.removePod(key, starts);
    });
    return { name, node: nodeName, disk, found, waited, warm: found.length > 0, started: starts };
  }

  private removePod(key: string, started: boolean) {
    const { containerStatuses } = this.api.get(PODS, key).status;
    const sidecar = { name: 'docker', state: { terminated: { exitCode: 0 } } };
    if (started) this.api.patch(PODS, key, { status: { containerStatuses: [...containerStatuses, sidecar] } });
    this.api.patch(PODS, key, { metadata: { finalizers: null } });
  }

  /** One job, and then time for its disk to come to rest. */
  async run(...args: Parameters<Simulation['job']>) {
    const job = await this.finish(this.job(...args));
    await this.pass(MINUTE);
    return job;
  }

  /** `slots` runners, each of which takes `rounds` jobs one after another. */
  async burst(pool: string, slots: number, rounds = 1, options = () => ({})) {
    const slot = async () => {
      const jobs = [];
      for (let round = 0; round < rounds; round++) jobs.push(await this.job(pool, options()));
      return jobs;
    };
    const jobs = (await this.finish(Promise.all(Array.from({ length: slots }, slot)), DAY)).flat();
    await this.pass(MINUTE);
    return jobs;
  }
}
