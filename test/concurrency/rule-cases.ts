import { CONTROL_LABEL, QUEUED_LABEL } from '../../lib/api/labels';
import type { Case, Cases } from '../rules/findings';

const KEYED = { params: [{ name: 'branch' }], key: '$(params.branch)', strategy: 'Cancel' };
const QUEUE = { ...KEYED, strategy: 'Queue' };
const PENDING = { status: 'PipelineRunPending' };
const branch = (value: unknown = 'main', name = 'branch') => ({ params: [{ name, value }] });

const object = (apiVersion: string, kind: string, name: string, spec: object, labels?: object) => ({
  apiVersion,
  kind,
  metadata: { name, namespace: 'ci', labels },
  spec,
});
const control = (spec: object = KEYED, name = 'checks') =>
  object('tekton.dev/v1alpha1', 'ConcurrencyControl', name, spec);
const run = (spec: object = branch(), labels: object = { [CONTROL_LABEL]: 'checks' }) =>
  object('tekton.dev/v1', 'PipelineRun', 'run', spec, labels);
const pipeline = (params: object[], name = 'checks') =>
  object('tekton.dev/v1', 'Pipeline', 'build', { params }, { [CONTROL_LABEL]: name });
const templateSpec = (made: object) => ({ params: [{ name: 'ref' }], resourcetemplates: [made] });
const triggers = (kind: string, spec: object) => object('triggers.tekton.dev/v1beta1', kind, 'push', spec);
const template = (made: object) => triggers('TriggerTemplate', templateSpec(made));
const listener = (made: object) =>
  triggers('EventListener', { triggers: [{ bindings: [{ ref: 'push' }], template: { spec: templateSpec(made) } }] });
const holdPolicy = {
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'MutatingAdmissionPolicy',
  metadata: { name: 'warmfleet.ci.checks.hold' },
};

const controls = (trips: object, nearMiss: object, says: RegExp) => ({
  trips: [control(trips)],
  nearMiss: [control(nearMiss)],
  says,
});
const beside = (spec: object, trips: object, nearMiss: object, says: RegExp) => ({
  trips: [control(spec), trips],
  nearMiss: [control(spec), nearMiss],
  says,
});
const expression = (values?: string[]) => ({
  selector: { matchExpressions: [{ key: 'app', operator: 'In', values }] },
});
const asWarning = (found: Case) => ({ ...found, severity: 'warning' });
const byName = { pipelineRef: { name: 'build' } };

const BY_LABEL = { selector: {}, groupBy: ['pull-request'] };
const labelled = (labels: object) => template(run({}, labels));
const bound = (name: string) => [
  control(),
  template(run(branch('$(tt.params.ref)'))),
  triggers('Trigger', { template: { ref: 'push' }, bindings: [{ name, value: '$(body.ref)' }] }),
];
const claims = (tasks: string[][]) =>
  run(
    {
      workspaces: [
        { name: 'source', persistentVolumeClaim: { claimName: 'source' } },
        { name: 'cache', volumeClaimTemplate: { metadata: { labels: { 'warmfleet.dev/pool': 'builds' } } } },
      ],
      pipelineSpec: { tasks: tasks.map((names) => ({ name: names[0], workspaces: names.map((name) => ({ name })) })) },
    },
    {},
  );
const flags = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'feature-flags' },
  data: { coschedule: 'pipelineruns' },
};

export const TEKTON_CASES: Cases = {
  'group-key-unfilled': [
    beside(
      KEYED,
      template(run(branch('$(params.ref)'))),
      template(run(branch('$(tt.params.ref)-$(uid)'))),
      /Did you mean \$\(tt.params.ref\)/,
    ),
    beside(
      BY_LABEL,
      labelled({ 'pull-request': '$(body.number)' }),
      labelled({ 'pull-request': '$(tt.params.ref)' }),
      /does not fill in/,
    ),
    { trips: bound('revision'), nearMiss: bound('ref'), says: /no binding/ },
  ],
  'group-label-missing': [
    beside(BY_LABEL, labelled({ pull_request: '1' }), labelled({ 'pull-request': '1' }), /Rename pull_request/),
  ],
  'workspace-beside-claim': [
    { trips: [claims([['source', 'cache']])], nearMiss: [claims([['source'], ['cache']])] },
    { trips: [claims([['source', 'cache']])], nearMiss: [claims([['source', 'cache']]), flags] },
  ],
  'control-invalid': [
    controls({ groupBy: ['app'] }, { selector: {}, groupBy: ['app'] }, /neither a key nor a selector.*selector: \{\}/),
    controls({ ...KEYED, selector: {} }, KEYED, /mixes the two forms/),
    controls({ ...KEYED, maxWaiting: 1 }, { ...QUEUE, maxWaiting: 1 }, /maxWaiting is set, but the strategy is Cancel/),
    controls({ ...QUEUE, maxWait: '999ms' }, { ...QUEUE, maxWait: '1s' }, /less than a second/),
    controls(expression(), expression(['web']), /0 values for In/),
    controls(expression(['a/b']), expression(['a.b']), /"a\/b", which no label can hold/),
    { trips: [control(KEYED, 'true')], nearMiss: [control({ selector: {} }, 'true')], says: /a run cannot name/ },
  ],
  'key-undeclared-param': [
    controls({ ...KEYED, key: '$(params.brnach)' }, KEYED, /uses \$\(params.brnach\).*Use \$\(params.branch\)/),
  ],
  'key-unused-param': [controls({ ...KEYED, key: 'all' }, { key: 'all' }, /"branch", which the key does not use/)],
  'queue-selects-late-label': [
    controls(
      { selector: { matchLabels: { 'tekton.dev/pipeline': 'build' } }, strategy: 'Queue' },
      { selector: {}, groupBy: ['tekton.dev/pipeline'], strategy: 'Queue' },
      /no policy can hold a run/,
    ),
  ],
  'run-unknown-control': [
    beside(
      KEYED,
      run(branch(), { [CONTROL_LABEL]: 'check' }),
      run(branch(), { [CONTROL_LABEL]: 'true' }),
      /Did you mean checks\?/,
    ),
    asWarning(
      beside(
        KEYED,
        template(run(branch(), { [CONTROL_LABEL]: 'other' })),
        template(run(branch(), { [CONTROL_LABEL]: '$(tt.params.ref)' })),
        /resourcetemplates\[0\]/,
      ),
    ),
    beside(KEYED, pipeline([{ name: 'branch' }], 'cheks'), pipeline([{ name: 'branch' }]), /Did you mean checks\?/),
    beside(
      { selector: { matchLabels: { app: 'web' } } },
      run(),
      run({}, { [CONTROL_LABEL]: 'checks', app: 'web' }),
      /selector does not match/,
    ),
  ],
  'run-params-mismatch': [
    beside(KEYED, run(branch('main', 'brnch')), run(), /branch has no value.*Rename brnch to branch/),
    beside(KEYED, run(branch(['main'])), run(branch(42)), /branch is an array/),
    beside(
      KEYED,
      run({}),
      run({ pipelineSpec: { params: [{ name: 'branch', default: '' }] } }),
      /would cancel the run/,
    ),
    beside(
      KEYED,
      listener(run(branch('$(tt.params.rev)'))),
      listener(run(branch('$(tt.params.ref)'))),
      /Did you mean ref\?/,
    ),
    {
      trips: [control(), pipeline([{ name: 'branch' }]), run(byName, {})],
      nearMiss: [control(), pipeline([{ name: 'branch', default: 'main' }]), run(byName, {})],
    },
  ],
  'pipeline-params-mismatch': [
    beside(KEYED, pipeline([{ name: 'ref' }]), pipeline([{ name: 'branch' }]), /no string param branch/),
    beside(
      KEYED,
      pipeline([{ name: 'branch', type: 'array' }]),
      pipeline([{ name: 'branch', type: 'string' }]),
      /type string/,
    ),
  ],
  'run-not-queued': [
    beside(QUEUE, template(run()), template(run({ ...branch(), ...PENDING })), /status: PipelineRunPending\./),
    beside(
      { selector: {}, strategy: 'Queue' },
      run(PENDING, {}),
      run(PENDING, { [QUEUED_LABEL]: 'true' }),
      /without the label/,
    ),
    { trips: [control(QUEUE), run()], nearMiss: [control(QUEUE), run(), holdPolicy] },
    { trips: [control(QUEUE), pipeline([{ name: 'branch' }])], nearMiss: [control(), pipeline([{ name: 'branch' }])] },
  ].map(asWarning),
};
