// What ARC and Argo CD write on the objects that users own.
import assert from 'node:assert/strict';
import { type Cluster, keyOf, pathOf } from '../support/cluster';
import { eventually } from '../support/eventually';

// Spelled as in ARC's source, so that a slip in our own constants shows.
const FINALIZER = 'autoscalingrunnerset.actions.github.com/finalizer';
const PROTECTION = 'actions.github.com/cleanup-protection';
const CLEANUP = {
  'kubernetes-mode-role-binding-name': 'RoleBinding',
  'kubernetes-mode-role-name': 'Role',
  'kubernetes-mode-service-account-name': 'ServiceAccount',
  'no-permission-service-account-name': 'ServiceAccount',
  'github-secret-name': 'Secret',
  'manager-role-binding': 'RoleBinding',
  'manager-role-name': 'Role',
};

/** Puts ARC's finalizer on each scale set, and sets each autoscaled fleet to 7, as ARC would soon after a sync. */
export async function actAsArc(cluster: Cluster, objects) {
  for (const object of objects) {
    if (object.kind === 'AutoscalingRunnerSet') {
      const metadata = { finalizers: [FINALIZER], annotations: { 'runner-scale-set-id': '1' } };
      await cluster.patch(object.kind, keyOf(object), { metadata });
    }
    if (object.kind === 'HorizontalRunnerAutoscaler') {
      const { kind = 'RunnerDeployment', name } = object.spec.scaleTargetRef;
      const time = '2030-01-01T00:00:00Z';
      await cluster.patch(kind, `${object.metadata.namespace}/${name}`, { spec: { replicas: 7, effectiveTime: time } });
      const capacityReservations = [{ effectiveTime: time, expirationTime: time, replicas: 1 }];
      await cluster.patch(object.kind, keyOf(object), { spec: { capacityReservations } });
    }
  }
}

/** Lets deleted scale sets and Applications go, by their operators' rules. Returns a function that stops it. */
export function finalizeDeleted(cluster: Cluster) {
  async function release(object, finalizer: string) {
    const finalizers = object.metadata.finalizers?.filter((each) => each !== finalizer);
    const path = pathOf(object.kind, keyOf(object), object.apiVersion);
    await cluster.request('PATCH', path, { metadata: { finalizers } }, { type: 'application/merge-patch+json' });
  }

  async function finalizeScaleSet(scaleSet) {
    const { namespace, annotations } = scaleSet.metadata;
    const named = (suffix: string) => {
      const name = annotations[`actions.github.com/cleanup-${suffix}`];
      return name && cluster.get(CLEANUP[suffix], `${namespace}/${name}`);
    };
    // ARC reads the credentials through this Role, to deregister the set from GitHub.
    assert.ok(await named('manager-role-name'));
    assert.ok(await named('manager-role-binding'));
    assert.equal((await cluster.get('Namespace', namespace)).status.phase, 'Active');
    for (const suffix of Object.keys(CLEANUP)) {
      const dependent = await named(suffix);
      if (dependent) await release(dependent, PROTECTION);
    }
    await release(scaleSet, FINALIZER);
  }

  async function deleted(kind: string, apiVersion: string) {
    const { items } = await cluster.request('GET', pathOf(kind, '', apiVersion));
    return items.filter(({ metadata }) => metadata.deletionTimestamp);
  }

  let stopped = false;
  const running = eventually(
    async () => {
      if (stopped) return true;
      for (const each of await deleted('AutoscalingRunnerSet', 'actions.github.com/v1alpha1'))
        await finalizeScaleSet(each);
      for (const each of await deleted('Application', 'argoproj.io/v1alpha1')) {
        await release(each, 'resources-finalizer.argocd.argoproj.io');
      }
      return false;
    },
    { within: Infinity, every: 200 },
  );
  return () => ((stopped = true), running);
}
