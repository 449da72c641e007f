import { claims, isKept, isPooled, retains } from '../../arc/claim';
import { show } from '../../manifest/field';
import { LAYER_STORE, pathOf, type Fleet, variable } from '../../arc/fleet';
import { commandLineOf } from '../../arc/pod';
import { each, rules } from '../rule';

const fsGroupOf = ({ pod }: Fleet) => pod.get('securityContext', 'fsGroup');

/** Whether the runner can write to a folder that belongs to root, or runs chown on it when it starts. */
function canWriteAsIs({ runner, user, isScaleSet }: Fleet, path: string): boolean {
  const hook = runner.declared?.get('lifecycle', 'postStart').isSet ?? false;
  // ARC's own images run chown on /runner.
  return (
    user === 0 ||
    hook ||
    commandLineOf(runner).some((word) => /\bch(own|mod)\b/.test(word)) ||
    (!isScaleSet && path.startsWith('/runner/'))
  );
}

/** Provisioners that make each volume a folder with mode 0777, and the names that their StorageClasses usually have. */
const WRITABLE_BY_ALL = /local-?path|host-?path(?!\.csi)|^openebs\.io\/local$|nfs-(subdir|client)/;

export const VOLUME_RULES = rules({
  'claim-incomplete': {
    summary: 'A claim template has no name, no access mode or no size.',
    check: each(claims, function* ({ spec, name, recycledByArc }) {
      const refused = 'so the claim is refused and no runner starts.';
      const [modes, size] = [spec.get('accessModes'), spec.get('resources', 'requests', 'storage')];
      if (recycledByArc && name === '' && spec.parent) {
        const at = spec.parent.get('metadata', 'name');
        yield at.fault(`is not set, ${refused}`, 'Give it the name that the mounts use.');
      }
      if (modes.isEmpty) yield modes.fault(`has no entry, ${refused}`, 'Set it to [ReadWriteOnce].');
      if (!size.isSet || (size.amount ?? 1) <= 0)
        yield size.fault(`is ${size.shown}, ${refused}`, 'Set a size, such as 50Gi.');
    }),
  },
  'claim-on-delete-class': {
    summary:
      "A RunnerSet's `volumeClaimTemplates` use a class whose reclaim policy is Delete. A warning if the class is not in the input.",
    check: each(claims, function* (claim) {
      const { recycledByArc, className, storageClass } = claim;
      if (!recycledByArc || (storageClass ? retains(storageClass) : isPooled(claim))) return;
      const race = 'ARC unbinds each volume while the driver is about to delete it, so disks are lost or never deleted';
      const unknown = className.isSet ? 'which is not here' : 'which means the default class';
      yield className.fault(
        storageClass
          ? `is ${className.shown}, whose reclaimPolicy is Delete, and ${race}.`
          : `is ${className.shown}, ${unknown}. Unless its reclaimPolicy is Retain, ${race}.`,
        'For a cache use a Retain class. For scratch space use an ephemeral volume.',
        { warningOnly: !storageClass },
      );
    }),
  },
  'class-binds-immediately': {
    severity: 'warning',
    summary: "A cache's class does not have `volumeBindingMode: WaitForFirstConsumer`.",
    *check(manifests) {
      const classes = new Set(
        claims(manifests)
          .filter(isKept)
          .flatMap(({ storageClass }) => storageClass ?? []),
      );
      for (const mode of [...classes].map((storageClass) => storageClass.get('volumeBindingMode'))) {
        if (mode.text === 'WaitForFirstConsumer') continue;
        yield mode.fault(
          `is ${mode.isSet ? mode.shown : 'not set, which means Immediate'}, so a runner's disks are picked before its node, and can lie in a zone where it cannot run.`,
          'Set it to WaitForFirstConsumer.',
        );
      }
    },
  },
  'volume-not-writable': {
    severity: 'warning',
    summary:
      'The runner mounts a claim, and neither `fsGroup`, an init container nor a host-path provisioner makes it writable.',
    check: each(claims, function* ({ fleet, spec, mounts, storageClass, className }) {
      if (WRITABLE_BY_ALL.test((storageClass?.get('provisioner') ?? className).text ?? '')) return;
      // A shared file system has its own way of granting access, on which fsGroup has no effect.
      if (fsGroupOf(fleet).isSet || spec.get('accessModes').texts.includes('ReadWriteMany')) return;
      if (mounts.some(({ container }) => container.prepares)) return;
      const { mount } =
        mounts.find(
          (one) =>
            one.container === fleet.runner &&
            one.mount.get('readOnly').value !== true &&
            pathOf(one.mount) !== LAYER_STORE,
        ) ?? {};
      if (!mount || canWriteAsIs(fleet, pathOf(mount))) return;
      yield fsGroupOf(fleet).fault(
        `is not set, and a new disk belongs to root, so the runner cannot write to ${show(pathOf(mount))}.`,
        "Set it to the runner's group, 1001 in the stock images, or change the owner in an init container.",
      );
    }),
  },
  'fs-group-rewrites-layers': {
    severity: 'warning',
    summary: "A pod keeps Docker's layers, and has an `fsGroup` without `fsGroupChangePolicy: OnRootMismatch`.",
    check: each(claims, function* (claim) {
      const { fleet, mounts } = claim;
      const policy = fleet.pod.get('securityContext', 'fsGroupChangePolicy');
      if (!fsGroupOf(fleet).isSet || policy.text === 'OnRootMismatch' || !isKept(claim)) return;
      if (!mounts.some(({ mount }) => pathOf(mount) === LAYER_STORE)) return;
      yield policy.fault(
        `is ${policy.shown}, so at every start fsGroup changes the mode of each file in the cached images, which is slow and breaks some.`,
        'Set it to OnRootMismatch, or use an init container in place of fsGroup.',
      );
    }),
  },
  'cache-unseen-by-job-pods': {
    summary:
      "In Kubernetes mode, the runner mounts a pool's disk that job pods do not get. A warning for any other kept volume.",
    check: each(claims, function* (claim) {
      const { fleet, name, mounts } = claim;
      if (fleet.mode !== 'kubernetes' || name === 'work' || !isKept(claim)) return;
      if (variable(fleet.runner, 'ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE')) return;
      // Jobs without a container then run in the runner.
      if (variable(fleet.runner, 'ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER')?.get('value').text === 'false') return;
      const { mount } = mounts.find(({ container }) => container === fleet.runner) ?? {};
      if (!mount) return;
      yield mount.fault(
        `keeps ${show(pathOf(mount))} for the runner, but in Kubernetes mode the steps run in a job pod that does not get this mount, so they never see the cache.`,
        "Use a fleet's cache prop or addToHelmValues(), which give job pods the kept folders, or remove the cache.",
        { warningOnly: !isPooled(claim) },
      );
    }),
  },
});
