import type { Construct } from 'constructs';
import { type Permission, PERMISSIONS } from '../../lib/permissions';
import { Manifest } from '../core/manifest';
import { Wave } from '../core/wave';
import { type IWarmfleetController, poolRoleOf } from './reference';

const RBAC = 'rbac.authorization.k8s.io';

/** The controller's ServiceAccount, with the permissions in lib/permissions and no others. */
export function grantPermissions(controller: Construct & IWarmfleetController): void {
  const { name, namespace, concurrency } = controller;
  const clusterName = `${namespace}-${name}`;
  const add = (id: string, kind: string, objectName: string, body: object, apiVersion = `${RBAC}/v1`) =>
    new Manifest(
      controller,
      id,
      { apiVersion, kind, metadata: { name: objectName, namespace }, ...body },
      { wave: Wave.CONTROLLER },
    );
  const rulesFor = (where: Permission['where']) =>
    PERMISSIONS.filter((permission) => permission.where === where && (concurrency || !permission.tekton)).map(
      ({ group, resource, verbs }) => ({ apiGroups: [group], resources: [resource], verbs }),
    );
  const bindingTo = (kind: string, role: string) => ({
    roleRef: { apiGroup: RBAC, kind, name: role },
    subjects: [{ kind: 'ServiceAccount', name, namespace }],
  });

  add('account', 'ServiceAccount', name, { automountServiceAccountToken: false }, 'v1');
  add('role', 'Role', name, { rules: rulesFor('own') });
  add('cluster-role', 'ClusterRole', clusterName, { rules: rulesFor('cluster') });
  add('pool-role', 'ClusterRole', poolRoleOf(controller), { rules: rulesFor('pool') });
  add('binding', 'RoleBinding', name, bindingTo('Role', name));
  add('cluster-binding', 'ClusterRoleBinding', clusterName, bindingTo('ClusterRole', clusterName));
}
