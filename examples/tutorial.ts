// The app of docs/tutorial.md: a pool on a local cluster, and a stand-in for a CI job that needs no GitHub account.
import { ApiObject, App, Chart, Size } from 'cdk8s';
import { Namespace } from 'cdk8s-plus-27';
import { CachePool, DiskType, WarmfleetController } from 'warmfleet';

const app = new App();
const controller = new WarmfleetController(new Chart(app, 'warmfleet'), 'controller');

const ci = new Chart(app, 'tutorial', { namespace: 'tutorial' });
new Namespace(ci, 'namespace', { metadata: { name: 'tutorial' } });

const pool = new CachePool(ci, 'builds', { controller, disk: DiskType.localPath(), size: Size.gibibytes(1) });

const script = `
if [ -e /cache/dependencies ]; then
  echo 'The dependencies are already here.'
else
  echo 'Downloading the dependencies.' && sleep 10 && touch /cache/dependencies
fi
echo 'Building.' && sleep 2`;

const pod = {
  restartPolicy: 'Never',
  containers: [
    {
      name: 'build',
      image: 'busybox:1.37',
      command: ['sh', '-ec', script],
      volumeMounts: [{ name: 'cache', mountPath: '/cache' }],
    },
  ],
  // Each pod gets a claim of its own, which Kubernetes deletes with the pod.
  volumes: [{ name: 'cache', ephemeral: { volumeClaimTemplate: pool.claimTemplate() } }],
};

// It is suspended, and serves only as the template for `kubectl create job --from=cronjob/build`.
new ApiObject(ci, 'build', {
  apiVersion: 'batch/v1',
  kind: 'CronJob',
  metadata: { name: 'build' },
  spec: { suspend: true, schedule: '@daily', jobTemplate: { spec: { template: { spec: pod } } } },
});

app.synth();
