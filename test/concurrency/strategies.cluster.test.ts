import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { Type } from '@sinclair/typebox';
import { CONCURRENCY_CONTROL } from '../../lib/api/kinds';
import { definitionOf } from '../../lib/api/schema';
import {
  CONTROL_LABEL,
  FULL_KEY_ANNOTATION,
  KEY_LABEL,
  OK_TO_START_LABEL,
  QUEUED_LABEL,
  REASON_ANNOTATION,
  RECORD_ANNOTATION,
} from '../../lib/api/labels';
import { PENDING } from '../../lib/api/tekton';
import { startControlPlane } from '../support/control-plane';
import { installController, startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { LINGER, startTekton } from '../support/tekton';
import { BY_ENV, fixture, ONE_TASK, openScene, QUEUE, WITH_FINALLY } from './scene';

let cluster, tekton, controller;
const scene = (controls = {}) => openScene(cluster, tekton, controls);
const CANCEL = { ...BY_ENV, strategy: 'Cancel' };
const lingers = { annotations: { [LINGER]: 'true' } };
const unheld = { pending: false };
const selected = (labels = {}) => ({ control: '', labels: { [QUEUED_LABEL]: 'true', ...labels } });

before(async () => {
  cluster = await startControlPlane({ apiOnly: true });
  // What Tekton's experimental controller leaves behind: a CRD without a schema, and a control with an empty spec.
  const crd = definitionOf({
    ...CONCURRENCY_CONTROL,
    schema: Type.Object({}, { 'x-kubernetes-preserve-unknown-fields': true }),
    columns: [],
  });
  const old = { name: 'old', namespace: 'default' };
  await cluster.apply([crd, { kind: 'ConcurrencyControl', metadata: old, spec: { strategy: 'Cancel' } }]);
  await installController(cluster, { admissionPolicies: false });
  controller = await startController(cluster);
});
after(async () => {
  tekton?.stop();
  await controller?.stop();
  await cluster?.stop();
});

test('a control waits for Tekton, and is enforced once that is installed', async () => {
  const s = await scene({ deploys: QUEUE });
  assert.equal((await s.reports({ running: 0 })).conditions[0].reason, 'TektonMissing');
  tekton = await startTekton(cluster);
  await eventually(async () => (await s.reports({})).conditions[0].reason === 'Ready');
});

describe('with the controller running', { concurrency: 6 }, () => {
  describe('groups', { concurrency: 3 }, () => {
    test('a run gets its key as a label, and values that read alike are different groups', async () => {
      const s = await scene({
        deploys: { ...QUEUE, params: [{ name: 'a' }, { name: 'b' }], key: '$(params.a)-$(params.b)' },
      });
      await s.run('one', { params: { a: 'x-y', b: 'z' } });
      await s.run('two', { params: { a: 'x', b: 'y-z' } });
      await s.started('one', 'two');
      for (const name of ['one', 'two']) assert.equal((await s.get(name)).metadata.labels[KEY_LABEL], 'x-y-z');
    });

    test('keys that no label can hold still group runs (pipelines-as-code f369f4fda)', async () => {
      const s = await scene({ deploys: CANCEL });
      for (const [index, env] of ['refs/heads/x', 'main-', 'k'.repeat(200)].entries()) {
        await s.runs([`old-${index}`, `new-${index}`], { params: { env }, ...unheld });
        const { metadata } = await s.is(`old-${index}`, 'Cancelled', new RegExp(`Superseded by new-${index}`));
        assert.equal(metadata.annotations[FULL_KEY_ANNOTATION], env);
        assert.match(metadata.labels[KEY_LABEL], /^(refs-heads-x|main|k{52})-[0-9a-f]{10}$/);
      }
    });

    test('one key under two controls or namespaces never interacts (pipelines-as-code 2f78eb8fd)', async () => {
      const [s, elsewhere] = [await scene({ deploys: CANCEL, other: CANCEL }), await scene({ deploys: CANCEL })];
      await s.run('one');
      await s.run('two', { control: 'other' });
      await elsewhere.run('three');
      await Promise.all([s.started('one', 'two'), elsewhere.started('three')]);
      await s.settled();
      for (const name of ['one', 'two']) assert.equal((await s.get(name)).spec.status, undefined);
    });

    test("a param comes from the run, then its Pipeline, then the control's default", async () => {
      const s = await scene({ deploys: { ...QUEUE, params: [{ name: 'env', default: 'control' }] } });
      const pipeline = (value) => ({ ...ONE_TASK, params: [{ name: 'env', default: value }] });
      await s.create({ kind: 'Pipeline', metadata: { name: 'ship' }, spec: pipeline('named') });
      const named = { pipelineRef: { name: 'ship' } };
      await s.run('run', { params: { env: 'run' }, spec: named });
      await s.run('inline', { params: {}, spec: { pipelineSpec: pipeline('inline') } });
      await s.run('named', { params: {}, spec: named });
      await s.run('control', { params: {} });
      await s.started('run', 'inline', 'named', 'control');
      for (const name of s.order()) assert.equal((await s.get(name)).metadata.labels[KEY_LABEL], name);
    });

    test('a run that names a Pipeline which cannot exist holds up no other', async () => {
      const s = await scene({ deploys: QUEUE });
      await s.run('mistyped', { params: {}, spec: { pipelineRef: { name: 'ci/deploy' } } });
      await s.run('next');
      await s.is('mistyped', 'Cancelled', /the param env has no value/);
      await s.started('next');
    });

    test('a record that names controls which cannot exist holds up no other run', async () => {
      const s = await scene({ deploys: QUEUE });
      await s.runs(['holder', 'blank', 'slashed', 'next']);
      for (const [name, control] of Object.entries({ blank: '', slashed: 'a/b' })) {
        const record = JSON.parse((await s.recorded(name)).metadata.annotations[RECORD_ANNOTATION]);
        record.groups[control] = 'group';
        await s.patch(name, { metadata: { annotations: { [RECORD_ANNOTATION]: JSON.stringify(record) } } });
        await s.done(name);
      }
      await s.oneAtATime('holder', 'next');
    });

    test('a run that names no control is warned, and handled when the control appears', async () => {
      const s = await scene();
      await s.runs(['one', 'two']);
      assert.match((await s.event('one', 'NoSuchControl')).message, /deploys, which does not exist/);
      await s.stillPending('one', 'two');
      await s.control('deploys', QUEUE);
      await s.oneAtATime('one', 'two');
    });

    test('labels that Tekton adds later are selected too (experimental#932)', async () => {
      const byPipeline = { selector: { matchLabels: { 'tekton.dev/pipeline': 'checks' } }, strategy: 'Cancel' };
      const s = await scene({ byname: byPipeline, deploys: CANCEL });
      for (const name of ['checks-1', 'checks-2']) {
        await s.run(name, { control: '', ...unheld, metadata: { generateName: 'checks-' } });
      }
      await s.is('checks-1', 'Cancelled', /Superseded by checks-2/);
      await s.create({
        kind: 'Pipeline',
        metadata: { name: 'ship', labels: { [CONTROL_LABEL]: 'deploys' } },
        spec: ONE_TASK,
      });
      await s.runs(['old', 'new'], { control: '', ...unheld, spec: { pipelineRef: { name: 'ship' } } });
      await s.is('old', 'Cancelled', /Superseded by new/);
    });

    test('matchExpressions narrow a selector, and an absent label differs from an empty one', async () => {
      const selector = { matchExpressions: [{ key: 'app', operator: 'In', values: ['web', 'api'] }] };
      const s = await scene({ deploys: { selector, groupBy: ['variant'], strategy: 'Queue' } });
      await s.run('absent', selected({ app: 'web' }));
      await s.run('empty', selected({ app: 'api', variant: '' }));
      await s.run('absent-too', selected({ app: 'api' }));
      await s.run('uncovered', selected({ app: 'db' }));
      await s.waits('absent-too', 'absent');
      await s.started('absent', 'empty');
      assert.match((await s.event('uncovered', 'NoSuchControl')).message, /no ConcurrencyControl selects it/);
    });

    test("a rerun with all its predecessor's labels and annotations joins its own group (experimental#937)", async () => {
      const s = await scene({ deploys: QUEUE });
      await s.runs(['first', 'second']);
      const { labels, annotations } = (await s.waits('second', 'first')).metadata;
      await s.run('rerun', { labels, annotations, params: { env: 'staging' } });
      await s.started('first', 'rerun');
      assert.equal((await s.get('rerun')).metadata.labels[KEY_LABEL], 'staging');
    });

    test('a run that its author keeps Pending stays so under a selector (tekton-kueue#540)', async () => {
      const s = await scene({ deploys: { selector: { matchLabels: { app: 'web' } }, strategy: 'Queue' } });
      await s.run('kept', { control: '', labels: { app: 'web' } });
      await s.run('queued', selected({ app: 'web' }));
      await s.finish('queued');
      assert.match((await s.event('kept', 'NotQueued')).message, /warmfleet.dev\/queued=true/);
      await s.stillPending('kept');
      await s.patch('kept', { metadata: { labels: { [QUEUED_LABEL]: 'true' } } });
      await s.started('queued', 'kept');
    });

    test('runs that the experimental webhook left held are started', async () => {
      const s = await scene({ deploys: { selector: { matchLabels: { app: 'web' } } } });
      await s.run('covered', { control: '', labels: { [OK_TO_START_LABEL]: 'true', app: 'web' } });
      await s.run('uncovered', { control: '', labels: { [OK_TO_START_LABEL]: 'true' } });
      await s.started('covered', 'uncovered');
    });

    test('a child run that inherits the labels is exempt (actionlint#538)', async () => {
      const s = await scene({ deploys: CANCEL });
      await s.run('parent');
      const { uid, labels, annotations } = (await s.recorded('parent')).metadata;
      const ownerReferences = [{ apiVersion: 'tekton.dev/v1', kind: 'PipelineRun', name: 'parent', uid }];
      await s.run('child', { labels, annotations, params: {}, ...unheld, metadata: { ownerReferences } });
      await s.started('parent', 'child');
      await s.settled();
      for (const name of ['parent', 'child']) assert.equal((await s.get(name)).spec.status, undefined);
      await s.reports({ running: 1 });
    });

    test('editing its labels takes a run out of no group', async () => {
      const s = await scene({
        deploys: QUEUE,
        web: { selector: { matchLabels: { app: 'web' } }, groupBy: ['pr'], strategy: 'Queue' },
      });
      await s.runs(['keyed-1', 'keyed-2']);
      await s.runs(['selected-1', 'selected-2'], selected({ app: 'web', pr: '1' }));
      await Promise.all([s.waits('keyed-2', 'keyed-1'), s.waits('selected-2', 'selected-1')]);
      await s.patch('keyed-1', { metadata: { labels: { [CONTROL_LABEL]: null } } });
      await s.patch('keyed-2', { metadata: { labels: { [CONTROL_LABEL]: 'nothing', [KEY_LABEL]: 'other' } } });
      await s.patch('selected-1', { metadata: { labels: { app: null } } });
      await s.patch('selected-2', { metadata: { labels: { pr: '2', [QUEUED_LABEL]: null } } });
      await s.stillPending('keyed-2', 'selected-2');
      await Promise.all([s.finish('keyed-1'), s.finish('selected-1')]);
      await s.started('keyed-1', 'keyed-2', 'selected-1', 'selected-2');
    });

    test('a malformed record is replaced', async () => {
      const s = await scene({ deploys: QUEUE });
      const records = ['{', 'null', '[]', '{"uid":1,"arrival":[0,"x"],"groups":7}'];
      for (const [index, record] of records.entries())
        await s.run(`run-${index}`, { annotations: { [RECORD_ANNOTATION]: record } });
      await s.oneAtATime('run-0', 'run-1', 'run-2', 'run-3');
    });

    test('a run under two controls takes both slots or none (argo-workflows#14461)', async () => {
      const s = await scene({ deploys: QUEUE, gpu: { selector: { matchLabels: { gpu: 'yes' } }, strategy: 'Queue' } });
      await s.run('env');
      await s.run('gpu', selected({ gpu: 'yes' }));
      await s.run('both', { labels: { gpu: 'yes' } });
      // Both hold it back, and the reason names either.
      await s.waits('both', '(env|gpu)');
      await s.finish('env');
      await s.reports({ running: 0, waiting: 1 });
      await s.stillPending('both');
      await s.finish('gpu');
      await s.started('env', 'gpu', 'both');
      await Promise.all([s.reports({ running: 1 }), s.reports({ running: 1 }, 'gpu')]);
      await s.finish('both');
      await Promise.all([s.reports({ running: 0 }), s.reports({ running: 0 }, 'gpu')]);
    });

    test("one group's backlog leaves a wider limit's other slots to other groups", async () => {
      const s = await scene({ deploys: QUEUE, all: { selector: {}, strategy: 'Queue', limit: 2 } });
      await s.runs(['prod-1', 'prod-2', 'prod-3']);
      await s.run('staging', { params: { env: 'staging' } });
      await s.run('test', { params: { env: 'test' } });
      await s.started('prod-1', 'staging');
      await s.finish('prod-1');
      await s.started('prod-1', 'staging', 'prod-2');
    });

    test('under different strategies the hardest cancel wins, and the survivor takes its turn', async () => {
      const s = await scene({
        deploys: { ...BY_ENV, strategy: 'GracefullyStop' },
        hard: { selector: { matchLabels: { app: 'web' } }, strategy: 'Cancel' },
        queue: { selector: { matchLabels: { app: 'web' } }, strategy: 'Queue' },
      });
      await s.run('old', { labels: { app: 'web' } });
      await s.started('old');
      await s.run('new', { labels: { app: 'web' } });
      await s.is('old', 'Cancelled', /Superseded by new/);
      await s.oneAtATime('old', 'new');
    });
  });

  describe('cancelling', { concurrency: 2 }, () => {
    for (const [strategy, status, tasks] of [
      ['Cancel', 'Cancelled', ['task']],
      ['GracefullyCancel', 'CancelledRunFinally', ['task', 'finally']],
      ['GracefullyStop', 'StoppedRunFinally', ['task', 'finally']],
    ] as const) {
      test(`${strategy} sets ${status}, and a Pending successor starts once the old run has stopped`, async () => {
        const s = await scene({ deploys: { ...BY_ENV, strategy } });
        await s.run('old', { ...unheld, ...lingers, spec: { pipelineSpec: WITH_FINALLY } });
        await s.started('old');
        await s.run('new');
        await s.is('old', status, /^Superseded by new in ConcurrencyControl deploys \(prod\)\.$/);
        await s.stillPending('new');
        for (const task of tasks) await s.finish('old', { task });
        await s.oneAtATime('old', 'new');
        assert.deepEqual(tekton.tasksOf(s.key('old')), tasks);
      });
    }

    test('of two runs created at once, exactly one survives', async () => {
      const s = await scene({ deploys: CANCEL });
      await Promise.all(['a', 'b'].map((name) => s.run(name, unheld)));
      const statuses = async () =>
        [await s.get('a'), await s.get('b')].map(({ spec }) => spec.status ?? '').sort((a, b) => a.length - b.length);
      await eventually(async () => (await statuses()).includes('Cancelled'));
      await s.settled();
      assert.deepEqual(await statuses(), ['', 'Cancelled']);
    });

    test('the newest runs stay, as many as the limit', async () => {
      const s = await scene({ deploys: { ...CANCEL, limit: 2 } });
      await s.runs(['d', 'c', 'b', 'a'], unheld);
      await Promise.all([s.done('d'), s.done('c')]);
      await s.reports({ running: 2 });
      for (const name of ['b', 'a']) assert.equal((await s.get(name)).spec.status, undefined);
    });

    test('a cancel is never softened, and a waiting run is cancelled without its finally tasks', async () => {
      const s = await scene({ deploys: { ...BY_ENV, strategy: 'GracefullyStop' } });
      const tidy = { spec: { pipelineSpec: WITH_FINALLY } };
      await s.run('old', tidy);
      await s.started('old');
      await s.patch('old', { spec: { status: 'CancelledRunFinally' } });
      await s.runs(['middle', 'new'], tidy);
      await s.is('middle', 'Cancelled', /Superseded by new/);
      await s.done('middle');
      assert.equal((await s.get('old')).spec.status, 'CancelledRunFinally');
      assert.deepEqual(tekton.tasksOf(s.key('middle')), []);
    });
  });

  describe('queueing', { concurrency: 4 }, () => {
    test('twelve runs in quick succession keep their order under a steady stream (gitlab#419428)', async () => {
      const s = await scene({ deploys: QUEUE });
      const names = 'q c x a m z b y d w e v'.split(' ');
      await s.runs(names);
      for (const name of names.slice(0, 3)) await Promise.all([s.run(`late-${name}`), s.finish(name)]);
      await s.oneAtATime(...names, 'late-q', 'late-c', 'late-x');
      const writes = cluster
        .audit()
        .filter(
          ({ verb, objectRef, responseStatus }) =>
            verb === 'patch' && objectRef?.namespace === s.namespace && responseStatus.code === 200,
        );
      for (const name of names) assert.equal(writes.filter(({ objectRef }) => objectRef.name === name).length, 2);
    });

    test('kubectl and the metrics show who runs and who waits', async () => {
      const s = await scene({ deploys: { ...QUEUE, limit: 2 } });
      await s.runs(['a', 'b', 'c', 'd', 'e']);
      await s.reports({ running: 2, waiting: 3 });
      const table = await cluster.kubectl(['get', 'cc', '-n', s.namespace]);
      assert.match(table, /^NAME +STRATEGY +LIMIT +RUNNING +WAITING +READY +AGE\ndeploys +Queue +2 +2 +3 +True/);
      await s.is('e', PENDING, /^Waiting for a slot in ConcurrencyControl deploys \(prod\), behind d\.$/);
      const labels = { namespace: s.namespace, control: 'deploys' };
      assert.equal(await controller.metric('warmfleet_runs_waiting', labels), 3);
      assert.equal(await controller.metric('warmfleet_runs_running', labels), 2);
      assert.equal(await controller.metric('warmfleet_run_wait_seconds_count', labels), 2);
    });

    test('our writes hold only spec.status and metadata (tekton-kueue#388)', async () => {
      const s = await scene({ deploys: QUEUE });
      const { status, ...written } = (await s.run('one')).spec;
      await s.started('one');
      const run = await s.get('one');
      assert.deepEqual([status, run.spec], [PENDING, written]);
      const ours = run.metadata.managedFields.find(({ manager }) => manager === 'warmfleet');
      assert.deepEqual(Object.keys(ours.fieldsV1), ['f:metadata']);
    });

    test('maxWaiting drops the oldest waiting runs', async () => {
      const s = await scene({ deploys: { ...QUEUE, maxWaiting: 1 } });
      await s.runs(['a', 'b', 'c', 'd']);
      for (const name of ['b', 'c']) await s.is(name, 'Cancelled', /make room for [cd]: .* lets 1 wait/);
      await s.oneAtATime('a', 'd');
      const labels = { namespace: s.namespace, reason: 'QueueFull' };
      assert.equal(await controller.metric('warmfleet_run_cancellations_total', labels), 2);
    });

    test('maxWait cancels a run that waited too long', async () => {
      const s = await scene({ deploys: { ...QUEUE, maxWait: '1s' } });
      await s.run('a', unheld);
      await s.run('b');
      await s.is('b', 'Cancelled', /after waiting 1s behind a/);
      assert.equal((await s.event('b', 'WaitedTooLong')).type, 'Warning');
    });

    test('a run that was not created Pending counts against the limit', async () => {
      const s = await scene({ deploys: QUEUE });
      await s.runs(['a', 'b']);
      await s.started('a');
      await s.run('intruder', unheld);
      await s.reports({ running: 2, waiting: 1 });
      await s.finish('a');
      await s.done('a');
      await s.stillPending('b');
      await s.finish('intruder');
      await s.started('a', 'intruder', 'b');
    });

    test('a run that the webhook refuses is reported and passed over (pipelines-as-code#2093)', async () => {
      const s = await scene({ deploys: QUEUE });
      await s.runs(['a', 'frozen', 'c']);
      await s.waits('c', 'frozen');
      tekton.frozen.add(s.key('frozen'));
      await s.finish('a');
      await s.started('a', 'c');
      assert.match((await s.event('frozen', 'Refused')).message, /Cannot start .* only status updates are allowed/);
      await eventually(async () => assert.match((await s.reports({})).stuck[0], /^frozen refuses every change/));
      tekton.frozen.delete(s.key('frozen'));
      await s.oneAtATime('a', 'c', 'frozen');
      await eventually(async () => (await s.reports({})).stuck === undefined);
    });

    test('the limit may be removed, and deleting the control cancels its waiting runs (pipelines-as-code 03ef45f9e)', async () => {
      const s = await scene({ deploys: { ...QUEUE, limit: 2 } });
      await s.runs(['a', 'b', 'c', 'd']);
      await Promise.all([s.waits('d', 'c'), s.started('a', 'b')]);
      await s.control('deploys', QUEUE);
      await s.reports({ running: 2, waiting: 2 });
      await s.finish('a');
      await s.done('a');
      await s.stillPending('c');
      await cluster.delete('ConcurrencyControl', s.key('deploys'));
      assert.equal(await cluster.get('ConcurrencyControl', s.key('deploys')), null);
      for (const name of ['c', 'd']) await s.is(name, 'Cancelled', /ConcurrencyControl deploys was deleted/);
      await s.started('a', 'b');
      assert.equal((await s.get('b')).spec.status, undefined);
    });

    for (const finalizers of [undefined, ['example.test/keep']]) {
      test(`a deleted run frees its slot when its pods stop, ${finalizers ? 'with' : 'without'} a finalizer (argo-workflows#4632)`, async () => {
        const s = await scene({ deploys: QUEUE });
        await s.run('a', { ...lingers, metadata: { finalizers } });
        await s.run('b');
        await s.started('a');
        await s.delete('a');
        await s.stillPending('b');
        await s.oneAtATime('a', 'b');
      });
    }

    test('a holder frees its slot however it is cancelled (argo-workflows#7633)', async () => {
      const s = await scene({ deploys: QUEUE });
      await s.runs(['a', 'b', 'c', 'd']);
      for (const [name, status] of Object.entries({
        a: 'Cancelled',
        b: 'CancelledRunFinally',
        c: 'StoppedRunFinally',
      })) {
        await eventually(() => s.order().includes(name));
        await s.patch(name, { spec: { status } });
      }
      await s.oneAtATime('a', 'b', 'c', 'd');
    });

    test('a waiting run that is cancelled ends at once, without finally (argo-workflows#10733)', async () => {
      const s = await scene({ deploys: QUEUE });
      await s.run('a');
      await s.run('b', { spec: { pipelineSpec: WITH_FINALLY } });
      await s.run('c');
      await s.waits('c', 'b');
      await s.patch('b', { spec: { status: 'Cancelled' } });
      await s.done('b');
      await s.oneAtATime('a', 'c');
    });

    test('a holder that never ends is reported, and its successor waits for its pods (pipeline#7556)', async () => {
      const s = await scene({ deploys: QUEUE });
      await s.run('a', lingers);
      await s.run('b');
      await eventually(async () => (await s.get('a')).status.startTime !== undefined);
      await s.patch('a', { status: { startTime: new Date(Date.now() - 2 * 3_600_000).toISOString() } });
      assert.match((await s.event('a', 'Overdue')).message, /holds its slot long after it should have ended/);
      assert.equal(await controller.metric('warmfleet_runs_stuck', { namespace: s.namespace, reason: 'Overdue' }), 1);
      await s.patch('a', { spec: { status: 'Cancelled' } });
      await s.done('a');
      await s.stillPending('b');
      await s.oneAtATime('a', 'b');
    });
  });

  describe('hand-written manifests', { concurrency: 2 }, () => {
    test("a Trigger's new push cancels the run of the same branch", async () => {
      const [control, trigger] = fixture('trigger-cancels-branch');
      const s = await scene({ [control.metadata.name]: control.spec });
      await s.create({ kind: 'Pipeline', metadata: { name: 'checks' }, spec: ONE_TASK });
      const template = JSON.stringify(trigger.spec.template.spec.resourcetemplates[0]);
      const push = async (ref: string) =>
        (
          await s.create(
            JSON.parse(template.replace('$(tt.params.repo)', 'shop/storefront').replace('$(tt.params.ref)', ref)),
          )
        ).metadata.name;
      const [old, other, newer] = [
        await push('refs/heads/feature/x'),
        await push('refs/heads/main'),
        await push('refs/heads/feature/x'),
      ];
      const { metadata } = await s.is(old, 'Cancelled', new RegExp(`Superseded by ${newer}`));
      assert.equal(metadata.annotations[FULL_KEY_ANNOTATION], 'shop/storefront-refs/heads/feature/x');
      assert.equal((await s.recorded(other)).spec.status, undefined);
    });

    test('deployments of one app and environment queue', async () => {
      const [control, run] = fixture('deploy-queue');
      const s = await scene({ [control.metadata.name]: control.spec });
      const [first, second] = [(await s.create(run)).metadata.name, (await s.create(run)).metadata.name];
      await s.finish(first);
      await s.stillPending(second);
      await s.finish(first, { task: 'finally' });
      await s.oneAtATime(first, second);
    });

    test("a v1beta1 rerun under the experimental controller's object is cancelled gracefully", async () => {
      const [control, run] = fixture('experimental-rerun');
      const s = await scene({ [control.metadata.name]: control.spec });
      const [first, second] = [(await s.create(run)).metadata.name, (await s.create(run)).metadata.name];
      await s.is(first, 'CancelledRunFinally', /pull-request=418, no ci.example.test\/variant/);
      assert.equal((await s.recorded(second)).spec.status, undefined);
      assert.deepEqual(await cluster.list('Event', s.namespace, { fieldSelector: 'reason=NoSuchControl' }), []);
    });

    test('a run whose params are missing or not strings is cancelled, and told which', async () => {
      const [control, run] = fixture('missing-and-typed-params');
      const s = await scene({ [control.metadata.name]: control.spec });
      const { name } = (await s.create(run)).metadata;
      const { metadata } = await s.is(name, 'Cancelled', /param env has no value and the param targets is an array/);
      assert.equal((await s.event(name, 'BadParam')).message, metadata.annotations[REASON_ANNOTATION]);
    });
  });
});

test('a run that no control covers is neither written to nor logged', async () => {
  const s = await scene({ deploys: QUEUE });
  await s.run('foreign-running', { control: '', ...unheld });
  await s.run('foreign-pending', { control: '' });
  await s.finish('foreign-running');
  await s.done('foreign-running');
  await s.stillPending('foreign-pending');
  assert.doesNotMatch(JSON.stringify([controller.logs, cluster.audit()]), /foreign-/);
});

test('an old control with an empty spec cancels nothing, and says what it needs', async () => {
  const s = await openScene(cluster, tekton, {}, 'default');
  await s.runs(['one', 'two'], { control: '', ...unheld });
  assert.match((await s.event('old', 'Invalid')).message, /set selector: \{\}/);
  await s.settled();
  assert.equal((await s.get('one')).spec.status, undefined);
  await s.control('old', {
    strategy: 'Cancel',
    selector: { matchExpressions: [{ key: CONTROL_LABEL, operator: 'DoesNotExist' }] },
  });
  await s.is('one', 'Cancelled', /Superseded by two/);
});

test('the API server refuses a control that could not be enforced', async () => {
  for (const [spec, message, name = 'bad'] of [
    [{}, /selector: \{\} covers the whole namespace/],
    [{ ...QUEUE, groupBy: ['a'] }, /either params and key, or selector and groupBy/],
    [{ ...QUEUE, key: '$(params.other)' }, /NAME declared in params/],
    [{ ...CANCEL, maxWaiting: 1 }, /need the strategy Queue/],
    [{ ...QUEUE, maxWait: '0' }, /at least 1s/],
    [{ ...QUEUE, limit: 0 }, /greater than or equal to 1/],
    [{ selector: { matchExpressions: [{ key: 'a', operator: 'In' }] } }, /In and NotIn need values/],
    [QUEUE, /is not "true"/, 'true'],
  ] as const) {
    await assert.rejects(
      cluster.create({ kind: 'ConcurrencyControl', metadata: { name, namespace: 'default' }, spec }),
      message,
    );
  }
});
