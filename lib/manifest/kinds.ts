// Kubernetes' own kinds that the rules read beside ARC's and ours.

const RBAC = 'rbac.authorization.k8s.io/v1';

export const CONFIG_MAP = { apiVersion: 'v1', kind: 'ConfigMap' };
export const NAMESPACE = { apiVersion: 'v1', kind: 'Namespace' };
export const SECRET = { apiVersion: 'v1', kind: 'Secret' };
export const SERVICE_ACCOUNT = { apiVersion: 'v1', kind: 'ServiceAccount' };
export const STORAGE_CLASS = { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass' };
export const ROLE = { apiVersion: RBAC, kind: 'Role' };
export const ROLE_BINDING = { apiVersion: RBAC, kind: 'RoleBinding' };
export const CLUSTER_ROLE = { apiVersion: RBAC, kind: 'ClusterRole' };
export const CLUSTER_ROLE_BINDING = { apiVersion: RBAC, kind: 'ClusterRoleBinding' };

export const SUPPORTING_KINDS = [
  CONFIG_MAP,
  NAMESPACE,
  SECRET,
  SERVICE_ACCOUNT,
  STORAGE_CLASS,
  ROLE,
  ROLE_BINDING,
  CLUSTER_ROLE,
  CLUSTER_ROLE_BINDING,
];
