// The app of docs/tutorial.md: a pool on a local cluster, and jobs of two repositories that need no GitHub account.
import { ApiObject, App, Chart, Size } from 'cdk8s';
import { Namespace } from 'cdk8s-plus-27';
import { CacheFolder, CachePool, DiskType, Placement, WarmfleetController } from 'warmfleet';

const app = new App();
const controller = new WarmfleetController(new Chart(app, 'warmfleet'), 'controller');

const ci = new Chart(app, 'tutorial', { namespace: 'tutorial' });
new Namespace(ci, 'namespace', { metadata: { name: 'tutorial' } });

const pool = new CachePool(ci, 'builds', {
  controller,
  disk: DiskType.localPath(),
  size: Size.gibibytes(1),
  placement: Placement.WARMEST_FIRST,
  // A local-path disk is as full as the machine's.
  emptyAbovePercent: 99,
});

// What GitHub's runner does with a push to main: it calls one hook, runs the job, logs the result and calls the other.
const script = `
cd /home/runner && mkdir -p _diag
export GITHUB_EVENT_NAME=push GITHUB_REF=refs/heads/main GITHUB_EVENT_PATH=event.json GITHUB_SERVER_URL=https://github.com
echo '{"repository": {"default_branch": "main"}}' > event.json
sh "$ACTIONS_RUNNER_HOOK_JOB_STARTED"
if [ -e /cache/npm/dependencies ]; then
  echo 'The dependencies are already here.'
else
  echo 'Downloading the dependencies.' && head -c 20000000 /dev/urandom > /cache/npm/dependencies
fi
echo "[now INFO StepsRunner] Current state: job state = 'Succeeded'" > _diag/Worker_1.log
sh "$ACTIONS_RUNNER_HOOK_JOB_COMPLETED"`;

for (const [name, id] of Object.entries({ api: '101', web: '102' })) {
  const runner = {
    name: 'runner',
    image: 'ghcr.io/actions/actions-runner:latest',
    imagePullPolicy: 'IfNotPresent',
    command: ['sh', '-ec', script],
    securityContext: { runAsUser: 1001 },
    env: [
      { name: 'GITHUB_REPOSITORY', value: `example-org/${name}` },
      { name: 'GITHUB_REPOSITORY_ID', value: id },
    ],
  };
  // These are a scale set's Helm values. Only their pod is used, with the cache that the pool adds to it.
  const values = {
    githubConfigUrl: `https://github.com/example-org/${name}`,
    githubConfigSecret: 'github-app',
    template: { spec: { restartPolicy: 'Never', containers: [runner] } },
  };
  const { template } = pool.addToHelmValues(values, { keep: [CacheFolder.NPM] });

  // It is suspended, and serves only as the template for `kubectl create job --from=cronjob/NAME`.
  new ApiObject(ci, name, {
    apiVersion: 'batch/v1',
    kind: 'CronJob',
    metadata: { name },
    spec: { suspend: true, schedule: '@daily', jobTemplate: { spec: { template } } },
  });
}

app.synth();
