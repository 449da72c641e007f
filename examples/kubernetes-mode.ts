// A runner scale set with nothing privileged: each job names a `container:`, which runs as a pod of its own.
// It needs ARC's scale-set controller, and a Secret `github-app` in the namespace.
import { App, Chart, Size } from 'cdk8s';
import { Namespace, Secret } from 'cdk8s-plus-27';
import { ArcController, ContainerMode, GitHub, RunnerScaleSet, Scaling } from 'warmfleet';

const app = new App();

// These runners can read every Secret in their namespace, so they get one to themselves.
const jobs = new Chart(app, 'jobs', { namespace: 'ci-jobs' });
new Namespace(jobs, 'namespace', {
  metadata: { name: 'ci-jobs', labels: { 'pod-security.kubernetes.io/enforce': 'baseline' } },
});

// runs-on: containers
new RunnerScaleSet(jobs, 'containers', {
  arc: new ArcController({ version: '0.14.2' }),
  github: GitHub.repository('example-org/api', { credentials: Secret.fromSecretName(jobs, 'github', 'github-app') }),
  scaling: Scaling.onAssignedJobs({ max: 10 }),
  containerMode: ContainerMode.kubernetes({ storageClassName: 'gp3', size: Size.gibibytes(20) }),
});

app.synth();
