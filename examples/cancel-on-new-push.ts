// A push cancels the Tekton run of the previous push to its branch, and builds in a workspace that is still warm.
import { ApiObject, App, Chart, Size } from 'cdk8s';
import { Namespace } from 'cdk8s-plus-27';
import { CachePool, ConcurrencyControl, ConcurrencyStrategy, DiskType, WarmfleetController } from 'warmfleet';

const app = new App();
const controller = new WarmfleetController(new Chart(app, 'warmfleet'), 'controller');

const ci = new Chart(app, 'ci', { namespace: 'ci' });
new Namespace(ci, 'namespace', { metadata: { name: 'ci' } });

const pool = new CachePool(ci, 'go', { controller, disk: DiskType.ebs(), size: Size.gibibytes(20) });

const perBranch = new ConcurrencyControl(ci, 'per-branch', {
  controller,
  params: ['repo', 'branch'],
  strategy: ConcurrencyStrategy.cancel(),
});

// Each repository and branch gets folders of its own. A new branch starts from a copy of main's.
const prepare = pool.prepareStep({
  workspace: 'cache',
  folders: ['build', 'modules'],
  repository: '$(params.repo)',
  branch: '$(params.branch)',
  defaultBranch: 'main',
});

const test = {
  name: 'test',
  image: 'golang:1.25',
  env: [
    { name: 'REPO', value: '$(params.repo)' },
    { name: 'BRANCH', value: '$(params.branch)' },
    { name: 'GOCACHE', value: '$(workspaces.cache.path)/build' },
    { name: 'GOMODCACHE', value: '$(workspaces.cache.path)/modules' },
  ],
  script: 'git clone --depth 1 --branch "$BRANCH" -- "$REPO" /tmp/source && cd /tmp/source && go test ./...',
};

// An EventListener of yours binds a push's repository and branch to this template.
new ApiObject(ci, 'on-push', {
  apiVersion: 'triggers.tekton.dev/v1beta1',
  kind: 'TriggerTemplate',
  metadata: { name: 'on-push' },
  spec: {
    params: [{ name: 'repo' }, { name: 'branch' }],
    resourcetemplates: [
      {
        apiVersion: 'tekton.dev/v1',
        kind: 'PipelineRun',
        metadata: { generateName: 'test-', labels: perBranch.runLabels },
        spec: {
          // It starts once the run that it replaces has stopped.
          ...perBranch.runSpec({ repo: '$(tt.params.repo)', branch: '$(tt.params.branch)' }),
          workspaces: [pool.workspace('cache')],
          pipelineSpec: {
            params: [{ name: 'repo' }, { name: 'branch' }],
            workspaces: [{ name: 'cache' }],
            tasks: [
              {
                name: 'test',
                workspaces: [{ name: 'cache' }],
                taskSpec: { workspaces: [{ name: 'cache' }], steps: [prepare, test] },
              },
            ],
          },
        },
      },
    ],
  },
});

app.synth();
