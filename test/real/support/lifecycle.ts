// For scenarios that take one installation from install to uninstall.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inventoryOf } from '../../gitops/inventory';
import { eventually } from '../../support/eventually';
import { cluster } from './node';

let failed = false;

/** A test that goes on from where the last one ended, and so fails at once if that one did. */
export const step = (title: string, body: () => Promise<void>) =>
  void test(title, async () => {
    assert.ok(!failed, 'An earlier step failed.');
    failed = true;
    await body();
    failed = false;
  });

export const patiently = (check) => eventually(check, { within: 300_000, every: 1000 });

/** Resolves to a function that lists the objects which the cluster has gained since, such as `Role ci/builder`. */
export async function leftovers() {
  const before = new Set(await inventoryOf(cluster));
  // Leases are in their controller's namespace, and go with it.
  return async () =>
    (await inventoryOf(cluster)).filter((title) => !before.has(title) && !title.startsWith('Lease ')).sort();
}

export const disks = async () => (await cluster.list('PersistentVolume')).map(({ metadata }) => metadata.name);

export const aDiskIsInUse = () =>
  patiently(async () => (await cluster.list('PersistentVolume')).some(({ status }) => status.phase === 'Bound'));

/** Neither in the cluster, nor in the CSI driver's own record. */
export const noDiskIsLeft = (driver) =>
  patiently(async () => assert.deepEqual([await disks(), driver.state().Volumes ?? []], [[], []]));
