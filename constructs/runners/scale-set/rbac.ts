import { type ApiObject, JsonPatch } from 'cdk8s';
import type { PolicyRule } from 'kubernetes-types/rbac/v1';
import { CLEANUP, CLEANUP_FINALIZER } from '../../../lib/arc/names';
import { SYNC_WAVE } from '../../../lib/api/labels';
import { onOrderedDeletion } from '../../core/deletion-order';
import { grantRole, RBAC } from '../../core/rbac';
import { Wave } from '../../core/wave';
import { addServiceAccount } from '../service-account';
import type { ArcController } from '../options/arc-controller';
import type { ContainerMode } from '../options/container-mode';
import type { RunnerBase } from '../base';
import type { RunnerProps } from '../props';

const EDIT = ['create', 'delete', 'get', 'patch', 'update'];

/** The controller's ClusterRole can neither read Secrets nor create pods: each scale set grants it that itself. */
const MANAGER_RULES: readonly PolicyRule[] = [
  { apiGroups: [''], resources: ['pods'], verbs: ['create', 'delete', 'get'] },
  { apiGroups: [''], resources: ['pods/status'], verbs: ['get'] },
  { apiGroups: [''], resources: ['secrets', 'serviceaccounts'], verbs: [...EDIT, 'list'] },
  { apiGroups: [RBAC], resources: ['roles', 'rolebindings'], verbs: EDIT },
];

const READ_CERTIFICATE: PolicyRule = { apiGroups: [''], resources: ['configmaps'], verbs: ['get'] };

interface Dependent {
  readonly object: ApiObject | undefined;
  readonly annotation: string;
  readonly protect?: true;
}

/** Adds a scale set's ServiceAccount and RBAC, under the chart's names. Returns the annotations for the scale set. */
export function addScaleSetRbac(fleet: RunnerBase, arc: ArcController, props: RunnerProps, mode: ContainerMode) {
  const role = {
    name: `${fleet.name}-gha-rs-manager`,
    namespace: fleet.namespace,
    rules: props.github.options.caCertificate ? [...MANAGER_RULES, READ_CERTIFICATE] : MANAGER_RULES,
  };
  const subject = { name: arc.serviceAccountName, namespace: arc.namespace };
  const manager = grantRole(fleet, 'manager', role, subject, { ignoreRules: props.ignoreRules });
  const suffix = mode.usesJobPods ? 'kube-mode' : 'no-permission';
  const account = addServiceAccount(fleet, `${fleet.name}-gha-rs-${suffix}`, props, mode);

  // ARC removes its cleanup finalizer only while the scale set is being deleted, so a ServiceAccount that a change of
  // props prunes would stay Terminating. Only the manager's Role and RoleBinding, which ARC needs for the deletion, get
  // the finalizer. The annotations name the other objects too, since those adopted from Helm may already carry it.
  const dependents: Dependent[] = [
    { object: manager.role, ...CLEANUP.managerRole, protect: true },
    { object: manager.binding, ...CLEANUP.managerBinding, protect: true },
    { object: account.created, ...(mode.usesJobPods ? CLEANUP.kubernetesModeAccount : CLEANUP.noPermissionAccount) },
    { object: account.role, ...CLEANUP.kubernetesModeRole },
    { object: account.binding, ...CLEANUP.kubernetesModeBinding },
  ];
  const annotations: Record<string, string> = {};
  for (const { object, annotation, protect } of dependents) {
    if (!object) continue;
    annotations[annotation] = object.name;
    if (protect) outliveScaleSet(object);
  }
  return { serviceAccountName: account.name, annotations };
}

/**
 * Keeps an object until ARC has taken the scale set down. If the scale set is never made, nobody removes the finalizer.
 * So it comes no sooner than the scale set does, and where waves are deleted in order, an earlier wave does its job.
 */
function outliveScaleSet(object: ApiObject): void {
  object.metadata.addFinalizers(CLEANUP_FINALIZER);
  object.metadata.addAnnotation(SYNC_WAVE, String(Wave.RUNNERS));
  onOrderedDeletion(object, () => {
    object.addJsonPatch(JsonPatch.remove('/metadata/finalizers'));
    object.metadata.addAnnotation(SYNC_WAVE, String(Wave.SUPPORT));
  });
}
