// What ARC and Tekton create around a claim. The StatefulSet controller that acts on it is the real one.
import { claimTemplate, scheduledJob } from '../support/pools';
import { cluster } from './harness';

function statefulSet(pool: string, name: string, labels, { template = claimTemplate(pool), spec = {} } = {}) {
  return cluster.create({
    kind: 'StatefulSet',
    metadata: { name, namespace: pool },
    spec: {
      serviceName: 'runners',
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: { terminationGracePeriodSeconds: 0, containers: [{ name: 'job', image: 'warmfleet.test/job' }], ...spec },
      },
      volumeClaimTemplates: [{ ...template, metadata: { ...template.metadata, name: 'cache' } }],
    },
  });
}

export const RUNNER_LABELS = { 'runnerset-name': 'builder', 'runner-template-hash': 'abc' };

/** One runner of a hand-written RunnerSet, whose claim template has no label of ours. */
export async function addRunner(
  pool: string,
  name: string,
  { className = pool, spec = {}, labels = RUNNER_LABELS } = {},
) {
  await statefulSet(pool, name, labels, { template: { ...claimTemplate(className), metadata: undefined }, spec });
  const claim = `${pool}/cache-${name}-0`;
  return {
    claim,
    scheduled: () => scheduledJob(cluster, `${pool}/${name}-0`, claim),
    end: () => cluster.delete('StatefulSet', `${pool}/${name}`),
  };
}

export const addRun = (namespace: string, name: string) =>
  cluster.create({ kind: 'PipelineRun', metadata: { name, namespace }, spec: { pipelineRef: { name: 'build' } } });

export const finishRun = (key: string, status = 'True') =>
  cluster.patch('PipelineRun', key, { status: { conditions: [{ type: 'Succeeded', status }] } });

/** A workspace's claim when `coschedule` is `workspaces` or `disabled`. */
export function addWorkspace(run, name: string, labels = undefined) {
  const { name: runName, namespace, uid } = run.metadata;
  const { metadata, spec } = claimTemplate(namespace);
  const ownerReferences = [{ apiVersion: 'tekton.dev/v1', kind: 'PipelineRun', name: runName, uid, controller: true }];
  return cluster.create({
    kind: 'PersistentVolumeClaim',
    metadata: { name, namespace, labels: labels ?? metadata.labels, ownerReferences },
    spec,
  });
}

/** When `coschedule` is `pipelineruns`, the affinity assistant's StatefulSet makes the claim, with no owner. */
export async function addAssistant(pool: string, run: string) {
  const name = `affinity-assistant-${run}`;
  await statefulSet(pool, name, { 'tekton.dev/pipelineRun': run, 'app.kubernetes.io/component': 'affinity-assistant' });
  const job = await scheduledJob(cluster, `${pool}/${name}-0`, `${pool}/cache-${name}-0`);
  return { ...job, end: () => cluster.delete('StatefulSet', `${pool}/${name}`) };
}
