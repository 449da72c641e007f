import { CONTROL_LABEL, QUEUED_LABEL } from '../../lib/api/labels';
import { defaultsOf } from '../../lib/concurrency/params';
import { policyName } from '../../lib/concurrency/spec';
import type { Client } from '../kube/client';
import { failedWith } from '../kube/errors';
import type { EventSpec } from '../kube/events';
import { messageOf } from '../kube/log';
import { REQUEUE, REQUEUE_AFTER, wait, type Wait } from '../kube/requeue';
import { keyOf } from '../kube/resource';
import { type RawRun, RUNS } from '../runs';
import { nextForRun, nextInGroup, type ReadOrEventStep, type RunStep, type RunWrite } from './decide';
import { hasLivePods, hasLiveTaskRuns, hasUnseenControls } from './live-reads';
import { CONTROLS } from './model/control';
import { PIPELINES, type Run, toRun } from './model/run';
import { patchFor, undoneIn, waitingBehind } from './patches';
import { ANY_GROUP } from './state/groups';
import type { RunIndex, RunStores } from './state/run-index';
import { mayHaveLiveTaskRuns, type Refusal, type TrackedRun } from './state/tracked-run';

/** A refused run is tried again after as long as it has been refused, within these bounds. */
const REFUSAL_RETRY = { soonest: 2000, latest: 300_000 };

/** A run keeps its turn for this long while its Pipeline cannot be read, so that one lost request reorders nothing. */
const PIPELINE_GRACE = 10_000;

/** TaskRuns are not watched, so those of a deleted run are polled, less often as time goes by. */
const LONGEST_POLL = 10_000;

interface Resyncable {
  readonly state: 'loading' | 'watching' | 'absent' | 'broken';
  refresh(): Promise<void>;
}

/** Everything outside the decisions, so that a test can stand in for it. */
export interface ReconcilerDeps {
  readonly runs: RunStores['runs'] & Resyncable & { accept(raw: RawRun): void };
  readonly pods: RunStores['pods'] & Resyncable;
  readonly controls: RunStores['controls'] & Resyncable;
  readonly client: Pick<Client, 'get' | 'pages' | 'patch'>;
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
    for (const tracked of ended) if (!mayHaveLiveTaskRuns(tracked)) this.index.markPodsKnown(tracked);
    // These may have been judged before their control was loaded, when they seemed to hold no slot.
    for (const tracked of this.index.all()) {
      if (tracked.local.podsKnown && mayHaveLiveTaskRuns(tracked))
        this.index.update(tracked.run.uid, { podsKnown: false });
    }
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
    if (tracked.phase !== 'draining' || tracked.livePods || this.deps.holdsLease()) return wait();
    // A follower need not keep deleted runs, since it lists pods anew before it acts. It does not list TaskRuns then.
    if (mayHaveLiveTaskRuns(tracked)) return this.take(nextForRun(tracked, this.deps.now()));
    this.index.markPodsKnown(tracked);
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
    let result: RawRun;
    try {
      result = await deps.client.patch(RUNS, run, patchFor(write, deps.now()));
    } catch (error) {
      if (!failedWith(error, 400, 403, 422)) {
        markStartInFlight();
        throw error;
      }
      // This request did not land, but an earlier one still may.
      index.update(run.uid, { start: startInFlight ? local.start : undefined });
      return this.skipRefused(write, remedyFor(write.tracked, error.message), error.message);
    }
    deps.runs.accept(result);
    const undone = undoneIn(write, toRun(result));
    if (undone) {
      index.update(run.uid, { start: startInFlight ? local.start : undefined });
      const message = `a mutating admission webhook or policy undoes the change to ${undone}`;
      return this.skipRefused(write, "Exempt the controller's service account from it", message);
    }
    if (local.refusal) index.update(run.uid, { refusal: undefined });
    this.report(write);
    return REQUEUE;
  }

  private skipRefused({ action, tracked }: RunWrite, remedy: string, message: string): Wait {
    const outcome = tracked.phase === 'waiting' ? 'newer runs go ahead of it' : 'it is left as it is';
    return this.skip(tracked, { reason: 'Refused', message }, `Cannot ${action} this run, so ${outcome}. ${remedy}`);
  }

  private skip({ run, local }: TrackedRun, cause: Pick<Refusal, 'reason' | 'message'>, consequence: string): Wait {
    const now = this.deps.now();
    const since = local.refusal?.since ?? now;
    const retryAt = now + Math.min(REFUSAL_RETRY.latest, Math.max(REFUSAL_RETRY.soonest, now - since));
    this.index.update(run.uid, { refusal: { ...cause, since, retryAt } });
    this.deps.recordEvent(run, { type: 'Warning', reason: cause.reason, message: `${consequence}: ${cause.message}` });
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
      case 'read-pipeline':
        return this.readPipeline(tracked);
      case 'read-run': {
        const raw = await deps.client.get(RUNS, run);
        if (raw) deps.runs.accept(raw);
        if (raw?.metadata?.resourceVersion !== run.resourceVersion) return this.requeueSoon();
        index.update(uid, { start: undefined });
        return REQUEUE;
      }
      case 'read-pods':
        // TaskRuns first: once none can start a pod, a list of pods is complete.
        if (mayHaveLiveTaskRuns(tracked) && (await hasLiveTaskRuns(deps.client, run))) {
          const now = deps.now();
          return wait(now + Math.min(LONGEST_POLL, REQUEUE_AFTER + (now - tracked.local.since) / 10));
        }
        if (await hasLivePods(deps.client, run)) return this.requeueSoon();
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

  private async readPipeline(tracked: TrackedRun): Promise<Wait> {
    const { index, deps } = this;
    const { run, local } = tracked;
    const name = run.pipeline ?? '';
    try {
      const { spec = {} } = (await deps.client.get(PIPELINES, { namespace: run.namespace, name })) ?? {};
      const refusal = local.refusal?.reason === 'Refused' ? local.refusal : undefined;
      const pipeline = { defaults: defaultsOf(spec), at: deps.now() };
      index.update(run.uid, { pipeline, pipelineFailingSince: undefined, refusal });
      return REQUEUE;
    } catch (error) {
      // If the run cannot be read either, the API server is at fault, and the run keeps its turn however long that lasts.
      const answers = await deps.client.get(RUNS, run).then(
        () => true,
        () => false,
      );
      const since = answers ? (local.pipelineFailingSince ?? deps.now()) : undefined;
      if (since !== local.pipelineFailingSince) index.update(run.uid, { pipelineFailingSince: since });
      if (since === undefined) throw error;
      if (deps.now() < since + PIPELINE_GRACE) return this.requeueSoon();
      const consequence = `Cannot read Pipeline ${name} for a param's default, so newer runs go ahead of this run`;
      return this.skip(tracked, { reason: 'PipelineUnreadable', message: messageOf(error) }, consequence);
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

  private async knowsControlsOf(namespace: string): Promise<boolean> {
    const { client, controls } = this.deps;
    return !(await hasUnseenControls(client, namespace, controls.find('namespace', namespace)));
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
