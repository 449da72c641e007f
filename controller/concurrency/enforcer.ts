import { CONTROL_LABEL, QUEUED_LABEL, RUN_NAME_LABEL } from '../../lib/api/labels';
import { defaultsOf } from '../../lib/concurrency/params';
import { policyName } from '../../lib/concurrency/spec';
import { failedWith } from '../kube/errors';
import type { Client, Patch } from '../kube/client';
import type { EventSpec } from '../kube/events';
import { REQUEUE, REQUEUE_AFTER, wait, type Wait } from '../kube/requeue';
import { type Identity, keyOf, PODS } from '../kube/resource';
import { type RawRun, RUNS } from '../runs';
import { type Errand, nextForRun, nextInGroup, type Step, type Write } from './decide';
import type { Member } from './member';
import { belongsTo, CONTROLS, PIPELINES, type Run, trimPod } from './observed';
import { patchFor, waitingBehind } from './patches';
import type { Caches, Roster } from './roster';
import { ANY_GROUP } from './seats';

/** A refused write is tried again after as long as it has been refused, within these bounds. */
const REFUSAL_RETRY = { soonest: 2000, latest: 300_000 };

interface Believable {
  readonly state: 'loading' | 'watching' | 'absent' | 'broken';
  refresh(): Promise<void>;
}

/** Everything outside the decisions, so that a test can stand in for it. */
export interface World {
  readonly runs: Caches['runs'] &
    Believable & { patch(seen: Identity, patch: Patch): Promise<void>; accept(raw: RawRun): void };
  readonly pods: Caches['pods'] & Believable;
  readonly controls: Caches['controls'] & Believable;
  readonly client: Pick<Client, 'get' | 'pages'>;
  readonly holdsLease: () => boolean;
  readonly now: () => number;
  readonly tell: (run: Run, notice: EventSpec) => void;
  readonly wrote: (write: Write) => void;
}

/** Carries out one step at a time, and notes in the roster what came of it. */
export class Enforcer {
  private term = 0;
  private caughtUp = false;
  /** By uid. A run is in several groups, whose workers must not write to it at once. */
  private readonly underWay = new Map<string, Promise<unknown>>();

  constructor(
    private readonly roster: Roster,
    private readonly world: World,
  ) {}

  get leading(): boolean {
    return this.caughtUp && this.world.holdsLease();
  }

  /** Nothing is written until the caches show all that the previous leader did. */
  async takeOver(): Promise<void> {
    const { runs, pods, controls } = this.world;
    const term = ++this.term;
    this.caughtUp = false;
    await Promise.all([runs.refresh(), controls.refresh()]);
    // Pods are listed after runs, so the list has every pod of the runs that have ended.
    const ended = this.roster.all().filter(({ phase }) => phase === 'ended');
    await pods.refresh();
    if (term !== this.term) return;
    for (const member of ended) this.roster.notePodsKnown(member);
    this.caughtUp = true;
    this.roster.wakeAll();
  }

  async reconcileGroup(key: string): Promise<Wait> {
    const seat = this.roster.seatOf(key);
    if (!seat || seat.group === ANY_GROUP || !this.leading) return wait();
    return this.take(nextInGroup(this.roster, seat, this.world.now()));
  }

  async reconcileRun(uid: string): Promise<Wait> {
    const member = this.roster.get(uid);
    if (!member) return wait();
    if (this.leading) return this.take(nextForRun(member, this.world.now()));
    // A follower need not keep deleted runs: it lists pods anew before it acts.
    if (member.phase === 'ended' && !member.livePods && !this.world.holdsLease()) this.roster.notePodsKnown(member);
    return wait();
  }

  private async take(step: Step): Promise<Wait> {
    const { runs, pods, controls } = this.world;
    if (step.action === 'wait') return step;
    if ([runs, pods, controls].some(({ state }) => state === 'broken')) return wait(this.world.now() + REQUEUE_AFTER);
    const { uid } = step.member.run;
    const other = this.underWay.get(uid);
    if (other) return Promise.allSettled([other]).then(() => REQUEUE);
    const work =
      step.action === 'record' || step.action === 'start' || step.action === 'cancel'
        ? this.write(step)
        : this.runErrand(step);
    this.underWay.set(uid, work);
    return work.finally(() => this.underWay.delete(uid));
  }

  private async write(write: Write): Promise<Wait> {
    const { roster, world } = this;
    const { run, notes, starting, seats } = write.member;
    if (write.action === 'cancel' && write.reason === 'ControlDeleted') {
      if (await world.client.get(CONTROLS, { namespace: run.namespace, name: write.control }))
        return wait(this.world.now() + REQUEUE_AFTER);
    }
    if (!this.leading) return wait();

    const takesSlot = write.action === 'start' && seats.length > 0;
    const doubt = () => takesSlot && roster.noteStart(run.uid, { version: run.resourceVersion, at: world.now() });
    doubt();
    try {
      await world.runs.patch(run, patchFor(write, world.now()));
    } catch (error) {
      if (!failedWith(error, 400, 403, 422)) {
        doubt();
        throw error;
      }
      // This request did not land, but an earlier one still may.
      return this.passOver(write, error.message, starting ? notes.start : undefined);
    }
    if (notes.refusal) roster.note(run.uid, { refusal: undefined });
    this.report(write);
    return REQUEUE;
  }

  private passOver({ action, member }: Write, message: string, start: Member['notes']['start']): Wait {
    const now = this.world.now();
    const since = member.notes.refusal?.since ?? now;
    const retryAt = now + Math.min(REFUSAL_RETRY.latest, Math.max(REFUSAL_RETRY.soonest, now - since));
    this.roster.note(member.run.uid, { start, refusal: { message, since, retryAt } });
    const outcome = member.phase === 'waiting' ? 'newer runs go ahead of it' : 'it is left as it is';
    const text = `Cannot ${action} this run, so ${outcome}. ${remedyFor(member, message)}: ${message}`;
    this.world.tell(member.run, { type: 'Warning', reason: 'Refused', message: text });
    return REQUEUE;
  }

  private report(write: Write): void {
    const { tell, wrote } = this.world;
    const { run } = write.member;
    wrote(write);
    if (write.action === 'cancel') {
      tell(run, {
        type: write.reason === 'Superseded' ? 'Normal' : 'Warning',
        reason: write.reason,
        message: write.message,
      });
    } else if (write.action === 'record' && write.obstacle) {
      tell(run, { type: 'Normal', reason: 'Waiting', message: waitingBehind(write.obstacle) });
    }
  }

  private async runErrand({ action, member }: Errand): Promise<Wait> {
    const { roster, world } = this;
    const { run } = member;
    const { namespace, uid } = run;
    switch (action) {
      case 'read-pipeline': {
        const pipeline = await world.client.get(PIPELINES, { namespace, name: run.pipeline ?? '' });
        roster.note(uid, { pipeline: { defaults: defaultsOf(pipeline?.spec ?? {}), at: world.now() } });
        return REQUEUE;
      }
      case 'read-run': {
        const raw = await world.client.get(RUNS, run);
        if (raw) world.runs.accept(raw);
        if (raw?.metadata?.resourceVersion !== run.resourceVersion) return wait(this.world.now() + REQUEUE_AFTER);
        roster.note(uid, { start: undefined });
        return REQUEUE;
      }
      case 'read-pods':
        if (await this.hasLivePods(run)) return wait(this.world.now() + REQUEUE_AFTER);
        roster.notePodsKnown(member);
        return REQUEUE;
      case 'release':
        return (await this.knowsControlsOf(namespace))
          ? this.write({ action: 'start', member })
          : wait(this.world.now() + REQUEUE_AFTER);
      case 'explain-stray':
        if (!(await this.knowsControlsOf(namespace))) return wait(this.world.now() + REQUEUE_AFTER);
        if (roster.get(uid) !== member) return REQUEUE;
        world.tell(run, { type: 'Warning', reason: 'NoSuchControl', message: this.whyStray(member) });
        roster.note(uid, { warned: true });
        return REQUEUE;
      case 'explain-pending': {
        const message = `Left Pending, as its author may want. Add the label ${QUEUED_LABEL}=true to have it started in turn.`;
        world.tell(run, { type: 'Normal', reason: 'NotQueued', message });
        return wait();
      }
    }
  }

  private whyStray({ run, strayName: name, phase }: Member): string {
    const until = phase === 'running' ? 'The run is not limited by it' : 'The run stays Pending';
    if (!name)
      return `This run has the label ${QUEUED_LABEL}, but no ConcurrencyControl selects it. ${until} until one does.`;
    const control = this.world.controls.get(keyOf({ namespace: run.namespace, name }));
    const fault = !control ? 'does not exist in this namespace' : control.flaw ? 'is not valid' : 'does not select it';
    return `The label ${CONTROL_LABEL} names ConcurrencyControl ${name}, which ${fault}. ${until} until that changes.`;
  }

  private async hasLivePods(run: Run): Promise<boolean> {
    const query = { namespace: run.namespace, labelSelector: `${RUN_NAME_LABEL}=${run.name}` };
    for await (const { items } of this.world.client.pages(PODS, query)) {
      if (items.map(trimPod).some((pod) => pod?.live && belongsTo(run, pod))) return true;
    }
    return false;
  }

  /** A run and its control are often applied together, and the run's watch may be the quicker. */
  private async knowsControlsOf(namespace: string): Promise<boolean> {
    const known = new Map(this.world.controls.find('namespace', namespace).map((each) => [each.uid, each.generation]));
    for await (const { items } of this.world.client.pages(CONTROLS, { namespace })) {
      if (items.some(({ metadata = {} }) => known.get(metadata.uid ?? '') !== metadata.generation)) return false;
    }
    return true;
  }
}

/** A control's guard lets the controller's account do anything, so a refusal from it is no fault of the run. */
function remedyFor({ seats }: Member, refusal: string): string {
  const guarded = seats.some(({ control }) => refusal.includes(policyName(control.namespace, control.name, 'guard')));
  return guarded
    ? "Run the controller under its own service account, the only one that the control's guard admits"
    : 'Delete it, or undo what makes it refuse changes';
}
