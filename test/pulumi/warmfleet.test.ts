import * as kubernetes from '@pulumi/kubernetes';
import * as pulumi from '@pulumi/pulumi';
import { ApiObject, type App, Chart, JsonPatch, Size } from 'cdk8s';
import { ConfigMap, Namespace, Secret } from 'cdk8s-plus-27';
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import {
  ArcController,
  CacheFolder,
  CachePool,
  CloudIdentity,
  DiskType,
  GitHub,
  RunnerScaleSet,
  RunnerSet,
  Scaling,
  WarmfleetController,
} from '../../constructs';
import { declareOrderedDeletion } from '../../constructs/core/deletion-order';
import { fromOutput, Warmfleet } from '../../constructs/pulumi';
import { appWith } from '../core/every-text';
import { buildExample, EXAMPLES, manifestsOf } from '../gitops/examples';
import { childrenOf, registered } from './mocks';

const { unknownValue, specialSigKey, specialSecretSig } = pulumi.runtime;
const byName = (a: string, b: string) => a.localeCompare(b);
const github = GitHub.organization('example-org');
const chartIn = (app: App) => new Chart(app, 'ci', { namespace: 'ci' });
const plain = (scope, apiVersion: string, kind: string, name: string, rest = {}) =>
  new ApiObject(scope, `${kind}-${name}`, { apiVersion, kind, metadata: { name }, ...rest });

function cluster(
  app: App,
  { image = undefined, roleArn = undefined, kmsKeyId = undefined, secret = 'github', fleets = 1 } = {},
) {
  const controller = new WarmfleetController(new Chart(app, 'warmfleet'), 'controller', { image });
  const ci = chartIn(app);
  new Namespace(ci, 'namespace', { metadata: { name: 'ci' } });
  const pool = new CachePool(ci, 'builds', { controller, disk: DiskType.ebs({ kmsKeyId }), size: Size.gibibytes(9) });
  const credentials = Secret.fromSecretName(ci, 'credentials', secret);
  for (let count = 0; count < fleets; count++) {
    new RunnerScaleSet(ci, `set-${count}`, {
      arc: new ArcController({ version: '0.14.2' }),
      github: GitHub.organization('example-org', { credentials }),
      identity: roleArn && CloudIdentity.aws(roleArn),
      cache: { pool, keep: [CacheFolder.NPM] },
    });
    new RunnerSet(ci, `legacy-${count}`, { github, scaling: Scaling.onBusyRunners({ min: 1, max: 3 }) });
  }
}

/** Everything that a resource follows, directly or not. */
function allBefore(children, id: string, found = new Set<string>()) {
  for (const each of children.get(id).after) if (!found.has(each)) allBefore(children, each, found.add(each));
  return found;
}

describe('both front ends give the same objects', () => {
  const byIdentity = (objects) =>
    Object.fromEntries(objects.map((each) => [[each.kind, each.metadata.namespace, each.metadata.name].join(), each]));
  for (const example of EXAMPLES) {
    test(example, async () => {
      const build = (app) => buildExample(example, app);
      const inputs = [...(await childrenOf(build)).values()].map((child) => child.inputs);
      for (const { metadata } of inputs.filter(({ kind }) => kind === 'AutoscalingRunnerSet')) {
        assert.equal(metadata.annotations['pulumi.com/deletionPropagationPolicy'], 'background');
        delete metadata.annotations['pulumi.com/deletionPropagationPolicy'];
      }
      assert.deepEqual(byIdentity(inputs), byIdentity(manifestsOf((app) => (build(app), declareOrderedDeletion(app)))));
    });
  }

  test('with text that YAML needs quotes for', async () => {
    const children = await childrenOf((app) => new RunnerSet(chartIn(app), 'a', { github, env: { MODE: '0o755' } }));
    const { env } = children.get('RunnerSet/ci/a').inputs.spec.template.spec.containers[0];
    assert.deepEqual(
      env.find(({ name }) => name === 'MODE'),
      { name: 'MODE', value: '0o755' },
    );
  });
});

describe('resources', () => {
  test('built-in kinds get their typed class, and every other kind CustomResource', async () => {
    let fleet: Warmfleet;
    const resources = await registered(() => {
      fleet = new Warmfleet('fleet', (app) => {
        cluster(app);
        const other = new Chart(app, 'other', { namespace: 'other' });
        plain(other, 'v1', 'Secret', 'token', { stringData: { key: 'value' } });
        plain(other, 'apps.example.com/v1', 'Deployment', 'lookalike');
      });
    });
    assert.ok(fleet.resource('Deployment/warmfleet/controller') instanceof kubernetes.apps.v1.Deployment);
    assert.ok(fleet.resource('StorageClass/ci-builds') instanceof kubernetes.storage.v1.StorageClass);
    assert.ok(fleet.resource('CachePool/ci-builds') instanceof kubernetes.apiextensions.CustomResource);
    assert.equal(resources.get('Deployment/other/lookalike').type, 'kubernetes:apps.example.com/v1:Deployment');
    assert.equal(resources.get('Secret/other/token').type, 'kubernetes:core/v1:Secret');
    assert.equal(resources.get('Secret/other/token').inputs.stringData[specialSigKey], specialSecretSig);
    assert.throws(() => fleet.resource('CachePool/builds'), /no resource "CachePool\/builds".*CachePool\/ci-builds/);
  });

  test('two components with the same objects, as for two clusters, share no name', async () => {
    const resources = await registered(() =>
      ['east', 'west'].map((name) => new Warmfleet(name, (app) => plain(chartIn(app), 'v1', 'ConfigMap', 'a'))),
    );
    assert.deepEqual([...resources.keys()].filter((name) => name.includes('/')).sort(byName), [
      'east:ConfigMap/ci/a',
      'west:ConfigMap/ci/a',
    ]);
  });

  test('the provider and the options reach every child', async () => {
    const resources = await registered(() => {
      new Warmfleet('fleet', cluster, {
        provider: new kubernetes.Provider('mine'),
        dependsOn: new kubernetes.core.v1.ConfigMap('release'),
        protect: true,
        ignoreChanges: ['metadata.labels'],
        customTimeouts: { delete: '1h' },
        transformations: [({ props, opts }) => ({ props, opts: { ...opts, additionalSecretOutputs: ['status'] } })],
      });
    });
    const children = [...resources].filter(([id]) => id.includes('/'));
    assert.ok(children.length > 20);
    for (const [id, child] of children) {
      assert.match(child.provider, /::mine::/, id);
      assert.ok(child.after.includes('release'), id);
      assert.match(child.parent, /warmfleet:index:Warmfleet::fleet$/);
      assert.deepEqual(
        [child.protect, child.ignorechangesList, child.customtimeouts.pb_delete, child.additionalsecretoutputsList],
        [true, ['metadata.labels'], '1h', ['status']],
      );
    }
  });

  test("the CRDs and the controller's namespace outlast a destroy, unless the options say otherwise", async () => {
    const retained = async (options) =>
      [...(await childrenOf(cluster, options))]
        .filter(([, child]) => child.retainondelete)
        .map(([id]) => id)
        .sort(byName);
    assert.deepEqual(await retained({}), [
      'CustomResourceDefinition/cachepools.warmfleet.dev',
      'CustomResourceDefinition/concurrencycontrols.tekton.dev',
      'Namespace/warmfleet',
    ]);
    assert.deepEqual(await retained({ retainOnDelete: false }), []);
  });

  test('a changed class is deleted before it is made again, and no input of another resource comes from it', async () => {
    const children = await childrenOf(cluster);
    const { deletebeforereplace, replaceonchangesList } = children.get('StorageClass/ci-builds');
    assert.equal(deletebeforereplace, true);
    assert.deepEqual(replaceonchangesList, ['parameters', 'provisioner', 'reclaimPolicy', 'volumeBindingMode']);
    assert.deepEqual(
      [...children.values()].flatMap(({ inputsFrom }) => inputsFrom),
      [],
    );
  });
});

describe('order', () => {
  test('each object follows its namespace, the CRDs and all of every earlier wave', async () => {
    const children = await childrenOf((app) => cluster(app, { fleets: 2 }));
    const waveOf = (id: string) =>
      /^(Namespace|CustomResourceDefinition)\//.test(id)
        ? -Infinity
        : Number(children.get(id).inputs.metadata.annotations?.['argocd.argoproj.io/sync-wave'] ?? 0);
    for (const id of children.keys()) {
      const before = allBefore(children, id);
      assert.deepEqual(
        [...children.keys()].filter((other) => waveOf(other) < waveOf(id) && !before.has(other)),
        [],
        id,
      );
    }
  });

  test('what a deletion needs is a direct dependency, so the order holds when only part is deleted', async () => {
    const children = await childrenOf((app) => cluster(app, { fleets: 2 }));
    const needs = {
      'AutoscalingRunnerSet/ci/set-1': [
        'Role/ci/set-1-gha-rs-manager',
        'RoleBinding/ci/set-1-gha-rs-manager',
        'CachePool/ci-builds',
      ],
      'HorizontalRunnerAutoscaler/ci/legacy-1': ['RunnerSet/ci/legacy-1'],
      'CachePool/ci-builds': [
        'StorageClass/ci-builds',
        'RoleBinding/ci/warmfleet-pool-ci-builds',
        'Deployment/warmfleet/controller',
      ],
    };
    for (const [id, needed] of Object.entries(needs)) {
      assert.deepEqual(
        needed.filter((each) => !children.get(id).after.includes(each)),
        [],
        id,
      );
    }
  });

  test('dependencies grow in step with the fleets, not with their square', async () => {
    const edges = async (fleets: number) =>
      [...(await childrenOf((app) => cluster(app, { fleets }))).values()].flatMap(({ after }) => after).length;
    const [two, four, twelve] = [await edges(2), await edges(4), await edges(12)];
    assert.equal(twelve - four, 4 * (four - two));
  });

  test('nothing waits for a Service of its own wave, which is not ready until its pods are', async () => {
    const children = await childrenOf((app) => {
      const ci = chartIn(app);
      new Namespace(ci, 'namespace', { metadata: { name: 'ci' } });
      plain(ci, 'v1', 'Service', 'web');
      plain(ci, 'apps/v1', 'Deployment', 'web', { spec: {} }).addDependency(plain(ci, 'v1', 'ConfigMap', 'web'));
    });
    assert.deepEqual([...allBefore(children, 'Deployment/ci/web')].sort(), ['ConfigMap/ci/web', 'Namespace/ci']);
  });

  test('addDependency holds between constructs and charts, even against the waves', async () => {
    const children = await childrenOf((app) => {
      const runners = new RunnerSet(chartIn(app), 'a', { github });
      const later = new Chart(app, 'later', { namespace: 'later' });
      new ConfigMap(later, 'ready', { metadata: { name: 'ready' } });
      later.addDependency(runners);
    });
    assert.ok(children.get('ConfigMap/later/ready').after.includes('RunnerSet/ci/a'));
  });
});

describe('Outputs', () => {
  const VALUES = {
    image: 'registry.example/warmfleet:1',
    roleArn: 'arn:aws:iam::123456789012:role/ci',
    kmsKeyId: 'arn:aws:kms:eu-west-1:123456789012:key/1',
    secret: 'github-4f2a',
  };
  const through = (output: (value: string) => pulumi.Input<string>) => (app: App) =>
    cluster(app, Object.fromEntries(Object.entries(VALUES).map(([name, value]) => [name, fromOutput(output(value))])));
  const holding = (resources, text: string) =>
    [...resources]
      .filter(([, { inputs }]) => JSON.stringify(inputs).includes(text))
      .map(([id]) => id.replace(/^ServiceAccount.*/, 'ServiceAccount'))
      .sort(byName);
  const USERS = [
    'AutoscalingRunnerSet/ci/set-0',
    'Deployment/warmfleet/controller',
    'ServiceAccount',
    'StorageClass/ci-builds',
    'StorageClass/ci-builds.work',
  ];

  test('an image, a role ARN, a KMS key and a Secret name give the objects that their values would', async () => {
    async function inputs(build) {
      const children = await childrenOf(build);
      // It is a digest of the placeholders, and only Argo CD needs it.
      for (const name of ['ci-builds', 'ci-builds.work'])
        delete children.get(`StorageClass/${name}`).inputs.metadata.annotations['warmfleet.dev/digest'];
      return new Map([...children].map(([id, child]) => [id, child.inputs]));
    }
    assert.deepEqual(await inputs(through(pulumi.output)), await inputs((app) => cluster(app, VALUES)));
  });

  test('in a preview, only the fields that use an unknown are unknown', async () => {
    const resources = await registered(
      () => {
        const { metadata } = new kubernetes.core.v1.ConfigMap('source');
        new Warmfleet(
          'fleet',
          through((value) => metadata.apply(() => value)),
        );
      },
      { preview: true },
    );
    assert.deepEqual(holding(resources, unknownValue), USERS);
    const { inputs, inputsFrom } = resources.get('StorageClass/ci-builds');
    assert.deepEqual(inputs.parameters, { encrypted: 'true', kmsKeyId: unknownValue, type: 'gp3' });
    assert.deepEqual(inputsFrom, ['source']);
  });

  test('only the objects that use a secret hold one', async () => {
    assert.deepEqual(holding(await childrenOf(through((value) => pulumi.secret(value))), specialSecretSig), USERS);
  });

  test('they can be joined with text, come from promises, and go into patches', async () => {
    const children = await childrenOf((app) => {
      const image = `${fromOutput(pulumi.output('registry.example'))}/runner:${fromOutput(Promise.resolve('$&'))}`;
      const { apiObject } = new RunnerSet(chartIn(app), 'a', { github, image });
      apiObject.addJsonPatch(JsonPatch.add('/spec/workDir', fromOutput(pulumi.output('/work'))));
    });
    const { spec } = children.get('RunnerSet/ci/a').inputs;
    assert.deepEqual([spec.template.spec.containers[0].image, spec.workDir], ['registry.example/runner:$&', '/work']);
  });

  test('a whole Output gives the manifests that its value would, wherever that is only handed on', async (t) => {
    t.mock.method(console, 'warn', () => {});
    const HANDED_ON = [
      ...'https://mirror.example https://git.example https://git.example/ci proxy.example acme acme/api'.split(' '),
      ...'500m 1Gi manifests docker:28-dind key arn:aws:iam::111122223333:role/ci eu-west-1a fast'.split(' '),
      'say "c"',
    ];
    const inputsWith = async (text) =>
      [...(await childrenOf((app) => void appWith(text, app)))]
        .map(([id, { inputs }]) => `${id} ${JSON.stringify(inputs).replace(/sha256:\w+/, '')}`)
        .sort(byName);
    assert.deepEqual(
      await inputsWith((value) => (HANDED_ON.includes(value) ? fromOutput(pulumi.output(value)) : value)),
      await inputsWith((value) => value),
    );
  });

  test('an architecture may be an Output where no runner label is made of it', async () => {
    const children = await childrenOf((app) => {
      const ci = new Chart(app, 'ci', { namespace: 'ci' });
      const controller = WarmfleetController.existing();
      const pool = new CachePool(ci, 'builds', { controller, disk: DiskType.ebs(), size: Size.gibibytes(1) });
      const github = GitHub.organization('acme', { credentials: Secret.fromSecretName(ci, 'app', 'app') });
      const nodeSelector = { 'kubernetes.io/arch': fromOutput(pulumi.output('arm64')) };
      const arc = new ArcController({ version: '0.14.2' });
      new RunnerScaleSet(ci, 'a', { arc, github, nodeSelector, cache: { pool } });
      new RunnerSet(ci, 'b', { github, nodeSelector, labels: ['arm64'] });
    });
    for (const id of ['AutoscalingRunnerSet/ci/a', 'RunnerSet/ci/b'])
      assert.deepEqual(children.get(id).inputs.spec.template.spec.nodeSelector, { 'kubernetes.io/arch': 'arm64' });
  });

  test("an image's digest and a pool's zone may be Outputs, which no rule can judge", async () => {
    const digest = `sha256:${'a'.repeat(64)}`;
    const children = await childrenOf((app) => {
      const ci = new Chart(app, 'ci', { namespace: 'ci' });
      const pool = new CachePool(ci, 'builds', {
        controller: WarmfleetController.existing(),
        disk: DiskType.ebs(),
        size: Size.gibibytes(1),
        zones: [fromOutput(pulumi.output('eu-west-1a'))],
      });
      new RunnerSet(ci, 'a', {
        github: GitHub.organization('acme'),
        image: `registry.example/runner@${fromOutput(pulumi.output(digest))}`,
        nodeSelector: { 'topology.kubernetes.io/zone': 'eu-west-1a' },
        cache: { pool },
      });
    });
    const [runner] = children.get('RunnerSet/ci/a').inputs.spec.template.spec.containers;
    assert.equal(runner.image, `registry.example/runner@${digest}`);
  });

  // In a process of its own, since Pulumi leaves a failed Output's promises unhandled.
  test('a wrong value stops the program once it is known, and the error does not show it', () => {
    const { status, stderr } = spawnSync(process.execPath, ['--import=tsx', join(__dirname, 'wrong-output.ts')]);
    assert.equal(status, 1);
    assert.match(String(stderr), /ci\/a: proxy.url is <Output>, so it would not be reached/);
    assert.doesNotMatch(String(stderr), /hidden/);
  });
});

describe('a mistake fails the preview, and nothing is registered', () => {
  const output = () => pulumi.output('value');
  const data = (ci, entries) => plain(ci, 'v1', 'ConfigMap', 'a', { data: entries });
  const MISTAKES: Record<string, [(ci: Chart, app: App) => unknown, RegExp]> = {
    'an override that breaks a rule': [
      (ci) =>
        new RunnerSet(ci, 'a', { github, scaling: Scaling.onBusyRunners({ min: 1, max: 2 }) }).autoscaler.addJsonPatch(
          JsonPatch.replace('/spec/minReplicas', 0),
        ),
      /ci\/a.*\[autoscaler-stuck-at-zero\]/,
    ],
    'an Output as a name': [
      (ci) => new RunnerSet(ci, 'a', { github, name: fromOutput(output()) }),
      /^ci\/a.*metadata\.name is "<Output>".*Use a plain string/s,
    ],
    'an Output as a namespace': [
      (ci) => new RunnerSet(ci, 'a', { github, namespace: fromOutput(output()) }),
      /metadata\.namespace is "<Output>"/,
    ],
    'an Output that a construct has to read': [
      () => new ArcController({ version: fromOutput(output()) }),
      /version is "<Output>".*Use a plain string/s,
    ],
    'an Output that a login has to be put into': [
      (ci) => {
        const proxy = { url: fromOutput(output()), credentials: Secret.fromSecretName(ci, 'login', 'login') };
        return new RunnerSet(ci, 'a', { github: GitHub.organization('acme', { proxy }) });
      },
      /proxy\.url, beside credentials, is "<Output>".*Use a plain string/s,
    ],
    'an Output that decides what the pod is': [
      (ci) => new RunnerSet(ci, 'a', { github, nodeSelector: { 'kubernetes.io/os': fromOutput(output()) } }),
      /nodeSelector's OS is "<Output>".*Use a plain string/s,
    ],
    'an Output that a runner label is made of': [
      (ci) => new RunnerSet(ci, 'a', { github, nodeSelector: { 'kubernetes.io/arch': fromOutput(output()) } }),
      /nodeSelector's architecture is "<Output>".*Use a plain string/s,
    ],
    'an Output as a key': [(ci) => data(ci, { [fromOutput(output())]: 'a' }), /has an Output in its key/],
    'an Output that was encoded': [
      (ci) => data(ci, { a: btoa(fromOutput(output())) }),
      /Output number 1 .* is in no manifest/,
    ],
    'an Output that was turned into text': [
      (ci) => data(ci, { a: [output()].map(String)[0] }),
      /data\.a holds an Output.* fromOutput\(\)/,
    ],
    'an Output without fromOutput': [
      (ci) => data(ci, { a: output() }),
      /ci\/ConfigMap-a.*data\.a holds an Output.* fromOutput\(\)/,
    ],
    'an Output without fromOutput in a patch': [
      (ci) => new RunnerSet(ci, 'a', { github }).apiObject.addJsonPatch(JsonPatch.add('/spec/workDir', output())),
      /spec\.workDir holds an Output.* fromOutput\(\)/,
    ],
    "another component's placeholder": [(ci) => data(ci, { a: 'warmfleet-output-0-end' }), /another Warmfleet/],
    'two objects with one name, though the rule is ignored': [
      (ci) => [
        data(ci, {}),
        new ConfigMap(ci, 'b', {
          metadata: { name: 'a', annotations: { 'warmfleet.dev/ignore-rules': 'duplicate-object' } },
        }),
      ],
      /ci\/ConfigMap-a is also ConfigMap\/ci\/a/,
    ],
    'two different objects with one name': [
      (ci) => [data(ci, { a: 'b' }), new ConfigMap(ci, 'b', { metadata: { name: 'a' } })],
      /ci\/b.*\[duplicate-object\]/,
    ],
    'dependencies in a circle': [
      (ci) => new Namespace(ci, 'ns', { metadata: { name: 'ci' } }).node.addDependency(data(ci, {})),
      /in a circle.*ci\/ns.*ci\/ConfigMap-a/,
    ],
    "a construct's own validation": [
      (ci) => ci.node.addValidation({ validate: () => ['not like this'] }),
      /\[ci\] not like this/,
    ],
    'an async function': [() => Promise.resolve(), /the function is async/],
    'app.synth()': [(_, app) => app.synth(), /Remove the call/],
  };
  for (const [name, [build, message]] of Object.entries(MISTAKES)) {
    test(name, async () => {
      const program = () => assert.throws(() => new Warmfleet('fleet', (app) => build(chartIn(app), app)), { message });
      assert.deepEqual([...(await registered(program, { preview: true })).keys()], []);
    });
  }

  test('fromOutput outside the component', () => {
    assert.throws(() => fromOutput(output()), /outside the function/);
  });
});
