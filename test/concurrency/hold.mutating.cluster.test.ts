import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { ConcurrencyStrategy } from '../../constructs';
import { QUEUED_LABEL } from '../../lib/api/labels';
import { PENDING } from '../../lib/api/tekton';
import { startControlPlane } from '../support/control-plane';
import { installController, startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { startTekton, TEKTON_USER } from '../support/tekton';
import { guardedScene } from './admission';

let cluster, tekton, controller, running;
const unheld = { pending: false };

async function scene(props) {
  const s = await guardedScene(cluster, tekton, { controller, strategy: ConcurrencyStrategy.queue(), ...props });
  // The policy refuses runs for a moment, until the API server has loaded their schema.
  await eventually(async () => (await s.dryRun(unheld)).spec.status === PENDING);
  return s;
}

before(async () => {
  const beta = [
    '--feature-gates=MutatingAdmissionPolicy=true',
    '--runtime-config=admissionregistration.k8s.io/v1beta1=true',
  ];
  cluster = await startControlPlane({ apiOnly: true, apiServerFlags: beta });
  controller = await installController(cluster, { mutatingAdmissionPolicy: 'v1beta1' });
  tekton = await startTekton(cluster);
  running = await startController(cluster);
});
after(async () => {
  tekton?.stop();
  await running?.stop();
  await cluster?.stop();
});

test('runs that opt in are made Pending as they are created, and take turns', async () => {
  const s = await scene({ params: ['env'] });
  assert.deepEqual(
    s.applied.map(({ spec }) => spec),
    JSON.parse(JSON.stringify(s.objects.map(({ spec }) => spec))),
  );
  await s.run('a', unheld);
  await s.run('b', { ...unheld, apiVersion: 'tekton.dev/v1beta1' });
  await s.waits('b', 'a');
  await s.oneAtATime('a', 'b');
  assert.equal((await s.dryRun({ ...unheld, control: 'other' })).spec.status, undefined);
  assert.equal((await s.dryRun(unheld, TEKTON_USER)).spec.status, undefined);
  assert.equal((await s.dryRun({ spec: { status: 'Cancelled' } })).spec.status, 'Cancelled');
});

test('a selector holds and marks a run, even one without labels, but not one that its author holds', async () => {
  const s = await scene({ selector: {} });
  assert.equal((await s.run('kept', { control: '' })).metadata.labels?.[QUEUED_LABEL], undefined);
  assert.equal((await s.run('a', { ...unheld, control: '' })).metadata.labels[QUEUED_LABEL], 'true');
  await s.run('b', { ...unheld, control: '', labels: { app: 'web' } });
  await s.oneAtATime('a', 'b');
  assert.equal((await s.get('kept')).spec.status, PENDING);
});
