import { type Static, Type } from '@sinclair/typebox';
import { CONCURRENCY_CONTROL } from './kinds';
import { CONTROL_LABEL, NO_CONTROL } from './labels';
import {
  commonStatus,
  type CustomResource,
  duration,
  stringEnum,
  READY_COLUMN,
  stringMap,
  validations,
} from './schema';
import { DEFAULT_STRATEGY, KEY_VARIABLE, OPERATORS, STRATEGIES } from './tekton';

/** The bounds that let the API server estimate the cost of the rules. */
const MOST = { params: 16, paramName: 63, key: 1024, groupBy: 16, expressions: 32 };

const Param = Type.Object({
  name: Type.String({
    pattern: '^[A-Za-z_][A-Za-z0-9_.-]*$',
    maxLength: MOST.paramName,
    description: 'The name of a param of the run.',
  }),
  type: Type.Optional(stringEnum(['string'], { description: 'Only a string can be part of a key.' })),
  description: Type.Optional(Type.String({ description: 'What the param means, for people.' })),
  default: Type.Optional(Type.String({ description: 'The value when neither the run nor its Pipeline gives one.' })),
});

const Expression = Type.Object(
  {
    key: Type.String({ description: 'The label to look at.' }),
    operator: stringEnum(OPERATORS, { description: 'How the label must relate to the values.' }),
    values: Type.Optional(Type.Array(Type.String(), { description: 'The values for In and NotIn.' })),
  },
  validations({
    rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    message: 'In and NotIn need values, and Exists and DoesNotExist take none',
  }),
);

const Selector = Type.Object(
  {
    matchLabels: Type.Optional(stringMap({ description: 'Labels that a run must have, with these values.' })),
    matchExpressions: Type.Optional(
      Type.Array(Expression, { maxItems: MOST.expressions, description: 'Requirements that a run must all meet.' }),
    ),
  },
  { description: 'Covers the runs of this namespace that have these labels. {} covers them all.' },
);

const Spec = Type.Object(
  {
    params: Type.Optional(
      Type.Array(Param, {
        maxItems: MOST.params,
        description: 'The params that the key may use.',
        'x-kubernetes-list-type': 'map',
        'x-kubernetes-list-map-keys': ['name'],
      }),
    ),
    key: Type.Optional(
      Type.String({
        minLength: 1,
        maxLength: MOST.key,
        description:
          `Covers the runs whose label ${CONTROL_LABEL} names this control. Runs form a group when they agree on ` +
          'every param that the key uses, as in $(params.repo)-$(params.branch).',
      }),
    ),
    selector: Type.Optional(Selector),
    groupBy: Type.Optional(
      Type.Array(Type.String(), {
        maxItems: MOST.groupBy,
        description: 'Selected runs form a group when they agree on these labels. Without any, they are one group.',
      }),
    ),
    strategy: Type.Optional(
      stringEnum(STRATEGIES, {
        default: DEFAULT_STRATEGY,
        description:
          'What happens when a group is full. Cancel ends the oldest run at once, GracefullyCancel also runs its ' +
          'finally tasks, and GracefullyStop first lets its running tasks finish. Queue makes the new run wait.',
      }),
    ),
    limit: Type.Optional(Type.Integer({ minimum: 1, default: 1, description: 'How many runs of a group may run.' })),
    maxWaiting: Type.Optional(
      Type.Integer({ minimum: 1, description: 'How many runs of a group may wait. The oldest beyond are cancelled.' }),
    ),
    maxWait: Type.Optional(
      duration({
        description: 'How long after its creation a run that still waits is cancelled, such as 30m.',
        ...validations({ rule: "duration(self) >= duration('1s')", message: 'must be at least 1s' }),
      }),
    ),
  },
  {
    description: 'Which runs are covered, how they are grouped, and what happens when a group is full.',
    ...validations(
      {
        rule: 'has(self.key) || has(self.selector)',
        message: 'set params and key, or a selector; selector: {} covers the whole namespace',
      },
      {
        rule: '!((has(self.key) || has(self.params)) && (has(self.selector) || has(self.groupBy)))',
        message: 'keep either params and key, or selector and groupBy',
      },
      {
        rule:
          `!has(self.key) || self.key.findAll('${KEY_VARIABLE.source}').all(variable, ` +
          "has(self.params) && self.params.exists(param, variable == '$(params.' + param.name + ')'))",
        message: 'every variable in key must be $(params.NAME), with NAME declared in params',
      },
      {
        rule: "self.strategy == 'Queue' || !(has(self.maxWaiting) || has(self.maxWait))",
        message: 'maxWaiting and maxWait need the strategy Queue',
      },
    ),
  },
);

const Status = Type.Object(
  {
    ...commonStatus,
    running: Type.Optional(Type.Integer({ description: 'Runs that hold a slot, over all groups.' })),
    waiting: Type.Optional(Type.Integer({ description: 'Runs that wait for a slot, over all groups.' })),
    stuck: Type.Optional(
      Type.Array(Type.String(), {
        description: 'The first few runs that hold a slot long past their time, or that refuse every change.',
      }),
    ),
  },
  { description: 'What the controller last saw.' },
);

export type ConcurrencyControlSpec = Static<typeof Spec>;
export type ConcurrencyControlStatus = Static<typeof Status>;

export const CONCURRENCY_CONTROL_RESOURCE: CustomResource = {
  ...CONCURRENCY_CONTROL,
  shortNames: ['cc'],
  categories: ['tekton'],
  schema: Type.Object(
    { spec: Spec, status: Type.Optional(Status) },
    {
      description: 'Limits how many PipelineRuns of a group run at once, by cancelling old ones or queueing new ones.',
      ...validations({
        rule: `!has(self.spec.key) || (self.metadata.name != '${NO_CONTROL}' && size(self.metadata.name) <= 63)`,
        message: `runs name this control in a label, so its name has at most 63 characters and is not "${NO_CONTROL}"`,
      }),
    },
  ),
  columns: [
    { name: 'Strategy', type: 'string', jsonPath: '.spec.strategy' },
    { name: 'Limit', type: 'integer', jsonPath: '.spec.limit' },
    { name: 'Running', type: 'integer', jsonPath: '.status.running' },
    { name: 'Waiting', type: 'integer', jsonPath: '.status.waiting' },
    READY_COLUMN,
    { name: 'Key', type: 'string', jsonPath: '.spec.key', priority: 1 },
  ],
};
