import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isDone } from '../support/tekton';
import { startCsiDriver } from './support/csi';
import { addPool, chartFor, deploy, startWarmfleet } from './support/fleet';
import { patiently } from './support/lifecycle';
import { cluster } from './support/node';
import { startRealTekton, STEP_IMAGE } from './support/tekton';

test("the real Tekton runs the step that prepares a workspace, and the second run's user finds the first's file", async () => {
  await Promise.all([startRealTekton(), startCsiDriver()]);
  await startWarmfleet();
  const chart = chartFor('workspace');
  const pool = addPool(chart);
  const script = '#!/bin/sh -e\ncd $(workspaces.cache.path)/go; ls; touch built';
  const steps = [
    pool.prepareStep({ workspace: 'cache', image: STEP_IMAGE, folders: ['go'], runAsUser: 1001 }),
    { name: 'build', image: STEP_IMAGE, script, securityContext: { runAsUser: 1001 } },
  ];
  const workspaces = [{ name: 'cache' }];
  const pipelineSpec = { workspaces, tasks: [{ name: 'build', workspaces, taskSpec: { workspaces, steps } }] };
  const spec = { pipelineSpec, workspaces: [pool.workspace('cache')] };
  await deploy(chart);

  async function logsOf(name: string) {
    await cluster.create({ kind: 'PipelineRun', metadata: { name, namespace: 'workspace' }, spec });
    await patiently(async () => isDone(await cluster.get('PipelineRun', `workspace/${name}`)));
    const { conditions } = (await cluster.get('PipelineRun', `workspace/${name}`)).status;
    assert.equal(conditions[0].status, 'True', conditions[0].message);
    const logOf = (step) =>
      cluster.kubectl(['logs', '-n', 'workspace', `${name}-build-pod`, '-c', `step-${step.name}`]);
    return (await Promise.all(steps.map(logOf))).join('');
  }
  assert.equal(await logsOf('first'), 'warmfleet: cold cache disk, job 1 on it: go empty\n');
  await patiently(async () => (await cluster.list('PersistentVolume'))[0].status.phase === 'Available');
  assert.match(await logsOf('second'), /^warmfleet: warm cache disk, job 2 on it: go \S+\nbuilt\n$/);
});
