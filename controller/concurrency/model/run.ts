// What the controller keeps of a PipelineRun. Pools read it too.
import { CONTROL_LABEL, PIPELINE_LABEL, RECORD_ANNOTATION } from '../../../lib/api/labels';
import { PIPELINE_KIND, type PipelineSpec } from '../../../lib/api/tekton';
import { defaultsOf, type Params } from '../../../lib/concurrency/params';
import { parseDuration } from '../../../lib/duration';
import type { Labels } from '../../../lib/selector';
import { type ApiObject, type Identity, identityOf, type Resource } from '../../kube/resource';
import { outcomeOf, type RawRun, RUNS } from '../../runs';
import { parseRecord, type RunRecord } from './record';

export const PIPELINES: Resource<ApiObject & { readonly spec?: PipelineSpec }> = PIPELINE_KIND;

/** Times are in milliseconds. */
export interface Run extends Identity {
  readonly namespace: string;
  readonly labels: Labels;
  readonly record?: RunRecord;
  readonly created: number;
  /** `spec.status`, or empty. */
  readonly status: string;
  /** Made by another run, whose labels it inherits. */
  readonly child?: boolean;
  readonly params?: Params;
  /** The Pipeline that it refers to by name. */
  readonly pipeline?: string;
  /** Its Pipeline's defaults, where the run shows them. */
  readonly defaults?: Params;
  readonly started?: number;
  readonly timeout?: number;
  /** How it ended, if it is done. */
  readonly outcome?: ReturnType<typeof outcomeOf>;
  /** When it was done or marked for deletion. Tekton never finishes a run that is being deleted. */
  readonly ended?: number;
  /** It failed on something like an invalid task, and Tekton has left its TaskRuns to go on. */
  readonly abandoned?: boolean;
  /** All its TaskRuns, once it has run its course. One that was cut short may not list them all. */
  readonly taskRuns?: readonly string[];
  /** It is known that no task gets a second pod. */
  readonly noRetries?: boolean;
}

export function toRun(raw: RawRun): Run {
  const { metadata = {}, spec = {}, status = {} } = raw;
  const {
    namespace = '',
    annotations = {},
    creationTimestamp = '',
    deletionTimestamp,
    ownerReferences = [],
  } = metadata;
  const pipeline = spec.pipelineRef?.resolver ? undefined : spec.pipelineRef?.name;
  // Tekton is about to add this label, and a group must not be chosen without it.
  const labels: Labels = { ...metadata.labels, ...(pipeline && { [PIPELINE_LABEL]: pipeline }) };
  const record = parseRecord(annotations[RECORD_ANNOTATION], metadata.uid);
  const outcome = outcomeOf(raw);
  const ranItsCourse = outcome === 'succeeded' || outcome === 'failed';
  const { tasks, finally: last = [] } = status.pipelineSpec ?? {};
  const ended = outcome ? (status.completionTime ?? creationTimestamp) : deletionTimestamp;
  const pipelineSpec = pipeline ? status.pipelineSpec : spec.pipelineSpec;
  return {
    ...identityOf(raw),
    namespace,
    labels,
    record,
    created: Date.parse(creationTimestamp),
    status: spec.status ?? '',
    child: ownerReferences.some(({ kind }) => kind === RUNS.kind),
    pipeline,
    ...((CONTROL_LABEL in labels || record) && {
      params: new Map(spec.params?.map(({ name, value }) => [name, value])),
      defaults: pipelineSpec && defaultsOf(pipelineSpec),
    }),
    started: status.startTime ? Date.parse(status.startTime) : undefined,
    timeout: parseDuration(spec.timeouts?.pipeline ?? ''),
    outcome,
    ended: ended === undefined ? undefined : Date.parse(ended),
    abandoned: outcome === 'cut short' && !stoppedItsTaskRuns(raw),
    taskRuns: ranItsCourse ? status.childReferences?.map(({ name = '' }) => name) : undefined,
    noRetries: tasks && [...tasks, ...last].every(({ retries }) => !retries),
  };
}

/** Tekton cancels every TaskRun of a run before it gives one of these reasons, and does not retry a cancelled one. */
function stoppedItsTaskRuns({ status }: RawRun): boolean {
  return status?.conditions?.some(({ reason }) => reason === 'Cancelled' || reason === 'PipelineRunTimeout') ?? false;
}
