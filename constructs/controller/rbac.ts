import type { Construct } from 'constructs';
import { type Permission, PERMISSIONS } from '../../lib/permissions';
import { notPrunedBeforePools } from '../core/deletion-order';
import { Manifest } from '../core/manifest';
import { bindingOf, RBAC } from '../core/rbac';
import { Wave } from '../core/wave';
import { type IWarmfleetController, poolRoleOf } from './reference';

/** The controller's ServiceAccount, with the permissions in lib/permissions and no others. */
export function grantPermissions(controller: Construct & IWarmfleetController): void {
  const { name, namespace } = controller;
  const [own, clusterWide] = [{ name, namespace: controller.leaseNamespace }, { name: `${namespace}-${name}` }];
  const annotations = notPrunedBeforePools(controller);
  const add = (id: string, kind: string, metadata: object, body: object, apiVersion = `${RBAC}/v1`) =>
    new Manifest(
      controller,
      id,
      { apiVersion, kind, metadata: { ...metadata, annotations }, ...body },
      { wave: Wave.CONTROLLER },
    );

  add('account', 'ServiceAccount', { name, namespace }, { automountServiceAccountToken: false }, 'v1');
  // The rights for snapshots outlast any pool that uses them, because cleaning up after that pool takes them too.
  add('role', 'Role', own, { rules: [...rulesFor('own', controller), ...rulesFor('snapshots', controller)] });
  add('cluster-role', 'ClusterRole', clusterWide, { rules: rulesFor('cluster', controller) });
  add('pool-role', 'ClusterRole', { name: poolRoleOf(controller) }, { rules: rulesFor('pool', controller) });
  add('binding', 'RoleBinding', own, bindingOf('Role', name, controller));
  add('cluster-binding', 'ClusterRoleBinding', clusterWide, bindingOf('ClusterRole', clusterWide.name, controller));
}

function rulesFor(where: Permission['where'], { concurrency }: IWarmfleetController) {
  return PERMISSIONS.filter((permission) => permission.where === where && (concurrency || !permission.tekton)).map(
    ({ group, resource, verbs }) => ({ apiGroups: [group], resources: [resource], verbs }),
  );
}
