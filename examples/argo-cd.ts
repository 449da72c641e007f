// A whole CI cluster for Argo CD: ARC from its Helm chart, warmfleet, and a scale set with warm caches.
// Commit manifests/, apply manifests/argocd.k8s.yaml once as docs/gitops.md says, and create the Secret ci/github-app.
import { App, Chart, Size } from 'cdk8s';
import { Namespace, Secret } from 'cdk8s-plus-27';
import {
  ArcController,
  ArgoCdApplication,
  CachePool,
  DiskType,
  GitHub,
  RunnerScaleSet,
  Scaling,
  WarmfleetController,
} from 'warmfleet';

const app = new App();
const arc = new ArcController({ version: '0.14.2' });

const argocd = new Chart(app, 'argocd');
new ArgoCdApplication(argocd, 'ci', { repoUrl: 'https://github.com/example-org/gitops.git', path: 'manifests' });
arc.argoCdApplication(argocd, 'arc');

const controller = new WarmfleetController(new Chart(app, 'warmfleet'), 'controller', { concurrency: false });

const ci = new Chart(app, 'ci', { namespace: 'ci' });
new Namespace(ci, 'namespace', { metadata: { name: 'ci' } });

const pool = new CachePool(ci, 'builds', { controller, disk: DiskType.ebs(), size: Size.gibibytes(100) });

// runs-on: builder
new RunnerScaleSet(ci, 'builder', {
  arc,
  github: GitHub.organization('example-org', { credentials: Secret.fromSecretName(ci, 'github', 'github-app') }),
  scaling: Scaling.onAssignedJobs({ max: 20 }),
  cache: { pool },
});

app.synth();
