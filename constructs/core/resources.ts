import type { Construct } from 'constructs';
import type { ResourceRequirements } from 'kubernetes-types/core/v1';
import { canonicalQuantity } from '../../lib/quantity';
import { propError } from './mistake';
import { checkProps, type KnownProps, LIST, MAP, optional } from './props';

const RESOURCES: KnownProps<ResourceRequirements> = {
  requests: optional(MAP),
  limits: optional(MAP),
  claims: optional(LIST),
};

/** Requests and limits as the API server would rewrite them, so that a second sync finds no difference. */
export function canonicalResources(construct: Construct, resources: ResourceRequirements): ResourceRequirements {
  checkProps(construct, resources, RESOURCES, 'resources');
  const canonical = { ...resources };
  for (const side of ['requests', 'limits'] as const) {
    const amounts = Object.entries(resources[side] ?? {}).map(([resource, amount]): [string, string] => {
      const quantity = canonicalQuantity(amount);
      if (quantity !== undefined) return [resource, quantity];
      throw propError(
        construct,
        `resources.${side}.${resource} is ${JSON.stringify(amount)}, which is not a quantity, so no pod could be ` +
          'created. Write it as in "500m" or "4Gi".',
      );
    });
    if (amounts.length > 0) canonical[side] = Object.fromEntries(amounts);
    else delete canonical[side];
  }
  return canonical;
}
