import { RUNNER_SET } from '../../arc/names';
import { fleets, type Fleet } from '../../arc/fleet';
import { each, rules } from '../rule';
import { accountOf } from './kubernetes-mode';

/** The longest name that works, and what happens beyond it. */
function limitOf({ isScaleSet, isDeployment, mode }: Fleet): [limit: number, consequence: string] {
  const collision = "job pods keep only the start of their runner's name, so parallel jobs collide";
  if (isScaleSet) {
    return mode === 'kubernetes'
      ? [35, collision]
      : [45, "the listener's name would not fit in a label, so no listener starts"];
  }
  if (isDeployment)
    return mode === 'kubernetes' ? [42, collision] : [63, 'it would not fit in a label, so no runner starts'];
  return [46, "the pods' revision label would not fit, so its StatefulSets get no pods"];
}

const LONGEST_LABEL = 63;

export const NAME_RULES = rules({
  'name-too-long': {
    summary:
      'A name is longer than 46 characters on a RunnerSet, 63 on a RunnerDeployment or 45 on a scale set. In Kubernetes mode the last two are 42 and 35.',
    check: each(fleets, function* (fleet) {
      const { name, metadata } = fleet.object;
      const [limit, consequence] = limitOf(fleet);
      if (name.length <= limit) return;
      const at = metadata.get('name');
      yield at.fault(`has ${name.length} characters, and ${consequence}.`, `Shorten it to at most ${limit}.`);
    }),
  },
  'name-with-dot': {
    summary: "A RunnerSet's name has a dot.",
    check: each(
      (manifests) => manifests.ofKind(RUNNER_SET).filter(({ name }) => name.includes('.')),
      function* ({ metadata }) {
        const name = metadata.get('name');
        yield name.fault(
          `is ${name.shown}, but a pod's host name cannot have a dot, so no pod is created.`,
          'Use dashes.',
        );
      },
    ),
  },
  'account-name-too-long': {
    severity: 'warning',
    summary: `The runners' service account has a name of more than ${LONGEST_LABEL} characters, which Cilium cannot use as a label.`,
    check: each(fleets, function* (fleet) {
      const account = accountOf(fleet);
      const length = account.text?.length ?? 0;
      if (length <= LONGEST_LABEL) return;
      yield account.fault(
        `has ${length} characters, and Cilium copies it into a label, so on such a cluster the pods get no network.`,
        `Shorten it to at most ${LONGEST_LABEL}.`,
      );
    }),
  },
});
