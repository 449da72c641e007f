// What the controller keeps of a ConcurrencyControl.
import type { ConcurrencyControlStatus } from '../../../lib/api/concurrency-control';
import { CONCURRENCY_CONTROL } from '../../../lib/api/kinds';
import { DEFAULT_STRATEGY, STRATEGIES, type Strategy } from '../../../lib/api/tekton';
import { paramsIn } from '../../../lib/concurrency/key';
import { defaultsOf, type Params } from '../../../lib/concurrency/params';
import { flawsInForm, flawsInKey, type WrittenSpec } from '../../../lib/concurrency/spec';
import { parseDuration } from '../../../lib/duration';
import type { Selector } from '../../../lib/selector';
import { type ApiObject, type Identity, identityOf, type Resource } from '../../kube/resource';

type RawControl = ApiObject & { readonly spec?: WrittenSpec; readonly status?: ConcurrencyControlStatus };

export const CONTROLS: Resource<RawControl> = CONCURRENCY_CONTROL;

export interface Control extends Identity {
  readonly namespace: string;
  readonly generation: number;
  readonly status: ConcurrencyControlStatus;
  /** Why it cannot be enforced. */
  readonly invalidReason?: string;
  readonly key?: string;
  readonly defaults: Params;
  readonly selector?: Selector;
  /** The params or labels on which the runs of a group agree. */
  readonly by: readonly string[];
  readonly strategy: Strategy;
  readonly limit: number;
  readonly maxWaiting?: number;
  readonly maxWait?: number;
}

export function toControl(raw: RawControl): Control {
  const { spec = {}, status = {}, metadata: { namespace = '', generation = 0 } = {} } = raw;
  const common = { ...identityOf(raw), namespace, generation, status };
  const invalidReason = invalidReasonOf(spec);
  if (invalidReason)
    return { ...common, invalidReason, defaults: new Map(), by: [], strategy: DEFAULT_STRATEGY, limit: 1 };
  const { key, selector, groupBy = [], limit = 1, maxWaiting, maxWait = '' } = spec;
  return {
    ...common,
    key,
    defaults: defaultsOf(spec),
    selector,
    by: key === undefined ? [...new Set(groupBy)].sort() : paramsIn(key),
    strategy: STRATEGIES.find((known) => known === spec.strategy) ?? DEFAULT_STRATEGY,
    limit,
    maxWaiting,
    maxWait: parseDuration(maxWait),
  };
}

/** An object stored under the experimental CRD has never been checked against a schema. */
function invalidReasonOf(spec: WrittenSpec): string | undefined {
  try {
    const { strategy = DEFAULT_STRATEGY, limit = 1 } = spec;
    if (!STRATEGIES.some((known) => known === strategy)) return `spec.strategy is not one of ${STRATEGIES.join(', ')}.`;
    if (!Number.isInteger(limit) || limit < 1) return 'spec.limit is not a whole number above 0.';
    const [flaw] = [...flawsInForm(spec), ...flawsInKey(spec)];
    return flaw && `${['spec', ...flaw.path].join('.')} ${flaw.problem}. ${flaw.remedy}`;
  } catch {
    return 'a field has the wrong type. Apply it again, and the API server will say which.';
  }
}
