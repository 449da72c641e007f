// RBAC cannot narrow a permission to one StorageClass. But an admission policy can ask RBAC about a verb of our own,
// which each pool grants the controller on its own classes.
import type { Construct } from 'constructs';
import type { Validation } from 'kubernetes-types/admissionregistration/v1';
import { POOL_LABEL } from '../../lib/api/labels';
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
const isGranted = (object: string) =>
  `(${classOf(object)} != "" && authorizer.group("storage.k8s.io").resource("storageclasses")` +
  `.name(${classOf(object)}).check(${cel(VERB)}).allowed())`;

/**
 * A pool's grant may be deleted together with the pool, before its disks are. So our label is enough too. The
 * controller can put it only on what a grant has let it change.
 */
const WAS_OF_A_POOL = `${cel(POOL_LABEL)} in oldObject.metadata.?labels.orValue({}) || ${isGranted('oldObject')}`;

const REMEDY = 'If this one is, synthesize its pool with a controller that has confineToPools.';

const [FROM, TO] = [classOf('oldObject'), classOf('object')];

const VOLUME_RULES: readonly Validation[] = [
  {
    expression: WAS_OF_A_POOL,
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
    expression: `oldObject == null ? ${isGranted('object')} : (${WAS_OF_A_POOL})`,
    message: `The warmfleet controller may write only the claims of pools. ${REMEDY}`,
  },
  {
    expression: `object == null || (${keeps(BETA_CLASS)} && ${keeps(BIND_COMPLETED)})`,
    message: "The warmfleet controller may not bind a claim outside the claim's StorageClass.",
  },
];

/** The admission policies that keep the controller's ServiceAccount to the volumes and claims of pools. */
export function confine(controller: Construct & IWarmfleetController): void {
  const matchConditions = [
    { name: 'the-controller', expression: `request.userInfo.username == ${cel(usernameOf(controller))}` },
  ];
  const add = (subject: string, policy: Omit<StoragePolicy, 'matchConditions'>) => {
    const name = `${controller.namespace}-${controller.name}-${subject}`;
    addStoragePolicy(controller, subject, name, { ...policy, matchConditions }, { wave: Wave.CONTROLLER });
  };
  add('volumes', { resource: 'persistentvolumes', operations: ['UPDATE'], validations: VOLUME_RULES });
  add('claims', {
    resource: 'persistentvolumeclaims',
    operations: ['CREATE', 'UPDATE', 'DELETE'],
    validations: CLAIM_RULES,
  });
}

/** Lets a confined controller change the volumes and claims of a pool's StorageClass, and of its helper classes. */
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
