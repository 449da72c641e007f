import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pinnedNodeOf } from '../../controller/pools/model/node';
import { decideVolume, STUCK_AFTER } from '../../controller/pools/volume/decide';
import {
  DISCARD_ANNOTATION,
  EPOCH_ANNOTATION,
  LAST_USED_ANNOTATION,
  POOL_LABEL,
  RETIRED_ANNOTATION,
} from '../../lib/api/labels';
import { ago, HOUR, NOW, pool, volume } from './samples';

const NOTHING = { claim: undefined, pod: undefined, node: undefined, job: {} };

const step = (disk, of = pool(), around = {}, now = NOW) =>
  decideVolume(disk, { pool: of, confirmed: true }, { ...NOTHING, ...around }, now);

const retire = (reason: string) => ({ action: 'retire', reason });

test('a pool without limits keeps a disk for ever', () => {
  assert.deepEqual(step(volume('a', { age: 9000, idle: 9000 })), { action: 'wait', until: Infinity });
});

test('an idle disk is looked at again when its first limit is reached, and retired then', () => {
  const limits = pool({ idleTimeout: '96h', maxAge: '720h' });
  for (const [disk, hours, reason] of [
    [volume('a', { idle: 90 }), 6, 'Unneeded'],
    [volume('a', { age: 718 }), 2, 'TooOld'],
  ] as const) {
    assert.deepEqual(step(disk, limits), { action: 'wait', until: NOW + hours * HOUR });
    assert.deepEqual(step(disk, limits, {}, NOW + hours * HOUR), retire(reason));
  }
});

test('whatever still holds a Released disk outranks every reason to retire it, and is reported in the end', () => {
  const disk = volume('a', { phase: 'Released', idle: 0, annotations: { [DISCARD_ANNOTATION]: 'true' } });
  const deleted = pool({ whenDeleted: 'Delete' }, { metadata: { deletionTimestamp: ago(1) } });
  for (const around of [{ pod: 'job' }, { node: 'node-a' }, { claim: { uid: 'claim', name: 'cache' } }]) {
    assert.deepEqual(step(disk, deleted, around), { action: 'wait', until: NOW + STUCK_AFTER });
    assert.equal(step(disk, deleted, around, NOW + STUCK_AFTER).action, 'report');
  }
  assert.deepEqual(step(disk, deleted), retire('PoolDeleted'));
});

test('a disk whose claimRef has lost its uid is not offered while it is attached', () => {
  const disk = volume('a', { idle: 0, spec: { claimRef: { namespace: 'ci', name: 'cache' } } });
  assert.deepEqual([step(disk, pool(), { node: 'node-a' }).action, step(disk).action], ['wait', 'make-available']);
});

test('a disk in use is only stamped, however overdue', () => {
  const overdue = pool({ maxAge: '1h', size: '1Ti' });
  assert.deepEqual(step(volume('a', { phase: 'Bound' }), overdue), { action: 'wait', until: Infinity });
  assert.deepEqual(step(volume('a', { phase: 'Bound', labels: {} }), overdue), { action: 'label' });
});

test('ARC’s label is dropped from a disk that a pod’s own claim holds, but not from one that ARC is freeing', () => {
  const marked = volume('a', { phase: 'Bound', labels: { [POOL_LABEL]: 'builds', 'pending-cleanup': 'runner' } });
  const heldBy = (kind: string) => step(marked, pool(), { pod: 'job', claim: { origin: { kind } } }).action;
  assert.deepEqual([heldBy('Pod'), heldBy('RunnerSet')], ['label', 'wait']);
});

test('a Failed volume is left to people', () => {
  assert.equal(step(volume('a', { phase: 'Failed' })).action, 'report');
});

test('a deleted pool whose class is gone takes only stamped disks with it', () => {
  const owner = {
    pool: pool({ whenDeleted: 'Delete' }, { metadata: { deletionTimestamp: ago(1) } }),
    confirmed: false,
  };
  assert.deepEqual(decideVolume(volume('a', { phase: 'Released' }), owner, NOTHING, NOW), retire('PoolDeleted'));
  assert.equal(decideVolume(volume('a', { phase: 'Released', labels: {} }), owner, NOTHING, NOW).action, 'report');
});

test('a retired disk that ARC has unbound is retired again, and a person’s Delete volume is not', () => {
  const spec = { persistentVolumeReclaimPolicy: 'Delete' };
  assert.equal(step(volume('a', { spec, annotations: { [RETIRED_ANNOTATION]: 'TooOld' } })).action, 'retire');
  assert.equal(step(volume('a', { spec })).action, 'report');
});

test('the epoch of a disk is judged by its annotation and its age together', () => {
  const noted = pool({ epoch: '2' }, { status: { epoch: '2', epochChanged: ago(10) } });
  const unnoted = pool({ epoch: '2' }, { status: { epoch: '1' } });
  const adopting = pool({ epoch: '2' });
  const editedUnseen = pool({ epoch: '2' }, { metadata: { generation: 2 } });
  const madeAgain = pool({ epoch: '2' }, { metadata: { creationTimestamp: ago(10) } });
  const isOld = (of, age: number, epoch?: string) =>
    step(volume('a', { phase: 'Released', age, annotations: { [EPOCH_ANNOTATION]: epoch } }), of).action === 'retire';
  assert.deepEqual(
    [isOld(noted, 11), isOld(noted, 11, '1'), isOld(unnoted, 1), isOld(editedUnseen, 1), isOld(madeAgain, 11, '1')],
    [true, true, true, true, true],
  );
  assert.deepEqual(
    [isOld(noted, 9), isOld(noted, 9, 'mangled'), isOld(noted, 11, '2'), isOld(adopting, 11), isOld(madeAgain, 11)],
    [false, false, false, false, false],
  );
});

test('the noted last use counts unless it cannot be true, or ARC has freed the disk since', () => {
  const lastUsed = (annotations) => (NOW - volume('a', { annotations }).lastUsed) / HOUR;
  assert.equal(lastUsed({ [LAST_USED_ANNOTATION]: ago(50) }), 50);
  for (const text of ['', 'soon', '0', ago(201), ago(-5)]) assert.equal(lastUsed({ [LAST_USED_ANNOTATION]: text }), 1);
  assert.equal(lastUsed({ [LAST_USED_ANNOTATION]: ago(50), 'pv.kubernetes.io/bound-by-controller': 'yes' }), 1);
});

test('only a disk that is tied to one node has a home', () => {
  const term = (key: string, ...values: string[]) => ({ matchExpressions: [{ key, operator: 'In', values }] });
  for (const key of ['kubernetes.io/hostname', 'openebs.io/nodename'])
    assert.equal(pinnedNodeOf([term(key, 'a')]), 'a');
  const host = 'kubernetes.io/hostname';
  for (const terms of [
    undefined,
    [term('topology.gke.io/zone', 'a')],
    [term(host, 'a', 'b')],
    [term(host, 'a'), term(host, 'b')],
  ]) {
    assert.equal(pinnedNodeOf(terms), undefined);
  }
});
