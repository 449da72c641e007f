// One Application through its whole life.
import { type App, Chart, Size } from 'cdk8s';
import { Secret } from 'cdk8s-plus-27';
import assert from 'node:assert/strict';
import { before } from 'node:test';
import { ArcController, ArgoCdApplication, CacheFolder, CachePool, ContainerMode, DiskType } from '../../constructs';
import { GitHub, RunnerScaleSet, RunnerSet, Scaling, WarmfleetController } from '../../constructs';
import { importNodeImage } from '../support/node-image';
import { arcVersion, startArc } from './support/arc';
import { startArgoCd } from './support/argo-cd';
import { HOSTPATH_DRIVER, startCsiDriver } from './support/csi';
import { aDiskIsInUse, disks, leftovers, noDiskIsLeft, patiently, step } from './support/lifecycle';
import { cluster } from './support/node';

const APPLY = ['apply', '--server-side', '--field-manager=argocd-controller', '-f'];
const KEPT = ['CustomResourceDefinition cachepools.warmfleet.dev', 'Namespace warmfleet'];
let argo, github, driver, added;

before(async () => {
  [argo, github, driver] = await Promise.all([startArgoCd(), startArc(), startCsiDriver()]);
  importNodeImage();
  await cluster.apply([
    { kind: 'Namespace', metadata: { name: 'ci' } },
    { kind: 'Secret', metadata: { name: 'github', namespace: 'ci' }, stringData: { github_token: 'mock' } },
  ]);
  added = await leftovers();
});

/** The app, with a scale set, and a RunnerSet whose idle runner holds a disk. */
const ci =
  ({ parameters = {}, pool = true, runners = true, installed = true, automated = true } = {}) =>
  (app: App) => {
    new ArgoCdApplication(new Chart(app, 'argocd'), 'ci', { repoUrl: argo.repoUrl, cascade: true, automated });
    const options = { concurrency: false };
    const controller = installed
      ? new WarmfleetController(new Chart(app, 'warmfleet'), 'controller', { ...options, replicas: 1 })
      : WarmfleetController.existing(options);
    const chart = new Chart(app, 'ci', { namespace: 'ci' });
    const disk = DiskType.custom({ provisioner: HOSTPATH_DRIVER, parameters });
    const builds = pool && new CachePool(chart, 'builds', { controller, disk, size: Size.gibibytes(1) });
    if (!runners) return;
    const common = {
      github: GitHub.organization('example-org', { credentials: Secret.fromSecretName(chart, 'github', 'github') }),
      containerMode: ContainerMode.none(),
      cache: builds ? { pool: builds, keep: [CacheFolder.NPM] } : undefined,
    };
    const arc = new ArcController({ version: arcVersion() });
    new RunnerScaleSet(chart, 'builder', { ...common, arc, scaling: Scaling.onAssignedJobs({ max: 2 }) });
    new RunnerSet(chart, 'idle', { ...common, scaling: Scaling.fixed(1) });
  };

const outOfSync = ({ resources }) =>
  resources.filter(({ status }) => status !== 'Synced').map(({ kind, name }) => `${kind} ${name}`);
const isSettled = (status) => assert.deepEqual([outOfSync(status), status.health.status], [[], 'Healthy']);
const sync = async (options, check = isSettled) => argo.synced('ci', await argo.commit(ci(options)), check);

step('one sync installs everything, and a job runs', async () => {
  const revision = await argo.commit(ci({ parameters: { tier: 'fast' } }));
  await cluster.kubectl([...APPLY, `${argo.manifests}/argocd.k8s.yaml`]);
  await argo.synced('ci', revision, isSettled);
  assert.equal((await github.run('builder', 'true')).result, 'Succeeded');
  await aDiskIsInUse();
});

step('a parameter that is removed from the disk leaves the StorageClass, and the disks stay', async () => {
  const [first] = await disks();
  await sync({});
  assert.equal((await cluster.get('StorageClass', 'ci-builds')).parameters, undefined);
  assert.ok((await disks()).includes(first));
});

step('a pool whose controller has fallen silent is not Healthy', async () => {
  const health = async () => {
    await argo.refresh('ci');
    return (await argo.application('ci')).status.resources.find(({ kind }) => kind === 'CachePool').health;
  };
  assert.equal((await health()).status, 'Healthy');
  // As if the controller had been gone for six minutes. It writes its next heartbeat within two.
  await patiently(async () => {
    const lastHeartbeatTime = new Date(Date.now() - 360_000).toISOString().replace(/\.\d+/, '');
    await cluster.patch('CachePool', 'ci-builds', { status: { lastHeartbeatTime } });
    assert.match((await health()).message, /^No warmfleet controller has reported since/);
  });
  await patiently(async () => assert.equal((await health()).status, 'Healthy'));
});

step('a pool is removed while an idle runner holds one of its disks', async () => {
  await aDiskIsInUse();
  await sync({ pool: false });
  await noDiskIsLeft(driver);
  assert.deepEqual(
    (await added()).filter((title) => title.includes('ci-builds')),
    [],
  );
});

step('a commit that removes the controller with its pool leaves the controller to delete the disks', async () => {
  await sync({});
  await aDiskIsInUse();
  await sync({ installed: false, pool: false, runners: false }, () => {});
  await noDiskIsLeft(driver);
  assert.ok(await cluster.get('Deployment', 'warmfleet/controller'));
  await sync({});
});

step(
  'the Application keeps itself up to date, and a cascade takes everything but the CRD and the namespace',
  async () => {
    await aDiskIsInUse();
    await sync({ automated: false });
    assert.equal((await argo.application('ci')).spec.syncPolicy.automated, undefined);
    await cluster.kubectl(['-n', 'argocd', 'delete', 'application', 'ci', '--timeout=5m']);
    await noDiskIsLeft(driver);
    await patiently(async () => assert.deepEqual(await added(), KEPT));
  },
);

step('after a sync that could not make the scale set, a cascade leaves nothing stuck', async () => {
  const refusal = { name: 'no-scale-sets' };
  const resourceRules = [
    { apiGroups: ['actions.github.com'], apiVersions: ['*'], operations: ['CREATE'], resources: ['*'] },
  ];
  // Argo CD's dry run must pass, as it does when the CRD is missing.
  const validations = [{ expression: 'request.dryRun' }];
  await cluster.apply([
    {
      kind: 'ValidatingAdmissionPolicy',
      metadata: refusal,
      spec: { matchConstraints: { resourceRules }, validations },
    },
    {
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata: refusal,
      spec: { policyName: refusal.name, validationActions: ['Deny'] },
    },
  ]);
  await argo.commit(ci());
  await cluster.kubectl([...APPLY, `${argo.manifests}/argocd.k8s.yaml`]);
  await patiently(async () =>
    assert.match((await argo.application('ci')).status.operationState.message, /no-scale-sets/),
  );
  assert.ok(await cluster.get('Role', 'ci/builder-gha-rs-manager'));
  await cluster.kubectl(['-n', 'argocd', 'delete', 'application', 'ci', '--wait=false']);
  // What `argocd app terminate-op` does. The deletion would otherwise wait for the sync's retries.
  const terminate = JSON.stringify({ status: { operationState: { phase: 'Terminating' } } });
  await cluster.kubectl(['-n', 'argocd', 'patch', 'application', 'ci', '--type=merge', `--patch=${terminate}`]);
  await patiently(async () =>
    assert.deepEqual(
      (await added()).filter((title) => !title.includes(refusal.name)),
      KEPT,
    ),
  );
});
