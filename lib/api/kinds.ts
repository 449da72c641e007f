/** What the API server needs to know to serve a kind, and a client to find it. */
export interface Kind {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
}

export const CACHE_POOL = { apiVersion: 'warmfleet.dev/v1alpha1', kind: 'CachePool', plural: 'cachepools' } as const;

/** In Tekton's group, so objects written for its two concurrency proposals keep working. */
export const CONCURRENCY_CONTROL = {
  apiVersion: 'tekton.dev/v1alpha1',
  kind: 'ConcurrencyControl',
  plural: 'concurrencycontrols',
} as const;

export const PIPELINE_RUN = { apiVersion: 'tekton.dev/v1', kind: 'PipelineRun', plural: 'pipelineruns' } as const;

/** The API group of an `apiVersion`, which is empty for the core group. */
export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

const CLUSTER_SCOPED = new Set([
  CACHE_POOL.kind,
  'APIService',
  'ClusterRole',
  'ClusterRoleBinding',
  'CSIDriver',
  'CustomResourceDefinition',
  'IngressClass',
  'MutatingAdmissionPolicy',
  'MutatingAdmissionPolicyBinding',
  'MutatingWebhookConfiguration',
  'Namespace',
  'Node',
  'PersistentVolume',
  'PriorityClass',
  'RuntimeClass',
  'StorageClass',
  'ValidatingAdmissionPolicy',
  'ValidatingAdmissionPolicyBinding',
  'ValidatingWebhookConfiguration',
  'VolumeAttributesClass',
  'VolumeSnapshotClass',
  'VolumeSnapshotContent',
]);

/** Knows Kubernetes' kinds and ours. A chart stamps its namespace on these too, where it means nothing. */
export function isClusterScoped(kind: string, group = ''): boolean {
  // Other projects reuse these names for namespaced kinds, as Longhorn does with Node.
  return (
    CLUSTER_SCOPED.has(kind) && (group === '' || group.endsWith('.k8s.io') || group === groupOf(CACHE_POOL.apiVersion))
  );
}
