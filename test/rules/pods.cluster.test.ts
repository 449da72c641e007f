// The rules about pods repeat the API server's own validation and admission, so dry runs hold them to it.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import fc from 'fast-check';
import { explain } from '../../lib/rules';
import { startControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { changed, managedScaleSet, namespace } from './objects';
import { POD_CHANGES, SECURITY_CHANGES } from './pod-changes';
import { check } from './findings';

const numRuns = Number(process.env.WARMFLEET_PROPERTY_RUNS ?? 300);

let cluster;
before(async () => {
  cluster = await startControlPlane({ apiOnly: true });
  await addNamespace(namespace());
});
after(() => cluster.stop());

const addNamespace = (object) => cluster.apply([object]);

const plainPod = (name = 'runner') => ({
  restartPolicy: 'Never',
  containers: [{ name, image: 'registry.example/runner', command: ['start'] }],
  volumes: [{ name: 'data', emptyDir: {} }],
});

/** What ARC adds to a listener's template. */
function asListener(spec) {
  const pod = structuredClone(spec);
  pod.volumes.push({ name: 'listener-config', secret: { secretName: 'config' } });
  (pod.containers[0].volumeMounts ??= []).push({ name: 'listener-config', mountPath: '/etc/gha-listener' });
  return pod;
}

/** Asserts that the rules find an error in a pod exactly when the API server refuses it, and returns whether it did. */
async function agree(pod, objects, where = 'ci') {
  const refusal = await cluster
    .create({ kind: 'Pod', metadata: { name: 'pod', namespace: where }, spec: pod }, { dryRun: true })
    .then(
      () => undefined,
      (error) => ([403, 422].includes(error.code) ? error.message : assert.fail(error)),
    );
  const errors = check(JSON.parse(JSON.stringify(objects))).filter(
    ({ severity, message }) =>
      severity === 'error' && /no pod is created|Kubernetes refuses|cannot be used/.test(message),
  );
  assert.equal(
    errors.length > 0,
    refusal !== undefined,
    `${JSON.stringify(pod)}\nserver: ${refusal}\nrules: ${errors.map(explain).join('\n')}`,
  );
  return refusal !== undefined;
}

const eachOf = (table) => Object.entries(table).flatMap(([path, values]) => values.map((value) => [path, value]));
const someOf = (table) =>
  fc.array(fc.constantFrom(...eachOf(table)), { minLength: 2, maxLength: 3 }).map(Object.fromEntries);

/** Each change alone, and then generated mixtures. Both verdicts must be common, or agreeing would prove little. */
async function holdToServer(table, verdictOf) {
  const verdicts = [];
  const differences = [];
  for (const [path, value] of eachOf(table)) {
    verdicts.push(await verdictOf({ [path]: value }).catch(({ message }) => differences.push(message)));
  }
  assert.equal(differences.join('\n\n'), '');
  await fc.assert(
    fc.asyncProperty(someOf(table), async (changes) => void verdicts.push(await verdictOf(changes))),
    { numRuns, includeErrorInReport: true },
  );
  assertMixed(verdicts);
}

function assertMixed(verdicts) {
  for (const verdict of [true, false])
    assert.ok(verdicts.filter((each) => each === verdict).length > verdicts.length / 20);
}

test("the rules refuse a runner's pod exactly when the API server does", () =>
  holdToServer(POD_CHANGES, (changes) => {
    const pod = changed(plainPod(), changes);
    return agree(pod, managedScaleSet({ 'spec.template.spec': pod }));
  }));

test("the rules refuse a listener's pod exactly when the API server does", () =>
  holdToServer(POD_CHANGES, (changes) => {
    const template = changed(plainPod('listener'), changes);
    return agree(asListener(template), managedScaleSet({ 'spec.listenerTemplate.spec': template }));
  }));

for (const level of ['baseline', 'restricted']) {
  test(`the rules agree with Pod Security at the level ${level}`, async () => {
    const guarded = namespace({
      'metadata.name': level,
      'metadata.labels': { 'pod-security.kubernetes.io/enforce': level },
    });
    await addNamespace(guarded);
    const restricted = changed(plainPod(), {
      securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
      'containers.0.securityContext': { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
    });
    await holdToServer(SECURITY_CHANGES, (changes) => {
      const pod = changed(restricted, changes);
      return agree(
        pod,
        [guarded, ...managedScaleSet({ 'metadata.namespace': level, 'spec.template.spec': pod })],
        level,
      );
    });
  });
}

const cpu = (amount) => ({ cpu: amount });
const POLICIES = {
  'a maximum': { limits: [{ type: 'Container', max: cpu('1500m') }] },
  'a minimum': { limits: [{ type: 'Container', min: cpu('500m') }] },
  'a default limit': { limits: [{ type: 'Container', default: cpu('1') }] },
  'a ratio': { limits: [{ type: 'Container', maxLimitRequestRatio: cpu('2') }] },
  'bounds for the pod': { limits: [{ type: 'Pod', min: cpu('500m'), max: cpu('3') }] },
  'a quota of requests': { quota: { hard: { 'requests.cpu': '3' } } },
  'a quota of limits, and defaults': {
    quota: { hard: { 'limits.cpu': '3' } },
    limits: [{ type: 'Container', default: cpu('1') }],
  },
  'a quota for pods that are not best effort': { quota: { hard: cpu('3'), scopes: ['NotBestEffort'] } },
};

const anyAmount = fc.option(fc.constantFrom('300m', '500m', '1', '1500m', '2').map(cpu), { nil: undefined, freq: 3 });
const anyResources = fc.record({ requests: anyAmount, limits: anyAmount }, { noNullPrototype: true });
const anyExtra = fc.record({ resources: anyResources, restartPolicy: fc.constantFrom(undefined, 'Always') });

for (const [index, [what, { limits, quota }]] of Object.entries(POLICIES).entries()) {
  test(`the rules agree with admission in a namespace with ${what}`, async () => {
    const name = `policy-${index}`;
    const metadata = { name: 'policy', namespace: name };
    const policies = [
      ...(limits ? [{ apiVersion: 'v1', kind: 'LimitRange', metadata, spec: { limits } }] : []),
      ...(quota ? [{ apiVersion: 'v1', kind: 'ResourceQuota', metadata, spec: quota }] : []),
    ];
    await addNamespace(namespace({ 'metadata.name': name }));
    for (const policy of policies) await cluster.create(policy);
    if (quota) {
      // No controller runs here to count what is used.
      const status = { hard: quota.hard, used: Object.fromEntries(Object.keys(quota.hard).map((key) => [key, '0'])) };
      await cluster.request(
        'PATCH',
        `/api/v1/namespaces/${name}/resourcequotas/policy/status`,
        { status },
        { type: 'application/merge-patch+json' },
      );
    }
    const verdictOf = (resources, extras) => {
      const initContainers = extras.map((extra, at) => ({ name: `init-${at}`, image: 'busybox', ...extra }));
      const pod = changed(plainPod(), { 'containers.0.resources': resources, initContainers });
      return agree(
        pod,
        [...policies, ...managedScaleSet({ 'metadata.namespace': name, 'spec.template.spec': pod })],
        name,
      );
    };
    // Admission reads the policies from a cache. Each of them refuses one of these two pods.
    const [large, small] = [{ requests: cpu('9') }, { requests: cpu('1m') }];
    await eventually(async () => (await verdictOf(large, [])) || (await verdictOf(small, [])));

    const verdicts = [];
    const property = fc.asyncProperty(
      anyResources,
      fc.array(anyExtra, { maxLength: 2 }),
      async (...pod) => void verdicts.push(await verdictOf(...pod)),
    );
    await fc.assert(property, { numRuns, includeErrorInReport: true });
    assertMixed(verdicts);
  });
}
