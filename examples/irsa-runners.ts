// An autoscaled RunnerDeployment whose jobs assume an AWS role through IRSA, with spare runners in office hours.
// It needs ARC's legacy controller, with its webhook server switched on.
import { App, Chart, Duration } from 'cdk8s';
import { Namespace } from 'cdk8s-plus-27';
import { CloudIdentity, ContainerMode, GitHub, RunnerDeployment, Scaling } from 'warmfleet';

const app = new App();
const ci = new Chart(app, 'ci', { namespace: 'ci' });
new Namespace(ci, 'namespace', { metadata: { name: 'ci' } });

// runs-on: [self-hosted, deployer]
new RunnerDeployment(ci, 'deployer', {
  github: GitHub.repository('example-org/infrastructure'),
  scaling: Scaling.onWebhook({
    max: 10,
    schedule: [{ min: 2, start: new Date('2026-01-05T08:00Z'), end: new Date('2026-01-05T18:00Z'), repeat: 'Daily' }],
  }),
  containerMode: ContainerMode.none(),
  // The role must trust system:serviceaccount:ci:deployer-runner.
  identity: CloudIdentity.aws('arn:aws:iam::111122223333:role/deployer'),
  // The token is then readable by this group, and not by every user in the pod.
  securityContext: { fsGroup: 1001 },
  env: { AWS_REGION: 'eu-west-1' },
  gracefulStop: Duration.minutes(15),
});

app.synth();
