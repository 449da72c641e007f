import type { ApiObject } from 'cdk8s';
import type { Construct } from 'constructs';
import { Manifest, type ManifestOptions } from './manifest';

export const RBAC = 'rbac.authorization.k8s.io';

interface Account {
  readonly name: string;
  readonly namespace: string;
}

interface Role {
  readonly name: string;
  /** Without one it is a ClusterRole. */
  readonly namespace?: string;
  readonly rules: readonly object[];
}

export interface Grant {
  readonly role: ApiObject;
  readonly binding: ApiObject;
}

/** The fields of a binding that gives a role to one ServiceAccount. */
export function bindingOf(kind: 'Role' | 'ClusterRole', role: string, { name, namespace }: Account) {
  return { roleRef: { apiGroup: RBAC, kind, name: role }, subjects: [{ kind: 'ServiceAccount', name, namespace }] };
}

/** Adds a role, and a binding of the same name that gives it to one ServiceAccount. */
export function grantRole(scope: Construct, id: string, role: Role, to: Account, options: ManifestOptions): Grant {
  const { rules, ...metadata } = role;
  const kind = metadata.namespace === undefined ? 'ClusterRole' : 'Role';
  const add = (suffix: string, body: { kind: string } & Record<string, unknown>) =>
    new Manifest(scope, `${id}-${suffix}`, { apiVersion: `${RBAC}/v1`, metadata, ...body }, options);
  return {
    role: add('role', { kind, rules }),
    binding: add('binding', { kind: `${kind}Binding`, ...bindingOf(kind, role.name, to) }),
  };
}
