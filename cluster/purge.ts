// Records a purge where every pod will see it, and waits until the pods that are running have.
import { setTimeout } from 'node:timers/promises';
import { SERVE_CONTAINER } from '../lib/api/job-report';
import { DISCARD_ANNOTATION, PURGE_ANNOTATION } from '../lib/api/labels';
import {
  appliedIn,
  EVERYTHING,
  lastOf,
  parsePurges,
  type PoolPurge,
  PURGES_KEY,
  purgesNameOf,
} from '../lib/api/purges';
import type { Field } from '../lib/manifest/field';
import { failedWith, type Kubectl, KubectlError } from './kubectl';
import { type ClusterPool, isRepository, NotFound, poolsNamed, readPools } from './pools';

const POOL_RESOURCE = 'cachepools.warmfleet.dev';

/** How many volumes one kubectl annotates. */
const BATCH = 200;

export interface PurgeRequest {
  /** Without it, everything is purged. */
  readonly repo?: string;
  readonly pool?: string;
  readonly deleteDisks: boolean;
  /** Purge a repository that no disk has on record. */
  readonly force: boolean;
}

export interface PurgePlan {
  readonly number: number;
  readonly subjects: readonly string[];
  readonly pools: readonly ClusterPool[];
  readonly deleteDisks: boolean;
}

const configMapsIn = (namespace: string) => `/api/v1/namespaces/${namespace}/configmaps`;

const placesOf = (pools: readonly ClusterPool[]) =>
  pools.flatMap((pool) => pool.namespaces.map((namespace) => ({ pool, namespace, name: purgesNameOf(pool.name) })));

/** Reads the cluster and checks the caller's rights. It changes nothing. */
export async function planPurge(
  kubectl: Kubectl,
  { repo, pool, deleteDisks, force }: PurgeRequest,
): Promise<PurgePlan> {
  const all = await readPools(kubectl);
  const pools = withRelatives(poolsNamed(all, pool), all);
  const disks = pools.flatMap((each) => each.disks);
  const named = disks
    .flatMap(({ report }) => report.repositories ?? [])
    .filter(({ name }) => isRepository(name, repo ?? ''));
  const hasJob = disks.some(({ jobs }) => jobs.some(({ repository }) => isRepository(repository, repo ?? '')));
  if (repo !== undefined && named.length === 0 && !hasJob && !force) {
    throw new NotFound(
      `no disk has a record of ${repo}. Check the name with warmfleet status. If it is right, as for a job that is ` +
        "still running or a Tekton run's repository, add --force.",
    );
  }
  // The id finds a scope whose repository has since been renamed.
  const subjects =
    repo === undefined ? [EVERYTHING] : [repo.toLowerCase(), ...new Set(named.map(({ id }) => String(id)))];
  const plan = { subjects, pools, deleteDisks: deleteDisks || repo === undefined };
  await checkRights(kubectl, plan);

  // Scopes travel between pools in snapshots and outlive a pool that retains its disks, so all share one count.
  const lists = await Promise.all(
    placesOf(pools).map(({ namespace, name }) => kubectl.get(`${configMapsIn(namespace)}/${name}`)),
  );
  const numbers = [
    ...lists.map((list) => lastOf(purgesIn(list))),
    ...all.flatMap((each) => [each.purge?.number ?? 0, ...each.disks.map(({ report }) => report.disk?.purge ?? 0)]),
  ];
  return { ...plan, number: 1 + numbers.reduce((last, number) => Math.max(last, number), 0) };
}

const purgesIn = (configMap: Field | undefined) => parsePurges(configMap?.get('data', PURGES_KEY).text);

/** With the pools that clone them, and those that they clone: all of them hold copies of the same files. */
function withRelatives(chosen: readonly ClusterPool[], all: readonly ClusterPool[]): readonly ClusterPool[] {
  const isRelated = (pool: ClusterPool) =>
    chosen.some((each) => each === pool || each.cloneFrom === pool.name || pool.cloneFrom === each.name);
  const related = all.filter(isRelated);
  return related.length === chosen.length ? chosen : withRelatives(related, all);
}

/** A purge that stopped half way would seem to have worked, so every right is asked for first. */
async function checkRights(kubectl: Kubectl, { pools, deleteDisks }: Omit<PurgePlan, 'number'>): Promise<void> {
  const inNamespace = [
    'get configmaps',
    'create configmaps',
    'patch configmaps',
    'get pods',
    'list pods',
    'patch pods',
    'get pods/log',
  ];
  const needs = [
    // kubectl reads an object before it patches it.
    ...[POOL_RESOURCE, ...(deleteDisks ? ['persistentvolumes'] : [])].flatMap((resource) =>
      ['get', 'patch'].map((verb) => ({ right: `${verb} ${resource}`, namespace: undefined })),
    ),
    ...[...new Set(pools.flatMap(({ namespaces }) => namespaces))].flatMap((namespace) =>
      inNamespace.map((right) => ({ right, namespace })),
    ),
  ];
  const missing: string[] = [];
  for (const { right, namespace } of needs) {
    const [verb = '', resource = ''] = right.split(' ');
    if (!(await kubectl.may(verb, resource, namespace))) missing.push(namespace ? `${right} in ${namespace}` : right);
  }
  if (missing.length > 0) throw new Error(`nothing was changed, as you may not ${missing.join(', ')}.`);
}

/** From here on, no pod that starts gives a job the purged files. */
export async function recordPurge(
  kubectl: Kubectl,
  { number, subjects, pools, deleteDisks }: PurgePlan,
): Promise<void> {
  const absent = new Set<string>();
  for (const { namespace, name } of placesOf(pools)) {
    // A pool may name a namespace that does not exist yet. Its pods will find no list, as the controller must know.
    await addToList(kubectl, namespace, name, subjects, number).catch((error: unknown) => {
      if (!failedWith(error, 'NotFound')) throw error;
      absent.add(namespace);
    });
  }
  for (const { name, namespaces } of pools) {
    const purge: PoolPurge = { number, at: Date.now(), namespaces: namespaces.filter((each) => !absent.has(each)) };
    await kubectl.patch(POOL_RESOURCE, name, {
      metadata: { annotations: { [PURGE_ANNOTATION]: JSON.stringify(purge) } },
    });
  }
  if (deleteDisks) await discardDisks(kubectl, pools);
}

/**
 * Disks come and go while the caller reads the plan, so they are listed again. One that goes after that fails its
 * batch with NotFound, behind which kubectl may list other errors. So what is left is tried again, until none is.
 */
async function discardDisks(
  kubectl: Kubectl,
  pools: readonly ClusterPool[],
  tried: readonly string[] = [],
): Promise<void> {
  const names = (await readPools(kubectl))
    .filter(({ name }) => pools.some((pool) => pool.name === name))
    .flatMap(({ disks }) => disks.filter(({ state, discarded }) => state !== 'retiring' && !discarded))
    .map(({ name }) => name);
  try {
    for (let start = 0; start < names.length; start += BATCH) {
      const batch = names.slice(start, start + BATCH);
      await kubectl.run(['annotate', '--overwrite', 'persistentvolumes', ...batch, `${DISCARD_ANNOTATION}=true`]);
    }
  } catch (error) {
    if (!failedWith(error, 'NotFound') || names.join() === tried.join()) throw error;
    await discardDisks(kubectl, pools, names);
  }
}

async function addToList(
  kubectl: Kubectl,
  namespace: string,
  name: string,
  subjects: readonly string[],
  number: number,
): Promise<void> {
  const present = await kubectl.get(`${configMapsIn(namespace)}/${name}`);
  const purges = purgesIn(present);
  if (lastOf(purges) >= number) throw new Error('another purge was recorded meanwhile. Run this one again.');
  const data = {
    [PURGES_KEY]: JSON.stringify({ ...purges, ...Object.fromEntries(subjects.map((subject) => [subject, number])) }),
  };
  const resourceVersion = present?.get('metadata', 'resourceVersion').text;
  if (present) return kubectl.patch('configmap', name, { metadata: { resourceVersion }, data }, namespace);
  await kubectl.create(configMapsIn(namespace), { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });
}

/** The pods that had a disk when the purge was recorded, as `namespace/name`. */
export interface Reached {
  /** They have applied it. One that is running a job of the repository lets that job go on reading its files. */
  readonly applied: readonly string[];
  /** They have not said so in time. */
  readonly silent: readonly string[];
  /** They have no serve-cache, and so never will. */
  readonly unchecked: readonly string[];
}

/** The kubelet takes a minute or more to refresh a ConfigMap in a pod, unless the pod itself changes. */
export async function reachPods(kubectl: Kubectl, { number, pools }: PurgePlan, patience: number): Promise<Reached> {
  const deadline = Date.now() + patience;
  const [applied, silent, unchecked]: [string[], string[], string[]] = [[], [], []];
  const queue: { namespace: string; name: string }[] = [];
  for (const namespace of new Set(pools.flatMap(({ namespaces }) => namespaces))) {
    for (const pod of await kubectl.list(`/api/v1/namespaces/${namespace}/pods`)) {
      const classes = pod
        .get('spec', 'volumes')
        .items.map((volume) => volume.get('ephemeral', 'volumeClaimTemplate', 'spec', 'storageClassName').text);
      if (
        !pod.get('spec', 'nodeName').isSet ||
        isOver(pod) ||
        !pools.some(({ className }) => classes.includes(className))
      )
        continue;
      const name = pod.get('metadata', 'name').text ?? '';
      if (pod.get('spec', 'containers').named(SERVE_CONTAINER)) queue.push({ namespace, name });
      else unchecked.push(`${namespace}/${name}`);
    }
  }

  async function hasApplied(namespace: string, name: string): Promise<boolean> {
    const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
    // Each try changes the pod again, as the kubelet may have heard of the pod before it heard of the ConfigMap.
    const annotations = { [PURGE_ANNOTATION]: `${number} ${new Date().toISOString()}` };
    try {
      await kubectl.patch('pod', name, { metadata: { annotations } }, namespace);
      await setTimeout(1000);
      if (isOver(await kubectl.get(path))) return true;
      return appliedIn(await kubectl.run(['get', '--raw', `${path}/log?container=${SERVE_CONTAINER}`])) >= number;
    } catch (error) {
      // Its container has not started, or its node does not answer.
      if (error instanceof KubectlError) return failedWith(error, 'NotFound') && !(await kubectl.get(path));
      throw error;
    }
  }
  async function work(): Promise<void> {
    for (let pod = queue.shift(); pod; pod = queue.shift()) {
      const { namespace, name } = pod;
      if (await hasApplied(namespace, name)) applied.push(`${namespace}/${name}`);
      else if (Date.now() < deadline) queue.push(pod);
      else silent.push(`${namespace}/${name}`);
    }
  }
  await Promise.all(Array.from({ length: 8 }, work));
  return { applied, silent, unchecked };
}

/** Whether a pod can give no further job a scope. */
function isOver(pod: Field | undefined): boolean {
  const sidecar = pod?.get('status', 'containerStatuses').named(SERVE_CONTAINER);
  return (
    !pod ||
    /^(Succeeded|Failed)$/.test(pod.get('status', 'phase').text ?? '') ||
    sidecar?.get('state', 'terminated').isSet === true
  );
}
