// RBAC cannot narrow a permission to one StorageClass, so admission policies do. A policy cannot look a class up by name.
// It can refuse each class that lacks our label, though, and it can ask RBAC what a pool has granted the controller.
import type { Construct } from 'constructs';
import type { Validation } from 'kubernetes-types/admissionregistration/v1';
import { POOL_LABEL, RUNNER_SET_NAME_LABEL } from '../../lib/api/labels';
import { helperClassesOf, RESTORE_CLASS_SUFFIX, WORK_CLASS_SUFFIX } from '../../lib/api/pool-defaults';
import type { ManifestOptions } from '../core/manifest';
import { grantRole } from '../core/rbac';
import { addStoragePolicy, BETA_CLASS, type StoragePolicy } from '../core/storage-policy';
import { cel } from '../core/values';
import { Wave } from '../core/wave';
import { type IWarmfleetController, usernameOf } from './reference';

const VERB = 'pool';

/** The binder believes a claim that has this annotation, and gives it the volume it names without comparing classes. */
const BIND_COMPLETED = 'pv.kubernetes.io/bind-completed';

const classOf = (object: string) => `${object}.spec.?storageClassName.orValue("")`;
const annotation = (object: string, key: string) => `${object}.metadata.?annotations[?${cel(key)}].orValue("")`;
const keeps = (key: string) =>
  `${annotation('object', key)} == (oldObject == null ? "" : ${annotation('oldObject', key)})`;
const hasLabel = (key: string) => `${cel(key)} in oldObject.metadata.?labels.orValue({})`;
const isGranted = (object: string) =>
  `(${classOf(object)} != "" && authorizer.group("storage.k8s.io").resource("storageclasses")` +
  `.name(${classOf(object)}).check(${cel(VERB)}).allowed())`;

/**
 * A pool's grant may be deleted together with the pool, before its disks are. So our label is enough too. The
 * controller can put it only on what these policies have let it change.
 */
const WAS_OF_A_POOL = `${hasLabel(POOL_LABEL)} || ${isGranted('oldObject')}`;

// Without dyn(), Kubernetes 1.30 warns of the reserved word `namespace`.
const CLAIMED_FROM = 'dyn(oldObject.spec).?claimRef.?namespace.orValue("")';

/** For a pool with no grant. Only a pool's RoleBinding lets the controller delete claims in a namespace. */
const CLAIMED_BESIDE_A_POOL =
  `(${classOf('oldObject')} != "" && ${CLAIMED_FROM} != "" && ` +
  `authorizer.group("").resource("persistentvolumeclaims").namespace(${CLAIMED_FROM}).check("delete").allowed())`;

/** For a pool with no grant. RBAC already keeps the controller to the claims in pools' namespaces. */
const MADE_FOR_A_JOB =
  `(${classOf('oldObject')} != "" && (${hasLabel(RUNNER_SET_NAME_LABEL)} || ` +
  'oldObject.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == "Pod")))';

const REMEDY = `If this one is, grant the controller the verb "${VERB}" on its StorageClass.`;

const [FROM, TO] = [classOf('oldObject'), classOf('object')];

const VOLUME_RULES: readonly Validation[] = [
  {
    expression: `${WAS_OF_A_POOL} || ${CLAIMED_BESIDE_A_POOL}`,
    message: `The warmfleet controller may change only the volumes of pools. ${REMEDY}`,
  },
  {
    expression: `${keeps(BETA_CLASS)} && (${TO} == ${FROM} || ${TO} == ${FROM} + ${cel(WORK_CLASS_SUFFIX)} || ${TO} + ${cel(WORK_CLASS_SUFFIX)} == ${FROM} || ${TO} + ${cel(RESTORE_CLASS_SUFFIX)} == ${FROM})`,
    message: 'The warmfleet controller may move a volume only between the StorageClasses of its pool.',
  },
];

/** Deleting a claim whose volume has the policy Delete destroys a disk just as well. */
const CLAIM_RULES: readonly Validation[] = [
  {
    expression: `oldObject == null ? ${cel(helperClassesOf(''))}.exists(suffix, ${TO}.endsWith(suffix)) : (${WAS_OF_A_POOL} || ${MADE_FOR_A_JOB})`,
    message: `The warmfleet controller may write only the claims of pools. ${REMEDY}`,
  },
  {
    expression: `object == null || (${keeps(BETA_CLASS)} && ${keeps(BIND_COMPLETED)})`,
    message: "The warmfleet controller may not bind a claim outside the claim's StorageClass.",
  },
];

const POD_RULES: readonly Validation[] = [
  {
    expression:
      'has(oldObject.metadata.deletionTimestamp) && has(oldObject.status.containerStatuses) && ' +
      'oldObject.status.containerStatuses.all(container, has(container.state.terminated)) && ' +
      'oldObject.status.?initContainerStatuses.orValue([]).all(container, has(container.state.terminated))',
    message: 'The warmfleet controller may only finish the deletion of a pod whose containers have exited.',
  },
];

const isNotOfClass = (object: string) =>
  `(${object} == null || (${classOf(object)} != params.metadata.name && ${annotation(object, BETA_CLASS)} != params.metadata.name))`;

const OTHER_CLASSES: Pick<StoragePolicy, 'forEachClass' | 'validations'> = {
  forEachClass: { matchExpressions: [{ key: POOL_LABEL, operator: 'DoesNotExist' }] },
  validations: [
    {
      expression: `${isNotOfClass('oldObject')} && ${isNotOfClass('object')}`,
      message: `The warmfleet controller may write only to StorageClasses that have the label ${POOL_LABEL}.`,
    },
  ],
};

/** The admission policies that keep the controller's ServiceAccount to the volumes and claims of pools, and from any running pod's deletion. */
export function confine(controller: Construct & IWarmfleetController): void {
  const matchConditions = [
    { name: 'the-controller', expression: `request.userInfo.username == ${cel(usernameOf(controller))}` },
  ];
  const add = (subject: string, policy: Omit<StoragePolicy, 'matchConditions'>) => {
    const name = `${controller.namespace}-${controller.name}-${subject}`;
    addStoragePolicy(controller, subject, name, { ...policy, matchConditions }, { wave: Wave.CONTROLLER });
  };
  const volumes = { resource: 'persistentvolumes', operations: ['UPDATE'] } as const;
  const claims = { resource: 'persistentvolumeclaims', operations: ['CREATE', 'UPDATE', 'DELETE'] } as const;
  add('volumes', { ...volumes, validations: VOLUME_RULES });
  add('claims', { ...claims, validations: CLAIM_RULES });
  add('volume-classes', { ...volumes, ...OTHER_CLASSES });
  add('claim-classes', { ...claims, ...OTHER_CLASSES });
  add('pods', { resource: 'pods', operations: ['DELETE'], validations: POD_RULES });
}

/**
 * Lets a confined controller change every volume and claim of a pool's StorageClass and of its helper classes: also a
 * disk whose namespace lost its RoleBinding before the controller could label the disk.
 */
export function grantPoolClasses(
  pool: Construct,
  className: string,
  controller: IWarmfleetController,
  options: ManifestOptions,
): void {
  const resourceNames = [className, ...helperClassesOf(className)];
  const rules = [{ apiGroups: ['storage.k8s.io'], resources: ['storageclasses'], resourceNames, verbs: [VERB] }];
  grantRole(pool, 'classes', { name: `warmfleet-pool-${className}`, rules }, controller, options);
}
