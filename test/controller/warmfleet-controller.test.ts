import { App, Chart, JsonPatch } from 'cdk8s';
import { Secret } from 'cdk8s-plus-27';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { brotliDecompressSync } from 'node:zlib';
import { WarmfleetController } from '../../constructs';

function synth(props = {}, change = (_controller) => {}) {
  const app = new App();
  const chart = new Chart(app, 'warmfleet', { namespace: 'elsewhere' });
  change(new WarmfleetController(chart, 'controller', typeof props === 'function' ? props(chart) : props));
  const objects = chart.toJson();
  const one = (kind: string) => objects.find((object) => object.kind === kind);
  return { app, objects, one, pod: one('Deployment').spec.template.spec };
}

test('objects have plain names, and only namespaced ones a namespace', () => {
  const names = synth({ image: 'registry.example/warmfleet:1', monitoring: {} }).objects.map(
    ({ kind, metadata }) => `${kind} ${[metadata.namespace, metadata.name].filter(Boolean).join('/')}`,
  );
  assert.deepEqual(names, [
    'Namespace warmfleet',
    'CustomResourceDefinition cachepools.warmfleet.dev',
    'CustomResourceDefinition concurrencycontrols.tekton.dev',
    'ServiceAccount warmfleet/controller',
    'Role warmfleet/controller',
    'ClusterRole warmfleet-controller',
    'ClusterRole warmfleet-controller-pool',
    'RoleBinding warmfleet/controller',
    'ClusterRoleBinding warmfleet-controller',
    ...['volumes', 'claims', 'volume-classes', 'claim-classes', 'pods'].flatMap((subject) => [
      `ValidatingAdmissionPolicy warmfleet-controller-${subject}`,
      `ValidatingAdmissionPolicyBinding warmfleet-controller-${subject}`,
    ]),
    'Deployment warmfleet/controller',
    'PodDisruptionBudget warmfleet/controller',
    'PodMonitor warmfleet/controller',
    'PrometheusRule warmfleet/controller',
  ]);
});

test('it may touch no Secret, delete no volume, and write pods and claims only in its own namespace and where a pool binds it', () => {
  const { objects } = synth();
  const rights = (role) => role.rules.flatMap(({ resources, verbs }) => verbs.map((verb) => `${verb} ${resources}`));
  const roles = objects.filter(({ rules }) => rules);
  assert.doesNotMatch(JSON.stringify(roles), /secrets|\*/);
  assert.ok(!roles.flatMap(rights).includes('delete persistentvolumes'));

  const bound = objects.flatMap(({ roleRef }) => roleRef?.name ?? []);
  const writes = (role) =>
    rights(role).filter((right) => /^(?!get|list|watch).* (pods|persistentvolumeclaims)/.test(right));
  const writers = roles.filter((role) => writes(role).length > 0).map(({ metadata }) => metadata.name);
  assert.deepEqual(writers, ['controller', 'warmfleet-controller-pool']);
  assert.ok(!bound.includes('warmfleet-controller-pool'));
});

test('with no image, the bundle travels in an immutable ConfigMap that the pod mounts', () => {
  const { one, pod } = synth();
  const { immutable, metadata, binaryData } = one('ConfigMap');
  assert.equal(immutable, true);
  assert.equal(pod.volumes[0].configMap.name, metadata.name);
  const code = brotliDecompressSync(Buffer.from(binaryData['controller.cjs.br'], 'base64'));
  assert.match(code.toString(), /KUBERNETES_SERVICE_HOST[^]*\/\/ === prom-client /);
});

test('the ConfigMap takes at most 128 KiB, half of what client-side apply allows', () => {
  const size = Buffer.byteLength(JSON.stringify(synth().one('ConfigMap')));
  assert.ok(size <= 128 * 1024, `${size} bytes`);
});

test('every object fits the annotation that client-side apply copies it into', () => {
  for (const object of synth({ monitoring: {} }).objects) {
    // The limit is 262,144 bytes for all annotations, which leaves 4 KiB for those of other tools.
    assert.ok(Buffer.byteLength(JSON.stringify(object)) < 258_048, `${object.kind} ${object.metadata.name}`);
  }
});

test('concurrency: false leaves out everything for Tekton', () => {
  const { objects, pod } = synth({ concurrency: false, monitoring: {}, image: 'registry.example/warmfleet:1' });
  const others = objects.filter(({ metadata }) => metadata.name !== 'cachepools.warmfleet.dev');
  assert.doesNotMatch(JSON.stringify(others), /tekton|ConcurrencyControl/i);
  assert.ok(pod.containers[0].args.includes('--no-concurrency'));
});

test('placement, resources, flags and the pull secret reach the pod', () => {
  const { pod } = synth((chart) => ({
    image: 'registry.example/warmfleet:1',
    imagePullSecrets: [Secret.fromSecretName(chart, 'pull', 'pull')],
    args: ['--workers=16'],
    resources: { requests: { cpu: '0.1', memory: '1024Mi' } },
    nodeSelector: { pool: 'system' },
    tolerations: [{ key: 'system', operator: 'Exists' }],
    priorityClassName: 'high',
  }));
  assert.deepEqual(pod.containers[0].args, ['--namespace=warmfleet', '--listen=:8080', '--workers=16']);
  assert.deepEqual(pod.containers[0].resources, { requests: { cpu: '100m', memory: '1Gi' } });
  assert.deepEqual(pod.imagePullSecrets, [{ name: 'pull' }]);
  assert.deepEqual(pod.nodeSelector, { 'kubernetes.io/os': 'linux', pool: 'system' });
  assert.deepEqual(pod.tolerations, [{ key: 'system', operator: 'Exists' }]);
  assert.equal(pod.priorityClassName, 'high');
});

test('a patch survives although Kubernetes 1.27 did not know its field, and its text stays text', () => {
  const profile = { type: 'Localhost', localhostProfile: '0o755' };
  const patch = JsonPatch.add('/spec/template/spec/securityContext/appArmorProfile', profile);
  const { app } = synth({}, (controller) => controller.apiObject.addJsonPatch(patch));
  assert.match(app.synthYaml(), /appArmorProfile:\n +type: Localhost\n +localhostProfile: "0o755"/);
});

test('a controller may have mutating policies without validating ones, as one that exists may', () => {
  const props = { mutatingAdmissionPolicy: 'v1', admissionPolicies: false };
  synth(props, (controller) => assert.equal(controller.mutatingAdmissionPolicy, 'v1'));
});

test('another app can refer to a controller with the very props that install it', () => {
  const props = { namespace: 'tools', concurrency: false, image: 'registry.example/warmfleet:1', replicas: 3 };
  assert.deepEqual(WarmfleetController.existing(props), {
    name: 'controller',
    namespace: 'tools',
    concurrency: false,
    admissionPolicies: true,
    mutatingAdmissionPolicy: undefined,
    confineToPools: true,
    leaseNamespace: 'tools',
  });
});

test('an app has one controller', () => {
  const addAnother = ({ node }) => new WarmfleetController(node.scope, 'second', { namespace: 'other' });
  assert.throws(() => synth({}, addAnother), /warmfleet\/second: warmfleet\/controller is a WarmfleetController too/);
});

for (const [props, message] of [
  [{ image: 'a', nodeImage: 'b' }, /both image and nodeImage/],
  [{ image: '' }, /image is empty/],
  [{ namespace: 'kube-system' }, /"restricted" level on every pod there/],
  [{ mutatingAdmissionPolicy: true }, /is true.*"v1" or "v1beta1"/],
  [{ replicas: 1.5 }, /replicas is 1.5/],
  [{ namespace: 'Warm Fleet' }, /namespace "Warm Fleet" is not valid/],
  [{ resources: { limits: { memory: '1GB' } } }, /resources.limits.memory is "1GB"/],
  [{ mutatingAdmissionPolicy: 'v1', concurrency: false }, /with concurrency: false none is generated/],
]) {
  test(`${JSON.stringify(props)} stops at synth`, () => assert.throws(() => synth(props), { message }));
}

test('the probes follow --listen, and the Role follows --namespace', () => {
  const props = { args: ['--listen', '0.0.0.0:9090', '--namespace=leases', '--workers=$(WORKERS)'] };
  const { one, pod } = synth(props);
  const [{ ports, livenessProbe, readinessProbe }] = pod.containers;
  assert.deepEqual(
    [ports[0].containerPort, livenessProbe.httpGet.port, readinessProbe.httpGet.port],
    [9090, 9090, 9090],
  );
  assert.deepEqual(
    ['Role', 'RoleBinding', 'ServiceAccount'].map((kind) => one(kind).metadata.namespace),
    ['leases', 'leases', 'warmfleet'],
  );
  assert.equal(one('RoleBinding').subjects[0].namespace, 'warmfleet');
  assert.equal(WarmfleetController.existing(props).leaseNamespace, 'leases');
});

for (const [flag, message] of [
  ['--worker=16', /would exit at once: Unknown option '--worker'/],
  ['--resync=1d', /--resync is "1d", but must be a duration/],
  ['--listen=127.0.0.1:9090', /could not reach the probes/],
  ['--listen=:0', /could not reach the probes/],
  ['--help', /Remove --help/],
] as const) {
  test(`args: ${flag} stops at synth`, () => assert.throws(() => synth({ args: [flag] }), message));
}

test('confineToPools follows admissionPolicies, and cannot do without them', () => {
  const isConfined = (props) => synth(props).one('ValidatingAdmissionPolicy') !== undefined;
  assert.deepEqual([{}, { admissionPolicies: false }, { confineToPools: false }].map(isConfined), [true, false, false]);
  assert.throws(() => synth({ confineToPools: true, admissionPolicies: false }), /confineToPools is set, but/);
});
