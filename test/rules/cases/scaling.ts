import { type Cases, field, varying } from '../findings';
import {
  autoscaler,
  BUSY,
  deployment,
  managedScaleSet,
  OF_RUNNER_SET,
  ON_WEBHOOK,
  POD,
  QUEUE,
  runnerSet,
  TRIGGER,
} from '../objects';

const scaled = (changes) => [deployment(), autoscaler(changes)];
const metric = (key, changes = {}) => field(scaled, `spec.metrics.0.${key}`, changes);
const OVERRIDE = { startTime: '2026-03-02T08:00:00Z', endTime: '2026-03-02T18:00:00Z', minReplicas: 2 };
const override = (key, more = {}) =>
  field(scaled, `spec.scheduledOverrides.0.${key}`, { 'spec.scheduledOverrides': [{ ...OVERRIDE, ...more }] });
const every = (frequency) => ({ recurrenceRule: { frequency } });
const CREDENTIALS = { secretRef: { name: 'github' } };

/** Two fleets that are scaled by webhook, of which the second has these changes. */
const rivals = (changes) => [
  ...scaled(ON_WEBHOOK),
  deployment({ 'metadata.name': 'test', ...changes }),
  autoscaler({ ...ON_WEBHOOK, 'metadata.name': 'test', 'spec.scaleTargetRef.name': 'test' }),
];

export const SCALING_CASES: Cases = {
  'autoscaler-target-missing': [
    varying((changes) => [runnerSet(), autoscaler(changes)])({}, OF_RUNNER_SET, /Set it to RunnerSet/),
    field(scaled, 'spec.scaleTargetRef')(undefined, { name: 'build' }),
    field(scaled, 'metadata.namespace')('cd', undefined, /Put both in one namespace/),
    field(scaled, 'spec.scaleTargetRef.name')('test', 'build', /defined elsewhere/, 'warning'),
    varying((fleet) => [fleet, autoscaler()].flat())(managedScaleSet(), deployment(), /takes no autoscaler/),
  ],
  'autoscalers-share-target': [
    varying((changes) => [...scaled({}), runnerSet(), autoscaler({ ...changes, 'metadata.name': 'second' })])(
      { 'spec.scaleTargetRef.kind': 'RunnerDeployment' },
      OF_RUNNER_SET,
    ),
  ],
  'autoscaler-bounds-missing': [
    field(scaled, 'spec.minReplicas', ON_WEBHOOK)(undefined, 0),
    field(scaled, 'spec.maxReplicas')(null, 1),
  ],
  'min-above-max': [
    field(scaled, 'spec.minReplicas')(9, 8),
    override('minReplicas')(9, 8),
    field(managedScaleSet, 'spec.maxRunners', { 'spec.minRunners': 2 })(1, undefined),
  ],
  'autoscaler-without-signal': [
    field(scaled, 'spec.maxReplicas', { 'spec.metrics': [] })(2, 1),
    field(scaled, 'spec.scheduledOverrides', { 'spec.metrics': [] })([], [OVERRIDE]),
  ],
  'autoscaler-credentials-differ': [
    varying((own) => [
      deployment({ [`${POD}.githubAPICredentialsFrom`]: CREDENTIALS }),
      autoscaler({ 'spec.githubAPICredentialsFrom': own }),
    ])(undefined, CREDENTIALS),
  ],
  'metrics-unsupported': [
    metric('type')('PercentageRunnerBusy', BUSY.type, /Did you mean PercentageRunnersBusy/),
    ...[
      [QUEUE, BUSY],
      [BUSY, BUSY],
      [BUSY, QUEUE, QUEUE],
    ].map((bad) => field(scaled, 'spec.metrics')(bad, [BUSY, QUEUE])),
  ],
  'queue-metric-repositories': [
    metric('repositoryNames', { 'spec.metrics': [QUEUE] })(undefined, ['api']),
    metric('repositoryNames', { 'spec.metrics': [QUEUE] })(['acme/api'], ['api'], /Leave the owner out/),
    varying(([scope, name]) => [
      deployment({ [`${POD}.organization`]: undefined, [`${POD}.${scope}`]: name }),
      autoscaler({ 'spec.metrics': [{ type: QUEUE.type }] }),
    ])(['enterprise', 'acme'], ['repository', 'acme/api'], /enterprise acme/),
  ],
  'busy-thresholds': [
    metric('scaleUpThreshold')('75', '1', /never grows/),
    metric('scaleDownThreshold')('0', '0.01', /crash/),
    metric('scaleUpThreshold')('0.3', '0.31', /never holds steady/),
    metric('scaleDownThreshold')('0.9', '0.79'),
  ],
  'busy-steps': [
    metric('scaleUpFactor')('1', '1.1'),
    metric('scaleDownFactor')('1', '0'),
    metric('scaleDownFactor')('-0.5', '0.5'),
    metric('scaleUpAdjustment', { 'spec.metrics.0.scaleUpFactor': '2' })(1, 0, /excludes/),
    varying((key) => scaled({ 'spec.metrics.0.scaleDownFactor': '0.5', [`spec.metrics.0.${key}`]: 1 }))(
      'scaleDownAdjustment',
      'scaleUpAdjustment',
    ),
  ],
  'autoscaler-stuck-at-zero': [
    field(scaled, 'spec.metrics', { 'spec.minReplicas': 0 })([BUSY], [BUSY, QUEUE]),
    override('minReplicas')(0, 1, /until the override ends/),
  ],
  'trigger-unsupported': [
    field(scaled, 'spec.scaleUpTriggers', ON_WEBHOOK)([TRIGGER, TRIGGER], [TRIGGER]),
    field(
      scaled,
      'spec.scaleUpTriggers.0.githubEvent',
      ON_WEBHOOK,
    )({ checkRun: { types: ['created'] } }, { workflowJob: {} }),
    field(scaled, 'spec.scaleUpTriggers.0.githubEvent.workflowJob', ON_WEBHOOK)(null, {}, /with the braces/),
  ],
  'trigger-with-metrics': [
    field(scaled, 'spec.metrics', ON_WEBHOOK)([BUSY], []),
    field(scaled, 'spec.metrics', ON_WEBHOOK)([QUEUE], [], /counts twice/, 'warning'),
  ],
  'trigger-duration-short': ['9m59s', undefined].map((bad) =>
    field(scaled, 'spec.scaleUpTriggers.0.duration', ON_WEBHOOK)(bad, '10m'),
  ),
  'webhook-labels-ambiguous': [
    field(rivals, `${POD}.labels`)(['X64', 'Linux', 'self-hosted', 'build'], ['test', 'linux', 'x64']),
    field(rivals, `${POD}.labels`)(
      ['build', 'linux', 'x64', 'large'],
      ['linux', 'x64', 'large'],
      /all among/,
      'warning',
    ),
    field(rivals, `${POD}.organization`)('acme', 'other'),
    field(rivals, `${POD}.group`)(undefined, 'testers'),
  ],
  'platform-labels-missing': [
    varying((labels) => [deployment({ [`${POD}.labels`]: labels }), autoscaler(ON_WEBHOOK)])(
      ['linux'],
      ['Linux', 'ARM64'],
      /no architecture/,
    ),
    varying((first) => [deployment({ [`${POD}.labels`]: ['build'] }), autoscaler({ 'spec.metrics': [first] })])(
      QUEUE,
      BUSY,
    ),
  ],
  'schedule-never-active': [
    override('endTime')(OVERRIDE.startTime, '2026-03-02T08:00:01Z'),
    override('recurrenceRule.untilTime', every('Daily'))('2026-03-01T00:00:00Z', OVERRIDE.startTime),
  ],
  'schedule-longer-than-period': [
    override('endTime', every('Daily'))('2026-03-03T08:00:01Z', '2026-03-03T08:00:00Z'),
    override('endTime', every('Weekly'))('2026-03-10T08:00:00Z', '2026-03-09T08:00:00Z'),
    override('endTime', every('Monthly'))('2026-03-31T08:00:00Z', '2026-03-30T08:00:00Z'),
    override('recurrenceRule', { endTime: '2027-03-03T08:00:00Z' })({ frequency: 'Yearly' }, undefined),
  ],
  'schedule-not-utc': [
    override('startTime')('2026-03-02T08:00:00+02:00', '2026-03-02T06:00:00Z', /Write 2026-03-02T06:00:00Z/),
  ],
};
