import { ApiObject, JsonPatch } from 'cdk8s';
import { ClusterRole, ClusterRoleBinding, Role, RoleBinding, ServiceAccount } from 'cdk8s-plus-27';
import type { Construct } from 'constructs';
import { type Permission, PERMISSIONS } from '../../lib/permissions';
import { annotated, dropNamespace } from '../core/manifest';
import { Wave } from '../core/wave';
import { type IWarmfleetController, poolRoleOf } from './reference';

/** The controller's account, with the rights in lib/permissions and no others. */
export function grantPermissions(controller: Construct & IWarmfleetController): ServiceAccount {
  const { name, namespace, concurrency } = controller;
  const metadata = annotated({ name, namespace }, { wave: Wave.CONTROLLER });
  const clusterWide = { ...metadata, name: `${namespace}-${name}` };

  // cdk8s-plus would write one rule per resource with `resourceNames: []`, which the server drops and a diff shows.
  function allow<R extends Role | ClusterRole>(role: R, where: Permission['where']): R {
    const rules = PERMISSIONS.filter((permission) => permission.where === where && (concurrency || !permission.tekton));
    const plain = rules.map(({ group, resource, verbs }) => ({ apiGroups: [group], resources: [resource], verbs }));
    ApiObject.of(role).addJsonPatch(JsonPatch.add('/rules', plain));
    return role;
  }

  const account = new ServiceAccount(controller, 'account', { metadata });
  const role = allow(new Role(controller, 'role', { metadata }), 'own');
  const clusterRole = allow(new ClusterRole(controller, 'cluster-role', { metadata: clusterWide }), 'cluster');
  const poolMetadata = { ...metadata, name: poolRoleOf(controller) };
  const poolRole = allow(new ClusterRole(controller, 'pool-role', { metadata: poolMetadata }), 'pool');
  const binding = new RoleBinding(controller, 'binding', { metadata, role });
  const clusterBinding = new ClusterRoleBinding(controller, 'cluster-binding', {
    metadata: clusterWide,
    role: clusterRole,
  });

  for (const each of [binding, clusterBinding]) {
    // Without the `apiGroup: ""` of cdk8s-plus, for the same reason.
    ApiObject.of(each).addJsonPatch(JsonPatch.add('/subjects', [{ kind: 'ServiceAccount', name, namespace }]));
  }
  for (const each of [clusterRole, poolRole, clusterBinding]) dropNamespace(ApiObject.of(each));
  return account;
}
