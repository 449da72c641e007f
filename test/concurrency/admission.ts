import assert from 'node:assert/strict';
import { App, Chart } from 'cdk8s';
import { ConcurrencyControl } from '../../constructs';
import { RECORD_ANNOTATION } from '../../lib/api/labels';
import type { Cluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import type { Tekton } from '../support/tekton';
import { openScene, runObject } from './scene';

/** A scene with the generated control `deploys`, once all its policies are in force. `covered` are its runs' labels. */
export async function guardedScene(cluster: Cluster, tekton: Tekton, props, covered = {}) {
  const scene = await openScene(cluster, tekton);
  const { namespace } = scene;
  const chart = new Chart(new App(), 'ci', { namespace });
  const control = new ConcurrencyControl(chart, 'deploys', props);
  const objects = chart.toJson();
  const applied = await cluster.apply(objects);
  const labels = { ...control.runLabels, ...covered };
  const dryRun = (options, as = '') => cluster.create(runObject(namespace, 'dry', options), { dryRun: true, as });

  // The guard is applied last. A run that is created cancelled passes every policy and takes no slot.
  await scene.run('probe', { control: '', labels, spec: { status: 'Cancelled' } });
  await eventually(() =>
    assert.rejects(
      scene.patch('probe', { metadata: { annotations: { [RECORD_ANNOTATION]: String(Math.random()) } } }),
      {
        code: 403,
      },
    ),
  );
  await scene.done('probe');
  return { ...scene, control, objects, applied, dryRun };
}
