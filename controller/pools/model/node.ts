import type { V1Node, V1NodeSelectorTerm, V1Pod, V1Taint, V1Toleration } from '@kubernetes/client-node';
import { type Labels, meets, selects } from '../../../lib/selector';
import { type Identity, identityOf, type Resource, type Wire } from '../../kube/resource';
import { type Resources, toResources } from './resources';

export const NODES: Resource<Wire<V1Node>> = { apiVersion: 'v1', kind: 'Node', plural: 'nodes' };

/** Labels that name one node: kubernetes.io/hostname, openebs.io/nodename, topology.topolvm.io/node and the like. */
const NODE_LABEL = /\/(?:hostname|nodename|node)$/;

/** The kubelet's map from each CSI driver that has registered with it to the node's id there, as JSON. */
const DRIVERS_ANNOTATION = 'csi.volume.kubernetes.io/nodeid';

export type NodeSelectorTerms = readonly V1NodeSelectorTerm[];

export interface Node extends Identity {
  readonly created: number;
  readonly labels: Labels;
  readonly allocatable: Resources;
  /** Those that keep new pods away. */
  readonly taints: readonly Wire<V1Taint>[];
  /** The CSI drivers that run on it. */
  readonly drivers: readonly string[];
}

/** Where a pod may go, as far as that does not depend on other pods. */
export interface NodeConstraints {
  readonly nodeSelector?: Labels;
  readonly affinity?: NodeSelectorTerms;
  readonly tolerations?: readonly V1Toleration[];
}

export function toNode(raw: Wire<V1Node>): Node {
  const taints = (raw.spec?.taints ?? []).filter(({ effect }) => effect !== 'PreferNoSchedule');
  if (raw.spec?.unschedulable) taints.push({ key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' });
  const { creationTimestamp = '', labels = {}, annotations = {} } = raw.metadata ?? {};
  const allocatable = toResources(raw.status?.allocatable);
  const drivers = annotations[DRIVERS_ANNOTATION]?.match(/(?<=[{,]")[^"]+(?=":)/g) ?? [];
  return { ...identityOf(raw), created: Date.parse(creationTimestamp), labels, allocatable, taints, drivers };
}

export function constraintsOf({ spec }: Wire<V1Pod>): NodeConstraints {
  return {
    nodeSelector: spec?.nodeSelector,
    affinity: spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms,
    tolerations: spec?.tolerations,
  };
}

export function podFitsNode(node: Node, { nodeSelector, affinity, tolerations = [] }: NodeConstraints): boolean {
  return (
    selects({ matchLabels: nodeSelector }, node.labels) &&
    matchesNodeSelectorTerms(affinity, node) &&
    node.taints.every((taint) => tolerations.some((toleration) => tolerates(toleration, taint)))
  );
}

/**
 * Whether an autoscaler could add a node that suits the pod and reaches these disks. All that is known of such a node
 * is its zone and region, which each driver names by a label of its own.
 */
export function fitsNewNode(
  { nodeSelector = {}, affinity }: NodeConstraints,
  disks: readonly (NodeSelectorTerms | undefined)[],
): boolean {
  const expressions = disks.flatMap((terms = []) => terms.flatMap(({ matchExpressions = [] }) => matchExpressions));
  if (disks.some((terms) => pinnedNodeOf(terms) !== undefined)) return false;
  const selector = [
    {
      matchExpressions: Object.entries(nodeSelector).map(([key, value]) => ({ key, operator: 'In', values: [value] })),
    },
  ];
  return ['/zone', '/region'].every((suffix) => {
    const allows = (terms: NodeSelectorTerms | undefined, value: string) =>
      terms?.some(({ matchExpressions = [] }) =>
        matchExpressions.every((each) => !each.key.endsWith(suffix) || meets(each, { [each.key]: value })),
      ) ?? true;
    const values = expressions.flatMap((each) => (each.key.endsWith(suffix) ? (each.values ?? []) : []));
    return (
      values.length === 0 ||
      values.some((value) => [selector, affinity, ...disks].every((terms) => allows(terms, value)))
    );
  });
}

/** Whether a node meets a pod's or a volume's required node affinity. */
export function matchesNodeSelectorTerms(terms: NodeSelectorTerms | undefined, { name, labels }: Node): boolean {
  if (!terms) return true;
  return terms.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      matchExpressions.every((requirement) => meets(requirement, labels)) &&
      matchFields.every((requirement) => meets(requirement, { 'metadata.name': name })),
  );
}

function tolerates({ key, operator, value = '', effect }: V1Toleration, taint: Wire<V1Taint>): boolean {
  if ((key && key !== taint.key) || (effect && effect !== taint.effect)) return false;
  if (operator === 'Lt' || operator === 'Gt')
    return meets({ key: taint.key, operator, values: [value] }, { [taint.key]: taint.value || 'none' });
  return operator === 'Exists' || value === (taint.value ?? '');
}

/** The names that a node goes by in volumes' topology. */
export function namesOf({ name, labels }: Node): string[] {
  return [name, ...Object.entries(labels).flatMap(([key, value]) => (NODE_LABEL.test(key) ? value : []))];
}

/**
 * The name of the one node that holds a disk. A zonal disk has none, so it outlasts a zone that is scaled to zero.
 */
export function pinnedNodeOf(terms: NodeSelectorTerms = []): string | undefined {
  const [{ matchExpressions = [], matchFields = [] } = {}, other] = terms;
  const pins = [...matchFields, ...matchExpressions.filter(({ key }) => NODE_LABEL.test(key))];
  return other
    ? undefined
    : pins.find(({ operator, values }) => operator === 'In' && values?.length === 1)?.values?.[0];
}
