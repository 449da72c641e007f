import { CLUSTER_CHECKS, type Check } from './cluster-checks';
import { FLEET_CHECKS } from './fleet-checks';
import { POOL_CHECKS } from './pool-checks';
import { fail, type Result, skip, warn } from './result';
import { Denied, type Survey } from './survey';

/** Makes every check that writes nothing. It throws if the cluster cannot be reached, or does not show its pools. */
export async function examine(survey: Survey): Promise<Result[]> {
  // Alone and first, so that a login plugin asks once. Anyone may read /version, but not this.
  await survey.kubectl.get('/api');
  const run = <Subject>(checks: Readonly<Record<string, Check<Subject>>>, of: Subject, subject?: string) =>
    inOrder(
      Object.entries(checks).map(([check, judge]) =>
        unlessDenied({ check, subject }, async () => {
          const verdict = await judge(survey, of);
          return verdict ? [{ check, subject, ...verdict }] : [];
        }),
      ),
    );

  const pools = await survey.pools();
  const ofPools = pools.map((pool) => {
    const about = { check: 'storage-class', subject: pool.name };
    return unlessDenied(about, async () => {
      const view = await survey.view(pool);
      if (view) return withoutRepeats(await run(POOL_CHECKS, view, pool.name));
      const name = pool.spec.get('storageClassName').text;
      return [{ ...about, ...fail(`StorageClass ${name} does not exist, so no job gets a disk. Apply it.`) }];
    });
  });
  const ofFleets = unlessDenied({ check: 'fleets' }, async () => {
    const fleets = await survey.fleets();
    if (fleets.length + pools.length === 0)
      return [
        { check: 'fleets', ...warn('There is no pool or fleet to check. Name the manifests that you mean to apply.') },
      ];
    return inOrder(fleets.map((fleet) => run(FLEET_CHECKS, fleet, fleet.object.title.replace(/^\w+ /, ''))));
  });
  return inOrder([run(CLUSTER_CHECKS, undefined), ...ofPools, ofFleets]);
}

const inOrder = async (parts: readonly Promise<Result[]>[]) => (await Promise.all(parts)).flat();

/** Of two checks that found one cause, the one that looked for itself stays, and fails if either did. */
function withoutRepeats(results: readonly Result[]): Result[] {
  const found = results.filter(({ outcome }) => outcome === 'fail' || outcome === 'warn');
  return results.flatMap(({ repeats, ...result }) => {
    if (found.some(({ check }) => check === repeats)) return [];
    const repeat = found.find((each) => each.repeats === result.check);
    return result.outcome === 'warn' && repeat ? { ...result, outcome: repeat.outcome } : result;
  });
}

async function unlessDenied(
  about: Pick<Result, 'check' | 'subject'>,
  check: () => Promise<Result[]>,
): Promise<Result[]> {
  try {
    return await check();
  } catch (error) {
    if (error instanceof Denied) return [{ ...about, ...skip(error.message) }];
    throw error;
  }
}
