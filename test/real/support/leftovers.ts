import { inventoryOf } from '../../gitops/inventory';
import { cluster } from './node';

/** Resolves to a function that lists the objects which the cluster has gained since, such as `Role ci/builder`. */
export async function leftovers() {
  const before = new Set(await inventoryOf(cluster));
  // Leases are in the controller's namespace, and go with it.
  return async () =>
    (await inventoryOf(cluster)).filter((title) => !before.has(title) && !title.startsWith('Lease ')).sort();
}
