// What Argo CD does with a folder of manifests, as far as its order and options go. test/real/argo-cd.node.ts runs the real one.
import assert from 'node:assert/strict';
import { SYNC_OPTIONS, SYNC_WAVE } from '../../lib/api/labels';
import { isClusterScoped } from '../../lib/api/kinds';
import { type Cluster, keyOf, pathOf } from '../support/cluster';
import { eventually } from '../support/eventually';

/** Within a wave. Kinds that are not here come last. */
const KINDS =
  `Namespace NetworkPolicy PodDisruptionBudget ServiceAccount Secret ConfigMap StorageClass PersistentVolumeClaim
  CustomResourceDefinition ClusterRole ClusterRoleBinding Role RoleBinding Service Pod Deployment`.split(/\s+/);

export const titleOf = (object) => `${object.kind} ${keyOf(object)}`;
const hasOption = ({ metadata }, option: string) =>
  metadata.annotations?.[SYNC_OPTIONS]?.split(',').includes(option) ?? false;

export const pathTo = (object) => pathOf(object.kind, keyOf(object), object.apiVersion);
const unlessMissing = (error) => assert.equal(error.code, 404, error);

/** The object as the cluster has it, if it does. */
export const liveOf = (cluster: Cluster, object) => cluster.request('GET', pathTo(object)).catch(unlessMissing);

const waveOf = ({ metadata }) => Number(metadata.annotations?.[SYNC_WAVE] ?? 0);
const waveNumbers = (objects) => [...new Set<number>(objects.map(waveOf))].sort((a, b) => a - b);

export function wavesOf(objects) {
  const rank = ({ kind }) => (KINDS.includes(kind) ? KINDS.indexOf(kind) : KINDS.length);
  const sorted = objects.toSorted((a, b) => rank(a) - rank(b) || a.metadata.name.localeCompare(b.metadata.name));
  return waveNumbers(objects).map((wave) => sorted.filter((object) => waveOf(object) === wave));
}

/** The places where the live object does not say what the manifest says. Fields that only it has do not count. */
export function drift(object, live) {
  // A chart stamps its namespace on users' own cluster-scoped objects. Argo CD and Pulumi take it off again.
  const { namespace: _, ...metadata } = object.metadata;
  return differences(isClusterScoped(object.kind) ? { ...object, metadata } : object, live, titleOf(object));
}

function differences(wanted, live, place: string): string[] {
  const comparable = typeof wanted === 'object' && wanted && typeof live === 'object' && live;
  if (comparable && (!Array.isArray(wanted) || wanted.length === live.length)) {
    return Object.keys(wanted).flatMap((key) => differences(wanted[key], live[key], `${place}/${key}`));
  }
  return wanted === live ? [] : [`${place}: ${JSON.stringify(wanted)} became ${JSON.stringify(live)}`];
}

/** Deletes the objects at once, and waits until they are gone. */
export async function remove(cluster: Cluster, objects) {
  await Promise.all(objects.map((object) => cluster.request('DELETE', pathTo(object)).catch(unlessMissing)));
  await eventually(async () => {
    const left = (await Promise.all(objects.map((object) => liveOf(cluster, object)))).filter(Boolean);
    assert.deepEqual(
      left.map((object) => `${titleOf(object)} is held by ${object.metadata.finalizers}`),
      [],
    );
  });
}

type AfterWave = (wave) => Promise<unknown>;

/**
 * What a commit prunes, by wave. Argo CD swaps the waves of the pruned objects among themselves, first with last, and
 * puts those with PruneLast after every other wave.
 */
function prunedWaves(objects, previous) {
  const pruned = previous.filter((old) => !objects.some((object) => titleOf(object) === titleOf(old)));
  const waves = waveNumbers(pruned);
  const waveFor = (object) =>
    hasOption(object, 'PruneLast=true') ? Infinity : waves.at(-1 - waves.indexOf(waveOf(object)));
  return pruned
    .filter((object) => !hasOption(object, 'Prune=false'))
    .map((object) => ({ object, wave: waveFor(object) }));
}

/**
 * Applies what is out of sync, wave by wave, and prunes what only the `previous` commit had. Like Argo CD with a replaced
 * object, it does not see a field that was removed.
 */
export async function sync(cluster: Cluster, objects, afterWave?: AfterWave, previous = []) {
  const prunes = prunedWaves(objects, previous);
  const numbers = new Set([...waveNumbers(objects), ...prunes.map(({ wave }) => wave)]);
  for (const number of [...numbers].sort((a, b) => a - b)) {
    const pruning = remove(
      cluster,
      prunes.flatMap(({ object, wave }) => (wave === number ? [object] : [])),
    );
    const [wave = []] = wavesOf(objects.filter((object) => waveOf(object) === number));
    for (const object of wave) {
      const live = await liveOf(cluster, object);
      if (drift(object, live).length === 0) continue;
      if (live && hasOption(object, 'Force=true') && hasOption(object, 'Replace=true')) await remove(cluster, [object]);
      await cluster.apply([object]);
    }
    await pruning;
    await afterWave?.(wave);
  }
}

/** Whether an Application tracks itself. Its cascade then waits for ever for its own deletion. */
function tracksItself({ kind, metadata, spec }) {
  if (kind !== 'Application' || spec.source.chart) return false;
  const ignoresTracking = (rule) =>
    rule.kind === kind &&
    rule.name === metadata.name &&
    rule.jsonPointers.includes('/metadata/annotations/argocd.argoproj.io~1tracking-id');
  return !(
    spec.syncPolicy.syncOptions.includes('RespectIgnoreDifferences=true') &&
    spec.ignoreDifferences?.some(ignoresTracking)
  );
}

/** Deletes wave by wave from the last, as when the Application is deleted. Resolves to what is spared. */
export async function cascade(cluster: Cluster, objects, afterWave?: AfterWave) {
  assert.deepEqual(objects.filter(tracksItself).map(titleOf), []);
  const kept = objects.filter((object) => hasOption(object, 'Delete=false'));
  for (const wave of wavesOf(objects.filter((object) => !kept.includes(object))).reverse()) {
    await remove(cluster, wave);
    await afterWave?.(wave);
  }
  return kept;
}
