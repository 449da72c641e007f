import { Chart } from 'cdk8s';
import type { Construct } from 'constructs';
import { isDnsLabel, isDnsSubdomain } from '../../lib/syntax';
import { type KnownProps, LIST, optional, propError, throwUnlessIgnored } from './props';

export interface ObjectProps {
  /**
   * The object's name.
   *
   * @default the construct's id, or `<namespace>-<id>` for a cluster-scoped object
   */
  readonly name?: string;

  /**
   * The namespace that it belongs to.
   *
   * @default the chart's namespace
   */
  readonly namespace?: string;

  /**
   * Ids of the rules that are not applied to this construct's objects.
   *
   * @default every rule applies
   */
  readonly ignoreRules?: readonly string[];
}

export const OBJECT_PROPS: KnownProps<ObjectProps> = {
  name: optional(),
  namespace: optional(),
  ignoreRules: optional(LIST),
};

/** RBAC subjects and admission policies spell the namespace out, so it cannot be left to whoever applies the output. */
export function namespaceOf(construct: Construct, props: ObjectProps): string {
  const namespace = props.namespace ?? Chart.of(construct).namespace;
  if (namespace === undefined) {
    throw propError(
      construct,
      'no namespace is set, so it is unknown where this belongs. Set one on the Chart or here.',
    );
  }
  if (!isDnsLabel(namespace)) throwUnlessIgnored(construct, props, 'invalid-name', refusal('namespace', namespace, 63));
  return namespace;
}

/** A name as people will type it: never hashed, and never rewritten to fit. */
export function nameOf(construct: Construct, props: ObjectProps, fallback = construct.node.id): string {
  const name = props.name ?? fallback;
  if (!isDnsSubdomain(name)) throwUnlessIgnored(construct, props, 'invalid-name', refusal('name', name, 253));
  return name;
}

function refusal(prop: string, value: string, limit: number): string {
  const length = value.length > limit ? `at most ${limit} ` : '';
  return (
    `the ${prop} ${JSON.stringify(value)} is not valid in Kubernetes, so the API server would refuse it. ` +
    `Set ${prop} to ${length}lowercase letters, digits and inner dashes.`
  );
}
