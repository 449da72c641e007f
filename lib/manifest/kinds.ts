// The other kinds that the rules read beside ARC's and ours.

const RBAC = 'rbac.authorization.k8s.io/v1';

export const NAMESPACE = { apiVersion: 'v1', kind: 'Namespace' };
export const SECRET = { apiVersion: 'v1', kind: 'Secret' };
export const SERVICE_ACCOUNT = { apiVersion: 'v1', kind: 'ServiceAccount' };
export const STORAGE_CLASS = { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass' };
export const VOLUME_SNAPSHOT_CLASS = { apiVersion: 'snapshot.storage.k8s.io/v1', kind: 'VolumeSnapshotClass' };
export const ROLE = { apiVersion: RBAC, kind: 'Role' };
export const ROLE_BINDING = { apiVersion: RBAC, kind: 'RoleBinding' };
export const CLUSTER_ROLE = { apiVersion: RBAC, kind: 'ClusterRole' };
export const CLUSTER_ROLE_BINDING = { apiVersion: RBAC, kind: 'ClusterRoleBinding' };
export const CONFIG_MAP = { apiVersion: 'v1', kind: 'ConfigMap' };
export const LIMIT_RANGE = { apiVersion: 'v1', kind: 'LimitRange' };
export const RESOURCE_QUOTA = { apiVersion: 'v1', kind: 'ResourceQuota' };
export const DISRUPTION_BUDGET = { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget' };
