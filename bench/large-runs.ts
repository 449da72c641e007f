// The controller's peak memory as it lists many large finished PipelineRuns, against itself with none. Linux only.
import { startControlPlane } from '../test/support/control-plane';
import { installController, startController } from '../test/support/controller';
import { eventually } from '../test/support/eventually';
import { installCrds, TEKTON_KINDS } from '../test/support/upstream-crds';
import { peakMebibytes, report, sizeOf } from './report';

const [RUNS, KILOBYTES] = [sizeOf('RUNS', 500), sizeOf('KILOBYTES', 160)];

/** Half of a run: Tekton copies the Pipeline into the status. */
function largePipeline() {
  const tasks = [];
  while (JSON.stringify(tasks).length < KILOBYTES * 512) {
    const name = `task-${tasks.length}`;
    const script = `echo "building ${name} into $(workspaces.source.path)"\n`.repeat(15);
    const steps = ['build', 'test'].map((step) => ({ name: step, image: `tools.invalid/${name}`, script }));
    const params = ['a', 'b', 'c', 'd'].map((param) => ({ name: param, value: `$(params.${name}-${param})` }));
    tasks.push({ name, params, taskSpec: { steps } });
  }
  return { tasks };
}

async function main() {
  const cluster = await startControlPlane({ apiOnly: true });
  await installCrds(cluster, TEKTON_KINDS);
  await installController(cluster);

  /** It lists the runs twice: as it starts, and as it takes the Lease. It reports on a control only after both. */
  async function peak(control: string) {
    const controller = await startController(cluster);
    await cluster.create({
      kind: 'ConcurrencyControl',
      metadata: { name: control, namespace: 'default' },
      spec: { selector: {} },
    });
    await eventually(async () => (await cluster.get('ConcurrencyControl', `default/${control}`)).status !== undefined, {
      within: 600_000,
    });
    const mebibytes = peakMebibytes(controller.child.pid);
    await controller.stop();
    return mebibytes;
  }

  const without = await peak('first');
  const pipelineSpec = largePipeline();
  const status = { conditions: [{ type: 'Succeeded', status: 'True', reason: 'Succeeded' }], pipelineSpec };
  for (let serial = 0; serial < RUNS; serial++) {
    // One character outside Latin-1 doubles the size of the string that holds its page.
    const metadata = { name: `run-${serial}`, namespace: 'default', annotations: { title: 'Don’t crash' } };
    await cluster.create({ kind: 'PipelineRun', metadata, spec: { pipelineSpec } });
    await cluster.patch('PipelineRun', `default/${metadata.name}`, { status });
  }
  const ours = await peak('second');
  report({
    measure: `Peak resident memory with ${RUNS} finished runs of ${KILOBYTES} KB, against none`,
    ours: `${ours.toFixed(0)} MiB`,
    baseline: `${without.toFixed(0)} MiB`,
    ratio: ours / without,
    target: 'at most 160 MiB',
    met: ours <= 160,
  });
  await cluster.stop();
}

void main();
