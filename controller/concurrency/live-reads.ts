// Questions that the informers cannot answer, because they may be behind or do not watch the kind.
import { RUN_NAME_LABEL } from '../../lib/api/labels';
import type { Client, Query } from '../kube/client';
import { failedWith } from '../kube/errors';
import { type ApiObject, PODS, type Resource } from '../kube/resource';
import { type Control, CONTROLS } from './model/control';
import { belongsTo, toTaskPod } from './model/pod';
import type { Run } from './model/run';
import { mayStartPod, TASK_RUNS } from './model/task-run';

type Lister = Pick<Client, 'pages'>;

export function hasLivePods(client: Lister, run: Run): Promise<boolean> {
  return some(client, PODS, childrenOf(run), (raw) => {
    const pod = toTaskPod(raw);
    return pod?.live !== undefined && belongsTo(run, pod);
  });
}

export async function hasLiveTaskRuns(client: Lister, run: Run): Promise<boolean> {
  try {
    return await some(client, TASK_RUNS, childrenOf(run), (taskRun) => mayStartPod(run, taskRun));
  } catch (error) {
    // Tekton has been uninstalled.
    if (failedWith(error, 404)) return false;
    throw error;
  }
}

/** A run and its control are often applied together, and the run's watch may be the quicker. */
export function hasUnseenControls(client: Lister, namespace: string, seen: readonly Control[]): Promise<boolean> {
  const generations = new Map(seen.map(({ uid, generation }) => [uid, generation]));
  return some(
    client,
    CONTROLS,
    { namespace },
    ({ metadata = {} }) => generations.get(metadata.uid ?? '') !== metadata.generation,
  );
}

function childrenOf({ namespace, name }: Run): Query {
  return { namespace, labelSelector: `${RUN_NAME_LABEL}=${name}` };
}

async function some<Raw extends ApiObject>(
  client: Lister,
  resource: Resource<Raw>,
  query: Query,
  matches: (raw: Raw) => boolean,
): Promise<boolean> {
  for await (const { items } of client.pages(resource, query)) if (items.some(matches)) return true;
  return false;
}
