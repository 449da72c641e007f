import { keyOf } from '../../kube/resource';
import type { Store } from '../../kube/store';
import { holdsSlot, type TrackedRun, trackRun, type LocalState } from './tracked-run';
import { type Control } from '../model/control';
import { belongsTo, type TaskPod, runOf } from '../model/pod';
import { type Run } from '../model/run';
import { ANY_GROUP, groupKey, type Membership } from './groups';

export interface RunStores {
  readonly runs: Store<Run>;
  readonly pods: Store<TaskPod, 'run'>;
  readonly controls: Store<Control, 'namespace'>;
}

export const INDEXES = {
  pods: { run: (pod: TaskPod) => [runOf(pod)] },
  controls: { namespace: ({ namespace }: Control) => [namespace] },
};

/** Adds a key to a work queue: a run by its uid, a group by its `groupKey`, a control by its key. */
export type Enqueue = Readonly<Record<'run' | 'group' | 'control', (key: string) => void>>;

/** Which run is in which group, kept current from the informers so that a change costs only the groups that it touches. */
export class RunIndex {
  private readonly members = new Map<string, TrackedRun>();
  /** The uids under each `namespace/name`. A deleted run stays until its pods have stopped. */
  private readonly named = new Sets<string>();
  private readonly groups = new Sets<TrackedRun>();
  /** The keys of each control's groups. */
  private readonly groupKeys = new Sets<string>();

  constructor(
    private readonly stores: RunStores,
    private readonly enqueue: Enqueue,
    private readonly now: () => number,
  ) {
    stores.runs.onChange((run, { after }) => this.runChanged(run, !after));
    stores.pods.onChange((pod) => this.podChanged(pod));
    stores.controls.onChange((control, { before, after }) => {
      enqueue.control(keyOf(control));
      if (before?.generation === after?.generation) return;
      for (const { run, local, phase } of this.all()) {
        if (run.namespace === control.namespace && phase !== 'done') this.upsert(run, { ...local, warned: false });
      }
    });
  }

  get(uid: string): TrackedRun | undefined {
    return this.members.get(uid);
  }

  all(): TrackedRun[] {
    return [...this.members.values()];
  }

  /** The runs that wait or hold a slot in a group. */
  group(key: string): TrackedRun[] {
    return this.groups.get(key);
  }

  groupsOf(control: Control): string[] {
    return this.groupKeys.get(keyOf(control));
  }

  /** The runs of a group, and those of its control whose group is not known. */
  possibleMembers({ control, group }: Membership): TrackedRun[] {
    return [group, ANY_GROUP].flatMap((each) => this.group(groupKey({ control, group: each })));
  }

  update(uid: string, local: Partial<LocalState>): void {
    const tracked = this.members.get(uid);
    if (tracked) this.upsert(tracked.run, { ...tracked.local, ...local });
  }

  /** Enqueues no group: a start in flight never lets another run start, and one that keeps failing must back off. */
  markStartInFlight(uid: string, start: LocalState['start']): void {
    const tracked = this.members.get(uid);
    if (tracked) this.upsert(tracked.run, { ...tracked.local, start }, () => this.enqueue.run(uid));
  }

  /** Every pod that this run had when it ended is in the cache, or has stopped. */
  markPodsKnown({ run }: TrackedRun): void {
    if (this.members.get(run.uid)?.run === run) this.update(run.uid, { podsKnown: true });
  }

  /** The control and group that a group's key stands for, while any run is in it. */
  membershipOf(key: string): Membership | undefined {
    return this.group(key)[0]?.memberships.find((membership) => groupKey(membership) === key);
  }

  enqueueAll(): void {
    for (const tracked of this.members.values()) this.enqueueFor(tracked);
    for (const control of this.stores.controls.all()) this.enqueue.control(keyOf(control));
  }

  private runChanged(run: Run, gone: boolean): void {
    const known = this.members.get(run.uid);
    // Pods without the label of their run's uid were indexed under the run's name.
    const standIn = this.members.get(keyOf(run));
    if (standIn) {
      this.remove(standIn);
      this.enqueueFor(standIn);
    }
    // A run that was only known through its pods starts afresh.
    const local = known && !known.local.gone ? known.local : { firstVersion: run.resourceVersion, since: this.now() };
    const since = gone || run.status !== known?.run.status || run.ended !== known.run.ended ? this.now() : local.since;
    const refusal = run.ended === undefined && !gone ? local.refusal : undefined;
    this.upsert(run, { ...local, since, gone, refusal });
  }

  private podChanged(pod: TaskPod): void {
    const owners = this.named
      .get(runOf(pod))
      .flatMap((uid) => this.members.get(uid) ?? [])
      .filter(({ run }) => belongsTo(run, pod));
    for (const { run, local } of owners) this.upsert(run, local);
    if (owners.length > 0 || !pod.live) return;
    // The run was deleted before we started, or the run cache is behind. Either way its pod is at work.
    const { namespace, run: name, runUid: uid = runOf(pod) } = pod;
    const run = { ...pod.live, namespace, name, uid, resourceVersion: '', created: 0, status: '' };
    this.upsert(run, { firstVersion: '0', since: this.now(), gone: true });
  }

  private upsert(run: Run, local: LocalState, enqueueFor = (tracked: TrackedRun) => this.enqueueFor(tracked)): void {
    const pods = this.stores.pods.find('run', keyOf(run)).filter((pod) => belongsTo(run, pod));
    const before = this.members.get(run.uid);
    const after = trackRun(run, local, pods, this.stores.controls.find('namespace', run.namespace));
    // Nobody waits for the pods of a run that is in no group, and a run that is done is not asked about again.
    const settled =
      after.phase === 'done' || (after.phase === 'draining' && after.memberships.length === 0 && !after.deletedControl);
    if (settled && !local.podsKnown && (local.gone || run.ended !== undefined)) {
      return this.upsert(run, { ...local, podsKnown: true });
    }

    if (before) this.remove(before);
    if (!(local.gone && after.phase === 'done')) this.add(after);
    if (before) enqueueFor(before);
    enqueueFor(after);
  }

  private add(tracked: TrackedRun): void {
    this.members.set(tracked.run.uid, tracked);
    this.named.add(keyOf(tracked.run), tracked.run.uid);
    if (tracked.phase !== 'waiting' && !holdsSlot(tracked)) return;
    for (const membership of tracked.memberships) {
      this.groups.add(groupKey(membership), tracked);
      this.groupKeys.add(keyOf(membership.control), groupKey(membership));
    }
  }

  private remove(tracked: TrackedRun): void {
    this.members.delete(tracked.run.uid);
    this.named.delete(keyOf(tracked.run), tracked.run.uid);
    for (const membership of tracked.memberships) {
      if (this.groups.delete(groupKey(membership), tracked))
        this.groupKeys.delete(keyOf(membership.control), groupKey(membership));
    }
  }

  private enqueueFor({ run, phase, memberships }: TrackedRun): void {
    if (phase === 'done') return;
    for (const membership of memberships) {
      const keys = membership.group === ANY_GROUP ? this.groupsOf(membership.control) : [groupKey(membership)];
      for (const key of keys) this.enqueue.group(key);
      this.enqueue.control(keyOf(membership.control));
    }
    this.enqueue.run(run.uid);
  }
}

/** Sets by key, of which the empty ones take no room. */
class Sets<Item> {
  private readonly sets = new Map<string, Set<Item>>();

  get(key: string): Item[] {
    return [...(this.sets.get(key) ?? [])];
  }

  add(key: string, item: Item): void {
    this.sets.set(key, (this.sets.get(key) ?? new Set<Item>()).add(item));
  }

  /** Whether the set is now empty. */
  delete(key: string, item: Item): boolean {
    this.sets.get(key)?.delete(item);
    if (this.sets.get(key)?.size === 0) this.sets.delete(key);
    return !this.sets.has(key);
  }
}
