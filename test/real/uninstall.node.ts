import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { App, Chart, Size } from 'cdk8s';
import { Namespace, Secret } from 'cdk8s-plus-27';
import { ArcController, CacheFolder, CachePool, ContainerMode, DiskType, GitHub } from '../../constructs';
import { RunnerDeployment, RunnerScaleSet, RunnerSet, Scaling, WarmfleetController } from '../../constructs';
import { blocksOf } from '../docs/pages';
import { run } from '../package/tarball';
import { eventually } from '../support/eventually';
import { importNodeImage } from '../support/node-image';
import { scratchFolder } from '../support/processes';
import { arcVersion, startArc } from './support/arc';
import { HOSTPATH_DRIVER, startCsiDriver } from './support/csi';
import { leftovers, noDiskIsLeft, patiently } from './support/lifecycle';
import { cluster } from './support/node';

const KINDS = ['set', 'deployment', 'scale-set'];

/** Like the README's example, with every kind of runner. Each has one to spare. */
function synthesize(outdir: string) {
  const app = new App({ outdir });
  const controller = new WarmfleetController(new Chart(app, 'warmfleet'), 'controller');
  const ci = new Chart(app, 'ci', { namespace: 'ci' });
  new Namespace(ci, 'namespace', { metadata: { name: 'ci' } });
  const disk = DiskType.custom({ provisioner: HOSTPATH_DRIVER });
  const pool = new CachePool(ci, 'builds', { controller, disk, size: Size.gibibytes(1) });
  const common = {
    github: GitHub.organization('example-org', { credentials: Secret.fromSecretName(ci, 'github', 'github') }),
    containerMode: ContainerMode.none(),
    cache: { pool, keep: [CacheFolder.NPM] },
  };
  new RunnerSet(ci, 'set', { ...common, scaling: Scaling.onQueuedRuns({ repositories: ['api'], min: 2, max: 2 }) });
  new RunnerDeployment(ci, 'deployment', { ...common, scaling: Scaling.fixed(2) });
  const arc = new ArcController({ version: arcVersion() });
  new RunnerScaleSet(ci, 'scale-set', { ...common, arc, scaling: Scaling.onAssignedJobs({ min: 1, max: 2 }) });
  app.synth();
}

test("the manual's uninstall lets running jobs finish, does not wait for idle runners, and leaves nothing", async () => {
  const [github, driver] = await Promise.all([startArc(), startCsiDriver()]);
  importNodeImage();
  const added = await leftovers();
  const folder = scratchFolder();
  synthesize(`${folder}/manifests`);
  const follow = (page: string, words: string) =>
    run(folder, 'sh', ['-ec', blocksOf(page, 'sh').find(({ code }) => code.includes(words)).code], {
      KUBECACHEDIR: `${folder}/cache`,
    });
  await cluster.apply([
    { kind: 'Namespace', metadata: { name: 'ci' } },
    { kind: 'Secret', metadata: { name: 'github', namespace: 'ci' }, stringData: { github_token: 'mock' } },
  ]);
  await follow('README.md', 'kubectl apply');
  await eventually(() => github.runners.size === 5, { within: 300_000 });

  // Longer than ARC and the kubelet let a deleted pod live.
  const jobs = KINDS.map((label) => github.queue(label, 'sleep 90'));
  await eventually(() => jobs.every(({ state }) => state === 'in_progress'), { within: 300_000 });
  await sleep(5000);
  await follow('docs/installing.md', 'kubectl delete cachepool');
  assert.deepEqual(
    jobs.map(({ result }) => result),
    ['Succeeded', 'Succeeded', 'Succeeded'],
  );
  await noDiskIsLeft(driver);
  await patiently(async () => assert.deepEqual(await added(), []));
});
