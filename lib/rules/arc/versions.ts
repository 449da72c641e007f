import { ARC_VERSION, VERSION_LABEL } from '../../arc/names';
import type { Controller } from '../../arc/controller';
import type { Setup } from '../../arc/setup';
import { isOlder, keeps } from '../../arc/version';
import type { Fault, Field } from '../../manifest/field';
import { fleets, type Fleet, scaleSets } from '../../arc/fleet';
import type { ManifestObject } from '../../manifest/object';
import { controllerAccountOf } from '../../arc/pod';
import { each, rules } from '../rule';

const LEGACY_VERSION = 'v0.27.6';

/** The fields that ARC's CRDs gained late, as the ends of their paths, by the minor release that first has them. */
const SPEC_FIELDS = {
  6: 'listenerTemplate',
  11: 'listenerMetrics',
  12: 'vaultConfig',
  14: `runnerScaleSetLabels autoscalingListener listenerConfigSecretMetadata listenerRoleMetadata
    listenerRoleBindingMetadata listenerServiceAccountMetadata ephemeralRunnerMetadata ephemeralRunnerSetMetadata
    ephemeralRunnerConfigSecretMetadata`,
};

/** The same for a pod. The legacy controller's last release has none of them. */
const POD_FIELDS = {
  7: 'containers.restartPolicy initContainers.restartPolicy sidecarContainers.restartPolicy resizePolicy',
  11: `podAffinityTerm.matchLabelKeys requiredDuringSchedulingIgnoredDuringExecution.matchLabelKeys mismatchLabelKeys
    postStart.sleep preStop.sleep claims.request appArmorProfile recursiveReadOnly resourceClaims.resourceClaimName
    resourceClaims.resourceClaimTemplateName seLinuxChangePolicy supplementalGroupsPolicy volumeAttributesClassName
    volumes.image clusterTrustBundle spec.resources`,
  13: 'fileKeyRef stopSignal restartPolicyRules hostnameOverride podCertificate',
  14: 'podCertificate.userAnnotations workloadRef',
  15: 'schedulingGroup',
};

const byName = (table: Readonly<Record<number, string>>) =>
  new Map(Object.entries(table).flatMap(([minor, names]) => names.split(/\s+/).map((name) => [name, Number(minor)])));
const [SPEC_SINCE, POD_SINCE] = [byName(SPEC_FIELDS), byName(POD_FIELDS)];

/** Maps whose keys are the user's own words. */
const FREE_FORM = new Set(['metadata', 'nodeSelector', 'matchLabels', 'volumeAttributes', 'options']);

/** Each field at or below a pod's spec that came late, with the release that brought it. */
function* lateFields(field: Field, name: string): Iterable<[Field, number]> {
  for (const item of field.items) yield* lateFields(item, name);
  for (const member of field.members) {
    const key = String(member.key);
    const since = POD_SINCE.get(`${name}.${key}`) ?? POD_SINCE.get(key);
    if (since !== undefined && member.isSet) yield [member, since];
    // A claim's spec has always had `resources`, and only a pod's gained it.
    if (typeof member.value === 'object' && !FREE_FORM.has(key)) yield* lateFields(member, key === 'spec' ? '' : key);
  }
}

const isNativeSidecar = (field: Field) => field.text === 'Always' && field.parent?.parent?.key === 'initContainers';

function* droppedFields({ object, pod, isScaleSet, isDeployment }: Fleet, setup: Setup): Iterable<Fault> {
  if (!isScaleSet) {
    // A RunnerDeployment's `resources` are those of its runner container.
    for (const [field] of lateFields(pod, isDeployment ? '' : 'spec')) {
      const lacks = `but ${LEGACY_VERSION}, the last release of this kind's controller, lacks the field`;
      yield isNativeSidecar(field)
        ? field.fault(
            `is "Always", ${lacks}, so this is a plain init container that never ends, and the runner never starts.`,
            'Make it an ordinary container beside the runner (the prop sidecars), or use a scale set.',
          )
        : field.warning(
            `is set, ${lacks}, so it is dropped, or the object is refused.`,
            'Remove it, or use a scale set.',
          );
    }
    return;
  }
  const version = crdVersionOf(object, setup);
  const own = object.spec.members.map((field): [Field, number] => [field, SPEC_SINCE.get(String(field.key)) ?? 0]);
  const listener = object.spec.get('listenerTemplate', 'spec');
  for (const [field, since] of [...own, ...lateFields(pod, 'spec'), ...lateFields(listener, 'spec')]) {
    if (since === 0 || field.isEmpty || !isOlder(version, `0.${since}.0`)) continue;
    yield field.fault(
      `is set, but the CRD of ARC ${version} lacks the field, so the API server drops it or refuses the object.`,
      `Remove it, or upgrade ARC and its CRDs to 0.${since} or later.`,
    );
  }
  for (const field of [pod, listener].map((spec) => spec.get('workloadRef'))) {
    if (field.isEmpty || isOlder(version, '0.15.0')) continue;
    yield field.fault(
      `is set, but only ARC 0.14 has the field, so with ${version} the API server drops it or refuses the object.`,
      'Use schedulingGroup.',
    );
  }
}

const labelOf = ({ metadata }: ManifestObject) => metadata.get('labels', VERSION_LABEL);

/** The version whose CRD a scale set is written for. Its label says so, or the controller would delete it. */
export function crdVersionOf(object: ManifestObject, setup: Setup): string {
  const label = labelOf(object).text;
  return (
    setup.controllersOf(object).find(({ version }) => version && keeps(version, label))?.version ?? label ?? ARC_VERSION
  );
}

function* versionFaults({ object }: Fleet, setup: Setup): Iterable<Fault> {
  const label = labelOf(object);
  const watching = setup.controllersOf(object);
  const assumed: Controller[] = setup.installed.length === 0 ? [{ version: ARC_VERSION, account: {} }] : [];
  const controllers = watching.length > 0 ? watching : assumed;
  const rivals = controllers.filter(({ version }) => version !== undefined && !keeps(version, label.text));
  const account = controllerAccountOf(object, setup)?.textMap;
  const isItsOwn = ({ title, origin, account: { name, namespace } }: Controller) =>
    title === undefined ? name === account?.name && namespace === account?.namespace : origin === object.origin;
  const rival = rivals.find(isItsOwn) ?? rivals[0];
  if (!rival) {
    // The legacy controller's chart ended at 0.23.7, and the controller itself at 0.27.6.
    if (!/^0\.2[0-7]\./.test(label.text ?? '') || controllers.some(({ title }) => title)) return;
    yield label.warning(
      `is ${label.shown}, like a release of the legacy controller. If that is what it names, the scale-set controller deletes this scale set.`,
      'Give the version of gha-runner-scale-set-controller.',
    );
    return;
  }
  const { title, version, watches = object.namespace, isVague } = rival;
  const isSure = isItsOwn(rival) || rivals.length === controllers.length;
  // Installs in other folders may each be for another cluster.
  if (!isSure && title !== undefined) return;
  const who =
    title === undefined || setup.parts.arcVersion
      ? `so a controller of version ${version}`
      : `but ${title} installs version ${version} of the controller, which`;
  // Had the cluster's controller disagreed with the label, there would have been nothing to read back.
  const isLiving = object.isLive && label.isSet && watching.length === 0;
  yield label.fault(
    `is ${label.shown}, ${who} deletes this scale set, without an event.`,
    watching.length > 0
      ? 'Give a controller and every scale set that it watches one version.'
      : `Set it to ${version}, or give your controller's version (ArcController's version, or --arc-version).`,
    { warningOnly: !isSure || isVague || isLiving || watches !== object.namespace },
  );
}

export const VERSION_RULES = rules({
  'scale-set-version': {
    summary: `The label \`${VERSION_LABEL}\` is missing, or differs in its major or minor number from the version of the controller that watches it. A release or a Deployment in the input tells that. A warning for a version of the legacy controller.`,
    check: each(scaleSets, versionFaults),
  },
  'scale-set-unwatched': {
    severity: 'warning',
    summary: "Every controller in the input watches a single namespace, and none watches the scale set's.",
    check: each(scaleSets, function* ({ object }, setup) {
      const [first] = setup.installed;
      if (!first || first.isVague || setup.controllersOf(object).some(({ title }) => title)) return;
      yield object.fault(
        `is in ${object.namespace}, but ${first.title} watches only ${first.watches}. Unless another controller watches it, no listener starts.`,
        "Move it there, or change the controller's flags.watchSingleNamespace.",
      );
    }),
  },
  'field-newer-than-arc': {
    summary: `A scale set has a field that its version of ARC lacks, or a legacy kind has a native sidecar. A warning for any other field that ${LEGACY_VERSION} lacks.`,
    check: each(fleets, droppedFields),
  },
});
