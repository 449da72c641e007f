// The table of effects for each kind that `diff` knows.
import { CACHE_POOL, CONCURRENCY_CONTROL, groupOf } from '../api/kinds';
import { FLUX_FORCE, SYNC_OPTIONS } from '../api/labels';
import { fleets } from '../arc/fleet';
import { AUTOSCALER, RUNNER_DEPLOYMENT, RUNNER_SET, SCALE_SET } from '../arc/names';
import { CONTROLLER_CHART } from '../arc/release';
import { HELM_VALUES } from '../arc/rendered';
import type { Setup } from '../arc/setup';
import type { Field } from '../manifest/field';
import type { ManifestObject } from '../manifest/object';
import { rightsIn } from '../manifest/rights';
import { type KindEffects, type Outcome, type Row, SILENT } from './effect';
import { AUTOSCALER_EFFECTS, RUNNER_DEPLOYMENT_EFFECTS, RUNNER_SET_EFFECTS, SCALE_SET_EFFECTS } from './fleets';
import { CONTROL_EFFECTS, POOL_EFFECTS } from './pools';
import { chartVersion } from '../arc/version';

const IMMUTABLE: Row = (_, __, { next: { metadata } }) => {
  const annotation = (key: string) => metadata.get('annotations', key).text;
  const isForced =
    annotation(SYNC_OPTIONS)?.includes('Force=true') || annotation(FLUX_FORCE)?.toLowerCase() === 'enabled';
  const remedy = isForced
    ? 'Argo CD and Flux make it anew by themselves. With kubectl, delete it first.'
    : 'Delete it first.';
  return `not-in-place: The API server refuses this change. ${remedy}`;
};

const LATER: Outcome = 'harmless: It restarts no runner and deletes no disk.';
const FEWER_RIGHTS: Outcome = 'unclassified: It takes rights away, which a job or a controller may need.';

/** A row for a list to which adding is harmless. */
const granting =
  (read: (entry: Field) => string[]): Row =>
  (old, next) => {
    const [had, has] = [new Set(old.items.flatMap(read)), new Set(next.items.flatMap(read))];
    if ([...had].some((right) => !has.has(right))) return FEWER_RIGHTS;
    return had.size === has.size ? undefined : LATER;
  };

const isOurCrd = ({ name }: ManifestObject) =>
  [CACHE_POOL, CONCURRENCY_CONTROL].some(({ plural, apiVersion }) => name === `${plural}.${groupOf(apiVersion)}`);

const OF_CONTROLLER: Row = (_, __, { next }) =>
  next.get('chart').text === CONTROLLER_CHART
    ? "harmless: ARC's controller restarts. Running jobs go on."
    : "unclassified: The values of ARC's experimental charts are not read.";

const removed = (): Outcome => 'unclassified: It is removed, and its pods with it, which runners may need.';

/** By kind; several are separated by spaces. */
const KINDS: Readonly<Record<string, KindEffects>> = {
  [SCALE_SET.kind]: SCALE_SET_EFFECTS,
  [RUNNER_DEPLOYMENT.kind]: RUNNER_DEPLOYMENT_EFFECTS,
  [RUNNER_SET.kind]: RUNNER_SET_EFFECTS,
  [AUTOSCALER.kind]: AUTOSCALER_EFFECTS,
  [CACHE_POOL.kind]: POOL_EFFECTS,
  [CONCURRENCY_CONTROL.kind]: CONTROL_EFFECTS,
  [HELM_VALUES.kind]: { rows: { 'values version': OF_CONTROLLER }, removed },
  StorageClass: {
    rows: {
      'provisioner parameters reclaimPolicy volumeBindingMode': IMMUTABLE,
      'allowVolumeExpansion mountOptions': LATER,
    },
  },
  'Role ClusterRole': { rows: { rules: granting(rightsIn) } },
  'RoleBinding ClusterRoleBinding': {
    rows: {
      roleRef: IMMUTABLE,
      subjects: granting(({ textMap: { kind, namespace, name } }) => [`${kind} ${namespace}/${name}`]),
    },
  },
  Deployment: { rows: { 'spec.selector': IMMUTABLE, 'spec.template spec.replicas spec.strategy': LATER }, removed },
  'ConfigMap Secret': { rows: { 'data binaryData stringData': LATER } },
  'ServiceAccount PodDisruptionBudget PodMonitor PrometheusRule ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding MutatingAdmissionPolicy MutatingAdmissionPolicyBinding':
    { rows: { 'spec automountServiceAccountToken imagePullSecrets': LATER } },
  VolumeSnapshotClass: { rows: { 'parameters deletionPolicy': LATER } },
  Namespace: {
    rows: {},
    removed: ({ name }, before) =>
      fleets(before).some(({ object }) => object.namespace === name) &&
      'jobs-lost: Every pod in it is deleted at once.',
  },
  CustomResourceDefinition: {
    rows: { spec: (_, __, { next }) => (isOurCrd(next) ? LATER : 'unclassified: Its objects may lose fields.') },
    removed: ({ name }) =>
      `${name.startsWith(`${CACHE_POOL.plural}.`) ? 'caches-lost' : 'unclassified'}: Every object of its kind is deleted with it.`,
  },
};

/** What installs one of ARC's charts is compared by what the chart makes of it. */
const INSTALLER: KindEffects = {
  rows: {
    'spec.values spec.valuesFrom spec.releaseName spec.targetNamespace': SILENT,
    'spec.source.helm spec.sources.helm spec.destination.namespace': SILENT,
    'spec.chart.spec.version spec.source.targetRevision spec.sources.targetRevision': (old, next) =>
      chartVersion(old.text) && chartVersion(next.text) ? undefined : "unclassified: ARC's version is left open.",
    'spec.interval spec.timeout spec.dependsOn': LATER,
  },
};

export function effectsOfKind(object: ManifestObject, { releases }: Setup): KindEffects | undefined {
  const installs = releases.some(({ release }) => release.declaredBy === object);
  return installs ? INSTALLER : Object.entries(KINDS).find(([kinds]) => kinds.split(' ').includes(object.kind))?.[1];
}
