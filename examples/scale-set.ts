// A runner scale set with Docker, whose image layers, tool cache and Go modules survive from job to job.
// It needs ARC's scale-set controller, and a Secret `github-app` in the namespace.
import { App, Chart, Duration, Size } from 'cdk8s';
import { Namespace, Secret } from 'cdk8s-plus-27';
import {
  ArcController,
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

const ci = new Chart(app, 'ci', { namespace: 'ci' });
new Namespace(ci, 'namespace', { metadata: { name: 'ci' } });

const pool = new CachePool(ci, 'builds', { controller, disk: DiskType.ebs(), size: Size.gibibytes(100) });

// runs-on: builder
new RunnerScaleSet(ci, 'builder', {
  // The version that the cluster runs. ARC deletes a scale set that was made for another minor version.
  arc: new ArcController({ version: '0.14.2' }),
  github: GitHub.organization('example-org', { credentials: Secret.fromSecretName(ci, 'github', 'github-app') }),
  scaling: Scaling.onAssignedJobs({ min: 1, max: 20 }),
  containerMode: ContainerMode.dockerSidecar({
    registryMirror: 'https://mirror.gcr.io',
    resources: { requests: { cpu: '2', memory: '4Gi' } },
  }),
  resources: { requests: { cpu: '1', memory: '2Gi' } },
  cache: { pool },
  gracefulStop: Duration.minutes(30),
});

app.synth();
