// What the controller keeps of runs, pods and controls.
import type { V1Pod } from '@kubernetes/client-node';
import type { ConcurrencyControlStatus } from '../../lib/api/concurrency-control';
import { CONCURRENCY_CONTROL } from '../../lib/api/kinds';
import {
  CONTROL_LABEL,
  PIPELINE_LABEL,
  RECORD_ANNOTATION,
  RUN_NAME_LABEL,
  RUN_UID_LABEL,
  TASK_RUN_LABEL,
} from '../../lib/api/labels';
import { PIPELINE_KIND, type PipelineSpec } from '../../lib/api/tekton';
import { paramsIn } from '../../lib/concurrency/key';
import { defaultsOf, type Params } from '../../lib/concurrency/params';
import {
  DEFAULT_STRATEGY,
  flawsInForm,
  flawsInKey,
  STRATEGIES,
  type Strategy,
  type WrittenSpec,
} from '../../lib/concurrency/spec';
import { parseDuration } from '../../lib/duration';
import type { Labels, Selector } from '../../lib/selector';
import { type ApiObject, type Identity, identityOf, keyOf, type Resource, type Wire } from '../kube/resource';
import { isAffinityAssistant, outcomeOf, type RawRun, RUNS } from '../runs';
import { parseRecord, type RunRecord } from './record';

type RawControl = ApiObject & { readonly spec?: WrittenSpec; readonly status?: ConcurrencyControlStatus };

export const CONTROLS: Resource<RawControl> = CONCURRENCY_CONTROL;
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
  /** All its TaskRuns, once it has run its course. One that was cut short may not list them all. */
  readonly taskRuns?: readonly string[];
  /** It is known that no task gets a second pod. */
  readonly noRetries?: boolean;
}

export function trimRun(raw: RawRun): Run {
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
    taskRuns: ranItsCourse ? status.childReferences?.map(({ name = '' }) => name) : undefined,
    noRetries: tasks && [...tasks, ...last].every(({ retries }) => !retries),
  };
}

export interface Pod extends Identity {
  readonly namespace: string;
  readonly run: string;
  readonly runUid: string | undefined;
  readonly taskRun: string | undefined;
  readonly succeeded: boolean;
  /** Only while it may still run: what it inherited from its run, which is all that a deleted run leaves behind. */
  readonly live: Pick<Run, 'labels' | 'record'> | undefined;
}

export function trimPod(raw: Wire<V1Pod>): Pod | undefined {
  const { namespace = '', labels = {}, annotations = {} } = raw.metadata ?? {};
  const { [RUN_NAME_LABEL]: run, [RUN_UID_LABEL]: runUid, [TASK_RUN_LABEL]: taskRun } = labels;
  if (!run || isAffinityAssistant(labels)) return undefined;
  const succeeded = raw.status?.phase === 'Succeeded';
  const stopped = succeeded || raw.status?.phase === 'Failed';
  const live = stopped ? undefined : { labels, record: parseRecord(annotations[RECORD_ANNOTATION], runUid) };
  return { ...identityOf(raw), namespace, run, runUid, taskRun, succeeded, live };
}

/** The key of a pod's run. */
export function runOf({ namespace, run }: Pod): string {
  return keyOf({ namespace, name: run });
}

/** A run may have the name of a deleted one whose pods are still there. */
export function belongsTo(run: Run, pod: Pod): boolean {
  return (pod.runUid ?? run.uid) === run.uid;
}

export interface Control extends Identity {
  readonly namespace: string;
  readonly generation: number;
  readonly status: ConcurrencyControlStatus;
  /** Why it cannot be enforced. */
  readonly flaw?: string;
  readonly key?: string;
  readonly defaults: Params;
  readonly selector?: Selector;
  /** The params or labels on which the runs of a group agree. */
  readonly by: readonly string[];
  readonly strategy: Strategy;
  readonly limit: number;
  readonly maxWaiting?: number;
  readonly maxWait?: number;
}

export function trimControl(raw: RawControl): Control {
  const { spec = {}, status = {}, metadata: { namespace = '', generation = 0 } = {} } = raw;
  const common = { ...identityOf(raw), namespace, generation, status };
  const flaw = flawOf(spec);
  if (flaw) return { ...common, flaw, defaults: new Map(), by: [], strategy: DEFAULT_STRATEGY, limit: 1 };
  const { key, selector, groupBy = [], limit = 1, maxWaiting, maxWait = '' } = spec;
  return {
    ...common,
    key,
    defaults: defaultsOf(spec),
    selector,
    by: key === undefined ? [...new Set(groupBy)].sort() : paramsIn(key),
    strategy: STRATEGIES.find((known) => known === spec.strategy) ?? DEFAULT_STRATEGY,
    limit,
    maxWaiting,
    maxWait: parseDuration(maxWait),
  };
}

/** An object stored under the experimental CRD has never been checked against a schema. */
function flawOf(spec: WrittenSpec): string | undefined {
  try {
    const { strategy = DEFAULT_STRATEGY, limit = 1 } = spec;
    if (!STRATEGIES.some((known) => known === strategy)) return `spec.strategy is not one of ${STRATEGIES.join(', ')}.`;
    if (!Number.isInteger(limit) || limit < 1) return 'spec.limit is not a whole number above 0.';
    const [flaw] = [...flawsInForm(spec), ...flawsInKey(spec)];
    return flaw && `${['spec', ...flaw.path].join('.')} ${flaw.problem}. ${flaw.remedy}`;
  } catch {
    return 'a field has the wrong type. Apply it again, and the API server will say which.';
  }
}
