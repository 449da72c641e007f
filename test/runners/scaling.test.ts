import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Duration } from 'cdk8s';
import { RunnerScaleSet, RunnerSet, Scaling } from '../../constructs';
import { assertClean } from '../rules/findings';
import { build, LEGACY_KINDS } from './fleets';

const QUEUE = 'TotalNumberOfQueuedAndInProgressWorkflowRuns';
const autoscalerFor = (scaling) => build(RunnerSet, { scaling }).autoscaler.spec;

for (const Kind of LEGACY_KINDS) {
  describe(Kind.name, () => {
    test('without scaling there is one runner and no autoscaler', () => {
      const { object, own, construct } = build(Kind);
      assert.equal(object.spec.replicas, 1);
      assert.deepEqual(own, [object]);
      assert.equal(construct.autoscaler, undefined);
    });

    test('a fixed count of zero is written, since ARC reads an absent one as 1', () => {
      assert.equal(build(Kind, { scaling: Scaling.fixed(0) }).object.spec.replicas, 0);
    });

    for (const scaling of [
      Scaling.onWebhook({ max: 5 }),
      Scaling.onQueuedRuns({ repositories: ['api'], max: 5 }),
      Scaling.onBusyRunners({ max: 5 }),
      Scaling.onBusyRunners({ max: 5, queueFallback: { repositories: ['api'] } }),
    ]) {
      test(`${scaling.mode} from ${scaling.min} leaves the count to an autoscaler, and raises no finding`, () => {
        const { object, config, autoscaler, all } = build(Kind, { scaling, name: 'fast', namespace: 'team' });
        assert.doesNotMatch(JSON.stringify(all), /"(replicas|effectiveTime|capacityReservations)"/);
        assert.deepEqual(autoscaler.spec.scaleTargetRef, { kind: Kind.name, name: 'fast' });
        assert.deepEqual([object.metadata.namespace, autoscaler.metadata.namespace], ['team', 'team']);
        assert.deepEqual([autoscaler.spec.minReplicas, autoscaler.spec.maxReplicas], [scaling.min, 5]);
        for (const { githubAPICredentialsFrom } of [config, autoscaler.spec]) {
          assert.deepEqual(githubAPICredentialsFrom, { secretRef: { name: 'github-app' } });
        }
        assertClean(all);
      });
    }
  });
}

test('a webhook reserves a runner for six hours, unless told otherwise', () => {
  const { scaleUpTriggers, metrics } = autoscalerFor(Scaling.onWebhook({ max: 5 }));
  assert.deepEqual(scaleUpTriggers, [{ githubEvent: { workflowJob: {} }, duration: '6h' }]);
  assert.equal(metrics, undefined);
  const longer = autoscalerFor(Scaling.onWebhook({ max: 5, reservation: Duration.days(2) }));
  assert.equal(longer.scaleUpTriggers[0].duration, '48h');
});

test('queued runs are counted in the named repositories', () => {
  const scaling = Scaling.onQueuedRuns({ repositories: ['api', 'web'], max: 5, scaleDownDelay: Duration.minutes(2) });
  const spec = autoscalerFor(scaling);
  assert.deepEqual(spec.metrics, [{ type: QUEUE, repositoryNames: ['api', 'web'] }]);
  assert.equal(spec.scaleDownDelaySecondsAfterScaleOut, 120);
});

test('busy runners start from one, or from zero with the queue as the second metric', () => {
  assert.equal(autoscalerFor(Scaling.onBusyRunners({ max: 5 })).minReplicas, 1);
  const queueFallback = { repositories: ['api'] };
  const spec = autoscalerFor(
    Scaling.onBusyRunners({ max: 5, scaleUpThreshold: 0.75, scaleUp: { runners: 2 }, queueFallback }),
  );
  assert.equal(spec.minReplicas, 0);
  assert.deepEqual(spec.metrics, [
    {
      type: 'PercentageRunnersBusy',
      scaleUpThreshold: '0.75',
      scaleDownThreshold: '0.3',
      scaleUpAdjustment: 2,
      scaleDownFactor: '0.7',
    },
    { type: QUEUE, repositoryNames: ['api'] },
  ]);
});

test('scheduled minimums keep their order, and are written in UTC', () => {
  const [start, end] = [new Date('2027-01-04T08:00:00.250+09:00'), new Date('2027-01-04T18:00+09:00')];
  const schedule = [
    { min: 0, start, end },
    { min: 3, start, end, repeat: 'Weekly' as const, until: new Date('2028-01-01') },
  ];
  const window = { startTime: '2027-01-03T23:00:00Z', endTime: '2027-01-04T09:00:00Z' };
  assert.deepEqual(autoscalerFor(Scaling.onWebhook({ min: 1, max: 5, schedule })).scheduledOverrides, [
    { ...window, minReplicas: 0 },
    { ...window, minReplicas: 3, recurrenceRule: { frequency: 'Weekly', untilTime: '2028-01-01T00:00:00Z' } },
  ]);
});

test('a scale set carries its own bounds', () => {
  const bounds = (scaling) => {
    const { spec } = build(RunnerScaleSet, { scaling }).object;
    return [spec.minRunners, spec.maxRunners];
  };
  assert.deepEqual(bounds(undefined), [1, 1]);
  assert.deepEqual(bounds(Scaling.fixed(4)), [4, 4]);
  assert.deepEqual(bounds(Scaling.onAssignedJobs({ max: 30 })), [0, 30]);
});

test('a busy metric that could never leave zero stops the synthesis, and the rule can be switched off', () => {
  const scaling = Scaling.onBusyRunners({ min: 0, max: 5 });
  const synth = (ignoreRules?) => build(RunnerSet, { scaling, ignoreRules }).construct.node.root.synthYaml();
  assert.throws(() => synth(), /ci\/builder.*\[autoscaler-stuck-at-zero\]/s);
  assert.match(synth(['autoscaler-stuck-at-zero']), /minReplicas: 0/);
});
