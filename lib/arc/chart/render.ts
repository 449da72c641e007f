// What the gha-runner-scale-set chart 0.14.2 renders, but for its `values-hash` annotation.
import { CLEANUP, CLEANUP_FINALIZER, SCALE_SET, VERSION_LABEL } from '../names';
import { Field, type Key } from '../../manifest/field';
import { ROLE, ROLE_BINDING, SECRET, SERVICE_ACCOUNT } from '../../manifest/kinds';
import type { KindName } from '../../manifest/object';
import type { Controller } from '../controller';
import { mergeValues, nested } from '../values';
import { modeOf } from './pod';
import { goText, misprinted } from './printing';
import { scaleSetSpec, truthy } from './spec';
import { causedBy, extended, membersOf, sourceOf, untracedMap } from './traced';

export interface RenderOptions {
  readonly name: string;
  readonly namespace?: string;
  readonly version: string;
  /** The controller's ServiceAccount, which the chart looks up in the cluster if the values do not name it. */
  readonly controller?: Controller['account'];
}

export interface RenderedObject {
  readonly value: Readonly<Record<string, unknown>>;
  /** The value that a field comes from. One that the chart makes up has none. */
  sourceOf(path: readonly Key[]): Field | undefined;
}

const DEFAULTS = {
  githubConfigSecret: { github_token: '' },
  template: {
    spec: {
      containers: [
        { name: 'runner', image: 'ghcr.io/actions/actions-runner:latest', command: ['/home/runner/run.sh'] },
      ],
    },
  },
};

export const DEFAULT_CONTROLLER = { name: 'arc-gha-rs-controller', namespace: 'arc-systems' };

type Cleanup = (typeof CLEANUP)[keyof typeof CLEANUP];

const COMPONENT_LABEL = 'app.kubernetes.io/component';

/** Whether the chart sets this label itself, and so drops a user's. */
export function isChartLabel(key: string): boolean {
  return /^(helm\.sh\/chart$|actions\.github\.com\/|app\.kubernetes\.io\/(name|instance|version|managed-by|part-of|component)$)/.test(
    key,
  );
}

const RBAC = 'rbac.authorization.k8s.io';
const rule = (group: string, resource: string, verbs: string) => ({
  apiGroups: [group],
  resources: [resource],
  verbs: verbs.split(' '),
});

const MANAGER_RULES = [
  rule('', 'pods', 'create delete get'),
  rule('', 'pods/status', 'get'),
  ...['secrets', 'serviceaccounts'].map((resource) => rule('', resource, 'create delete get list patch update')),
  ...['rolebindings', 'roles'].map((resource) => rule(RBAC, resource, 'create delete get patch update')),
];

function jobPodRules(values: Field): unknown[] {
  return [
    rule('', 'pods', 'get list create delete'),
    rule('', 'pods/exec', 'get create'),
    rule('', 'pods/log', 'get list watch'),
    ...(modeOf(values) === 'kubernetes' ? [rule('batch', 'jobs', 'get list create delete')] : []),
    rule('', 'secrets', 'get list create delete'),
    ...values.get('containerMode', 'kubernetesModeAdditionalRoleRules').items,
  ];
}

function quoted(maps: readonly Field[], keep: (key: string) => boolean): Record<string, unknown> {
  const members = maps.flatMap((map) => map.members).filter(({ key }) => keep(String(key)));
  return Object.fromEntries(members.map((member) => [String(member.key), causedBy(member, goText(member))]));
}

/** The chart's objects for these values, with the AutoscalingRunnerSet first. Values of the wrong type never throw. */
export function renderScaleSet(given: unknown, options: RenderOptions): RenderedObject[] {
  const altered = misprinted(new Field(given)).filter(({ becomes }) => typeof becomes === 'string');
  const printed = altered.map(({ field, becomes }) => nested(field.place, becomes));
  const values = new Field(mergeValues([DEFAULTS, given, ...printed]));
  const [ownName, ownNamespace] = [values.get('runnerScaleSetName'), values.get('namespaceOverride')];
  const setName = ownName.text ?? options.name;
  const namespace = ownNamespace.text === undefined ? options.namespace : ownNamespace;
  const prefix = `${setName}-gha-rs`;
  const dashed = (name: string) => name.replaceAll('_', '-');
  const nameFrom = (name: string) => (ownName.text === undefined ? name : causedBy(ownName, name));

  const chartLabels = {
    'helm.sh/chart': `gha-rs-${options.version}`,
    'app.kubernetes.io/name': nameFrom(setName),
    'app.kubernetes.io/instance': nameFrom(setName),
    [VERSION_LABEL]: options.version,
    'app.kubernetes.io/managed-by': 'Helm',
    'app.kubernetes.io/part-of': 'gha-rs',
    'actions.github.com/scale-set-name': nameFrom(setName),
    'actions.github.com/scale-set-namespace': namespace,
  };
  const cleanup: Record<string, string> = {};
  /** An object that ARC keeps until the scale set is gone. `key` is its key in `resourceMeta`. */
  const dependent = (kind: KindName, key: string, name: string, named: Cleanup, body = {}, component?: string) => {
    cleanup[named.annotation] = name;
    const own = values.get('resourceMeta', key);
    const annotations = { ...membersOf(values.get('annotations')), ...membersOf(own.get('annotations')) };
    const labels = {
      ...quoted([values.get('labels')], (label) => !isChartLabel(label)),
      ...membersOf(own.get('labels')),
      ...chartLabels,
      [COMPONENT_LABEL]: component,
    };
    return {
      ...kind,
      metadata: { name: nameFrom(name), namespace, labels, annotations, finalizers: [CLEANUP_FINALIZER] },
      ...body,
    };
  };
  const binding = (role: string, subject: object) => ({
    roleRef: { apiGroup: RBAC, kind: ROLE.kind, name: role },
    subjects: [{ kind: SERVICE_ACCOUNT.kind, ...subject }],
  });

  const manager = `${prefix}-manager`;
  const ofController = (key: 'name' | 'namespace') =>
    truthy(values.get('controllerServiceAccount', key)) ?? options.controller?.[key] ?? DEFAULT_CONTROLLER[key];
  const rules = [...MANAGER_RULES, ...(truthy(values.get('githubServerTLS')) ? [rule('', 'configmaps', 'get')] : [])];
  const subject = { name: ofController('name'), namespace: ofController('namespace') };
  const grant = binding(manager, subject);
  const dependents = [
    dependent(ROLE, 'managerRole', manager, CLEANUP.managerRole, { rules }, 'manager-role'),
    dependent(ROLE_BINDING, 'managerRoleBinding', manager, CLEANUP.managerBinding, grant, 'manager-role-binding'),
  ];

  const ownAccount = truthy(values.get('template', 'spec', 'serviceAccountName'));
  const usesJobPods = modeOf(values)?.startsWith('kubernetes');
  const role = `${prefix}-kube-mode`;
  const account = dashed(usesJobPods ? role : `${prefix}-no-permission`);
  if (!ownAccount && usesJobPods) {
    const ownGrant = binding(role, { name: account, namespace });
    dependents.push(
      dependent(SERVICE_ACCOUNT, 'kubernetesModeServiceAccount', account, CLEANUP.kubernetesModeAccount),
      dependent(ROLE, 'kubernetesModeRole', role, CLEANUP.kubernetesModeRole, { rules: jobPodRules(values) }),
      dependent(ROLE_BINDING, 'kubernetesModeRoleBinding', role, CLEANUP.kubernetesModeBinding, ownGrant),
    );
  } else if (!ownAccount) {
    dependents.push(dependent(SERVICE_ACCOUNT, 'noPermissionServiceAccount', account, CLEANUP.noPermissionAccount));
  }

  const credentials = values.get('githubConfigSecret');
  const inline = typeof credentials.value !== 'string';
  const secret = dashed(`${prefix}-github-secret`);
  if (inline) {
    const encoded = (key: Field) => causedBy(key, Buffer.from(goText(key)).toString('base64'));
    const data = Object.fromEntries(credentials.members.filter(truthy).map((key) => [String(key.key), encoded(key)]));
    const object = dependent(SECRET, 'githubConfigSecret', secret, CLEANUP.secret, {
      data: extended(credentials, data),
    });
    dependents.push(object);
  }

  const own = (key: string) => [values.get(key), values.get('resourceMeta', 'autoscalingRunnerSet', key)];
  const scaleSet = {
    apiVersion: SCALE_SET.apiVersion,
    kind: SCALE_SET.kind,
    metadata: {
      name: nameFrom(dashed(setName)),
      namespace,
      labels: {
        ...quoted(own('labels'), (key) => !isChartLabel(key)),
        ...chartLabels,
        [COMPONENT_LABEL]: 'autoscaling-runner-set',
      },
      annotations: {
        ...quoted(own('annotations'), (key) => !/^actions\.github\.com\/(cleanup-|values-hash$)/.test(key)),
        ...cleanup,
      },
    },
    spec: scaleSetSpec(values, inline ? causedBy(credentials, secret) : credentials, ownAccount ?? nameFrom(account)),
  };
  return [scaleSet, ...dependents].map((object) => ({
    value: untracedMap(object),
    sourceOf: (path) => sourceOf(object, path) ?? (object.kind === SECRET.kind ? credentials : undefined),
  }));
}
