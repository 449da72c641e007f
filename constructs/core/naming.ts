import { Chart } from 'cdk8s';
import type { Construct } from 'constructs';
import { isDnsLabel, isDnsSubdomain } from '../../lib/syntax';
import { type KnownProps, optional, propError, TEXT, TEXT_LIST } from './props';
import { checkText } from './tokens';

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
  name: optional(TEXT),
  namespace: optional(TEXT),
  ignoreRules: optional(TEXT_LIST),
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
  checkName(construct, props, 'namespace', namespace);
  return namespace;
}

/** A name as people will type it: never hashed, and never rewritten to fit. */
export function nameOf(construct: Construct, props: ObjectProps, fallback = construct.node.id): string {
  const name = props.name ?? fallback;
  checkName(construct, props, 'name', name);
  return name;
}

/** The rule `invalid-name` knows neither the prop nor every kind that we generate. */
function checkName(construct: Construct, { ignoreRules }: ObjectProps, prop: 'name' | 'namespace', name: string): void {
  if (ignoreRules?.includes('invalid-name')) return;
  const [isValid, limit] = prop === 'name' ? [isDnsSubdomain, 253] : [isDnsLabel, 63];
  checkText(construct, name, (text) =>
    isValid(text)
      ? undefined
      : `the ${prop} ${JSON.stringify(text)} is not valid in Kubernetes, so the API server would refuse it. Set ` +
        `${prop} to ${text.length > limit ? `at most ${limit} ` : ''}lowercase letters, digits and inner dashes. [invalid-name]`,
  );
}
