import { REQUEUE_AFTER, wait, type Wait } from '../kube/requeue';
import { STATEFUL_SET_LABEL } from '../../lib/api/labels';
import { keyOf } from '../kube/resource';
import { RUNS } from '../runs';
import { STATEFUL_SETS, trimStatefulSet, trimUnfinishedRun } from './caches';
import { type Claim, CLAIMS } from './claim';
import type { Context, Reconciler } from './context';
import { ownerOf } from './ownership';
import type { Pool } from './pool';

/** Holds a deleted claim while any pod names it, even one that has ended and is kept only for its logs. */
const PROTECTION = 'kubernetes.io/pvc-protection';

/** What the caches say about a claim. */
export interface Users {
  readonly statefulSet: string | undefined;
  /** The uid of the unfinished run that has the name of the claim's run. */
  readonly run: string | undefined;
  readonly pods: number;
}

export type ClaimStep = 'wait' | 'mark' | 'delete' | 'unprotect';

/** What a claim on a pool's class needs next. */
export function nextClaimStep({ origin, namespace, heldBy }: Claim, pool: Pool, users: Users): ClaimStep {
  if (!pool.namespaces.includes(namespace)) return 'wait';
  if (origin?.kind === 'RunnerSet' && !heldBy) {
    if (users.statefulSet) return origin.statefulSet === users.statefulSet ? 'wait' : 'mark';
    return users.pods > 0 ? 'wait' : 'delete';
  }
  if (origin?.kind === 'PipelineRun' && origin.pool === pool.name) {
    if (users.pods > 0 || isItsRun(users.run, origin)) return 'wait';
    if (!heldBy) return 'delete';
    return heldBy.includes(PROTECTION) ? 'unprotect' : 'wait';
  }
  return 'wait';
}

/** A claim without an owner knows its run only by name. */
function isItsRun(run: string | undefined, { uid = run }: { readonly uid?: string }): boolean {
  return run !== undefined && run === uid;
}

/** Frees the claims that RunnerSets and PipelineRuns leave behind. */
export function freeLeftoverClaims({ runtime, caches, census, rights, leads }: Context): Reconciler {
  const { client } = runtime;
  const { claims, pods, runnerStatefulSets, runs } = caches;
  const queue = runtime.queue('claims', reconcile, () => claims.all().filter(mayBeLeft).map(keyOf));
  const add = (found: readonly (Claim | undefined)[]) => {
    for (const claim of found) if (claim && mayBeLeft(claim)) queue.add(keyOf(claim));
  };
  claims.onChange((claim) => add([claim]));
  pods.onChange(({ mounts }, { after }) => after ?? add(mounts.map(({ claim }) => claims.get(claim))));
  runnerStatefulSets.onChange((statefulSet) => add(statefulSet.claims.map((key) => claims.get(key))));
  runs?.onChange((run, { after }) => (!after || run.outcome) && add(claims.find('run', keyOf(run))));

  function mayBeLeft({ origin }: Claim): boolean {
    // To us, every run of a Tekton that is too old to serve v1 looks gone.
    const seesRuns = runs !== undefined && runs.state !== 'absent';
    return origin?.kind === 'RunnerSet' || (origin?.kind === 'PipelineRun' && seesRuns);
  }

  async function reconcile(key: string): Promise<Wait> {
    const claim = claims.get(key);
    const owner = claim && mayBeLeft(claim) ? ownerOf(caches, claim.className) : undefined;
    if (!claim || !owner || !leads(owner.pool)) return wait();
    const { namespace, origin } = claim;
    const run = origin?.kind === 'PipelineRun' ? runs?.get(keyOf({ namespace, name: origin.name })) : undefined;
    const statefulSet = runnerStatefulSets.find('claim', key)[0]?.name;
    const step = nextClaimStep(claim, owner.pool, {
      statefulSet,
      run: run?.outcome ? undefined : run?.uid,
      pods: pods.find('claim', key).length,
    });
    if (step === 'wait') return wait();
    if (step !== 'mark' && nextClaimStep(claim, owner.pool, await readUsers(claim)) !== step)
      return wait(Date.now() + REQUEUE_AFTER);
    if (!leads(owner.pool)) return wait();

    const write = {
      mark: () => claims.patch(claim, { metadata: { labels: { [STATEFUL_SET_LABEL]: statefulSet } } }),
      delete: () => client.delete(CLAIMS, claim),
      unprotect: () =>
        claims.patch(claim, { metadata: { finalizers: claim.heldBy?.filter((name) => name !== PROTECTION) } }),
    }[step];
    await rights.using(namespace, write());
    return wait();
  }

  /** Past the caches. The pods come last, because whatever makes them has to be over first. */
  async function readUsers(claim: Claim): Promise<Users> {
    const { namespace, origin } = claim;
    const raw = origin?.kind === 'PipelineRun' && (await client.get(RUNS, { namespace, name: origin.name }));
    const statefulSet = origin?.kind === 'RunnerSet' ? await readStatefulSet(claim, origin.statefulSet) : undefined;
    const live = await census.livePods(namespace, keyOf(claim), performance.now());
    return { statefulSet, run: raw ? trimUnfinishedRun(raw)?.uid : undefined, pods: live.length };
  }

  async function readStatefulSet(claim: Claim, mark: string | undefined): Promise<string | undefined> {
    // A mark that cannot be right is as good as none.
    const fieldSelector = mark && claim.name.endsWith(`-${mark}-0`) ? `metadata.name=${mark}` : undefined;
    for await (const { items } of client.pages(STATEFUL_SETS, { namespace: claim.namespace, fieldSelector })) {
      const found = items.map(trimStatefulSet).find((statefulSet) => statefulSet?.claims.includes(keyOf(claim)));
      if (found) return found.name;
    }
    return undefined;
  }

  return { revisit: (className) => add(claims.find('class', className)) };
}
