import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Store } from '../../controller/kube/store';

const pod = (version: number, node = 'n1', uid = 'u1') => ({ name: 'p', uid, resourceVersion: String(version), node });

function storeWith(first) {
  const store = new Store({ node: (item) => [item.node] });
  store.listed([first], first.resourceVersion);
  const changes = [];
  store.onChange((_, { before, after }) => changes.push([before?.resourceVersion, after?.resourceVersion]));
  return { store, changes };
}

test('an index follows its item', () => {
  const { store } = storeWith(pod(1));
  store.observed(pod(2, 'n2'), pod(2, 'n2'));
  assert.deepEqual([store.find('node', 'n1'), store.find('node', 'n2')], [[], [pod(2, 'n2')]]);
  store.observed(pod(3), undefined);
  assert.deepEqual([store.find('node', 'n2'), store.all()], [[], []]);
});

test('a late watch does not undo a write of ours, and does not announce it twice', () => {
  const { store, changes } = storeWith(pod(8));
  store.written(pod(10));
  store.observed(pod(9), pod(9));
  assert.deepEqual(store.get('p'), pod(10));
  store.observed(pod(10), pod(10));
  store.observed(pod(11), pod(11));
  assert.deepEqual(changes, [
    ['8', '10'],
    ['10', '11'],
  ]);
});

test('a late reply neither undoes a change nor brings back a deleted object', () => {
  const { store } = storeWith(pod(5));
  store.written(pod(4));
  assert.deepEqual(store.get('p'), pod(5));
  store.observed(pod(7), undefined);
  store.written(pod(6));
  assert.equal(store.get('p'), undefined);
});

test('a list that began before a write of ours does not undo it', () => {
  const { store } = storeWith(pod(1));
  store.listing();
  store.written(pod(3));
  store.listed([pod(1)], '2');
  assert.deepEqual(store.get('p'), pod(3));
});

test('a list is believed when versions go back, as after a restore of etcd', () => {
  const { store } = storeWith(pod(50));
  store.written(pod(60));
  store.listing();
  store.listed([pod(7)], '9');
  assert.deepEqual(store.get('p'), pod(7));
});

test('an object that was replaced between two lists is announced as gone and then as new', () => {
  const { store, changes } = storeWith(pod(1));
  store.listed([pod(4, 'n1', 'u2')], '4');
  assert.deepEqual(changes, [
    ['1', undefined],
    [undefined, '4'],
  ]);
});
