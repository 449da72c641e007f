import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ApiObject, App, Chart, Duration } from 'cdk8s';
import { ConcurrencyControl, ConcurrencyStrategy, WarmfleetController } from '../../constructs';
import { assertClean } from '../rules/findings';

const queue = ConcurrencyStrategy.queue();

function build(props, options = {}) {
  const chart = new Chart(new App(), 'ci', { namespace: 'ci' });
  const control = new ConcurrencyControl<string, string>(chart, 'deploys', {
    controller: WarmfleetController.existing(options),
    ...props,
  });
  return { chart, control, spec: () => chart.toJson().at(-1).spec };
}

test('the key defaults to every param, and the defaults are written out', () => {
  assert.deepEqual(build({ params: ['app', 'env'], defaults: { env: '' } }).spec(), {
    params: [{ name: 'app' }, { name: 'env', default: '' }],
    key: '$(params.app)-$(params.env)',
    strategy: 'GracefullyCancel',
    limit: 1,
  });
  assert.equal(build({ params: [] }).spec().key, 'deploys');
});

test('a selector keeps its explicit emptiness, and a queue its settings', () => {
  const strategy = ConcurrencyStrategy.queue({ limit: 3, maxWaiting: 1, maxWait: Duration.minutes(90) });
  assert.deepEqual(build({ selector: { matchLabels: {} }, groupBy: [], strategy }).spec(), {
    selector: {},
    strategy: 'Queue',
    limit: 3,
    maxWaiting: 1,
    maxWait: '90m',
  });
});

test('which policies there are depends on the strategy and on what the cluster has', () => {
  const policies = (strategy, options) =>
    build({ params: ['env'], strategy }, options)
      .chart.toJson()
      .filter(({ kind }) => kind.endsWith('Policy'))
      .map(({ apiVersion, metadata }) =>
        `${metadata.name} ${apiVersion.split('/')[1]}`.replace('warmfleet.ci.deploys.', ''),
      );
  assert.deepEqual(policies(ConcurrencyStrategy.cancel(), { mutatingAdmissionPolicy: 'v1' }), ['guard v1']);
  assert.deepEqual(policies(queue, {}), ['pending v1', 'guard v1']);
  assert.deepEqual(policies(queue, { mutatingAdmissionPolicy: 'v1' }), ['hold v1', 'pending v1', 'guard v1']);
  assert.deepEqual(policies(queue, { mutatingAdmissionPolicy: 'v1beta1', admissionPolicies: false }), ['hold v1beta1']);
  assert.deepEqual(policies(queue, { admissionPolicies: false }), []);
});

test('a control gives a run what it needs, and synthesis refuses a run that goes without', () => {
  for (const [props, values] of [
    [{ params: ['env'] }, { env: 'prod' }],
    [{ selector: { matchLabels: { app: 'web' } } }, {}],
  ]) {
    const { chart, control } = build({ ...props, strategy: queue });
    const spec = control.runSpec(values, { otherParams: { targets: ['arm64'] } });
    assert.deepEqual([spec.status, spec.params.at(-1)], ['PipelineRunPending', { name: 'targets', value: ['arm64'] }]);
    const run = (name: string, more = {}) =>
      new ApiObject(chart, name, {
        apiVersion: 'tekton.dev/v1',
        kind: 'PipelineRun',
        metadata: { labels: control.runLabels },
        spec: { ...spec, ...more },
      });
    run('queued');
    assertClean(chart.toJson());
    run('unheld', { status: undefined });
    assert.throws(() => chart.toJson(), /ci\/unheld: spec.status is not set.*\[run-not-queued\]/);
  }
});

test('under the default strategy a run is created Pending, so it waits for the run that it cancels', () => {
  const { control } = build({ params: [] });
  assert.deepEqual(control.runSpec({}), { status: 'PipelineRunPending' });
  assert.deepEqual(control.runSpec({}, { pending: false }), {});
});

test('a mistake stops at synthesis, with the path and the remedy', () => {
  for (const [props, message, options] of [
    [{ params: ['env'] }, /concurrency: false, so nothing would enforce this/, { concurrency: false }],
    [{}, /neither a key nor a selector/],
    [{ params: ['env'], groupBy: ['pr'] }, /mixes the two forms/],
    [{ params: ['env'], key: '$(params.app)' }, /uses \$\(params.app\), which is not a declared param/],
    [{ params: ['env', 'env'] }, /params\[1\]/],
    [{ params: ['no good'] }, /params\[0\].name is "no good"/],
    [{ params: ['env'], defaults: { app: 'web' } }, /defaults has app/],
    [{ params: ['env'], name: 'true' }, /a run cannot name/],
    [{ params: [], strategy: ConcurrencyStrategy.cancel({ limit: 0 }) }, /limit is 0/],
    [{ params: [], strategy: ConcurrencyStrategy.queue({ limit: 1.5 }) }, /limit is 1.5/],
    [{ params: [], strategy: ConcurrencyStrategy.queue({ maxWait: Duration.millis(0) }) }, /less than a second/],
    [{ params: [], tektonUsername: 'tekton' }, /tektonUsername is for a policy/, { admissionPolicies: false }],
  ] as const) {
    assert.throws(() => build(props, options).spec(), new RegExp(`ci/deploys.*${message.source}`));
  }
  const { control } = build({ params: ['env'] });
  assert.throws(() => control.runSpec({ app: 'web' }), /Move it to otherParams/);
  assert.throws(() => control.runSpec({ env: 'a' }, { otherParams: { env: 'b' } }), /otherParams has env/);
});
