import type { Cluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { titleOf } from './argo-cd';

/** Kubernetes makes and removes these in its own time. */
const KUBERNETES_OWN = ['events', 'apiservices', 'ipaddresses'];

/** Every object in the cluster, but for events and what Kubernetes puts in each namespace. */
export async function inventoryOf(cluster: Cluster): Promise<string[]> {
  const { groups } = await cluster.request('GET', '/apis');
  const roots = ['/api/v1', ...groups.map(({ preferredVersion }) => `/apis/${preferredVersion.groupVersion}`)];
  const lists = await Promise.all(
    roots.map(async (root) => {
      // A new group is listed a moment before it is served.
      const { resources } = await eventually(() => cluster.request('GET', root));
      const listed = resources.filter(({ name, verbs }) => verbs.includes('watch') && !KUBERNETES_OWN.includes(name));
      return Promise.all(listed.map(({ name }) => cluster.request('GET', `${root}/${name}`)));
    }),
  );
  // Kubernetes 1.30 leaves `items` out of an empty list of admission policies.
  return lists
    .flat()
    .flatMap(({ kind, items = [] }) => items.map((item) => titleOf({ ...item, kind: kind.replace(/List$/, '') })))
    .filter(
      (title) => !/^(ServiceAccount .*\/default|ConfigMap .*\/kube-root-ca.crt|\w+ kube-system\/.*)$/.test(title),
    );
}
