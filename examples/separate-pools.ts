// Pull requests and trusted branches get a pool and a namespace each, so that unreviewed code can neither read nor
// poison the caches that releases are built from.
import { App, Chart, Duration, Size } from 'cdk8s';
import { Namespace } from 'cdk8s-plus-27';
import {
  CacheFolder,
  CachePool,
  DiskType,
  GitHub,
  Placement,
  RunnerSet,
  Scaling,
  WarmfleetController,
} from 'warmfleet';

const app = new App();
const controller = new WarmfleetController(new Chart(app, 'warmfleet'), 'controller');

function chartWithNamespace(name: string): Chart {
  const chart = new Chart(app, name, { namespace: name });
  new Namespace(chart, 'namespace', { metadata: { name } });
  return chart;
}

const disks = { controller, disk: DiskType.ebs(), size: Size.gibibytes(100), placement: Placement.WARMEST_FIRST };
const keep = [CacheFolder.DOCKER, CacheFolder.TOOLS, CacheFolder.NPM];

// runs-on: [self-hosted, pull-request]
const untrusted = chartWithNamespace('ci-pull-requests');
new RunnerSet(untrusted, 'pull-request', {
  github: GitHub.organization('example-org'),
  scaling: Scaling.onQueuedRuns({ repositories: ['api'], min: 0, max: 20 }),
  cache: { pool: new CachePool(untrusted, 'cache', { ...disks, maxAge: Duration.days(7) }), keep },
  // A privileged dockerd can reach every disk on its node, so these jobs get nodes of their own.
  nodeSelector: { 'example.com/trust': 'none' },
});

// runs-on: [self-hosted, release]
// A pull request can edit `runs-on`. In GitHub, limit this runner group to workflows at refs/heads/main.
const trusted = chartWithNamespace('ci-trusted');
new RunnerSet(trusted, 'release', {
  github: GitHub.organization('example-org', { runnerGroup: 'trusted' }),
  scaling: Scaling.onQueuedRuns({ repositories: ['api'], min: 0, max: 4 }),
  cache: { pool: new CachePool(trusted, 'cache', disks), keep },
  nodeSelector: { 'example.com/trust': 'reviewed' },
});

app.synth();
