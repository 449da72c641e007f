import assert from 'node:assert/strict';
import { join } from 'node:path';
import { mock, test } from 'node:test';
import fc from 'fast-check';
import ts from 'typescript';
import { stringify } from 'yaml';
import { runDiff } from '../../bin/diff';
import { runImport } from '../../bin/import';
import { DOCKERD_LIFECYCLE } from '../../constructs/cache/pod/dockerd';
import { renderScaleSet } from '../../lib/arc/chart/render';
import { parseQuantity } from '../../lib/quantity';
import { anyFleet, buildFleet } from '../runners/any-fleet';
import { anyValues } from './any-values';
import { runOn } from './command';

mock.method(console, 'warn', () => {});

const printed: string[] = [];

/** Imports a file, and synthesizes the very text that was printed. */
async function imported(input: unknown, ...flags: string[]) {
  const text =
    typeof input === 'string'
      ? input
      : [input]
          .flat()
          .map((each) => JSON.stringify(each))
          .join('\n---\n');
  const { code, out, err } = await runOn(
    runImport,
    { 'in.yaml': text },
    '--name=builder',
    '--namespace=ci',
    ...flags,
    'in.yaml',
  );
  assert.equal(code, 0, err);
  printed.push(out);
  const source = out.replace(
    /app\.synth\(\);$/,
    'app.synthYaml(); exports.objects = app.charts.flatMap((chart) => chart.toJson());',
  );
  const exports = { objects: [] };
  // oxlint-disable-next-line typescript/no-implied-eval
  new Function(
    'require',
    'exports',
    ts.transpile(source, { module: ts.ModuleKind.CommonJS, target: ts.ScriptTarget.ES2022 }),
  )((name) => require(name === 'warmfleet' ? '../../constructs' : name), exports);
  const find = (kind) => exports.objects.find((each) => each.kind === kind);
  return { out, err, objects: exports.objects, find };
}

/** What an object means to the cluster: no order where there is none, amounts as numbers, and no empty values. */
function meaning(value, key = '', parent = '') {
  if (Array.isArray(value)) {
    const items = value.map((item) => meaning(item));
    const id = { containers: 'name', volumes: 'name', env: 'name', volumeMounts: 'mountPath' }[key];
    return id ? items.toSorted((a, b) => a[id].localeCompare(b[id])) : items;
  }
  if (typeof value !== 'object') return /^(requests|limits)$/.test(parent) ? parseQuantity(value) : value;
  const entries = Object.entries(value).map(([name, child]) => [name, child === null ? [] : meaning(child, name, key)]);
  const isEmpty = ([name, child]) =>
    typeof child === 'object'
      ? Object.keys(child).length === 0 && !/^(emptyDir|labelSelector|workflowJob)$/.test(name)
      : /^(readOnly|initialDelaySeconds)$/.test(name) && !child;
  return Object.fromEntries(entries.filter((entry) => !isEmpty(entry)));
}

/** A scale set's spec, apart from the differences that docs/importing.md lists. */
function scaleSetOf({ metadata, spec }, { fsGroup }) {
  const { minRunners = 0, runnerScaleSetName = metadata.name, ...rest } = meaning(spec);
  const pod = rest.template.spec;
  const runner = pod.containers.find(({ name }) => name === 'runner');
  runner.imagePullPolicy ??= runner.image.endsWith(':latest') ? 'Always' : 'IfNotPresent';
  if (pod.initContainers?.[0].name === 'init-dind-externals') {
    const { image, command, args = [], volumeMounts } = pod.initContainers[0];
    pod.initContainers[0] = { image, line: [...command, ...args], volumeMounts };
    const { startupProbe, ...dockerd } = pod.initContainers[1];
    if (startupProbe?.failureThreshold === 24) pod.initContainers[1] = { ...dockerd, lifecycle: DOCKERD_LIFECYCLE };
  }
  if (fsGroup) pod.securityContext = { fsGroup: 1001, ...pod.securityContext };
  return { name: metadata.name, namespace: metadata.namespace, minRunners, runnerScaleSetName, ...rest };
}

const rightsOf = ({ rules = [] }) =>
  rules.flatMap(({ apiGroups, resources, verbs }) =>
    resources.flatMap((resource) => verbs.map((verb) => `${verb} ${apiGroups}/${resource}`)),
  );

/** What docs/importing.md says that the constructs write differently. */
const DOCUMENTED =
  /^metadata\.|^spec\.template\.spec\.(securityContext|volumes|containers$|initContainers\[(init-dind-externals\]|dind\]\.(startupProbe|lifecycle))|containers\[runner\]\.(imagePullPolicy|env|volumeMounts))|\.(resources|args|initContainers|tolerations|nodeSelector|securityContext|metadata)\b/;

/** Holds each change that `diff` finds between the values and the app against the notes. */
async function assertNoted(values, objects, notes: string) {
  const files = { 'old.json': JSON.stringify(values), 'new.json': JSON.stringify(objects) };
  const { code, out } = await runOn(
    runDiff,
    files,
    '--name=builder',
    '--namespace=ci',
    '--format=json',
    'old.json',
    'new.json',
  );
  assert.equal(code, 0, out);
  for (const { object, impact, fields, text } of JSON.parse(out).effects) {
    const own = notes.split('\n').filter((line) => line.includes(object.replace(/^Secret.*/, 'Secret ')));
    assert.notEqual(impact, 'unclassified', object);
    if (fields.length === 0 || fields[0].startsWith('Secret '))
      assert.match(
        notes,
        fields.length > 0 ? /is not printed/ : new RegExp(`${object}( is new|: It is not printed)`),
        text,
      );
    else
      for (const field of fields) {
        assert.match(field, DOCUMENTED);
        assert.ok(
          field.startsWith('metadata.')
            ? notes.includes('has its own labels')
            : own.some((line) => line.includes(field)),
          `${object} ${field}`,
        );
      }
  }
}

test('any values give the scale set that the chart gives, and diff finds no difference that was not noted', async () => {
  const property = fc.asyncProperty(anyValues, async (values) => {
    const [chartsSet, ...others] = renderScaleSet(values, { name: 'builder', namespace: 'ci', version: '0.14.2' }).map(
      ({ value }) => value,
    );
    const { objects, find, err, out } = await imported(values);
    const accepted = { fsGroup: err.includes('gets fsGroup') };
    assert.deepEqual(scaleSetOf(find('AutoscalingRunnerSet'), accepted), scaleSetOf(chartsSet, accepted));
    for (const theirs of [chartsSet, ...others.filter(({ kind }) => kind !== 'Secret')]) {
      const ours = objects.find(({ kind, metadata }) => kind === theirs.kind && metadata.name === theirs.metadata.name);
      assert.ok(ours, theirs.metadata.name);
      assert.deepEqual(
        [ours.roleRef, ours.subjects, ours.metadata.labels?.team],
        [theirs.roleRef, theirs.subjects, theirs.metadata.labels.team],
      );
      assert.deepEqual(
        { ...ours.metadata.annotations, ...theirs.metadata.annotations },
        ours.metadata.annotations ?? {},
      );
      assert.deepEqual(new Set(rightsOf(ours)), new Set(rightsOf(theirs)));
    }
    assert.equal(out.includes('addJsonPatch'), err.includes('JSON patch'));
    await assertNoted(values, objects, err);
  });
  await fc.assert(property, { seed: 14, numRuns: 60, endOnFailure: true });
});

test('the manifests of any fleet, of each kind, give the same manifests', async () => {
  const property = fc.asyncProperty(anyFleet({ wild: false }), async (fleet) => {
    const { own } = buildFleet(fleet);
    const { objects } = await imported(own);
    const bodies = (all) =>
      Object.fromEntries(
        all.map(({ metadata: { name, namespace, annotations = {} }, ...body }) => [
          `${body.kind} ${namespace}/${name}`,
          meaning({ ...body, annotations: { ...annotations, 'warmfleet.dev/ignore-rules': null } }),
        ]),
      );
    assert.deepEqual(bodies(objects), bodies(own));
  });
  await fc.assert(property, { seed: 15, numRuns: 60, endOnFailure: true });
});

test('usual values read as a person would write them', async () => {
  const { out, err } = await imported(
    'githubConfigUrl: https://github.com/acme\ngithubConfigSecret: github-app\nmaxRunners: 10\ncontainerMode: {type: dind}\ncontrollerServiceAccount: {name: arc-gha-rs-controller, namespace: arc-systems}',
    '--arc-version=0.14.2',
    '--set=minRunners=1',
  );
  assert.deepEqual(
    err.split('\n').filter((line) => !/^$|The app (writes these differently|has its own labels)/.test(line)),
    [],
  );
  assert.equal(
    out,
    `import { App, Chart } from 'cdk8s';
import { Secret } from 'cdk8s-plus-27';
import { ArcController, ContainerMode, GitHub, RunnerScaleSet, Scaling } from 'warmfleet';

const app = new App();
const ci = new Chart(app, 'ci', { namespace: 'ci' });

const arc = new ArcController({ version: '0.14.2' });
const githubAppSecret = Secret.fromSecretName(ci, 'secret:github-app', 'github-app');
new RunnerScaleSet(ci, 'builder', {
  arc,
  github: GitHub.organization('acme', { credentials: githubAppSecret }),
  scaling: Scaling.onAssignedJobs({ min: 1, max: 10 }),
  containerMode: ContainerMode.dockerSidecar(),
});

app.synth();`,
  );
});

const legacy = (kind, spec, name = 'default') => ({
  apiVersion: 'actions.summerwind.dev/v1alpha1',
  kind,
  metadata: { name, namespace: 'new' },
  spec,
});

test("a RunnerDeployment's short forms, and its autoscaler's name and defaults, are kept without a patch", async () => {
  const env = [{ name: 'A', value: '1' }];
  const pod = {
    organization: 'acme',
    image: 'runner:1',
    env,
    dockerEnv: env,
    resources: { limits: { cpu: 2 } },
    sidecarContainers: [{ name: 'db', image: 'db' }],
  };
  const { find, out } = await imported([
    legacy('RunnerDeployment', { replicas: 2, template: { spec: pod } }),
    legacy(
      'HorizontalRunnerAutoscaler',
      {
        scaleTargetRef: { name: 'default' },
        minReplicas: 0,
        maxReplicas: 4,
        scaleUpTriggers: [{ githubEvent: { workflowJob: {} } }],
      },
      'scaler',
    ),
  ]);
  const { spec, metadata } = find('RunnerDeployment');
  assert.deepEqual(
    [metadata.name, metadata.namespace, spec.replicas, out.includes('JsonPatch')],
    ['default', 'new', undefined, false],
  );
  assert.deepEqual(spec.template.spec.containers, [
    { name: 'runner', image: 'runner:1', imagePullPolicy: 'Always', env, resources: { limits: { cpu: '2' } } },
    { name: 'docker', image: 'docker:dind', env, securityContext: { privileged: true } },
    { name: 'db', image: 'db' },
  ]);
  assert.deepEqual(
    [
      find('HorizontalRunnerAutoscaler').metadata.name,
      find('HorizontalRunnerAutoscaler').spec.scaleUpTriggers[0].duration,
    ],
    ['scaler', '10m'],
  );
});

test('what has no prop is a patch, an object beside the fleet is kept, and a mistake does not stop the synthesis', async () => {
  const claims = [
    {
      metadata: { name: 'cache' },
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    },
  ];
  const labels = { app: 'ci' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'runner', imagePolicy: 'Never' }] } };
  const spec = {
    repository: 'acme/api',
    ephemeral: false,
    selector: { matchLabels: labels },
    serviceName: 'ci',
    volumeClaimTemplates: claims,
    template,
  };
  const map = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'hooks', namespace: 'new' },
    data: { 'a.sh': 'echo `a` ${b}\nexit\n' },
  };
  const { find, err } = await imported([legacy('RunnerSet', spec), map]);
  const ours = find('RunnerSet').spec;
  assert.deepEqual(
    [ours.ephemeral, ours.selector, ours.serviceName, ours.volumeClaimTemplates],
    [false, spec.selector, 'ci', claims],
  );
  assert.equal(ours.template.spec.containers[0].imagePolicy, 'Never');
  assert.deepEqual(find('ConfigMap'), map);
  assert.match(err, /spec.volumeClaimTemplates of RunnerSet has no prop[^]*ignoreRules.*\[unknown-field\]/);
});

test('a credential becomes a reference to a Secret, and is never printed', async () => {
  const token = `ghp_${'hunter2'.repeat(5)}`;
  const env = [
    { name: 'NPM_TOKEN', value: 'hunter2' },
    { name: 'MIRROR', value: 'https://me:hunter2@example.com' },
    { name: 'TOKEN_FILE', value: '/run/token' },
  ];
  const runner = { name: 'runner', image: 'a', command: ['run', '--token', 'hunter2', `--pat=${token}`], env };
  for (const githubConfigSecret of [
    { github_token: 'hunter2' },
    token,
    { github_app_id: 1, github_app_installation_id: 2, github_app_private_key: 'hunter2' },
  ]) {
    const proxy = { http: { url: 'http://me:hunter2@proxy:3128' } };
    const values = {
      githubConfigUrl: 'https://github.com/acme',
      githubConfigSecret,
      proxy,
      template: { metadata: { annotations: { a: token } }, spec: { containers: [runner] } },
    };
    const rendered = renderScaleSet(values, { name: 'builder', namespace: 'ci', version: '0.14.2' }).map(
      ({ value }) => value,
    );
    for (const input of typeof githubConfigSecret === 'string' ? [values] : [values, rendered]) {
      const { out, err, find } = await imported(input);
      assert.doesNotMatch(out + err, /hunter2|aHVudGVyMg/);
      const { spec } = find('AutoscalingRunnerSet');
      assert.deepEqual(
        [spec.githubConfigSecret, spec.proxy.http],
        ['builder-gha-rs-github-secret', { url: 'http://proxy:3128', credentialSecretRef: 'builder-proxy' }],
      );
      const [{ command, env: ours }] = spec.template.spec.containers;
      assert.deepEqual(command, ['run', '--token', '$(CREDENTIAL_1)', '--pat=$(CREDENTIAL_2)']);
      assert.deepEqual(
        ours.map(({ value, valueFrom }) => value ?? valueFrom.secretKeyRef.key),
        ['NPM_TOKEN', 'MIRROR', '/run/token', 'CREDENTIAL_1', 'CREDENTIAL_2'],
      );
    }
  }
});

const VALUES = { githubConfigUrl: 'https://github.com/acme', githubConfigSecret: 'a' };
const release = (name, chart, version, values) => ({
  apiVersion: 'helm.toolkit.fluxcd.io/v2',
  kind: 'HelmRelease',
  metadata: { name, namespace: name === 'builder' ? 'ci' : name },
  spec: { chart: { spec: { chart: `gha-runner-scale-set${chart}`, version } }, values },
});

test('each values file is a scale set, and only -f lays one over another', async () => {
  const files = {
    'small.yaml': stringify({ ...VALUES, runnerScaleSetName: 'small', maxRunners: 5 }),
    'large.yaml': stringify({ ...VALUES, runnerScaleSetName: 'large', minRunners: 2 }),
    'more.yaml': 'minRunners: 1',
  };
  const run = (...args: string[]) => runOn(runImport, files, '--namespace=ci', ...args);
  assert.deepEqual((await run('small.yaml', 'large.yaml')).out.match(/onAssignedJobs.*/g), [
    'onAssignedJobs({ max: 5 }),',
    'onAssignedJobs({ min: 2 }),',
  ]);
  assert.deepEqual((await run('-f', 'small.yaml', '-f', 'more.yaml')).out.match(/onAssignedJobs.*/g), [
    'onAssignedJobs({ min: 1, max: 5 }),',
  ]);
  for (const flags of [[], ['--name=small'], ['--name=other']]) {
    const { code, err } = await run(...flags, 'small.yaml', 'more.yaml');
    assert.deepEqual([code, /more.yaml.*with -f/.test(err)], [2, true]);
  }
});

test('a scale set gets the controller that watches it, and the newest chart of its range', async () => {
  const rules = [{ apiGroups: [''], resources: ['events'], verbs: ['list'] }];
  const containerMode = { type: 'kubernetes-novolume', kubernetesModeAdditionalRoleRules: rules };
  const { objects, out } = await imported([
    release('first', '-controller', '0.14.2', { flags: { watchSingleNamespace: 'cd' } }),
    release('second', '-controller', '0.13.1', { flags: { watchSingleNamespace: 'ci' } }),
    release('builder', '', '0.13.x', { ...VALUES, containerMode }),
  ]);
  assert.match(out, /ArcController\({ version: '0.13.1', namespace: 'second', releaseName: 'second' }\)/);
  assert.ok(objects.flatMap(rightsOf).includes('list /events'));
});

test('what is left out gets a note: a setting that ARC ignores, and an object of another file', async () => {
  const pod = { organization: 'acme', resources: { limits: { memory: '7Gi' } }, containers: [{ name: 'docker' }] };
  const files = {
    'in/a.json': JSON.stringify(legacy('RunnerDeployment', { template: { spec: pod } })),
    'in/b.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: hooks}',
  };
  const { err } = await runOn(runImport, files, 'in');
  assert.match(err, /no effect today.*spec.template.spec.resources.limits[^]*Not imported.*ConfigMap hooks/);
});

test('input that cannot become an app exits 2, says why, and prints nothing', async () => {
  const values = stringify({ githubConfigUrl: 'https://github.com/acme', githubConfigSecret: 'a' });
  const cases = [
    [values, ['--namespace=ci'], /--name/],
    [values, ['--name=a'], /--namespace/],
    [values, ['--name=Not A Name', '--namespace=ci'], /name that Kubernetes accepts/],
    [stringify(release('builder', '-experimental', '0.14.2', {})), [], /helm template/],
    ['a: [', [], /not valid YAML/],
    ['apiVersion: v1\nkind: Pod', [], /holds no runners/],
  ] as const;
  for (const [text, flags, why] of cases) {
    const { code, out, err } = await runOn(runImport, { 'in.yaml': text }, ...flags, 'in.yaml');
    assert.deepEqual([code, out], [2, '']);
    assert.match(err, why);
  }
});

test('every app that was printed above compiles', () => {
  const root = join(__dirname, '../..');
  const { options } = ts.parseJsonConfigFileContent(
    ts.readConfigFile(join(root, 'tsconfig.json'), (file) => ts.sys.readFile(file)).config,
    ts.sys,
    root,
  );
  const sources = new Map(printed.map((text, index) => [join(root, `imported-${index}.ts`), text]));
  const host = ts.createCompilerHost(options);
  host.readFile = (file) => sources.get(file) ?? ts.sys.readFile(file);
  const program = ts.createProgram([...sources.keys()], options, host);
  const errors = [...sources.keys()]
    .map((file) => program.getSourceFile(file))
    .flatMap((file) => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]);
  assert.ok(sources.size > 100);
  assert.deepEqual(
    [...new Set(errors.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, ' ')))],
    [],
  );
});
