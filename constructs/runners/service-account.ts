import type { ApiObject } from 'cdk8s';
import type { PolicyRule } from 'kubernetes-types/rbac/v1';
import { Manifest } from '../core/manifest';
import { propError } from '../core/props';
import { type Grant, grantRole } from '../core/rbac';
import { localName, type RunnerBase } from './base';
import type { ContainerMode } from './options/container-mode';
import type { RunnerProps } from './props';

/** What the runner's container hooks call to run a job in pods. */
const JOB_POD_RULES: readonly PolicyRule[] = [
  { apiGroups: [''], resources: ['pods', 'secrets'], verbs: ['get', 'list', 'create', 'delete'] },
  { apiGroups: [''], resources: ['pods/exec'], verbs: ['get', 'create'] },
  { apiGroups: [''], resources: ['pods/log'], verbs: ['get', 'list', 'watch'] },
];

/** The hooks that share a work volume run each container action as a Job. */
const JOB_RULE: PolicyRule = { apiGroups: ['batch'], resources: ['jobs'], verbs: ['get', 'list', 'create', 'delete'] };

/** The ServiceAccount that runner pods use, and the Role and RoleBinding that were made for it. */
export interface RunnerServiceAccount extends Partial<Grant> {
  readonly name: string;
  readonly created?: ApiObject;
}

/** Gives the runners a ServiceAccount with their cloud identity and the RBAC of their container mode, all called `name`. */
export function addServiceAccount(
  fleet: RunnerBase,
  name: string,
  props: RunnerProps,
  mode: ContainerMode,
): RunnerServiceAccount {
  const { serviceAccount, identity, ignoreRules } = props;
  if (identity && !mode.runsStepsInRunner) {
    throw propError(
      fleet,
      `identity is set, but with ContainerMode.${mode.mode}() steps run in other pods, which would not have it. ` +
        "Name a ServiceAccount that the cloud trusts in containerMode's jobPodTemplate.spec.serviceAccountName, or have " +
        "the workflow log in with GitHub's OIDC token.",
    );
  }
  if (identity?.accountAnnotations && serviceAccount) {
    throw propError(
      fleet,
      `CloudIdentity.${identity.provider}() annotates the runners' own account, so it would be missing from the ` +
        `serviceAccount "${serviceAccount.name}". Remove serviceAccount, or annotate that account and remove identity.`,
    );
  }

  const { namespace } = fleet;
  const metadata = { name, namespace, annotations: identity?.accountAnnotations };
  const account = serviceAccount
    ? { name: localName(fleet, 'serviceAccount', serviceAccount) }
    : {
        name,
        created: new Manifest(
          fleet,
          'account',
          { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
          { ignoreRules },
        ),
      };
  if (!mode.usesJobPods) return account;
  const rules = mode.workVolume ? [...JOB_POD_RULES, JOB_RULE] : JOB_POD_RULES;
  const subject = { name: account.name, namespace };
  return { ...account, ...grantRole(fleet, 'job-pods', { name, namespace, rules }, subject, { ignoreRules }) };
}
