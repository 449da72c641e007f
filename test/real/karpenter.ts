// WARMEST_FIRST beside the real Karpenter, on its kwok provider: the nodes are only objects, and no pod runs.
import assert from 'node:assert/strict';
import { openSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { cluster, eventAbout, provisioner, reaches, readyPool, useCluster } from '../pools/harness';
import { eventually } from '../support/eventually';
import { heartbeat, jobPod, report, scheduledJob } from '../support/pools';
import { launch } from '../support/processes';
import { ZONE } from '../support/provisioner';
import { program, source } from './support/programs';

const NODE_POOL = 'karpenter.sh/nodepool';
const patiently = (check) => eventually(check, { within: 300_000, every: 500 });
const karpentersNodes = () => cluster.list('Node', '', { labelSelector: NODE_POOL });

/** Each node has four CPUs, and so room for one job. */
function nodePoolIn(...zones: string[]) {
  const requirements = [
    { key: ZONE, operator: 'In', values: zones.map((zone) => `test-zone-${zone}`) },
    { key: 'node.kubernetes.io/instance-type', operator: 'In', values: ['c-4x-amd64-linux'] },
  ];
  const nodeClassRef = { group: 'karpenter.kwok.sh', kind: 'KWOKNodeClass', name: 'ci' };
  const disruption = { consolidationPolicy: 'WhenEmpty', consolidateAfter: '0s', budgets: [{ nodes: '100%' }] };
  const spec = { template: { spec: { requirements, nodeClassRef } }, disruption };
  return { apiVersion: 'karpenter.sh/v1', kind: 'NodePool', metadata: { name: 'ci' }, spec };
}

const applyWithKubectl = (object) => cluster.kubectl(['apply', '--filename=-'], JSON.stringify(object));

async function startKarpenter() {
  const folder = source('karpenter', 'kwok/charts/crds');
  await cluster.apply(readdirSync(folder).map((file) => parse(readFileSync(join(folder, file), 'utf8'))));
  await applyWithKubectl({ apiVersion: 'karpenter.kwok.sh/v1alpha1', kind: 'KWOKNodeClass', metadata: { name: 'ci' } });
  await applyWithKubectl(nodePoolIn('a', 'b', 'c'));
  const log = openSync(join(cluster.folder, 'karpenter.log'), 'a');
  const flags = ['--disable-leader-election', '--metrics-port=0', '--health-probe-port=0'];
  launch(program('karpenter-kwok'), flags, { env: { KUBECONFIG: cluster.kubeconfig }, stdio: ['ignore', log, log] });

  // What a kubelet and the node lifecycle controller would do.
  await cluster.watch('Node', ({ metadata: { name, resourceVersion }, spec: { taints = [] }, status }, type) => {
    const others = taints.filter(({ key }) => key !== 'node.kubernetes.io/not-ready');
    if (type === 'DELETED') return;
    if (!status.conditions) heartbeat(cluster, name).catch(() => {});
    else if (others.length < taints.length)
      cluster.patch('Node', name, { metadata: { resourceVersion }, spec: { taints: others } }).catch(() => {});
  });
}

useCluster({ prepare: startKarpenter });

async function runner(pool: string, zone = '', more = {}) {
  const spec = {
    containers: [{ name: 'runner', image: 'warmfleet.test/job', resources: { requests: { cpu: '3' } } }],
    nodeSelector: { [NODE_POOL]: 'ci', ...(zone && { [ZONE]: `test-zone-${zone}` }) },
    ...more,
  };
  const { metadata } = await cluster.create(jobPod(pool, { gated: true, spec }));
  const key = `${pool}/${metadata.name}`;
  await patiently(async () => (await cluster.get('Pod', key)).spec.nodeName ?? false);
  await report(cluster, key);
  return { name: metadata.name, ...(await scheduledJob(cluster, key)) };
}

async function endAll(jobs, nodesLeft = 0) {
  for (const job of jobs) await job.end().then(() => reaches(job.volume, 'Available'));
  await patiently(async () => (await karpentersNodes()).length === nodesLeft);
}

test('in the morning every runner is warm, although the only node left is full and in one of three zones', async () => {
  await readyPool('morning', { placement: 'WarmestFirst' });
  const [nightly, ...evening] = await Promise.all('aaabbcc'.split('').map((zone) => runner('morning', zone)));
  await endAll(evening, 1);
  const morning = await Promise.all(evening.map(() => runner('morning')));
  const disksOf = (jobs) => new Set(jobs.map(({ volume }) => volume));
  assert.deepEqual([disksOf(morning), provisioner.made('morning').length], [disksOf(evening), 7]);
  await endAll([nightly, ...morning]);
});

test('a runner whose disk is in a zone that gets no node gives it up, and runs in another', async () => {
  await readyPool('closed', { placement: 'WarmestFirst', scheduleTimeout: '15s' });
  const first = await runner('closed', 'c');
  await endAll([first]);
  await applyWithKubectl(nodePoolIn('a', 'b'));
  const second = await runner('closed');
  assert.match(await eventAbout(second.name, 'DiskGivenUp'), new RegExp(first.volume));
});

test('a runner that was steered to a node which is now gone still gets a new one', async () => {
  await readyPool('steered', { placement: 'WarmestFirst' });
  const preference = { matchFields: [{ key: 'metadata.name', operator: 'In', values: ['gone'] }] };
  const affinity = { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] } };
  assert.match((await runner('steered', '', { affinity })).node, /^kwok-/);
});
