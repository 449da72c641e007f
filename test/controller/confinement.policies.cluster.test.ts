import { Chart, Size } from 'cdk8s';
import { Namespace } from 'cdk8s-plus-27';
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { CachePool, DiskType, WarmfleetController } from '../../constructs';
import { POOL_LABEL } from '../../lib/api/labels';
import { remove } from '../gitops/argo-cd';
import { manifestsOf } from '../gitops/examples';
import { pathOf } from '../support/cluster';
import { type ControlPlane, startControlPlane } from '../support/control-plane';
import { installController, startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { addZones, claimTemplate, report, startJob, stopContainers } from '../support/pools';
import { DRIVER, startProvisioner } from '../support/provisioner';

const AS_CONTROLLER = { as: 'system:serviceaccount:warmfleet:controller' };
const DESTROY = { spec: { persistentVolumeReclaimPolicy: 'Delete' } };
const refused = (request) => assert.rejects(request, { code: 403, message: /The warmfleet controller may/ });
let cluster: ControlPlane;

const poolManifests = (name: string) =>
  manifestsOf((app) => {
    const chart = new Chart(app, name, { namespace: name });
    new Namespace(chart, 'namespace', { metadata: { name } });
    const controller = WarmfleetController.existing();
    const disk = DiskType.custom({ provisioner: DRIVER });
    new CachePool(chart, 'pool', { name, controller, disk, size: Size.gibibytes(1) });
  });

const addVolume = (name: string, storageClassName?: string, claimedFrom?: string) =>
  cluster.create({
    kind: 'PersistentVolume',
    metadata: { name },
    spec: {
      storageClassName,
      claimRef: claimedFrom && { namespace: claimedFrom, name },
      accessModes: ['ReadWriteMany'],
      capacity: { storage: '1Gi' },
      csi: { driver: 'other.test', volumeHandle: name },
    },
  });
const patchVolume = (name: string, patch) => cluster.patch('PersistentVolume', name, patch, AS_CONTROLLER);
const claim = (name: string, storageClassName: string, metadata = {}) => ({
  kind: 'PersistentVolumeClaim',
  metadata: { name, namespace: 'main', ...metadata },
  spec: claimTemplate(storageClassName).spec,
});

before(async () => {
  cluster = await startControlPlane();
  await Promise.all([installController(cluster), addZones(cluster, ['a'])]);
  const ungranted = poolManifests('by-hand').filter(({ kind }) => !kind.startsWith('ClusterRole'));
  await cluster.apply([...poolManifests('main'), ...poolManifests('pulls'), ...ungranted]);
  await cluster.create({ kind: 'StorageClass', metadata: { name: 'fast' }, provisioner: 'other.test' });
  await addVolume('beside-the-runners', 'fast', 'main');
  await cluster.create(claim('scratch', 'fast', { labels: { 'runnerset-name': 'builder' } }));
  await addVolume('database', 'ssd');
  await cluster.create(claim('data', 'ssd'));
  // The API server loads policies once a second, so they can take effect at different times.
  const probe = () => ({ metadata: { annotations: { probe: `${Date.now()}` } } });
  await eventually(() => refused(patchVolume('database', probe())));
  await eventually(() => refused(cluster.patch('PersistentVolumeClaim', 'main/data', probe(), AS_CONTROLLER)));
  await eventually(() => refused(patchVolume('beside-the-runners', probe())));
  await eventually(() => refused(cluster.patch('PersistentVolumeClaim', 'main/scratch', probe(), AS_CONTROLLER)));
});

after(() => cluster.stop());

test("the controller's account cannot change a volume that is not a pool's, nor make it a pool's", async () => {
  await addVolume('classless');
  await addVolume('classless-beside-the-runners', undefined, 'main');
  await addVolume('static', 'manual', 'default');
  for (const name of ['database', 'classless', 'beside-the-runners', 'classless-beside-the-runners', 'static']) {
    await refused(patchVolume(name, DESTROY));
    await refused(patchVolume(name, { spec: { storageClassName: 'main' } }));
    await refused(patchVolume(name, { metadata: { labels: { [POOL_LABEL]: 'main' } } }));
  }
  await cluster.patch('PersistentVolume', 'database', DESTROY);
});

test("a volume moves between its pool's two classes, and to no other", async () => {
  await addVolume('clone', 'pulls.work');
  for (const storageClassName of ['pulls', 'pulls.work', 'pulls'])
    await patchVolume('clone', { spec: { storageClassName } });
  for (const storageClassName of ['main', 'main.work', 'ssd', null])
    await refused(patchVolume('clone', { spec: { storageClassName } }));
  await refused(
    patchVolume('clone', { metadata: { annotations: { 'volume.beta.kubernetes.io/storage-class': 'main' } } }),
  );
});

test('it can write only the claims of pools', async () => {
  const rules = [{ apiGroups: [''], resources: ['persistentvolumeclaims'], verbs: ['create'] }];
  const metadata = { name: 'creates', namespace: 'warmfleet' };
  await cluster.apply([
    { kind: 'Role', metadata, rules },
    {
      kind: 'RoleBinding',
      metadata,
      roleRef: { kind: 'Role', name: 'creates' },
      subjects: [{ kind: 'User', name: AS_CONTROLLER.as }],
    },
  ]);
  const deleteClaim = (name: string) =>
    cluster.request('DELETE', pathOf('PersistentVolumeClaim', `main/${name}`), {}, AS_CONTROLLER);
  await refused(deleteClaim('data'));
  await refused(deleteClaim('scratch'));
  await refused(
    cluster.patch(
      'PersistentVolumeClaim',
      'main/data',
      { metadata: { labels: { [POOL_LABEL]: 'main' } } },
      AS_CONTROLLER,
    ),
  );

  await cluster.create(claim('cache', 'main'));
  await deleteClaim('cache');

  const addHelper = (className: string, metadata = {}) =>
    cluster.create(claim('helper', className, { namespace: 'warmfleet', ...metadata }), {
      ...AS_CONTROLLER,
      dryRun: true,
    });
  for (const className of ['main.work', 'main.restore', 'by-hand.work']) await eventually(() => addHelper(className));
  for (const className of ['ssd', 'fast']) await refused(addHelper(className, { labels: { [POOL_LABEL]: 'main' } }));
  await refused(addHelper('main.work', { annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } }));
});

test('it can delete only a pod that is being deleted and has exited', async () => {
  const spec = { nodeName: 'nowhere', containers: [{ name: 'runner', image: 'warmfleet.test/job' }] };
  const force = (name: string) =>
    cluster.request('DELETE', pathOf('Pod', `main/${name}`), { gracePeriodSeconds: 0 }, AS_CONTROLLER);
  for (const name of ['exits', 'is-deleted']) {
    await cluster.create({
      kind: 'Pod',
      metadata: { name, namespace: 'main', finalizers: ['example.com/test'] },
      spec,
    });
    await report(cluster, `main/${name}`);
  }
  await stopContainers(cluster, 'main/exits', 'Running');
  await cluster.delete('Pod', 'main/is-deleted');
  await eventually(() => refused(force('is-deleted')));
  await refused(force('exits'));
  await cluster.delete('Pod', 'main/exits');
  await force('exits');
});

test("a pool that grants nothing has its disks retired and its runners' claims deleted", async () => {
  await addVolume('ungranted', 'by-hand', 'by-hand');
  await patchVolume('ungranted', DESTROY);
  await cluster.delete('PersistentVolume', 'ungranted');
  await cluster.create(claim('left', 'by-hand', { namespace: 'by-hand', labels: { 'runnerset-name': 'builder' } }));
  await cluster.request('DELETE', pathOf('PersistentVolumeClaim', 'by-hand/left'), {}, AS_CONTROLLER);
});

test('a confined controller reuses disks, and deletes them with a pool whose grant went first', async (t) => {
  const provisioner = await startProvisioner(cluster);
  const controller = await startController(cluster);
  t.after(() => (provisioner.stop(), controller.kill()));
  const [first, busy] = await Promise.all([1, 2].map(() => startJob(cluster, 'main')));
  await first.end();
  await eventually(async () => (await cluster.get('PersistentVolume', first.volume)).status.phase === 'Available');
  const second = await startJob(cluster, 'main');
  assert.equal(second.volume, first.volume);
  await eventually(
    async () => (await cluster.get('PersistentVolume', busy.volume)).metadata.labels[POOL_LABEL] === 'main',
  );

  const objects = poolManifests('main').filter(({ kind }) => kind !== 'Namespace');
  await remove(
    cluster,
    objects.filter(({ kind }) => kind.startsWith('ClusterRole')),
  );
  await Promise.all([remove(cluster, objects), second.end(), busy.end()]);
  await eventually(() => [first, busy].every(({ volume }) => provisioner.deleted.includes(volume)));
});
