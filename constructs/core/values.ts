// Turns the values in props into what a manifest holds.
import type { Duration } from 'cdk8s';
import type { Construct } from 'constructs';
import type { ResourceRequirements } from 'kubernetes-types/core/v1';
import { canonicalQuantity } from '../../lib/quantity';
import type { ObjectProps } from './naming';
import { checkProps, isLazy, type KnownProps, LIST, MAP, optional } from './props';
import { checkText } from './tokens';

/** A CEL literal for a string or a list of strings. CEL reads every escape that JSON writes. */
export function cel(value: string | readonly string[]): string {
  if ([value].flat().some(isLazy)) {
    throw new Error(
      "A Lazy value in a pool's namespaces, or in a control's selector, groupBy or tektonUsername, cannot be written " +
        'into its admission policy. Give text, or a token in text.',
    );
  }
  return JSON.stringify(value);
}

export function millisecondsOf(duration: Duration): number {
  return Math.round(duration.toMilliseconds({ integral: false }));
}

/** ARC and the kubelet count in seconds, so a fraction is rounded up. */
export function wholeSeconds(duration: Duration): number {
  return Math.ceil(millisecondsOf(duration) / 1000);
}

const RESOURCES: KnownProps<ResourceRequirements> = {
  requests: optional(MAP),
  limits: optional(MAP),
  claims: optional(LIST),
};

/** Requests and limits as the API server would rewrite them, so that a second sync finds no difference. */
export function canonicalResources(
  construct: Construct,
  resources: ResourceRequirements,
  props: Pick<ObjectProps, 'ignoreRules'> = {},
): ResourceRequirements {
  checkProps(construct, resources, RESOURCES, 'resources');
  const canonical = { ...resources };
  for (const side of ['requests', 'limits'] as const) {
    const amounts = Object.entries(resources[side] ?? {}).map(([resource, amount]): [string, string] => {
      const quantity = canonicalQuantity(amount);
      if (quantity === undefined && !isLazy(amount) && !props.ignoreRules?.includes('invalid-value')) {
        checkText(construct, amount, (text) =>
          canonicalQuantity(text) === undefined
            ? `resources.${side}.${resource} is ${JSON.stringify(text)}, which is not a quantity, so no pod could be ` +
              'created. Write it as in "500m" or "4Gi". [invalid-value]'
            : undefined,
        );
      }
      return [resource, quantity ?? amount];
    });
    if (amounts.length > 0) canonical[side] = Object.fromEntries(amounts);
    else delete canonical[side];
  }
  return canonical;
}
