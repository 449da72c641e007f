import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { ConcurrencyStrategy, WarmfleetController } from '../../constructs';
import { CONTROL_LABEL, KEY_LABEL, QUEUED_LABEL, RECORD_ANNOTATION } from '../../lib/api/labels';
import { PENDING } from '../../lib/api/tekton';
import { pathOf } from '../support/cluster';
import { startControlPlane } from '../support/control-plane';
import { installController, startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { startTekton, TEKTON_USER } from '../support/tekton';
import { guardedScene } from './admission';
import { ONE_TASK, runObject } from './scene';

let cluster, tekton, controller, running;
const queue = ConcurrencyStrategy.queue();
const keyed = (props = {}) => guardedScene(cluster, tekton, { controller, params: ['env'], strategy: queue, ...props });
const selector = {
  matchExpressions: [
    { key: 'app', operator: 'In', values: ['web'] },
    { key: 'skip', operator: 'DoesNotExist' },
  ],
};
const selected = (strategy = queue) =>
  guardedScene(cluster, tekton, { controller, selector, groupBy: ['pr'], strategy }, { app: 'web' });
const web = (labels = {}) => ({ control: '', labels: { app: 'web', ...labels } });
const ownerReferences = [{ apiVersion: 'tekton.dev/v1', kind: 'PipelineRun', name: 'parent', uid: 'parent' }];

before(async () => {
  cluster = await startControlPlane({ apiOnly: true });
  controller = await installController(cluster);
  tekton = await startTekton(cluster);
  running = await startController(cluster);
});
after(async () => {
  tekton?.stop();
  await running?.stop();
  await cluster?.stop();
});

describe('the policies of a control', { concurrency: true }, () => {
  test('are stored as they were written', async () => {
    for (const { objects, applied } of [await keyed(), await selected()]) {
      assert.deepEqual(
        applied.map(({ spec }) => spec),
        JSON.parse(JSON.stringify(objects.map(({ spec }) => spec))),
      );
    }
  });

  test('refuse a queued run that is not Pending, and say what to add', async () => {
    const [s, other] = [await keyed(), await selected()];
    for (const apiVersion of ['tekton.dev/v1', 'tekton.dev/v1beta1']) {
      await assert.rejects(s.dryRun({ apiVersion, pending: false }), /Add spec.status: PipelineRunPending\.$/);
    }
    await assert.rejects(s.dryRun({ spec: { status: 'StoppedRunFinally' } }), /Add spec.status/);
    await assert.rejects(
      other.dryRun(web()),
      /Add spec.status: PipelineRunPending and the label warmfleet.dev\/queued: "true"/,
    );
    await other.dryRun(web({ [QUEUED_LABEL]: 'true' }));
  });

  test('leave the runs of other controls and namespaces alone', async () => {
    const s = await keyed();
    await s.dryRun({ control: 'other', pending: false });
    await cluster.create(runObject('default', 'dry', { pending: false }), { dryRun: true });
    await s.run('free', { control: '' });
    await s.patch('free', { metadata: { labels: { [KEY_LABEL]: 'any' } }, spec: { status: null } });
    await s.started('free');
  });

  test('let only Tekton create a child run', async () => {
    const s = await keyed();
    await s.dryRun({ pending: false, metadata: { ownerReferences } }, TEKTON_USER);
    await assert.rejects(s.dryRun({ metadata: { ownerReferences } }), /only Tekton .* may create one/);
  });

  test('let only the controller start a run, while users may cancel, delete and annotate', async () => {
    const s = await keyed();
    await s.runs(['a', 'b', 'c', 'd']);
    await s.waits('d', 'c');
    await assert.rejects(s.patch('b', { spec: { status: null } }), /Only warmfleet may start/);
    await assert.rejects(s.patch('b', { spec: { status: 'CancelledRunFinally' } }), /Set spec.status: Cancelled/);
    await s.patch('d', { metadata: { labels: { team: 'web' }, annotations: { note: 'urgent' } } });
    await s.patch('b', { spec: { status: 'Cancelled' } });
    await assert.rejects(s.patch('b', { spec: { status: null } }), /Only warmfleet may start/);
    await s.delete('c');
    await s.started('a');
    await s.patch('a', { spec: { status: 'StoppedRunFinally' } });
    await s.oneAtATime('a', 'd');
  });

  test('let a waiting run be cancelled gracefully on request', async () => {
    const s = await keyed({ allowFinallyOutOfTurn: true });
    await s.runs(['a', 'b']);
    await s.waits('b', 'a');
    await s.patch('b', { spec: { status: 'CancelledRunFinally' } });
    await s.done('b');
  });

  test('refuse every edit that would take a run out of its group', async () => {
    const [s, other] = [await keyed(), await selected()];
    await s.run('a');
    await other.run('a', web({ [QUEUED_LABEL]: 'true', pr: '1' }));
    await Promise.all([s.recorded('a'), other.recorded('a')]);
    const edits = [
      [s, { labels: { [CONTROL_LABEL]: null } }],
      [s, { labels: { [CONTROL_LABEL]: 'other' } }],
      [s, { labels: { [KEY_LABEL]: 'other' } }],
      [s, { annotations: { [RECORD_ANNOTATION]: null } }],
      [s, { ownerReferences }],
      [other, { labels: { app: null } }],
      [other, { labels: { skip: 'yes' } }],
      [other, { labels: { pr: '2' } }],
      [other, { labels: { [QUEUED_LABEL]: null } }],
    ] as const;
    for (const [scene, metadata] of edits)
      await assert.rejects(scene.patch('a', { metadata }), { code: 403 }, JSON.stringify(metadata));
  });

  test('let the mistyped label of a Pending run be fixed, but not that of one that runs', async () => {
    const [s, other] = [await keyed(), await selected()];
    const fix = { metadata: { labels: { [CONTROL_LABEL]: 'deploys' } } };
    await s.run('typo', { control: 'deploy' });
    await s.event('typo', 'NoSuchControl');
    await assert.rejects(s.patch('typo', { ...fix, spec: { status: null } }), /Only warmfleet may start/);
    await s.patch('typo', fix);
    await s.started('typo');
    await s.run('running', { control: 'deploy', pending: false });
    await assert.rejects(s.patch('running', fix), /cannot change/);

    await other.run('typo', web({ [QUEUED_LABEL]: 'true', app: 'wbe' }));
    await other.patch('typo', { metadata: { labels: { app: 'web' } } });
    await other.started('typo');
  });

  test("let Tekton copy a Pipeline's labels, and an author start a run that was never queued", async () => {
    const s = await selected(ConcurrencyStrategy.cancel());
    await s.create({ kind: 'Pipeline', metadata: { name: 'ship', labels: { pr: '7' } }, spec: ONE_TASK });
    await s.run('kept', { ...web(), spec: { pipelineRef: { name: 'ship' } } });
    await s.patch('kept', { spec: { status: null } });
    await s.started('kept');
    assert.equal((await s.get('kept')).metadata.labels.pr, '7');
  });
});

test('a controller that the guard does not know blames its own account, and not the run', async () => {
  const s = await keyed({ controller: WarmfleetController.existing({ namespace: 'elsewhere' }) });
  await s.run('a');
  assert.match((await s.event('a', 'Refused')).message, /Run the controller under its own service account/);
});

test("with the controller down, deleting the guard's binding lets a person start a run", async () => {
  const s = await keyed();
  await running.stop();
  await s.run('a');
  await assert.rejects(s.patch('a', { spec: { status: null } }), { code: 403 });
  assert.equal((await s.get('a')).spec.status, PENDING);
  await cluster.request('DELETE', pathOf('ValidatingAdmissionPolicyBinding', `warmfleet.${s.namespace}.deploys.guard`));
  await eventually(() => s.patch('a', { spec: { status: null } }));
  await s.started('a');
});
