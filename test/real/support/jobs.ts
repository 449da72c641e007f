import { eventually } from '../../support/eventually';
import { type JobEvent, push } from '../../support/job-events';

export interface Job {
  readonly id: number;
  /** What the workflow has in `runs-on`. */
  readonly label: string;
  readonly event: JobEvent;
  /** Each is a bash script. After one fails, the rest are skipped. */
  readonly steps: string[];
  state: 'queued' | 'in_progress' | 'completed';
  /** The scale set that it was assigned to. */
  scaleSet?: ScaleSet;
  /** The runner's name, which is also its pod's. */
  runner?: string;
  /** `Succeeded`, `Failed`, `Canceled`, or `Lost` if the runner died without a word. */
  result?: string;
  /** What the hooks and the steps printed. */
  output?: string;
  startedAt?: number;
  completedAt?: number;
}

export interface Runner {
  readonly id: number;
  readonly name: string;
  readonly labels?: string[];
  readonly scaleSet?: ScaleSet;
  job?: Job;
  /** Set while the runner waits for a job. Without a job, it tells the runner to exit. */
  take?: (job?: Job) => void;
}

export interface ScaleSet {
  readonly id: number;
  readonly name: string;
  readonly labels: unknown[];
  /** What its listener has not been told yet. */
  readonly messages: object[];
  capacity?: number;
}

/** What the mock GitHub knows, and how it hands jobs to runners. */
export class JobQueue {
  readonly jobs: Job[] = [];
  readonly runners = new Map<string, Runner>();
  readonly scaleSets = new Map<number, ScaleSet>();
  private lastId = 0;

  readonly newId = () => ++this.lastId;

  /** Queues a job for a push to the default branch, and returns the record that follows its progress. */
  queue(label: string, ...steps: string[]) {
    return this.queueFor(push(), label, ...steps);
  }

  queueFor({ payload, variables }: JobEvent, label: string, ...steps: string[]) {
    const id = this.newId();
    const event = { payload, variables: { GITHUB_RUN_ID: String(id), ...variables } };
    const job: Job = { id, label, event, steps, state: 'queued' };
    this.jobs.push(job);
    this.dispatch();
    return job;
  }

  /** Queues a job, and resolves once it has ended in any way. */
  run(label: string, ...steps: string[]) {
    return this.completion(this.queue(label, ...steps));
  }

  async completion(job: Job, within = 900_000) {
    await eventually(() => job.state === 'completed', { within });
    return job;
  }

  assignedTo(scaleSet: ScaleSet) {
    return this.jobs.filter((job) => job.scaleSet === scaleSet && job.state !== 'completed');
  }

  /** Assigns queued jobs to scale sets that have room, and starts them on waiting runners. */
  dispatch() {
    for (const job of this.jobs.filter(({ state }) => state === 'queued')) {
      const scaleSet = [...this.scaleSets.values()].find(({ name }) => name === job.label);
      if (scaleSet && !job.scaleSet && this.assignedTo(scaleSet).length < scaleSet.capacity) {
        job.scaleSet = scaleSet;
        this.tellListener('JobAssigned', job);
      }
      const suits = ({ labels, scaleSet }: Runner) => (labels ? labels.includes(job.label) : scaleSet === job.scaleSet);
      const runner = [...this.runners.values()].find((each) => each.take && !each.job && suits(each));
      if (!runner) continue;
      runner.job = Object.assign(job, { state: 'in_progress', runner: runner.name, startedAt: Date.now() } as const);
      runner.take(job);
      this.tellListener('JobStarted', job, runner);
    }
  }

  /** A runner takes one job, so it goes too. */
  complete(runner: Runner, result: Job['result'], output = '') {
    if (runner.job.state === 'completed') return;
    Object.assign(runner.job, { state: 'completed', result, output, completedAt: Date.now() });
    this.runners.delete(runner.name);
    this.tellListener('JobCompleted', runner.job, runner);
    this.dispatch();
  }

  /** False if the runner is busy, and so stays. */
  remove(runner?: Runner) {
    if (runner?.job) return false;
    this.runners.delete(runner?.name);
    runner?.take?.();
    return true;
  }

  private tellListener(messageType: string, { id, scaleSet, result, event }: Job, runner?: Runner) {
    scaleSet?.messages.push({
      messageType,
      runnerRequestId: id,
      jobId: `job-${id}`,
      workflowRunId: id,
      ownerName: 'example-org',
      repositoryName: event.variables.GITHUB_REPOSITORY.split('/')[1],
      eventName: event.variables.GITHUB_EVENT_NAME,
      runnerId: runner?.id,
      runnerName: runner?.name,
      result: result?.toLowerCase(),
    });
  }
}
