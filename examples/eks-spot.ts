// Runners on spot nodes from Karpenter. The pool keeps a few idle disks, and a burst starts from clones of a snapshot.
// It needs ARC's scale-set controller, the EKS add-ons aws-ebs-csi-driver and snapshot-controller, a NodePool `ci`, and
// a Secret `github-app` in the namespace.
import { App, Chart, Size } from 'cdk8s';
import { Namespace, Secret } from 'cdk8s-plus-27';
import { ArcController, CachePool, DiskType, GitHub, RunnerScaleSet, Scaling, WarmfleetController } from 'warmfleet';

const app = new App();
const controller = new WarmfleetController(new Chart(app, 'warmfleet'), 'controller', { concurrency: false });

const ci = new Chart(app, 'ci', { namespace: 'ci' });
new Namespace(ci, 'namespace', { metadata: { name: 'ci' } });

const pool = new CachePool(ci, 'builds', {
  controller,
  // Without that rate, a clone fetches each block from S3 when a job first reads it.
  disk: DiskType.ebs({ parameters: { volumeInitializationRate: '300' } }),
  size: Size.gibibytes(100),
  snapshots: {},
  // Enough for a usual hour. Without it the pool keeps a disk for each runner of its last peak.
  maxIdle: 4,
});

// runs-on: builder
new RunnerScaleSet(ci, 'builder', {
  arc: new ArcController({ version: '0.14.2' }),
  github: GitHub.organization('example-org', { credentials: Secret.fromSecretName(ci, 'github', 'github-app') }),
  // A region restores 16 disks at once at the pool's rate.
  scaling: Scaling.onAssignedJobs({ min: 0, max: 16 }),
  resources: { requests: { cpu: '3', memory: '8Gi' } },
  nodeSelector: { 'karpenter.sh/nodepool': 'ci' },
  tolerations: [{ key: 'example.com/ci', operator: 'Exists', effect: 'NoSchedule' }],
  preventEviction: true,
  cache: { pool },
});

app.synth();
