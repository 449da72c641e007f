// What the controller keeps of the pods of runs.
import type { V1Pod } from '@kubernetes/client-node';
import { RECORD_ANNOTATION, RUN_NAME_LABEL, RUN_UID_LABEL, TASK_RUN_LABEL } from '../../../lib/api/labels';
import { type Identity, identityOf, keyOf, type Wire } from '../../kube/resource';
import { parseRecord } from './record';
import type { Run } from './run';

export interface TaskPod extends Identity {
  readonly namespace: string;
  readonly run: string;
  readonly runUid: string | undefined;
  readonly taskRun: string | undefined;
  readonly succeeded: boolean;
  /** Only while it may still run: what it inherited from its run, which is all that a deleted run leaves behind. */
  readonly live: Pick<Run, 'labels' | 'record'> | undefined;
}

export function toTaskPod(raw: Wire<V1Pod>): TaskPod | undefined {
  const { namespace = '', labels = {}, annotations = {} } = raw.metadata ?? {};
  const { [RUN_NAME_LABEL]: run, [RUN_UID_LABEL]: runUid, [TASK_RUN_LABEL]: taskRun } = labels;
  if (!run || !isMadeByTekton(raw, taskRun)) return undefined;
  const succeeded = raw.status?.phase === 'Succeeded';
  const stopped = succeeded || raw.status?.phase === 'Failed';
  const live = stopped ? undefined : { labels, record: parseRecord(annotations[RECORD_ANNOTATION], runUid) };
  return { ...identityOf(raw), namespace, run, runUid, taskRun, succeeded, live };
}

/** Tekton keeps at least this much of a TaskRun's name in its pod's, however long the two get. */
const KEPT_OF_NAME = 19;

/**
 * Labels alone do not show it: a task may copy its own to what it deploys, and the affinity assistant has them too. A
 * pod that has lost its owner, as after `kubectl delete --cascade=orphan`, is known by its name.
 */
function isMadeByTekton({ metadata }: Wire<V1Pod>, taskRun: string | undefined): boolean {
  const { name = '', ownerReferences = [] } = metadata ?? {};
  if (ownerReferences.length > 0) return ownerReferences.some(({ apiVersion }) => apiVersion.startsWith('tekton.dev/'));
  return taskRun !== undefined && name.startsWith(taskRun.slice(0, KEPT_OF_NAME)) && /-pod(-retry\d+)?$/.test(name);
}

/** The key of a pod's run. */
export function runOf({ namespace, run }: TaskPod): string {
  return keyOf({ namespace, name: run });
}

/** A run may have the name of a deleted one whose pods are still there. */
export function belongsTo(run: Run, pod: TaskPod): boolean {
  return (pod.runUid ?? run.uid) === run.uid;
}
