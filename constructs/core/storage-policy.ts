// What the admission policies on volumes, claims and their pods have in common.
import type { Construct } from 'constructs';
import type { MatchCondition, Validation } from 'kubernetes-types/admissionregistration/v1';
import type { LabelSelector } from 'kubernetes-types/meta/v1';
import { Manifest, type ManifestOptions } from './manifest';

/** Kubernetes reads this annotation in preference to `spec.storageClassName`. */
export const BETA_CLASS = 'volume.beta.kubernetes.io/storage-class';

export interface StoragePolicy {
  readonly resource: 'persistentvolumes' | 'persistentvolumeclaims' | 'pods';
  readonly operations: readonly ('CREATE' | 'UPDATE' | 'DELETE')[];
  readonly matchConditions: readonly MatchCondition[];
  readonly validations: readonly Validation[];
  /** The validations run once for each StorageClass that this selects, which they see as `params`. */
  readonly forEachClass?: LabelSelector;
}

/** Adds a ValidatingAdmissionPolicy, and the binding that makes it refuse what fails a validation. */
export function addStoragePolicy(
  scope: Construct,
  id: string,
  name: string,
  { resource, operations, matchConditions, validations, forEachClass }: StoragePolicy,
  options: ManifestOptions,
): void {
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const add = (suffix: string, kind: string, spec: object) =>
    new Manifest(scope, `${id}-${suffix}`, { apiVersion, kind, metadata: { name }, spec }, options);
  add('policy', 'ValidatingAdmissionPolicy', {
    failurePolicy: 'Fail',
    paramKind: forEachClass && { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass' },
    // With the server's defaults written out, which would otherwise show as drift.
    matchConstraints: {
      matchPolicy: 'Equivalent',
      namespaceSelector: {},
      objectSelector: {},
      resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations, resources: [resource], scope: '*' }],
    },
    matchConditions,
    validations: validations.map((validation) => ({ ...validation, reason: 'Forbidden' })),
  });
  add('binding', 'ValidatingAdmissionPolicyBinding', {
    policyName: name,
    paramRef: forEachClass && { selector: forEachClass, parameterNotFoundAction: 'Allow' },
    validationActions: ['Deny'],
  });
}
