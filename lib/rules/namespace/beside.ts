// Objects beside a fleet, which act on its pods without being named in its template.
import { CLEANUP } from '../../arc/names';
import { selectorIn } from '../../manifest/field';
import { fleets, scaleSets } from '../../arc/fleet';
import { DISRUPTION_BUDGET } from '../../manifest/kinds';
import { type Manifests, memoize } from '../../manifest/manifests';
import type { KindName, ManifestObject } from '../../manifest/object';
import { pods, type PodView } from '../../arc/pod';
import { type Labels, selects } from '../../selector';
import { accountOf } from '../arc/kubernetes-mode';
import { each, rules } from '../rule';

/** The objects of a kind in a pod's namespace. Where either has no namespace, they must come from one folder. */
export function beside(
  pod: Pick<PodView, 'fleet' | 'namespace' | 'isListener'>,
  kind: KindName,
  manifests: Manifests,
): readonly ManifestObject[] {
  const { namespace, isListener, fleet } = pod;
  if (manifests.ofKind(kind).length === 0) return [];
  const placed = namespace === undefined ? [] : manifests.inNamespace(kind, namespace);
  const unplaced = isListener ? [] : manifests.inNamespace(kind, undefined);
  const local = [...placed, ...unplaced].filter(({ origin }) => origin === fleet.object.origin);
  return local.length > 0 ? local : placed;
}

/** The labels that a pod will have, from its template and from ARC. */
function labelsOf({ fleet: { object, isScaleSet }, isListener, spec }: PodView): Labels {
  const own = spec.parent?.get('metadata', 'labels').textMap;
  if (!isScaleSet) return { ...own, 'runner-deployment-name': object.name, 'actions-runner': '' };
  return {
    ...object.metadata.get('labels').textMap,
    'app.kubernetes.io/part-of': 'gha-runner-scale-set',
    'app.kubernetes.io/component': isListener ? 'runner-scale-set-listener' : 'runner',
    'actions.github.com/scale-set-name': object.name,
    'actions.github.com/scale-set-namespace': object.namespace ?? '',
    ...(!isListener && { 'actions-ephemeral-runner': 'True' }),
    ...own,
  };
}

/** The scale set that each ServiceAccount and Secret goes with, by its kind, namespace and name. */
const owners = memoize((manifests) => {
  const owned = [CLEANUP.noPermissionAccount, CLEANUP.kubernetesModeAccount, CLEANUP.secret];
  return new Map(
    scaleSets(manifests).flatMap(({ object }) =>
      owned.flatMap(({ kind, annotation }) => {
        const name = object.metadata.get('annotations', annotation).text;
        return name === undefined ? [] : [[`${kind} ${object.namespace}/${name}`, object] as const];
      }),
    ),
  );
});

export const BESIDE_RULES = rules({
  'disruption-budget-unworkable': {
    severity: 'warning',
    summary:
      'A PodDisruptionBudget with `maxUnavailable` or a percentage selects the pods of a scale set or a RunnerDeployment.',
    *check(manifests) {
      const reported = new Set<ManifestObject>();
      // A RunnerSet's pods belong to StatefulSets, which can be counted.
      for (const pod of pods(manifests).filter(({ fleet }) => fleet.isScaleSet || fleet.isDeployment)) {
        for (const budget of beside(pod, DISRUPTION_BUDGET, manifests)) {
          const [most, least, selector] = ['maxUnavailable', 'minAvailable', 'selector'].map((key) =>
            budget.spec.get(key),
          );
          const relative = most?.isSet ? most : least?.text?.endsWith('%') && least;
          if (!relative || reported.has(budget) || !selector?.isSet || !selects(selectorIn(selector), labelsOf(pod)))
            continue;
          reported.add(budget);
          yield relative.fault(
            `is ${relative.shown}, but the pods of ${pod.fleet.object.title} have an owner with no scale subresource, so Kubernetes cannot work the budget out, and refuses every eviction.`,
            'Use a whole number in minAvailable.',
          );
        }
      }
    },
  },
  'deleted-with-other-scale-set': {
    severity: 'warning',
    summary: 'A fleet uses the ServiceAccount or the Secret that was made for another scale set.',
    check: each(fleets, function* (fleet, manifests) {
      const { object, config } = fleet;
      for (const [kind, name] of [
        ['ServiceAccount', accountOf(fleet)],
        ['Secret', config.get('githubConfigSecret')],
      ] as const) {
        const owner = owners(manifests).get(`${kind} ${object.namespace}/${name.text}`);
        const claimsIt = object.metadata.get('annotations').members.some(({ text }) => text === name.text);
        if (!owner || owner.title === object.title || claimsIt) continue;
        yield name.fault(
          `is ${name.shown}, a ${kind} that is deleted together with ${owner.title}, so this fleet then starts no runner.`,
          `Give it a ${kind} of its own, or one that belongs to no scale set.`,
        );
      }
    }),
  },
});
