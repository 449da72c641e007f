import type { Validation } from 'kubernetes-types/admissionregistration/v1';
import type { Construct } from 'constructs';
import {
  CONTROL_LABEL,
  KEY_LABEL,
  NO_CONTROL,
  OK_TO_START_LABEL,
  QUEUED_LABEL,
  RECORD_ANNOTATION,
} from '../../lib/api/labels';
import { PENDING } from '../../lib/api/tekton';
import { labelsReadBy, policyName, type WrittenSpec } from '../../lib/concurrency/spec';
import { type IWarmfleetController, usernameOf } from '../controller/reference';
import { Manifest } from '../core/manifest';
import { cel } from '../core/values';

export interface PolicyOptions {
  readonly controller: IWarmfleetController;
  readonly namespace: string;
  readonly name: string;
  readonly spec: WrittenSpec;
  readonly tektonUsername: string;
  readonly allowFinallyOutOfTurn: boolean;
  readonly ignoreRules: readonly string[] | undefined;
}

const isChild = (run: string) => `${run}.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'PipelineRun')`;
const statusOf = (run: string) => `${run}.?spec.?status.orValue('')`;
const labelsOf = (run: string) => `${run}.metadata.?labels.orValue({})`;
const recordOf = (run: string) => `${run}.metadata.?annotations[?${cel(RECORD_ANNOTATION)}].orValue('')`;

/** Whether a Pending run with these labels is ours to start. */
const isQueued = (labels: string) =>
  `${cel([QUEUED_LABEL, OK_TO_START_LABEL])}.exists(k, ${labels}[?k].orValue('') == 'true') || ` +
  `!(${labels}[?${cel(CONTROL_LABEL)}].orValue('') in ${cel(['', NO_CONTROL])})`;

/**
 * The admission policies of one control, which match its runs and no others. They have the control baked in: a policy
 * that reads it through `paramKind` refuses every run in the cluster while the CRD is missing.
 */
export function addPolicies(scope: Construct, options: PolicyOptions): void {
  const { controller, namespace, name, spec, tektonUsername, ignoreRules } = options;
  const queues = spec.strategy === 'Queue';

  function add(
    id: Parameters<typeof policyName>[2],
    kind: string,
    operation: string,
    body: object,
    version = 'v1',
  ): void {
    const apiVersion = `admissionregistration.k8s.io/${version}`;
    const metadata = { name: policyName(namespace, name, id) };
    const runs = { apiGroups: ['tekton.dev'], apiVersions: ['v1', 'v1beta1'], resources: ['pipelineruns'] };
    const matchConstraints = {
      matchPolicy: 'Equivalent',
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      objectSelector: spec.selector ?? { matchLabels: { [CONTROL_LABEL]: name } },
      resourceRules: [{ ...runs, operations: [operation], scope: 'Namespaced' }],
    };
    const policy = { failurePolicy: 'Fail', matchConstraints, ...body };
    const validationActions = kind === 'ValidatingAdmissionPolicy' ? ['Deny'] : undefined;
    const binding = { policyName: metadata.name, validationActions };
    new Manifest(scope, id, { apiVersion, kind, metadata, spec: policy }, { ignoreRules });
    new Manifest(
      scope,
      `${id}-binding`,
      { apiVersion, kind: `${kind}Binding`, metadata, spec: binding },
      { ignoreRules },
    );
  }

  const notFromTekton = { name: 'not-tekton', expression: `request.userInfo.username != ${cel(tektonUsername)}` };
  if (queues && controller.mutatingAdmissionPolicy) {
    const matchConditions = [notFromTekton, { name: 'no-status', expression: `${statusOf('object')} == ''` }];
    const body = { reinvocationPolicy: 'Never', matchConditions, mutations: [hold(spec)] };
    add('hold', 'MutatingAdmissionPolicy', 'CREATE', body, controller.mutatingAdmissionPolicy);
  }
  if (!controller.admissionPolicies) return;
  if (queues) {
    const body = { matchConditions: [notFromTekton], validations: createdPending(options) };
    add('pending', 'ValidatingAdmissionPolicy', 'CREATE', body);
  }
  add('guard', 'ValidatingAdmissionPolicy', 'UPDATE', {
    matchConditions: [
      // Tekton adds and rewrites labels after admission.
      notFromTekton,
      { name: 'not-warmfleet', expression: `request.userInfo.username != ${cel(usernameOf(controller))}` },
      { name: 'not-a-child', expression: `!${isChild('oldObject')}` },
    ],
    variables: [
      { name: 'before', expression: labelsOf('oldObject') },
      { name: 'after', expression: labelsOf('object') },
      { name: 'from', expression: statusOf('oldObject') },
      { name: 'to', expression: statusOf('object') },
      { name: 'joins', expression: `variables.from == ${cel(PENDING)} && !(${covers(options, 'variables.before')})` },
      { name: 'ours', expression: queues || !spec.selector ? 'true' : isQueued('variables.before') },
    ],
    validations: [...staysInGroup(options), ...startsInTurn(options)],
  });
}

function hold({ selector }: WrittenSpec) {
  const pend = `JSONPatch{op: 'add', path: '/spec/status', value: ${cel(PENDING)}}`;
  const mark =
    `has(object.metadata.labels) ` +
    `? JSONPatch{op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey(${cel(QUEUED_LABEL)}), value: 'true'} ` +
    `: JSONPatch{op: 'add', path: '/metadata/labels', value: {${cel(QUEUED_LABEL)}: 'true'}}`;
  return { patchType: 'JSONPatch', jsonPatch: { expression: selector ? `[${pend}, ${mark}]` : `[${pend}]` } };
}

function createdPending({ controller, name, spec, tektonUsername }: PolicyOptions): Validation[] {
  // Where runs are marked as they are created, one that is Pending without the mark is so on purpose.
  const needsMark = spec.selector && !controller.mutatingAdmissionPolicy;
  const pending = `${statusOf('object')} == ${cel(PENDING)}${needsMark ? ` && (${isQueued(labelsOf('object'))})` : ''}`;
  return [
    refuseUnless(
      `${statusOf('object')} == 'Cancelled' || (${pending})`,
      `ConcurrencyControl ${name} queues this run, and Tekton cannot hold a run once it exists. ` +
        `Add spec.status: ${PENDING}${spec.selector ? ` and the label ${QUEUED_LABEL}: "true"` : ''}.`,
    ),
    refuseUnless(
      `!${isChild('object')}`,
      `A run that a PipelineRun owns is exempt from ConcurrencyControl ${name}, so only Tekton ` +
        `(${tektonUsername}) may create one. Remove the owner reference.`,
    ),
  ];
}

/** Whether the control covers a run with these labels. */
function covers({ name, spec }: PolicyOptions, labels: string): string {
  const { matchLabels = {}, matchExpressions = [] } = spec.selector ?? { matchLabels: { [CONTROL_LABEL]: name } };
  const equalities = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: 'In', values: [value] }));
  const terms = [...equalities, ...matchExpressions].map(({ key, operator, values = [] }) => {
    const has = `${cel(key)} in ${labels}`;
    const holds = operator.endsWith('In') ? `${has} && ${labels}[${cel(key)}] in ${cel(values)}` : has;
    return `${operator.includes('Not') ? '!' : ''}(${holds})`;
  });
  return terms.join(' && ') || 'true';
}

function staysInGroup({ name, spec }: PolicyOptions): Validation[] {
  const fixed = spec.selector ? labelsReadBy(spec) : [CONTROL_LABEL, KEY_LABEL];
  const unchanged = (key: string) => `variables.before[?${key}] == variables.after[?${key}]`;
  const labels = refuseUnless(
    // A run that is still Pending may join, as when its label was mistyped.
    `variables.joins || ${cel(fixed)}.all(k, ${unchanged('k')})`,
    `ConcurrencyControl ${name} groups runs by the labels ${fixed.join(', ')}, so they cannot change. ` +
      'Cancel the run and create another.',
  );
  const mark = refuseUnless(
    `!(${cel(QUEUED_LABEL)} in variables.before) || ${unchanged(cel(QUEUED_LABEL))}`,
    `The label ${QUEUED_LABEL} keeps this run in line for ConcurrencyControl ${name}. Cancel the run to take it out.`,
  );
  const record = refuseUnless(
    `${recordOf('oldObject')} == ${recordOf('object')} && !${isChild('object')}`,
    `Changing the annotation ${RECORD_ANNOTATION}, or making a PipelineRun the owner, would take this run out of its group ` +
      `in ConcurrencyControl ${name}. Cancel the run instead.`,
  );
  return [...(fixed.length > 0 ? [labels] : []), ...(spec.selector ? [mark] : []), record];
}

function startsInTurn({ name, allowFinallyOutOfTurn }: PolicyOptions): Validation[] {
  const exempt = '!variables.ours || variables.to == variables.from';
  // Every way to an empty status, or Pending, Cancelled, empty would start a run too.
  const start = refuseUnless(
    `${exempt} || !(variables.to in ${cel(['', PENDING])})`,
    `Only warmfleet may start, hold or resume a run of ConcurrencyControl ${name}. You can cancel or delete it.`,
  );
  const graceful = refuseUnless(
    `${exempt} || variables.to == 'Cancelled' || !(variables.from in ${cel([PENDING, 'Cancelled'])})`,
    `A graceful cancel would run this run's finally tasks without a slot of ConcurrencyControl ${name}. ` +
      'Set spec.status: Cancelled.',
  );
  return allowFinallyOutOfTurn ? [start] : [start, graceful];
}

function refuseUnless(expression: string, message: string): Validation {
  return { expression, message, reason: 'Forbidden' };
}
