// Tekton deployments to one environment run one at a time, in order. Other environments do not wait for them.
import { ApiObject, App, Chart, Duration } from 'cdk8s';
import { Namespace } from 'cdk8s-plus-27';
import { ConcurrencyControl, ConcurrencyStrategy, WarmfleetController } from 'warmfleet';

const app = new App();
const controller = new WarmfleetController(new Chart(app, 'warmfleet'), 'controller');

const cd = new Chart(app, 'cd', { namespace: 'cd' });
new Namespace(cd, 'namespace', { metadata: { name: 'cd' } });

const deploys = new ConcurrencyControl(cd, 'deploys', {
  controller,
  params: ['env'],
  strategy: ConcurrencyStrategy.queue({ maxWait: Duration.hours(2) }),
});

// `deploy` is a Pipeline of yours, and an EventListener of yours fills this template in.
new ApiObject(cd, 'on-release', {
  apiVersion: 'triggers.tekton.dev/v1beta1',
  kind: 'TriggerTemplate',
  metadata: { name: 'on-release' },
  spec: {
    params: [{ name: 'env' }, { name: 'version' }],
    resourcetemplates: [
      {
        apiVersion: 'tekton.dev/v1',
        kind: 'PipelineRun',
        metadata: { generateName: 'deploy-', labels: deploys.runLabels },
        spec: {
          pipelineRef: { name: 'deploy' },
          ...deploys.runSpec({ env: '$(tt.params.env)' }, { otherParams: { version: '$(tt.params.version)' } }),
        },
      },
    ],
  },
});

app.synth();
