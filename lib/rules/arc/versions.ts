import { ARC_VERSION, VERSION_LABEL } from '../../arc/names';
import { arcVersionOf, installsFor, isBefore, keeps } from '../../arc/version';
import type { Fault, Field } from '../../manifest/field';
import { fleets, type RunnerView, scaleSets } from '../../arc/fleet';
import { groupBy, type Manifests, memoize } from '../../manifest/manifests';
import type { ManifestObject } from '../../manifest/object';
import { controllerAccountOf } from '../../arc/pod';
import { listed } from '../../manifest/spelling';
import { each, type Rule } from '../rule';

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

function* droppedFields({ object, pod, isScaleSet, isDeployment }: RunnerView, manifests: Manifests): Iterable<Fault> {
  if (!isScaleSet) {
    // A RunnerDeployment's `resources` are those of its runner container.
    for (const [field] of lateFields(pod, isDeployment ? '' : 'spec')) {
      const lacks = `but ${LEGACY_VERSION}, the last release of this kind's controller, lacks the field`;
      yield isNativeSidecar(field)
        ? field.fault(
            `is "Always", ${lacks}, so this is a plain init container that never ends, and the runner never starts.`,
            'Make it an ordinary container beside the runner (the prop sidecars), or use a scale set.',
          )
        : field.fault(
            `is set, ${lacks}, so it is dropped, or the object is refused.`,
            'Remove it, or use a scale set.',
            {
              warningOnly: true,
            },
          );
    }
    return;
  }
  const version = arcVersionOf(object, manifests);
  const own = object.spec.members.map((field): [Field, number] => [field, SPEC_SINCE.get(String(field.key)) ?? 0]);
  const listener = object.spec.get('listenerTemplate', 'spec');
  for (const [field, since] of [...own, ...lateFields(pod, 'spec'), ...lateFields(listener, 'spec')]) {
    if (field.isEmpty || !isBefore(version, since)) continue;
    yield field.fault(
      `is set, but the CRD of ARC ${version} lacks the field, so the API server drops it or refuses the object.`,
      `Remove it, or upgrade ARC and its CRDs to 0.${since} or later.`,
    );
  }
  for (const field of [pod, listener].map((spec) => spec.get('workloadRef'))) {
    if (field.isEmpty || isBefore(version, 15)) continue;
    yield field.fault(
      `is set, but only ARC 0.14 has the field, so with ${version} the API server drops it or refuses the object.`,
      'Use schedulingGroup.',
    );
  }
}

const labelOf = ({ metadata }: ManifestObject) => metadata.get('labels', VERSION_LABEL);

/** The ServiceAccount that a scale set grants its manager Role to, which tells one controller from another. */
function controllerOf(object: ManifestObject, manifests: Manifests): string {
  const subject = controllerAccountOf(object, manifests);
  return `${subject?.get('namespace').text}/${subject?.get('name').text}`;
}

const byController = memoize((manifests) =>
  groupBy(scaleSets(manifests), ({ object }) => controllerOf(object, manifests)),
);

function* versionFaults({ object }: RunnerView, manifests: Manifests): Iterable<Fault> {
  const { arcVersions, declaredArcVersions } = manifests;
  const label = labelOf(object);
  const deletes = (version: string) => !keeps(version, label.text);
  const outcome = 'deletes this scale set, without an event.';

  const installs = arcVersions.length > 0 ? [] : installsFor(object, manifests);
  const rival = installs.find(({ version }) => deletes(version));
  if (installs.length > 0) {
    // Installs in other folders may each be for another cluster.
    const elsewhere = rival?.object.origin !== object.origin;
    if (!rival || (elsewhere && !installs.every(({ version }) => deletes(version)))) return;
    yield label.fault(
      `is ${label.shown}, but ${rival.object.title} installs version ${rival.version} of the controller, which ${outcome}`,
      'Give the controller and every scale set one version.',
      { warningOnly: elsewhere && !deletes(ARC_VERSION) },
    );
    return;
  }

  const known = [arcVersions, declaredArcVersions].find(({ length }) => length > 0);
  if ((known ?? [ARC_VERSION]).every(deletes)) {
    const versions = listed(known ?? [ARC_VERSION], 'or');
    yield label.fault(
      `is ${label.shown}, so a controller of version ${versions} ${outcome}`,
      `Set it to ${versions}, or give your controller's version (ArcController's version, or --arc-version).`,
      // Had the cluster's controller disagreed with the label, there would have been nothing to read back.
      { warningOnly: object.isLive && label.isSet && !known },
    );
  } else if (declaredArcVersions.length > 1) {
    const [sibling] = byController(manifests).get(controllerOf(object, manifests)) ?? [];
    const other = [sibling, scaleSets(manifests)[0]].find((one) => one && deletes(labelOf(one.object).text ?? ''));
    if (!other) return;
    yield label.fault(
      `is ${label.shown}, but ${other.object.title} has ${labelOf(other.object).shown}, and a controller that watches both deletes one of them, without an event.`,
      'Pass one ArcController to every scale set of a cluster, or have each controller watch a single namespace.',
      { warningOnly: other !== sibling },
    );
  }
}

export const VERSION_RULES: readonly Rule[] = [
  {
    id: 'scale-set-version',
    severity: 'error',
    summary: `The label \`${VERSION_LABEL}\` is missing, or differs in its major or minor number from the controller's version or from another scale set's. An Application, HelmRelease or Deployment in the input tells the controller's version.`,
    check: each(scaleSets, versionFaults),
  },
  {
    id: 'field-newer-than-arc',
    severity: 'error',
    summary: `A scale set has a field that its version of ARC lacks, or a legacy kind has a native sidecar. A warning for any other field that ${LEGACY_VERSION} lacks.`,
    check: each(fleets, droppedFields),
  },
];
