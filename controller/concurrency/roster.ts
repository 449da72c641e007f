import { keyOf } from '../kube/resource';
import type { Store } from '../kube/store';
import { holdsSlot, type Member, memberOf, type Notes } from './member';
import { belongsTo, type Control, type Pod, type Run, runOf } from './observed';
import { ANY_GROUP, groupKey, type Seat } from './seats';

export interface Caches {
  readonly runs: Store<Run>;
  readonly pods: Store<Pod, 'run'>;
  readonly controls: Store<Control, 'namespace'>;
}

export const INDEXES = {
  pods: { run: (pod: Pod) => [runOf(pod)] },
  controls: { namespace: ({ namespace }: Control) => [namespace] },
};

/** Told what is worth another look: a run by its uid, a group by its `groupKey`, a control by its key. */
export type Wake = Readonly<Record<'run' | 'group' | 'control', (key: string) => void>>;

/** Who is in which group, kept current from the caches so that a change costs only the groups that it touches. */
export class Roster {
  private readonly members = new Map<string, Member>();
  /** The uids under each `namespace/name`. A deleted run stays until its pods have stopped. */
  private readonly named = new Sets<string>();
  private readonly groups = new Sets<Member>();
  /** The keys of each control's groups. */
  private readonly groupKeys = new Sets<string>();

  constructor(
    private readonly caches: Caches,
    private readonly wake: Wake,
    private readonly now: () => number,
  ) {
    caches.runs.onChange((run, { after }) => this.runChanged(run, !after));
    caches.pods.onChange((pod) => this.podChanged(pod));
    caches.controls.onChange((control, { before, after }) => {
      wake.control(keyOf(control));
      if (before?.generation === after?.generation) return;
      for (const { run, notes, phase } of this.all()) {
        if (run.namespace === control.namespace && phase !== 'over') this.file(run, { ...notes, warned: false });
      }
    });
  }

  get(uid: string): Member | undefined {
    return this.members.get(uid);
  }

  all(): Member[] {
    return [...this.members.values()];
  }

  /** The runs that wait or hold a slot in a group. */
  group(key: string): Member[] {
    return this.groups.get(key);
  }

  groupsOf(control: Control): string[] {
    return this.groupKeys.get(keyOf(control));
  }

  /** The runs of a seat's group, and those that may be in it for all we know. */
  around({ control, group }: Seat): Member[] {
    return [group, ANY_GROUP].flatMap((each) => this.group(groupKey({ control, group: each })));
  }

  note(uid: string, notes: Partial<Notes>): void {
    const member = this.members.get(uid);
    if (member) this.file(member.run, { ...member.notes, ...notes });
  }

  /** It wakes no group: this never lets another run start, and a start that keeps failing must back off. */
  noteStart(uid: string, start: Notes['start']): void {
    const member = this.members.get(uid);
    if (member) this.file(member.run, { ...member.notes, start }, () => this.wake.run(uid));
  }

  /** Every pod that this run had when it ended is in the cache, or has stopped. */
  notePodsKnown({ run }: Member): void {
    if (this.members.get(run.uid)?.run === run) this.note(run.uid, { podsKnown: true });
  }

  /** The seat that a group's key stands for, while anyone is in it. */
  seatOf(key: string): Seat | undefined {
    return this.group(key)[0]?.seats.find((seat) => groupKey(seat) === key);
  }

  wakeAll(): void {
    for (const member of this.members.values()) this.announce(member);
    for (const control of this.caches.controls.all()) this.wake.control(keyOf(control));
  }

  private runChanged(run: Run, gone: boolean): void {
    const known = this.members.get(run.uid);
    // Pods without the label of their run's uid were filed under its name.
    const standIn = this.members.get(keyOf(run));
    if (standIn) {
      this.leave(standIn);
      this.announce(standIn);
    }
    // One that was only known through its pods starts afresh.
    const notes = known && !known.notes.gone ? known.notes : { firstVersion: run.resourceVersion, since: this.now() };
    const since = gone || run.status !== known?.run.status ? this.now() : notes.since;
    const refusal = run.ended === undefined && !gone ? notes.refusal : undefined;
    this.file(run, { ...notes, since, gone, refusal });
  }

  private podChanged(pod: Pod): void {
    const owners = this.named
      .get(runOf(pod))
      .flatMap((uid) => this.members.get(uid) ?? [])
      .filter(({ run }) => belongsTo(run, pod));
    for (const { run, notes } of owners) this.file(run, notes);
    if (owners.length > 0 || !pod.live) return;
    // The run was deleted before we started, or the run cache is behind. Either way its pod is at work.
    const { namespace, run: name, runUid: uid = runOf(pod) } = pod;
    const run = { ...pod.live, namespace, name, uid, resourceVersion: '', created: 0, status: '' };
    this.file(run, { firstVersion: '0', since: this.now(), gone: true });
  }

  private file(run: Run, notes: Notes, announce = (member: Member) => this.announce(member)): void {
    const pods = this.caches.pods.find('run', keyOf(run)).filter((pod) => belongsTo(run, pod));
    const before = this.members.get(run.uid);
    const after = memberOf(run, notes, pods, this.caches.controls.find('namespace', run.namespace));
    // Nobody waits for the pods of a run that is in no group, and one that is over is not asked about again.
    const settled = after.phase === 'over' || (after.phase === 'ended' && after.seats.length === 0 && !after.deleted);
    if (settled && !notes.podsKnown && (notes.gone || run.ended !== undefined)) {
      return this.file(run, { ...notes, podsKnown: true });
    }

    if (before) this.leave(before);
    if (!(notes.gone && after.phase === 'over')) this.enter(after);
    if (before) announce(before);
    announce(after);
  }

  private enter(member: Member): void {
    this.members.set(member.run.uid, member);
    this.named.add(keyOf(member.run), member.run.uid);
    if (member.phase !== 'waiting' && !holdsSlot(member)) return;
    for (const seat of member.seats) {
      this.groups.add(groupKey(seat), member);
      this.groupKeys.add(keyOf(seat.control), groupKey(seat));
    }
  }

  private leave(member: Member): void {
    this.members.delete(member.run.uid);
    this.named.delete(keyOf(member.run), member.run.uid);
    for (const seat of member.seats) {
      if (this.groups.delete(groupKey(seat), member)) this.groupKeys.delete(keyOf(seat.control), groupKey(seat));
    }
  }

  private announce({ run, phase, seats }: Member): void {
    if (phase === 'over') return;
    for (const seat of seats) {
      const keys = seat.group === ANY_GROUP ? this.groupsOf(seat.control) : [groupKey(seat)];
      for (const key of keys) this.wake.group(key);
      this.wake.control(keyOf(seat.control));
    }
    this.wake.run(run.uid);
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
