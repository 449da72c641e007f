import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import fc from 'fast-check';
import { ContainerMode, RunnerScaleSet, Scaling } from '../../constructs';
import { keyOf, pathOf } from '../support/cluster';
import { startControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { ARC_KINDS, installCrds } from '../support/upstream-crds';
import { anyFleet, buildFleet } from './any-fleet';
import { podOf, statefulSetOf } from './arc-pod';
import { arc, build, KINDS, LEGACY_KINDS, modesOf } from './fleets';
import { check } from '../rules/findings';

const ARC_USER = `system:serviceaccount:${arc.namespace}:${arc.serviceAccountName}`;
const PROTECTION = 'actions.github.com/cleanup-protection';
const RUNS = Number(process.env.WARMFLEET_PROPERTY_RUNS ?? 100);

let cluster;
before(async () => {
  cluster = await startControlPlane({ apiOnly: true });
  await installCrds(cluster, ARC_KINDS);
  await cluster.apply([
    { apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name: 'low' }, value: 1 },
    { apiVersion: 'node.k8s.io/v1', kind: 'RuntimeClass', metadata: { name: 'sandbox' }, handler: 'runsc' },
  ]);
});
after(() => cluster.stop());

let namespaces = 0;
async function newNamespace() {
  const name = `team-${++namespaces}`;
  await cluster.apply([{ kind: 'Namespace', metadata: { name } }]);
  return name;
}

/** The server takes the objects strictly and keeps every value, and it takes the pod that ARC would make of them. */
async function assertAccepted({ own, object }) {
  const stored = await cluster.apply(own, { dryRun: true });
  own.forEach((sent, index) => assertKept(sent, stored[index], sent.kind));
  await cluster.apply(own.filter(({ kind }) => kind === 'ServiceAccount'));
  await cluster.create(podOf(object), { dryRun: true });
  if (object.kind === 'RunnerSet') await cluster.create(statefulSetOf(object), { dryRun: true });
}

function assertKept(sent, stored, path: string) {
  if (typeof sent !== 'object') return assert.equal(stored, sent, path);
  assert.equal(typeof stored, 'object', path);
  for (const [key, value] of Object.entries(sent)) assertKept(value, stored[key], `${path}.${key}`);
}

async function may(user: string, namespace: string, verb: string, resource: string, more = {}) {
  const spec = { user, resourceAttributes: { namespace, verb, resource, ...more } };
  const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
  return (await cluster.request('POST', path, { spec })).status.allowed;
}

describe('a real API server', { concurrency: 4 }, () => {
  for (const Kind of KINDS) {
    test(`accepts a ${Kind.name} in every container mode, and its pod`, async () => {
      const namespace = await newNamespace();
      for (const containerMode of modesOf(Kind)) await assertAccepted(build(Kind, { containerMode }, namespace));
    });

    test(`lets a ${Kind.name} run job pods in Kubernetes mode, under its own account or the user's`, async () => {
      const containerMode = ContainerMode.kubernetes({ storageClassName: 'scratch' });
      for (const existing of [undefined, 'mine']) {
        const namespace = await newNamespace();
        const props = ({ account }) => ({ containerMode, serviceAccount: existing && account(existing) });
        const { own, object } = build(Kind, props, namespace);
        await cluster.apply(own);
        const user = `system:serviceaccount:${namespace}:${podOf(object).spec.serviceAccountName}`;
        await eventually(() => may(user, namespace, 'create', 'pods', { subresource: 'exec' }));
        assert.equal(await may(user, namespace, 'create', 'jobs', { group: 'batch' }), true);
        assert.equal(await may(user, namespace, 'create', 'configmaps'), false);
        assert.equal(await may(user, 'default', 'create', 'pods'), false);
      }
    });
  }

  test('accepts any combination of usual props', async () => {
    const namespace = await newNamespace();
    const property = fc.asyncProperty(anyFleet({ wild: false }), (fleet) =>
      assertAccepted(buildFleet(fleet, namespace)),
    );
    await fc.assert(property, { seed: 3, numRuns: RUNS });
  });

  test('accepts whatever synthesis lets through, however odd the props', async () => {
    const namespace = await newNamespace();
    const property = fc.asyncProperty(anyFleet({ wild: true }), async (fleet) => {
      let built;
      try {
        built = buildFleet(fleet, namespace);
      } catch (error) {
        assert.match(error.message, /^ci\/builder: /);
      }
      fc.pre(built !== undefined && check(built.all).every(({ severity }) => severity !== 'error'));
      await assertAccepted(built);
    });
    await fc.assert(property, { seed: 4, numRuns: RUNS });
  });

  for (const Kind of LEGACY_KINDS) {
    test(`keeps what autoscaling wrote when a ${Kind.name} is applied again`, async () => {
      const { own, object, autoscaler } = build(Kind, { scaling: Scaling.onWebhook({ max: 9 }) }, await newNamespace());
      const apply = (...flags) =>
        cluster.kubectl(['apply', ...flags, '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items: own }));
      const effectiveTime = '2027-01-04T08:00:00Z';
      const capacityReservations = [{ replicas: 7, effectiveTime, expirationTime: '2027-01-04T14:00:00Z' }];
      await apply();
      await cluster.patch(object.kind, keyOf(object), { spec: { replicas: 7, effectiveTime } });
      await cluster.patch(autoscaler.kind, keyOf(autoscaler), { spec: { capacityReservations } });

      for (const flags of [[], ['--server-side'], ['--server-side', '--force-conflicts']]) {
        await apply(...flags);
        const { spec } = await cluster.get(object.kind, keyOf(object));
        assert.deepEqual([spec.replicas, spec.effectiveTime], [7, effectiveTime], flags.join(' '));
        const scaler = await cluster.get(autoscaler.kind, keyOf(autoscaler));
        assert.deepEqual(scaler.spec.capacityReservations, capacityReservations, flags.join(' '));
      }
    });
  }

  test("prunes at once whatever a change of a scale set's container mode leaves behind", async () => {
    const namespace = await newNamespace();
    const modes = modesOf(RunnerScaleSet);
    const idOf = (each) => pathOf(each.kind, keyOf(each));
    let previous = [];
    let pruned = 0;
    for (const containerMode of [...modes, modes[0]]) {
      const { own } = build(RunnerScaleSet, { containerMode }, namespace);
      await cluster.apply(own);
      for (const old of previous.filter((each) => !own.map(idOf).includes(idOf(each)))) {
        await cluster.delete(old.kind, keyOf(old));
        assert.equal(await cluster.get(old.kind, keyOf(old)), null, idOf(old));
        pruned++;
      }
      previous = own;
    }
    assert.equal(pruned, 4);
  });

  for (const containerMode of modesOf(RunnerScaleSet)) {
    test(`leaves ARC its rights until a deleted ${containerMode.mode} scale set is gone, and nothing after`, async () => {
      const namespace = await newNamespace();
      const { own, object } = build(RunnerScaleSet, { containerMode }, namespace);
      await cluster.apply(own);
      await cluster.patch(object.kind, keyOf(object), { metadata: { finalizers: ['example.com/arc'] } });
      await eventually(() => may(ARC_USER, namespace, 'get', 'secrets'));

      // The worst order: everything at once, roles first.
      for (const each of own) await cluster.delete(each.kind, keyOf(each));
      for (const kind of ['Role', 'RoleBinding'])
        assert.ok(await cluster.get(kind, `${namespace}/builder-gha-rs-manager`));
      assert.equal(await may(ARC_USER, namespace, 'get', 'secrets'), true);

      await finalizeAsArc(await cluster.get(object.kind, keyOf(object)));
      for (const each of own) assert.equal(await cluster.get(each.kind, keyOf(each)), null, keyOf(each));
    });
  }
});

/** ARC frees the objects that the set's annotations name, and no others. Then it lets the set go. */
async function finalizeAsArc(set) {
  const { annotations, namespace } = set.metadata;
  const named = {
    'kubernetes-mode-role-binding-name': 'RoleBinding',
    'kubernetes-mode-role-name': 'Role',
    'kubernetes-mode-service-account-name': 'ServiceAccount',
    'no-permission-service-account-name': 'ServiceAccount',
    'manager-role-binding': 'RoleBinding',
    'manager-role-name': 'Role',
  };
  for (const [suffix, kind] of Object.entries(named)) {
    const name = annotations[`actions.github.com/cleanup-${suffix}`];
    const found = name && (await cluster.get(kind, `${namespace}/${name}`));
    if (!found) continue;
    const finalizers = found.metadata.finalizers.filter((finalizer) => finalizer !== PROTECTION);
    await cluster.patch(kind, keyOf(found), { metadata: { finalizers } });
  }
  await cluster.patch(set.kind, keyOf(set), { metadata: { finalizers: null } });
}
