import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { DiskType } from '../../constructs';
import { type ControlPlane, startControlPlane } from '../support/control-plane';
import { installController, startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { poolIn } from './fleet';

const CLASS_ANNOTATION = 'volume.beta.kubernetes.io/storage-class';
const REFUSED = { code: 403, message: /is a cache pool that this namespace may not use/ };
const NOT_ITS_VOLUME = { code: 403, message: /belongs to the cache pool/ };

let cluster: ControlPlane;
let controller;

before(async () => {
  cluster = await startControlPlane();
  await installController(cluster, { concurrency: false });
  await cluster.apply(['ci', 'qa', 'other'].map((name) => ({ kind: 'Namespace', metadata: { name } })));
  controller = await startController(cluster, { flags: ['--no-concurrency'] });
});
after(async () => {
  await controller?.stop();
  await cluster.stop();
});

const claim = (key: string, spec = {}, annotations = {}) => ({
  kind: 'PersistentVolumeClaim',
  metadata: { namespace: key.split('/')[0], name: key.split('/')[1], annotations },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '100Gi' } }, ...spec },
});

/** Its driver is not running, so a volume that is due for deletion stays to be looked at. */
const volume = (name: string, storageClassName?: string) => ({
  kind: 'PersistentVolume',
  metadata: { name, annotations: { 'pv.kubernetes.io/provisioned-by': 'ebs.csi.aws.com' } },
  spec: {
    accessModes: ['ReadWriteOnce'],
    capacity: { storage: '100Gi' },
    storageClassName,
    csi: { driver: 'ebs.csi.aws.com', volumeHandle: name },
  },
});

const phaseIs = (kind: string, key: string, phase: string) =>
  eventually(async () => assert.equal((await cluster.get(kind, key)).status.phase, phase));
const reserve = (name: string, key: string) => {
  const claimRef = { namespace: key.split('/')[0], name: key.split('/')[1] };
  return cluster.patch('PersistentVolume', name, { spec: { claimRef } });
};
const objectsOf = (name: string, props = {}) =>
  poolIn('ci', { name, namespaces: ['ci', 'qa'], volumeBindingMode: 'Immediate', ...props }).chart.toJson();

/** A claim that the binder sees before its volume would wait for the next resync. */
async function offer(name: string, storageClassName?: string) {
  await cluster.create(volume(name, storageClassName));
  await phaseIs('PersistentVolume', name, 'Available');
}

/** A pool for ci and qa with one idle volume of the same name. Resolves once the server enforces both policies. */
async function install(name: string) {
  await cluster.apply(objectsOf(name));
  await offer(name, name);
  const dryRun = true;
  const stranger = claim('other/probe', { storageClassName: name });
  await eventually(() => assert.rejects(cluster.create(stranger, { dryRun }), REFUSED));
  const reserved = volume(name, name);
  Object.assign(reserved.spec, { claimRef: { namespace: 'other', name: 'probe' } });
  await eventually(() => assert.rejects(cluster.apply([reserved], { dryRun }), NOT_ITS_VOLUME));
}

/** A job in one of the pool's namespaces takes its volume and gives it back. */
async function useOnce(name: string, key: string) {
  await cluster.create(claim(key, { storageClassName: name }));
  await phaseIs('PersistentVolumeClaim', key, 'Bound');
  assert.equal((await cluster.get('PersistentVolumeClaim', key)).spec.volumeName, name);
  await cluster.delete('PersistentVolumeClaim', key);
  await phaseIs('PersistentVolume', name, 'Available');
}

const eventAbout = (name: string, message: RegExp) =>
  eventually(async () => {
    const events = await cluster.list('Event', 'other', { fieldSelector: `involvedObject.name=${name}` });
    assert.match(events.map((event) => event.message).join('\n'), message);
  });

describe("a pool's policies", { concurrency: true }, () => {
  test('a claim from another namespace cannot name the class, by field or annotation, at once or later', async () => {
    await install('named');
    const annotations = { [CLASS_ANNOTATION]: 'named' };
    const attempts = [
      claim('other/named', { storageClassName: 'named' }),
      claim('other/named', { storageClassName: 'named', volumeName: 'named' }),
      claim('other/named', {}, annotations),
      claim('other/named', { storageClassName: '' }, annotations),
      claim('other/named', { storageClassName: 'innocent' }, annotations),
    ];
    for (const attempt of attempts) await assert.rejects(cluster.create(attempt), REFUSED);

    await cluster.create(claim('other/later', { selector: { matchLabels: { matches: 'nothing' } } }));
    const edit = (patch) => cluster.patch('PersistentVolumeClaim', 'other/later', patch);
    await assert.rejects(edit({ spec: { storageClassName: 'named' } }), REFUSED);
    await assert.rejects(edit({ metadata: { annotations } }), ({ code }) => code === 403 || code === 422);
    await useOnce('named', 'qa/named');
  });

  test("a pod's ephemeral volume in another namespace gets no claim", async () => {
    await install('ephemeral');
    const volumeClaimTemplate = { spec: claim('other/a', { storageClassName: 'ephemeral' }).spec };
    await cluster.create({
      kind: 'Pod',
      metadata: { namespace: 'other', name: 'ephemeral' },
      spec: { containers: [{ name: 'a', image: 'a' }], volumes: [{ name: 'a', ephemeral: { volumeClaimTemplate } }] },
    });
    await eventAbout('ephemeral', REFUSED.message);
    assert.equal(await cluster.get('PersistentVolumeClaim', 'other/ephemeral-a'), null);
  });

  test('a claim of any class that names a volume, even as already bound, does not get it', async () => {
    await Promise.all([install('forged'), offer('unguarded', 'plain')]);
    const bound = { 'pv.kubernetes.io/bind-completed': 'yes' };
    await cluster.create(claim('other/honest', { storageClassName: '', volumeName: 'forged' }));
    for (const [index, storageClassName] of [undefined, '', 'innocent'].entries()) {
      await cluster.create(claim(`other/forged-${index}`, { storageClassName, volumeName: 'forged' }, bound));
    }
    // The binder takes claims in order. That this one gets its volume shows both that the route is real and that the
    // others have had their turn.
    await cluster.create(claim('other/control', { storageClassName: '', volumeName: 'unguarded' }, bound));
    await phaseIs('PersistentVolume', 'unguarded', 'Bound');
    assert.equal((await cluster.get('PersistentVolume', 'forged')).spec.claimRef, undefined);
    await useOnce('forged', 'ci/forged');
  });

  test("a volume can be reserved only for the pool's namespaces", async () => {
    await install('reserved');
    await assert.rejects(reserve('reserved', 'other/a'), NOT_ITS_VOLUME);
    await reserve('reserved', 'qa/a');
    await assert.rejects(reserve('reserved', 'other/a'), NOT_ITS_VOLUME);
  });

  test("one pool's namespace cannot use another pool", async () => {
    await install('trusted');
    await cluster.apply(objectsOf('pull-requests', { namespaces: ['other'] }));
    await assert.rejects(cluster.create(claim('other/trusted', { storageClassName: 'trusted' })), REFUSED);
    const fromTrusted = claim('ci/pull', { storageClassName: 'pull-requests' });
    await eventually(() => assert.rejects(cluster.create(fromTrusted, { dryRun: true }), REFUSED));
    await cluster.create(claim('other/pull', { storageClassName: 'pull-requests' }));
  });

  test('other storage binds, changes and goes as before, with a similar class, an empty one or none', async () => {
    await install('near');
    const lives = ['near-by', 'nea', '', undefined].map(async (storageClassName, index) => {
      const [name, key] = [`bystander-${index}`, `other/bystander-${index}`];
      await offer(name, storageClassName);
      await cluster.create(claim(key, { storageClassName, volumeName: name }));
      await phaseIs('PersistentVolumeClaim', key, 'Bound');
      await cluster.patch('PersistentVolumeClaim', key, { metadata: { labels: { a: 'b' } } });
      await cluster.delete('PersistentVolumeClaim', key);
      await phaseIs('PersistentVolume', name, 'Released');
      assert.equal((await reserve(name, 'default/next')).spec.claimRef.namespace, 'default');
      await cluster.delete('PersistentVolume', name);
    });
    await Promise.all(lives);
  });

  test('a claim from before the policies can still be edited and deleted, and so can its volume', async () => {
    await offer('older-disk', 'older');
    await cluster.create(claim('other/older', { storageClassName: 'older', volumeName: 'older-disk' }));
    await phaseIs('PersistentVolumeClaim', 'other/older', 'Bound');
    await install('older');

    await cluster.patch('PersistentVolumeClaim', 'other/older', { metadata: { labels: { a: 'b' } } });
    await cluster.delete('PersistentVolumeClaim', 'other/older');
    await phaseIs('PersistentVolume', 'older-disk', 'Released');
    await cluster.delete('PersistentVolume', 'older-disk');
    await eventually(async () => (await cluster.get('PersistentVolume', 'older-disk')) === null);
  });

  test('the controller can still retire an idle disk', async () => {
    await install('retired');
    await useOnce('retired', 'ci/retired');
    await cluster.patch('PersistentVolume', 'retired', {
      metadata: { annotations: { 'warmfleet.dev/discard': 'true' } },
    });
    await phaseIs('PersistentVolume', 'retired', 'Released');
    assert.equal((await cluster.get('PersistentVolume', 'retired')).spec.persistentVolumeReclaimPolicy, 'Delete');
  });

  test('the server stores them as they were written, and finds no fault in their types', async () => {
    await install('stored');
    for (const { kind, metadata, spec } of objectsOf('stored').filter((o) => o.kind.startsWith('Validating'))) {
      assert.deepEqual((await cluster.get(kind, metadata.name)).spec, spec);
      if (kind.endsWith('Binding')) continue;
      await eventually(async () => assert.deepEqual((await cluster.get(kind, metadata.name)).status.typeChecking, {}));
    }
  });

  test('new disk parameters need the class recreated, through which its disks stay warm and private', async () => {
    await install('tuned');
    await useOnce('tuned', 'ci/before');
    await cluster.apply([{ kind: 'CSIDriver', metadata: { name: 'ebs.csi.aws.com' }, spec: {} }]);
    const [faster] = objectsOf('tuned', { disk: DiskType.ebs({ iops: 9000 }) });
    await assert.rejects(cluster.apply([faster]), { code: 422 });

    const reason = async () => (await cluster.get('CachePool', 'tuned')).status.conditions[0].reason;
    await cluster.delete('StorageClass', 'tuned');
    await eventually(async () => (await reason()) === 'ClassMissing');
    await assert.rejects(cluster.create(claim('other/tuned', { storageClassName: 'tuned' })), REFUSED);
    await cluster.apply([faster]);
    await eventually(async () => (await reason()) === 'Ready');
    await useOnce('tuned', 'ci/after');
  });
});
