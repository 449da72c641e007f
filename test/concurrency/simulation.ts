import assert from 'node:assert/strict';
import { setImmediate as settle } from 'node:timers/promises';
import { ApiError } from '../../controller/kube/errors';
import { CONTROL_LABEL, REASON_ANNOTATION, RUN_NAME_LABEL, RUN_UID_LABEL, TASK_RUN_LABEL } from '../../lib/api/labels';
import { PENDING } from '../../lib/api/tekton';
import { isDone } from '../support/tekton';
import { ModelCluster, Replica } from './model-cluster';

/** Users, Tekton and faults around the real controller code. It asserts the rules as each write lands. */
export class Simulation {
  readonly cluster = new ModelCluster();
  /** Every run there has been, in order, with what the test knows to be true of it. */
  readonly truths = new Map();
  private replicas: Replica[] = [];

  constructor(
    private state: number,
    private readonly controls: Record<string, { limit: number; strategy: string }>,
  ) {
    for (const [name, spec] of Object.entries(controls)) {
      this.cluster.put('concurrencycontrols', name, { metadata: { generation: 1 }, spec });
    }
    this.cluster.onWrite = (run, patch, known) => this.judge(this.truths.get(run.metadata.name), patch, known);
  }

  random() {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) >>> 0;
    return (Math.imul(this.state ^ (this.state >>> 15), 2246822519) >>> 0) / 2 ** 32;
  }

  pick<T>(items: Iterable<T>): T | undefined {
    const all = [...items];
    return all[Math.floor(this.random() * all.length)];
  }

  runOf = ({ name }) => this.cluster.objects.pipelineruns.get(name);
  podOf = ({ name }) => this.cluster.objects.pods.get(`${name}-pod`);
  isOpen = (truth) => this.runOf(truth) !== undefined && !isDone(this.runOf(truth)) && !truth.deleted;
  isLive = (truth) => this.podOf(truth)?.status.phase === 'Running';
  /** Its TaskRun has not ended, and will start a pod if it has none. */
  isWorking = ({ name }) => this.cluster.objects.taskruns.has(name) && !isDone(this.cluster.objects.taskruns.get(name));

  /** The garbage collector takes the TaskRun at once, and the pod in its own time. */
  delete({ name }) {
    for (const kind of ['pipelineruns', 'taskruns']) this.cluster.delete(kind, name);
  }

  /** A finalizer holds the run, which Tekton then leaves alone. Its TaskRun goes on. */
  deleteHeld(truth) {
    truth.deleted = true;
    this.cluster.put('pipelineruns', truth.name, { metadata: { deletionTimestamp: this.cluster.timestamp } });
  }

  private judge(run, { spec, metadata }, known: Set<string>) {
    assert.ok(++run.writes <= 3, `${run.name} was written to four times`);
    const { listedFirst, passedOver } = this.cluster;
    const isBefore = (a, b) =>
      a.index < b.index && (a.second !== b.second || !(listedFirst.has(a.name) || listedFirst.has(b.name)));
    for (const [control, { limit, strategy }] of Object.entries(this.controls)) {
      const group = [...this.truths.values()].filter((other) => other !== run && other[control] === run[control]);
      if (spec?.status === null) {
        // Nobody can hold back a start for a run that skipped the queue and has not been seen yet.
        const counts = (other) => other.started && (other.held || known.has(other.name));
        const holders = group.filter(
          (other) => counts(other) && (this.isOpen(other) || this.isLive(other) || this.isWorking(other)),
        );
        assert.ok(
          holders.length < limit,
          `${run.name} started beside ${holders.map(({ name }) => name).join()} in ${control}`,
        );
        const skipped = group.find(
          (other) =>
            isBefore(other, run) &&
            this.isOpen(other) &&
            this.runOf(other).spec.status === PENDING &&
            !passedOver.has(other.name),
        );
        if (limit === 1) assert.equal(skipped?.name, undefined, `${run.name} started out of turn`);
      } else if (strategy !== 'Queue' && metadata.annotations[REASON_ANNOTATION]?.startsWith('Superseded')) {
        assert.ok(group.filter((other) => !isBefore(other, run)).length >= limit, `an older run cancelled ${run.name}`);
      }
    }
    if (spec?.status) assert.ok(run.started || spec.status === 'Cancelled', `${run.name} would run its finally tasks`);
    if (spec?.status === null) run.started = true;
  }

  create({
    env = this.pick('abc'),
    held = this.random() < (this.controls.env.strategy === 'Queue' ? 0.95 : 0.6),
    control = 'env',
  } = {}) {
    const index = this.truths.size;
    const name = `${this.pick('klmnop')}${index}`;
    const team = this.pick('xy');
    // Some are reruns, with everything that another run carries.
    const copied = this.random() < 0.2 ? this.pick(this.cluster.objects.pipelineruns.values())?.metadata : undefined;
    this.truths.set(name, { name, index, env, team, held, started: !held, writes: 0, second: this.cluster.timestamp });
    this.cluster.put('pipelineruns', name, {
      metadata: { labels: { ...copied?.labels, [CONTROL_LABEL]: control, team }, annotations: copied?.annotations },
      spec: { params: [{ name: 'env', value: env }], status: held ? PENDING : undefined },
    });
    return this.truths.get(name);
  }

  /** What Tekton, the garbage collector or the kubelet would do next for a run. Returns whether there was anything. */
  advance(truth, tasksEnd: boolean) {
    const { cluster } = this;
    const [{ name }, run, pod] = [truth, this.runOf(truth), this.podOf(truth)];
    const report = (status: string, more = {}, reason = '') =>
      cluster.put('pipelineruns', name, { status: { conditions: [{ type: 'Succeeded', status, reason }], ...more } });
    const endTask = () =>
      cluster.put('taskruns', name, { status: { conditions: [{ type: 'Succeeded', status: 'True' }] } });
    const setPod = (phase: string) => cluster.put('pods', `${name}-pod`, { status: { phase } });
    const working = this.isWorking(truth);
    if (!this.isOpen(truth) && !working) return this.isLive(truth) && (cluster.delete('pods', `${name}-pod`), true);
    const labels = {
      ...run.metadata.labels,
      [RUN_NAME_LABEL]: name,
      [RUN_UID_LABEL]: run.metadata.uid,
      [TASK_RUN_LABEL]: name,
    };
    if (!truth.deleted) {
      if (run.spec.status === PENDING) return !run.status && report('Unknown');
      if (run.spec.status === 'Cancelled') {
        if (working) endTask();
        return report('False', { completionTime: cluster.timestamp }, 'Cancelled');
      }
      if (!working) return cluster.put('taskruns', name, { metadata: { labels } });
    }
    // Its first pod, or a retry.
    if (!pod || pod.status.phase === 'Failed') {
      const metadata = { labels, annotations: run.metadata.annotations };
      return cluster.put('pods', `${name}-pod`, { metadata, status: { phase: 'Running' } });
    }
    if (this.isLive(truth) && !tasksEnd && !run.spec.status) return false;
    // A run can be done while a sidecar of its pod still runs.
    if (this.isLive(truth) && this.random() < 0.8) return setPod(this.random() < 0.25 ? 'Failed' : 'Succeeded');
    endTask();
    return truth.deleted || report('True', { completionTime: cluster.timestamp, childReferences: [{ name }] });
  }

  addReplica() {
    const replica = new Replica(this.cluster);
    const caches = Object.values<{ list(): void }>(replica.caches);
    for (const cache of this.random() < 0.5 ? caches : caches.reverse()) cache.list();
    this.replicas = [...this.replicas.slice(-1), replica];
    return replica;
  }

  /** The leader stops where it is, and what it has sent may land at any later time. Another takes over, or it returns. */
  failOver(leader = (this.random() < 0.5 && this.pick(this.replicas)) || this.addReplica()) {
    this.cluster.leader = leader;
    void leader.reconciler.takeOver();
    return leader;
  }

  private land(request) {
    this.cluster.requests.delete(request);
    try {
      request.reply(request.land());
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      request.fail(error);
    }
  }

  /** The sender hears only of a timeout. The request is dropped, or lands within the server's ten seconds. */
  private loseReply(request) {
    request.fail(new ApiError(504, 'no reply'));
    request.expires ??= this.cluster.now + 10_000;
    if (this.random() < 0.3) this.cluster.requests.delete(request);
    else if (this.random() < 0.5) this.land(request);
  }

  pass(milliseconds: number) {
    this.cluster.now += milliseconds;
    for (const request of this.cluster.requests)
      if (request.expires < this.cluster.now) this.cluster.requests.delete(request);
  }

  private get caches() {
    return this.replicas.flatMap((replica) => Object.values<{ frozen; behind; deliver() }>(replica.caches));
  }

  /** Users only create, cancel, delete and freeze runs if `busy`, and only then do tasks end. */
  async chaos(steps: number, busy: boolean) {
    const { cluster } = this;
    const open = () => [...this.truths.values()].filter(this.isOpen);
    const prompt = () => [...cluster.requests].filter(({ sender, expires }) => sender === cluster.leader && !expires);
    const withOne = (items, act) => () => {
      const item = this.pick(items());
      return item === undefined ? 'nothing' : void act(item);
    };
    const moves: [weight: number, move: () => unknown][] = [
      [
        30,
        withOne(
          () => this.caches.filter(({ frozen, behind }) => behind && !frozen),
          (cache) => cache.deliver(),
        ),
      ],
      [
        40,
        withOne(
          () => this.replicas.flatMap((replica) => replica.due.map((key) => [replica, key])),
          ([replica, key]) => replica.work(key),
        ),
      ],
      [12, withOne(prompt, (request) => this.land(request))],
      [2, withOne(prompt, (request) => this.loseReply(request))],
      [
        0.3,
        withOne(
          () => cluster.requests,
          (request) => this.land(request),
        ),
      ],
      [
        8,
        withOne(
          () =>
            [...this.truths.values()].filter((each) => this.isOpen(each) || this.isLive(each) || this.isWorking(each)),
          (run) => this.advance(run, busy),
        ),
      ],
      [
        0.6,
        withOne(
          () => this.caches,
          (cache) => (cache.frozen = this.random() < 0.4),
        ),
      ],
      [1, () => this.pass(this.pick([10, 100, 1000, 3000, 16_000]))],
      [busy ? 0.5 : 3, () => this.failOver()],
      [Number(busy) * 1.2, () => this.create()],
      [
        Number(busy) * 0.15,
        withOne(open, ({ name }) => cluster.put('pipelineruns', name, { spec: { status: 'Cancelled' } })),
      ],
      [Number(busy) * 0.15, withOne(open, (truth) => this.delete(truth))],
      [Number(busy) * 0.15, withOne(open, (truth) => this.deleteHeld(truth))],
      [Number(busy) * 0.1, withOne(open, ({ name }) => cluster.frozen.add(name))],
    ];
    const total = moves.reduce((sum, [weight]) => sum + weight, 0);
    for (let step = 0; step < steps; step++) {
      let roll = this.random() * total;
      if (moves.find(([weight]) => (roll -= weight) < 0)?.[1]() !== 'nothing') await settle();
    }
  }

  /** Runs the controllers until they rest, with no fault but frozen caches and the requests that `stall` picks. */
  async drive(stall = (_request) => false) {
    for (let rounds = 0, busy = true; busy; rounds++) {
      assert.ok(rounds < 5000, 'the controller never comes to rest');
      for (const cache of this.caches) while (cache.behind && !cache.frozen) cache.deliver();
      const due = this.replicas.flatMap((replica) => replica.due.map((key) => replica.work(key)));
      await settle();
      const landed = [...this.cluster.requests].flatMap((request) => (stall(request) ? [] : [this.land(request)]));
      await settle();
      busy = due.length + landed.length > 0;
    }
  }

  /** Everything works again until nothing more happens. There is no resync, so a missed wake-up shows. */
  async calm(tasksEnd: boolean) {
    for (const cache of this.caches) cache.frozen = false;
    for (let idle = 0; idle < 3;) {
      const before = this.cluster.version;
      await this.drive();
      for (const truth of this.truths.values()) this.advance(truth, tasksEnd);
      idle = this.cluster.version === before ? idle + 1 : 0;
      if (idle > 0) this.pass(20_000);
    }
  }

  get remembered() {
    return this.replicas.flatMap(({ index }) =>
      index.all().filter(({ phase, local }) => phase !== 'done' || local.gone),
    );
  }
}
