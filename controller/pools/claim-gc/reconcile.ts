import { REQUEUE_AFTER, wait, type Wait } from '../../kube/requeue';
import { STATEFUL_SET_LABEL } from '../../../lib/api/labels';
import { keyOf } from '../../kube/resource';
import { outcomeOf, RUNS } from '../../runs';
import { STATEFUL_SETS, toStatefulSet } from '../informers';
import { type Claim, CLAIMS } from '../model/claim';
import type { PoolDeps, PoolReconciler } from '../deps';
import { ownerOf } from '../state/ownership';
import { needsResults, type Pool } from '../model/pool';
import { resultPatch } from '../volume/patches';
import { type ClaimUsers, decideClaim, PROTECTION } from './decide';

/** Frees the claims that RunnerSets and PipelineRuns leave behind. */
export function claimGcReconciler({ runtime, informers, jobs, live, access, leads }: PoolDeps): PoolReconciler {
  const { client, clock } = runtime;
  const { claims, volumes, pods, runnerStatefulSets, runs } = informers;
  const queue = runtime.queue('claims', reconcile, () => claims.all().filter(mayBeLeft).map(keyOf));
  const add = (found: readonly (Claim | undefined)[]) => {
    for (const claim of found) if (claim && mayBeLeft(claim)) queue.add(keyOf(claim));
  };
  claims.onChange((claim) => add([claim]));
  pods.onChange(
    ({ mounts }, { after }) => (!after || after.ended) && add(mounts.map(({ claim }) => claims.get(claim))),
  );
  runnerStatefulSets.onChange((statefulSet) => add(statefulSet.claims.map((key) => claims.get(key))));
  runs?.onChange((run, { after }) => (!after || run.outcome) && add(claims.find('run', keyOf(run))));

  function mayBeLeft({ origin }: Claim): boolean {
    // To us, every run of a Tekton that is too old to serve v1 looks gone.
    const seesRuns = runs !== undefined && runs.state !== 'absent';
    return origin?.kind === 'RunnerSet' || (origin?.kind === 'PipelineRun' && seesRuns);
  }

  async function reconcile(key: string): Promise<Wait> {
    const claim = claims.get(key);
    const owner = claim && mayBeLeft(claim) ? ownerOf(informers, claim.className) : undefined;
    if (!claim || !owner || !leads(owner.pool)) return wait();
    const { namespace, origin } = claim;
    const run = origin?.kind === 'PipelineRun' ? runs?.get(keyOf({ namespace, name: origin.name })) : undefined;
    const statefulSet = runnerStatefulSets.find('claim', key)[0]?.name;
    const { action } = decideClaim(claim, owner.pool, {
      statefulSet,
      run: run?.outcome ? undefined : run?.uid,
      pods: pods.find('claim', key).length,
    });
    if (action === 'wait') return wait();
    if (action !== 'label' && decideClaim(claim, owner.pool, await readUsers(claim)).action !== action)
      return wait(clock.now() + REQUEUE_AFTER);
    if (!leads(owner.pool)) return wait();

    if (action === 'delete') await recordResult(claim, owner.pool);
    const write = {
      label: () => claims.patch(claim, { metadata: { labels: { [STATEFUL_SET_LABEL]: statefulSet } } }),
      delete: () => client.delete(CLAIMS, claim),
      unprotect: () =>
        claims.patch(claim, { metadata: { finalizers: claim.heldBy?.filter((name) => name !== PROTECTION) } }),
    }[action];
    await access.using(namespace, write());
    return wait();
  }

  /** The run's result has to be on the volume before the claim goes, or a restart in between would lose it. */
  async function recordResult({ volumeName = '' }: Claim, pool: Pool): Promise<void> {
    const volume = volumes.get(volumeName);
    const result = volume && !volume.result && needsResults(pool) && jobs.observe(volume).result;
    if (result) await volumes.patch(volume, resultPatch(volume, pool, result, clock.now()));
  }

  /** Past the informers. The pods come last, because whatever makes them has to be over first. */
  async function readUsers(claim: Claim): Promise<ClaimUsers> {
    const { namespace, origin } = claim;
    const raw = origin?.kind === 'PipelineRun' && (await client.get(RUNS, { namespace, name: origin.name }));
    const statefulSet = origin?.kind === 'RunnerSet' ? await readStatefulSet(claim, origin.statefulSet) : undefined;
    const livePods = await live.livePods(namespace, keyOf(claim), clock.monotonic());
    return { statefulSet, run: raw && !outcomeOf(raw) ? raw.metadata?.uid : undefined, pods: livePods.length };
  }

  async function readStatefulSet(claim: Claim, mark: string | undefined): Promise<string | undefined> {
    // A mark that cannot be right is as good as none.
    const fieldSelector = mark && claim.name.endsWith(`-${mark}-0`) ? `metadata.name=${mark}` : undefined;
    for await (const { items } of client.pages(STATEFUL_SETS, { namespace: claim.namespace, fieldSelector })) {
      const found = items.map(toStatefulSet).find((statefulSet) => statefulSet?.claims.includes(keyOf(claim)));
      if (found) return found.name;
    }
    return undefined;
  }

  return { revisit: (className) => add(claims.find('class', className)) };
}
