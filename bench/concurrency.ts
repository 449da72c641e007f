// How soon a queued run starts after its predecessor ends, against a script that does nothing but make that patch.
import { EventEmitter, once } from 'node:events';
import { RECORD_ANNOTATION, RUN_NAME_LABEL, RUN_UID_LABEL, TASK_RUN_LABEL } from '../lib/api/labels';
import { ONE_TASK, QUEUE, runObject } from '../test/concurrency/scene';
import { startControlPlane } from '../test/support/control-plane';
import { installController, startController } from '../test/support/controller';
import { eventually } from '../test/support/eventually';
import { isDone } from '../test/support/tekton';
import { installCrds, TEKTON_KINDS } from '../test/support/upstream-crds';
import { median, percentile, report, sizeOf } from './report';

const [GROUPS, WAITING, ROUNDS] = [sizeOf('GROUPS', 100), sizeOf('WAITING', 10), sizeOf('ROUNDS', 3)];
const upTo = (count: number) => Array.from({ length: count }, (_, at) => at);
const nameOf = (group: number, turn: number) => `run-${group}-${turn}`;

/** Only a cancelled run makes the controller ask for its pods before it frees the slot. */
const ENDINGS = ['Succeeded', 'Failed', 'Cancelled'];

async function main() {
  const cluster = await startControlPlane({ apiOnly: true });
  await installCrds(cluster, TEKTON_KINDS);
  await installController(cluster, { admissionPolicies: false });
  await cluster.apply(['ours', 'bare'].map((name) => ({ kind: 'Namespace', metadata: { name } })));
  await cluster.apply([{ kind: 'ConcurrencyControl', metadata: { name: 'deploys', namespace: 'ours' }, spec: QUEUE }]);
  const controller = await startController(cluster);

  const seen = new EventEmitter();
  const recorded = new Set();
  const stopWatching = await cluster.watch('PipelineRun', (run) => {
    const { namespace, name, annotations } = run.metadata;
    if (annotations?.[RECORD_ANNOTATION]) recorded.add(name);
    seen.emit(`${namespace}/${name} ${isDone(run) ? 'ended' : (run.spec.status ?? 'started')}`, performance.now());
    // The bare script. It even shares this watch, and so hears of an end before the controller can.
    if (namespace !== 'bare' || !isDone(run)) return;
    const next = name.replace(/\d+$/, (turn) => Number(turn) + 1);
    void cluster.patch('PipelineRun', `bare/${next}`, { spec: { status: null } });
  });

  for (const turn of upTo(WAITING + 1)) {
    for (const group of upTo(GROUPS)) {
      const options = { params: { env: `env-${group}` }, pending: turn > 0 };
      await cluster.create(runObject('ours', nameOf(group, turn), options));
      if (turn <= ROUNDS) await cluster.create(runObject('bare', nameOf(group, turn), { ...options, control: '' }));
    }
  }
  await eventually(() => recorded.size === GROUPS * (WAITING + 1), { within: 600_000 });

  async function handOver(namespace: string, group: number, turn: number, reason: string) {
    const name = nameOf(group, turn);
    const { uid } = (await cluster.get('PipelineRun', `${namespace}/${name}`)).metadata;
    const metadata = {
      name: `${name}-pod`,
      namespace,
      labels: { [RUN_NAME_LABEL]: name, [RUN_UID_LABEL]: uid, [TASK_RUN_LABEL]: name },
    };
    await cluster.create({
      kind: 'Pod',
      metadata,
      spec: { containers: [{ name: 'step', image: 'tools.invalid/step' }] },
    });
    await cluster.patch('Pod', `${namespace}/${name}-pod`, {
      status: { phase: reason === 'Succeeded' ? reason : 'Failed' },
    });
    const times = [`${name} ended`, `${nameOf(group, turn + 1)} started`].map((what) =>
      once(seen, `${namespace}/${what}`),
    );
    const conditions = [{ type: 'Succeeded', status: reason === 'Succeeded' ? 'True' : 'False', reason }];
    const status = { conditions, childReferences: [{ name }], pipelineSpec: ONE_TASK };
    await cluster.patch('PipelineRun', `${namespace}/${name}`, { status });
    const [[ended], [started]] = await Promise.all(times);
    return started - ended;
  }

  const samples = [];
  for (const turn of upTo(ROUNDS)) {
    for (const group of upTo(GROUPS)) {
      const reason = ENDINGS[(group + turn) % ENDINGS.length];
      const ours = await handOver('ours', group, turn, reason);
      samples.push({ reason, ours, bare: await handOver('bare', group, turn, reason) });
    }
  }

  const show = (times: number[]) => `${median(times).toFixed(1)} ms (p95 ${percentile(times, 0.95).toFixed(1)})`;
  for (const reason of ENDINGS) {
    const [ours, bare] = ['ours', 'bare'].map((who) =>
      samples.flatMap((each) => (each.reason === reason ? each[who] : [])),
    );
    const ratio = median(ours) / median(bare);
    const measure = `${reason} run to its successor's start, ${GROUPS * WAITING} waiting in ${GROUPS} groups`;
    report({ measure, ours: show(ours), baseline: show(bare), ratio, target: 'at most 2', met: ratio <= 2 });
  }
  const writes = new Map<string, number>();
  for (const { verb, objectRef } of cluster.audit()) {
    if (verb === 'patch' && objectRef.resource === 'pipelineruns')
      writes.set(objectRef.name, 1 + (writes.get(objectRef.name) ?? 0));
  }
  const most = Math.max(...writes.values());
  report({ measure: 'Writes to one run, at most', ours: String(most), target: 'at most 3', met: most <= 3 });

  stopWatching();
  await controller.stop();
  await cluster.stop();
}

void main();
