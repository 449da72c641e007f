import assert from 'node:assert/strict';
import { test } from 'node:test';
import { homeOf } from '../../controller/volumes/reach';
import { nextStep, STUCK_AFTER } from '../../controller/volumes/volume-step';
import {
  DISCARD_ANNOTATION,
  EPOCH_ANNOTATION,
  LAST_USED_ANNOTATION,
  POOL_LABEL,
  RETIRED_ANNOTATION,
} from '../../lib/api/labels';
import { ago, HOUR, NOW, pool, volume } from './samples';

const NOTHING = { claim: undefined, pod: undefined, node: undefined, homeless: false };

const step = (disk, of = pool(), around = {}, now = NOW) =>
  nextStep(disk, { pool: of, confirmed: true }, { ...NOTHING, ...around }, now);

const retire = (reason: string) => ({ do: 'retire', reason });

test('a pool without limits keeps a disk for ever', () => {
  assert.deepEqual(step(volume('a', { age: 9000, idle: 9000 })), { do: 'wait', until: Infinity });
});

test('an idle disk is looked at again when its first limit is reached, and retired then', () => {
  const limits = pool({ idleTimeout: '96h', maxAge: '720h' });
  for (const [disk, hours, reason] of [
    [volume('a', { idle: 90 }), 6, 'Unneeded'],
    [volume('a', { age: 718 }), 2, 'TooOld'],
  ] as const) {
    assert.deepEqual(step(disk, limits), { do: 'wait', until: NOW + hours * HOUR });
    assert.deepEqual(step(disk, limits, {}, NOW + hours * HOUR), retire(reason));
  }
});

test('whatever still holds a Released disk outranks every reason to retire it, and is reported in the end', () => {
  const disk = volume('a', { phase: 'Released', idle: 0, annotations: { [DISCARD_ANNOTATION]: 'true' } });
  const deleted = pool({ whenDeleted: 'Delete' }, { metadata: { deletionTimestamp: ago(1) } });
  for (const around of [{ pod: 'job' }, { node: 'node-a' }, { claim: { uid: 'claim', name: 'cache' } }]) {
    assert.deepEqual(step(disk, deleted, around), { do: 'wait', until: NOW + STUCK_AFTER });
    assert.equal(step(disk, deleted, around, NOW + STUCK_AFTER).do, 'report');
  }
  assert.deepEqual(step(disk, deleted), retire('PoolDeleted'));
});

test('a disk whose claimRef has lost its uid is not offered while it is attached', () => {
  const disk = volume('a', { idle: 0, spec: { claimRef: { namespace: 'ci', name: 'cache' } } });
  assert.deepEqual([step(disk, pool(), { node: 'node-a' }).do, step(disk).do], ['wait', 'offer']);
});

test('a disk in use is only stamped, however overdue', () => {
  const overdue = pool({ maxAge: '1h', size: '1Ti' });
  assert.deepEqual(step(volume('a', { phase: 'Bound' }), overdue), { do: 'wait' });
  assert.deepEqual(step(volume('a', { phase: 'Bound', labels: {} }), overdue), { do: 'stamp' });
});

test('ARC’s label is dropped from a disk that a pod’s own claim holds, but not from one that ARC is freeing', () => {
  const marked = volume('a', { phase: 'Bound', labels: { [POOL_LABEL]: 'builds', 'pending-cleanup': 'runner' } });
  const heldBy = (kind: string) => step(marked, pool(), { pod: 'job', claim: { origin: { kind } } }).do;
  assert.deepEqual([heldBy('Pod'), heldBy('RunnerSet')], ['stamp', 'wait']);
});

test('a Failed volume is left to people', () => {
  assert.equal(step(volume('a', { phase: 'Failed' })).do, 'report');
});

test('a deleted pool whose class is gone takes only stamped disks with it', () => {
  const owner = {
    pool: pool({ whenDeleted: 'Delete' }, { metadata: { deletionTimestamp: ago(1) } }),
    confirmed: false,
  };
  assert.deepEqual(nextStep(volume('a', { phase: 'Released' }), owner, NOTHING, NOW), retire('PoolDeleted'));
  assert.equal(nextStep(volume('a', { phase: 'Released', labels: {} }), owner, NOTHING, NOW).do, 'report');
});

test('a retired disk that ARC has unbound is retired again, and a person’s Delete volume is not', () => {
  const spec = { persistentVolumeReclaimPolicy: 'Delete' };
  assert.equal(step(volume('a', { spec, annotations: { [RETIRED_ANNOTATION]: 'TooOld' } })).do, 'retire');
  assert.equal(step(volume('a', { spec })).do, 'report');
});

test('the epoch of a disk is judged by its annotation and its age together', () => {
  const noted = pool({ epoch: '2' }, { status: { epoch: '2', epochChanged: ago(10) } });
  const unnoted = pool({ epoch: '2' }, { status: { epoch: '1' } });
  const adopting = pool({ epoch: '2' });
  const editedUnseen = pool({ epoch: '2' }, { metadata: { generation: 2 } });
  const madeAgain = pool({ epoch: '2' }, { metadata: { creationTimestamp: ago(10) } });
  const isOld = (of, age: number, epoch?: string) =>
    step(volume('a', { phase: 'Released', age, annotations: { [EPOCH_ANNOTATION]: epoch } }), of).do === 'retire';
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
  for (const key of ['kubernetes.io/hostname', 'openebs.io/nodename']) assert.equal(homeOf([term(key, 'a')]), 'a');
  const host = 'kubernetes.io/hostname';
  for (const terms of [
    undefined,
    [term('topology.gke.io/zone', 'a')],
    [term(host, 'a', 'b')],
    [term(host, 'a'), term(host, 'b')],
  ]) {
    assert.equal(homeOf(terms), undefined);
  }
});
