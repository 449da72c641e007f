import type { V1Pod } from '@kubernetes/client-node';
import {
  type JobReport,
  parseReport,
  PREPARE_CONTAINER,
  type Report,
  SERVE_CONTAINER,
  wordIn,
} from '../../../lib/api/job-report';
import type { Wire } from '../../kube/resource';
import { exitOf } from './containers';

const RUNNER_CONTAINER = 'runner';

const PREPARED = ['warm', 'blank', 'emptied'] as const;

/** What a pod's status says about its disk and its job. */
export interface Progress {
  /** The kubelet has mounted the pod's volumes. */
  readonly mounted: boolean;
  /** Whether prepare-cache found any job's files on the disk, found none, dropped them all, or failed. */
  readonly prepared: (typeof PREPARED)[number] | 'failed' | undefined;
  /** A container other than an init container has started. */
  readonly started: boolean;
  /** It is a runner with our job hooks, so it may be started and still never get a job. */
  readonly hooks: boolean;
  /** `started` is a job that was cut short, and `none` a runner with hooks that exited without a job. */
  readonly job: JobReport['result'] | 'none' | undefined;
  readonly runnerExited: boolean;
  /** When the runner's container started and ended, once it has ended. */
  readonly runnerTimes: readonly number[] | undefined;
  /** The job's record, the newest record of the disk, and all drops so far. A pod of release 0.2 has no `disk`. */
  readonly report: Report;
}

export function progressOf({ status = {} }: Wire<V1Pod>): Progress {
  const { phase, conditions = [], containerStatuses = [], initContainerStatuses = [] } = status;
  const named = (wanted: string) =>
    [...initContainerStatuses, ...containerStatuses].find(({ name }) => name === wanted);
  const [prepare, serve, runner] = [PREPARE_CONTAINER, SERVE_CONTAINER, RUNNER_CONTAINER].map(named);
  const prepareExit = exitOf(prepare) ?? prepare?.lastState?.terminated;
  const before = parseReport(prepareExit?.message);
  const after = parseReport(exitOf(serve)?.message);
  const job = containerStatuses.map((each) => parseReport(exitOf(each)?.message).job).find(Boolean);
  const prepared = prepareExit?.exitCode
    ? 'failed'
    : (foundIn(before) ?? PREPARED.find((word) => word === wordIn(prepareExit?.message)));
  const started = phase === 'Running' || phase === 'Succeeded' || containerStatuses.some(exitOf);
  const runnerExited = exitOf(runner) !== undefined;
  const hooks = runner !== undefined && prepared !== undefined;
  const { disk, repositories } = after.disk ? after : before;
  return {
    mounted:
      started ||
      prepared !== undefined ||
      conditions.some((each) => each.type === 'PodReadyToStartContainers' && each.status === 'True'),
    prepared,
    started,
    hooks,
    // A container that was restarted may have run a job before, of which its last message says nothing.
    job: runner?.restartCount ? 'started' : (job?.result ?? (hooks && runnerExited ? 'none' : undefined)),
    runnerExited,
    runnerTimes: job && [exitOf(runner)?.startedAt, exitOf(runner)?.finishedAt].map((time) => Date.parse(time ?? '')),
    report: { job, disk, repositories, drops: [...(before.drops ?? []), ...(after.drops ?? [])] },
  };
}

function foundIn({ disk, drops = [] }: Report): Progress['prepared'] {
  return disk && (disk.scopes > 0 ? 'warm' : drops.length > 0 ? 'emptied' : 'blank');
}
