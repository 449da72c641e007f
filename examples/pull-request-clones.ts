// Pull requests run on a clone of what the main branch built, and nothing that they write reaches main.
// It needs ARC's scale-set controller, the CSI snapshot controller, and a Secret `github-app` in both namespaces.
import { App, Chart, Duration, Size } from 'cdk8s';
import { Namespace, Secret } from 'cdk8s-plus-27';
import {
  AfterJob,
  ArcController,
  CacheFolder,
  CachePool,
  ContainerMode,
  DiskType,
  GitHub,
  RunnerScaleSet,
  Scaling,
  WarmfleetController,
} from 'warmfleet';

const app = new App();
const controller = new WarmfleetController(new Chart(app, 'warmfleet'), 'controller', { concurrency: false });
const arc = new ArcController({ version: '0.14.2' });
const disks = { controller, disk: DiskType.ebs(), size: Size.gibibytes(100) };
const keep = [CacheFolder.DOCKER, CacheFolder.NPM];

function chartWithNamespace(name: string): Chart {
  const chart = new Chart(app, name, { namespace: name });
  new Namespace(chart, 'namespace', { metadata: { name } });
  return chart;
}

const githubFor = (chart: Chart, runnerGroup: string) =>
  GitHub.organization('example-org', {
    runnerGroup,
    credentials: Secret.fromSecretName(chart, 'github', 'github-app'),
  });

const main = chartWithNamespace('ci-main');
const trusted = new CachePool(main, 'builds', {
  ...disks,
  afterJob: AfterJob.REUSE_IF_PASSED,
  snapshots: { every: Duration.hours(1) },
});

// runs-on: main-builder
// A pull request can edit `runs-on`, so this is safe only with a runner group. In GitHub, limit the group `main` to
// selected workflows, such as example-org/api/.github/workflows/ci.yaml@refs/heads/main.
new RunnerScaleSet(main, 'main-builder', {
  arc,
  github: githubFor(main, 'main'),
  scaling: Scaling.onAssignedJobs({ min: 0, max: 4 }),
  containerMode: ContainerMode.dockerSidecar(),
  cache: { pool: trusted, keep },
  nodeSelector: { 'example.com/trust': 'reviewed' },
});

const pulls = chartWithNamespace('ci-pulls');
const clones = new CachePool(pulls, 'builds', { ...disks, cloneFrom: trusted, afterJob: AfterJob.DISCARD, spares: 2 });

// runs-on: pull-builder
// These jobs can read all that main's jobs left in their caches. Open the group only to repositories that may.
new RunnerScaleSet(pulls, 'pull-builder', {
  arc,
  github: githubFor(pulls, 'pull-requests'),
  scaling: Scaling.onAssignedJobs({ min: 0, max: 20 }),
  containerMode: ContainerMode.dockerSidecar(),
  cache: { pool: clones, keep },
  // A privileged dockerd can reach every disk on its node, so these jobs get nodes of their own.
  nodeSelector: { 'example.com/trust': 'none' },
});

app.synth();
