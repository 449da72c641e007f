import { CONTROL_LABEL, QUEUED_LABEL, RUN_NAME_LABEL } from '../../lib/api/labels';
import { defaultsOf } from '../../lib/concurrency/params';
import { policyName } from '../../lib/concurrency/spec';
import { failedWith } from '../kube/errors';
import type { Client, Patch } from '../kube/client';
import type { EventSpec } from '../kube/events';
import { REQUEUE, REQUEUE_AFTER, wait, type Wait } from '../kube/requeue';
import { type Identity, keyOf, PODS } from '../kube/resource';
import { type RawRun, RUNS } from '../runs';
import { type ReadOrEventStep, nextForRun, nextInGroup, type RunStep, type RunWrite } from './decide';
import type { TrackedRun } from './state/tracked-run';
import { CONTROLS } from './model/control';
import { belongsTo, toTaskPod } from './model/pod';
import { PIPELINES, type Run } from './model/run';
import { patchFor, waitingBehind } from './patches';
import type { RunStores, RunIndex } from './state/run-index';
import { ANY_GROUP } from './state/groups';

/** A refused write is tried again after as long as it has been refused, within these bounds. */
const REFUSAL_RETRY = { soonest: 2000, latest: 300_000 };

interface Resyncable {
  readonly state: 'loading' | 'watching' | 'absent' | 'broken';
  refresh(): Promise<void>;
}

/** Everything outside the decisions, so that a test can stand in for it. */
export interface ReconcilerDeps {
  readonly runs: RunStores['runs'] &
    Resyncable & { patch(seen: Identity, patch: Patch): Promise<void>; accept(raw: RawRun): void };
  readonly pods: RunStores['pods'] & Resyncable;
  readonly controls: RunStores['controls'] & Resyncable;
  readonly client: Pick<Client, 'get' | 'pages'>;
  readonly holdsLease: () => boolean;
  readonly now: () => number;
  readonly recordEvent: (run: Run, event: EventSpec) => void;
  readonly countWrite: (write: RunWrite) => void;
}

/** Carries out one step of decide.ts at a time, and updates the index with what came of it. */
export class RunReconciler {
  private term = 0;
  private caughtUp = false;
  /** By uid. A run is in several groups, whose workers must not write to it at once. */
  private readonly inFlight = new Map<string, Promise<unknown>>();

  constructor(
    private readonly index: RunIndex,
    private readonly deps: ReconcilerDeps,
  ) {}

  get leading(): boolean {
    return this.caughtUp && this.deps.holdsLease();
  }

  /** Nothing is written until the informers show every write of the previous leader. */
  async takeOver(): Promise<void> {
    const { runs, pods, controls } = this.deps;
    const term = ++this.term;
    this.caughtUp = false;
    await Promise.all([runs.refresh(), controls.refresh()]);
    // Pods are listed after runs, so the list has every pod of the runs that have ended.
    const ended = this.index.all().filter(({ phase }) => phase === 'draining');
    await pods.refresh();
    if (term !== this.term) return;
    for (const tracked of ended) this.index.markPodsKnown(tracked);
    this.caughtUp = true;
    this.index.enqueueAll();
  }

  async reconcileGroup(key: string): Promise<Wait> {
    const membership = this.index.membershipOf(key);
    if (!membership || membership.group === ANY_GROUP || !this.leading) return wait();
    return this.take(nextInGroup(this.index, membership, this.deps.now()));
  }

  async reconcileRun(uid: string): Promise<Wait> {
    const tracked = this.index.get(uid);
    if (!tracked) return wait();
    if (this.leading) return this.take(nextForRun(tracked, this.deps.now()));
    // A follower need not keep deleted runs: it lists pods anew before it acts.
    if (tracked.phase === 'draining' && !tracked.livePods && !this.deps.holdsLease()) this.index.markPodsKnown(tracked);
    return wait();
  }

  private requeueSoon(): Wait {
    return wait(this.deps.now() + REQUEUE_AFTER);
  }

  private async take(step: RunStep): Promise<Wait> {
    const { runs, pods, controls } = this.deps;
    if (step.action === 'wait') return step;
    if ([runs, pods, controls].some(({ state }) => state === 'broken')) return this.requeueSoon();
    const { uid } = step.tracked.run;
    const other = this.inFlight.get(uid);
    if (other) return Promise.allSettled([other]).then(() => REQUEUE);
    const work =
      step.action === 'record' || step.action === 'start' || step.action === 'cancel'
        ? this.write(step)
        : this.readOrRecordEvent(step);
    this.inFlight.set(uid, work);
    return work.finally(() => this.inFlight.delete(uid));
  }

  private async write(write: RunWrite): Promise<Wait> {
    const { index, deps } = this;
    const { run, local, startInFlight, memberships } = write.tracked;
    if (write.action === 'cancel' && write.reason === 'ControlDeleted') {
      if (await deps.client.get(CONTROLS, { namespace: run.namespace, name: write.control })) return this.requeueSoon();
    }
    if (!this.leading) return wait();

    const takesSlot = write.action === 'start' && memberships.length > 0;
    const markStartInFlight = () =>
      takesSlot && index.markStartInFlight(run.uid, { version: run.resourceVersion, at: deps.now() });
    markStartInFlight();
    try {
      await deps.runs.patch(run, patchFor(write, deps.now()));
    } catch (error) {
      if (!failedWith(error, 400, 403, 422)) {
        markStartInFlight();
        throw error;
      }
      // This request did not land, but an earlier one still may.
      return this.skipRefused(write, error.message, startInFlight ? local.start : undefined);
    }
    if (local.refusal) index.update(run.uid, { refusal: undefined });
    this.report(write);
    return REQUEUE;
  }

  private skipRefused({ action, tracked }: RunWrite, message: string, start: TrackedRun['local']['start']): Wait {
    const now = this.deps.now();
    const since = tracked.local.refusal?.since ?? now;
    const retryAt = now + Math.min(REFUSAL_RETRY.latest, Math.max(REFUSAL_RETRY.soonest, now - since));
    this.index.update(tracked.run.uid, { start, refusal: { message, since, retryAt } });
    const outcome = tracked.phase === 'waiting' ? 'newer runs go ahead of it' : 'it is left as it is';
    const text = `Cannot ${action} this run, so ${outcome}. ${remedyFor(tracked, message)}: ${message}`;
    this.deps.recordEvent(tracked.run, { type: 'Warning', reason: 'Refused', message: text });
    return REQUEUE;
  }

  private report(write: RunWrite): void {
    const { recordEvent, countWrite } = this.deps;
    const { run } = write.tracked;
    countWrite(write);
    if (write.action === 'cancel') {
      recordEvent(run, {
        type: write.reason === 'Superseded' ? 'Normal' : 'Warning',
        reason: write.reason,
        message: write.message,
      });
    } else if (write.action === 'record' && write.blockedBy) {
      recordEvent(run, { type: 'Normal', reason: 'Waiting', message: waitingBehind(write.blockedBy) });
    }
  }

  private async readOrRecordEvent({ action, tracked }: ReadOrEventStep): Promise<Wait> {
    const { index, deps } = this;
    const { run } = tracked;
    const { namespace, uid } = run;
    switch (action) {
      case 'read-pipeline': {
        const pipeline = await deps.client.get(PIPELINES, { namespace, name: run.pipeline ?? '' });
        index.update(uid, { pipeline: { defaults: defaultsOf(pipeline?.spec ?? {}), at: deps.now() } });
        return REQUEUE;
      }
      case 'read-run': {
        const raw = await deps.client.get(RUNS, run);
        if (raw) deps.runs.accept(raw);
        if (raw?.metadata?.resourceVersion !== run.resourceVersion) return this.requeueSoon();
        index.update(uid, { start: undefined });
        return REQUEUE;
      }
      case 'read-pods':
        if (await this.hasLivePods(run)) return this.requeueSoon();
        index.markPodsKnown(tracked);
        return REQUEUE;
      case 'release':
        return (await this.knowsControlsOf(namespace)) ? this.write({ action: 'start', tracked }) : this.requeueSoon();
      case 'explain-no-control':
        if (!(await this.knowsControlsOf(namespace))) return this.requeueSoon();
        if (index.get(uid) !== tracked) return REQUEUE;
        deps.recordEvent(run, { type: 'Warning', reason: 'NoSuchControl', message: this.whyNoControl(tracked) });
        index.update(uid, { warned: true });
        return REQUEUE;
      case 'explain-pending': {
        const message = `Left Pending, as its author may want. Add the label ${QUEUED_LABEL}=true to have it started in turn.`;
        deps.recordEvent(run, { type: 'Normal', reason: 'NotQueued', message });
        return wait();
      }
    }
  }

  private whyNoControl({ run, unknownControl: name, phase }: TrackedRun): string {
    const until = phase === 'running' ? 'The run is not limited by it' : 'The run stays Pending';
    if (!name)
      return `This run has the label ${QUEUED_LABEL}, but no ConcurrencyControl selects it. ${until} until one does.`;
    const control = this.deps.controls.get(keyOf({ namespace: run.namespace, name }));
    const fault = !control
      ? 'does not exist in this namespace'
      : control.invalidReason
        ? 'is not valid'
        : 'does not select it';
    return `The label ${CONTROL_LABEL} names ConcurrencyControl ${name}, which ${fault}. ${until} until that changes.`;
  }

  private async hasLivePods(run: Run): Promise<boolean> {
    const query = { namespace: run.namespace, labelSelector: `${RUN_NAME_LABEL}=${run.name}` };
    for await (const { items } of this.deps.client.pages(PODS, query)) {
      if (items.map(toTaskPod).some((pod) => pod?.live && belongsTo(run, pod))) return true;
    }
    return false;
  }

  /** A run and its control are often applied together, and the run's watch may be the quicker. */
  private async knowsControlsOf(namespace: string): Promise<boolean> {
    const known = new Map(this.deps.controls.find('namespace', namespace).map((each) => [each.uid, each.generation]));
    for await (const { items } of this.deps.client.pages(CONTROLS, { namespace })) {
      if (items.some(({ metadata = {} }) => known.get(metadata.uid ?? '') !== metadata.generation)) return false;
    }
    return true;
  }
}

/** A control's guard lets the controller's account do anything, so a refusal from it is no fault of the run. */
function remedyFor({ memberships }: TrackedRun, refusal: string): string {
  const guarded = memberships.some(({ control }) =>
    refusal.includes(policyName(control.namespace, control.name, 'guard')),
  );
  return guarded
    ? "Run the controller under its own service account, the only one that the control's guard admits"
    : 'Delete it, or undo what makes it refuse changes';
}
