import { fleets, legacyFleets, type Fleet } from '../../arc/fleet';
import { CLUSTER_ROLE_BINDING, ROLE_BINDING, SERVICE_ACCOUNT } from '../../manifest/kinds';
import { type Manifests, memoize } from '../../manifest/manifests';
import type { ManifestObject } from '../../manifest/object';
import { each, rules } from '../rule';

const inThisMode = (manifests: Manifests) => fleets(manifests).filter(({ mode }) => mode === 'kubernetes');
const legacyInThisMode = (manifests: Manifests) => inThisMode(manifests).filter(({ isScaleSet }) => !isScaleSet);

/** The accounts in the input that some binding in the input names. */
const boundAccounts = memoize((manifests) => {
  const bound = new Set<ManifestObject | undefined>();
  for (const binding of [ROLE_BINDING, CLUSTER_ROLE_BINDING].flatMap((kind) => manifests.ofKind(kind))) {
    for (const subject of binding.get('subjects').items) {
      if (subject.get('kind').text !== SERVICE_ACCOUNT.kind) continue;
      const namespace = subject.get('namespace').text ?? binding.namespace;
      bound.add(manifests.find(SERVICE_ACCOUNT, subject.get('name').text, { namespace, origin: binding.origin }));
    }
  }
  return bound;
});

/** The field that decides which account the runner's pod has. */
export function accountOf({ isScaleSet, mode, config, pod }: Fleet) {
  return (!isScaleSet && mode === 'kubernetes' ? config : pod).get('serviceAccountName');
}

export const KUBERNETES_MODE_RULES = rules({
  'container-mode-unknown': {
    summary: '`containerMode` is anything but `kubernetes`. A warning for `dind`, which is the default anyway.',
    check: each(legacyFleets, function* ({ config, mode }) {
      const field = config.get('containerMode');
      if (field.text === undefined || mode === 'kubernetes') return;
      const harmless = field.text === 'dind' && mode !== 'none';
      yield field.fault(
        `is ${field.shown}, which ARC ignores, so the pod ${mode === 'none' ? 'can run no containers' : 'runs Docker, privileged'}.`,
        harmless ? 'Remove it.' : 'Did you mean kubernetes? That is the only value.',
        { warningOnly: harmless },
      );
    }),
  },
  'work-claim-unusable': {
    summary: 'Kubernetes mode has no `workVolumeClaimTemplate`, or one with an access mode that ARC refuses.',
    check: each(legacyInThisMode, function* ({ config }) {
      const claim = config.get('workVolumeClaimTemplate');
      if (!claim.isSet) {
        yield claim.fault(
          'is not set, but Kubernetes mode passes the work folder to job pods on a claim, so ARC creates no pod.',
          'Give it a storageClassName, accessModes and resources.',
        );
      }
      for (const mode of claim.get('accessModes').items) {
        if (mode.text !== 'ReadWriteOncePod' && mode.text !== 'ReadOnlyMany') continue;
        yield mode.fault(
          `is ${mode.shown}, but the runner and the job pod both write there, so ARC creates no pod.`,
          'Use ReadWriteOnce or ReadWriteMany.',
        );
      }
    }),
  },
  'runner-not-first': {
    summary: 'In Kubernetes mode, `containers` does not begin with `runner`.',
    check: each(legacyInThisMode, function* ({ pod, runner, isDeployment }) {
      const containers = pod.get('containers');
      const first = containers.get(0, 'name');
      if (!first.isSet || first.text === 'runner') return;
      // ARC counts right only when there is a docker container to drop.
      if (containers.named('docker') && (runner.declared || !isDeployment)) return;
      yield first.fault(
        `is ${first.shown}, but in Kubernetes mode ARC builds a valid pod only if the runner comes first, so none is created.`,
        'Put a container named runner first.',
      );
    }),
  },
  'hooks-without-rights': {
    summary:
      "In Kubernetes mode, a RunnerSet's account is set on the pod, where ARC erases it. A warning if no account is set, or nothing binds it.",
    check: each(inThisMode, function* (fleet, manifests) {
      const { object, pod, isDeployment } = fleet;
      const [account, ofPod] = [accountOf(fleet), pod.get('serviceAccountName')];
      const consequence = 'so the runner may not be allowed to create job pods';
      if (ofPod.text !== undefined && ofPod.text !== account.text) {
        yield ofPod.fault(
          `is ${ofPod.shown}, but in Kubernetes mode ARC overwrites it with ${account.place}, which is ${account.shown}, ${consequence}.`,
          `Move it to ${account.place}.`,
          { warningOnly: account.text !== undefined },
        );
      } else if (account.text === undefined) {
        yield account.warning(
          isDeployment
            ? 'is not set, so ARC makes an account for each runner, and creates no pod unless it may grant those rights.'
            : `is not set, and the default account has no rights, ${consequence}.`,
          isDeployment
            ? 'Name an account, or install ARC with rbac.allowGrantingKubernetesContainerModePermissions.'
            : 'Name an account that may manage pods, jobs and secrets.',
        );
      } else {
        const declared = manifests.find(SERVICE_ACCOUNT, account.text, object);
        if (!declared || boundAccounts(manifests).has(declared)) return;
        yield account.warning(
          `is ${account.shown}, which no binding here names, ${consequence}.`,
          'Bind it to a Role that manages pods, jobs and secrets.',
        );
      }
    }),
  },
});
