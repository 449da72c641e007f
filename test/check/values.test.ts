import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { stringify } from 'yaml';
import { runCheck } from '../../bin/check';
import { runImport } from '../../bin/import';
import { renderScaleSet } from '../../lib/arc/chart/render';
import { anyValues } from './any-values';
import { checkFiles, runOn } from './command';
import { Setup } from '../../lib/arc/setup';
import { InputDocument } from '../../lib/input/files';
import { check } from '../../lib/rules';
import { CASES } from '../rules/cases/all';

const BASE = 'githubConfigUrl: https://github.com/acme\ngithubConfigSecret: github-app\n';
const ACCOUNT = 'controllerServiceAccount: {name: arc-gha-rs-controller, namespace: arc-systems}\n';
const MISSING_VOLUME = `template:
  spec:
    containers:
      - {name: runner, image: a, command: [b],
         volumeMounts: [{name: scratch, mountPath: /scratch}]}
`;
const indented = (text: string, spaces: number) => text.replaceAll(/^(?=.)/gm, ' '.repeat(spaces));

/** Each finding as `file:line:column rule key`, and each notice that is more than a note. */
async function verdict(files, ...flags: string[]) {
  const { said, findings, notices } = await checkFiles(files, ...flags);
  return [...findings, ...notices].flatMap(({ field, severity }, index) =>
    severity === 'note' ? [] : `${said[index]} ${field ?? ''}`.trim(),
  );
}

const helmRelease = (rest: string, { name = 'builder', chart = 'gha-runner-scale-set', version = '0.14.2' } = {}) =>
  `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: ${name}, namespace: ci}
spec:
  chart: {spec: {chart: ${chart}, version: ${version}}}
${indented(rest, 2)}`;

const application = (helm: string) => `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: builder}
spec:
  destination: {namespace: ci}
  sources:
    - chart: gha-runner-scale-set
      helm:
${indented(helm, 8)}`;

const CHART = `apiVersion: v2
name: ci
dependencies:
  - {name: gha-runner-scale-set, version: 0.14.2, alias: small, condition: small.enabled}
  - {name: gha-runner-scale-set, version: 0.14.2, alias: large, condition: large.enabled}
`;

const FORMS = {
  'a values file': [{ 'v.yaml': `${BASE}maxRunners: "5"` }, 'v.yaml:3:1 values-dropped maxRunners'],
  'a HelmRelease': [
    { 'r.yaml': helmRelease(`values:\n${indented(BASE, 2)}  maxRunners: "5"`) },
    'r.yaml:9:5 values-dropped spec.values.maxRunners',
  ],
  "a HelmRelease's ConfigMap": [
    {
      'r.yaml': helmRelease('valuesFrom: [{kind: ConfigMap, name: shared}]'),
      'c.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shared}\ndata:\n  values.yaml: |\n${indented(BASE, 4)}    maxRunners: "5"`,
    },
    'c.yaml:8:5 values-dropped maxRunners',
  ],
  'a ConfigMap that kustomize generates': [
    {
      'r.yaml': helmRelease(`valuesFrom: [{kind: ConfigMap, name: shared}]\nvalues:\n${indented(BASE, 2)}`),
      'kustomization.yaml': 'configMapGenerator: [{name: shared, files: [values.yaml=helm.yaml]}]',
      'helm.yaml': 'runnerLabels: [a]',
    },
    'helm.yaml:1:1 values-unknown-key runnerLabels',
  ],
  "an Application's text": [
    { 'a.yaml': application(`values: |\n\n${indented(BASE + MISSING_VOLUME, 2)}`) },
    'a.yaml:17:36 mount-without-volume template.spec.containers[0].volumeMounts[0].name',
  ],
  "an Application's object": [
    { 'a.yaml': application(`valuesObject:\n${indented(BASE, 2)}  maxRunners: "5"`) },
    'a.yaml:12:11 values-dropped spec.sources[0].helm.valuesObject.maxRunners',
  ],
  "an Application's parameters, which win": [
    {
      'a.yaml': application(
        `valuesObject:\n${indented(BASE, 2)}  maxRunners: 5\nparameters:\n  - {name: minRunners, value: "1"}\n  - {name: maxRunners, value: "5", forceString: true}`,
      ),
    },
    'a.yaml:15:13 values-dropped maxRunners',
  ],
  "an Application's files": [
    {
      'apps/a.yaml': application('valueFiles: [$values/base.yaml, $values/ci/own.yaml]'),
      'base.yaml': `${BASE}maxRunners: 5`,
      'ci/own.yaml': '\nminRunners: 9',
    },
    'ci/own.yaml:2:1 min-above-max minRunners',
  ],
  'an ApplicationSet': [
    {
      'a.yaml': `apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: all}\nspec:\n  template:\n${indented(
        application('values: |\n  githubConfigUrl: {{url}}\n  githubConfigSecret: a\n  maxRuners: {{ .max }}')
          .replace(/^.*\n.*\n/, '')
          .replace('builder', "'{{name}}'"),
        4,
      )}`,
    },
    'a.yaml:15:15 values-unknown-key maxRuners',
  ],
  helmCharts: [
    {
      'kustomization.yaml':
        'helmCharts:\n  - {name: gha-runner-scale-set, releaseName: a, valuesFile: v.yaml}\n  - {name: gha-runner-scale-set, releaseName: b, valuesFile: v.yaml,\n     valuesInline: {minRunners: 9}}',
      'v.yaml': `${BASE}maxRunners: 5`,
    },
    'kustomization.yaml:4:21 min-above-max helmCharts[1].valuesInline.minRunners',
  ],
  'an umbrella chart': [
    {
      'Chart.yaml': CHART,
      'values.yaml': `small:\n${indented(BASE, 2)}  enabled: true\n  ours: 1\nlarge:\n${indented(BASE, 2)}  enabled: false\n  maxRunners: "5"`,
      'values-large.yaml': 'large: {enabled: true}',
      'templates/map.yaml': 'data: {{ .Values.small.ours }}',
    },
    'values.yaml:10:3 values-dropped large.maxRunners',
  ],
  'an umbrella chart whose values are not under the dependency': [
    { 'Chart.yaml': CHART, 'values.yaml': `small: {enabled: true}\nlarge: {enabled: false}\nmaxRunners: 5` },
    'values.yaml:3:1 values-unknown-key maxRunners',
  ],
  'values under an alias, without their chart or their Secret': [
    { 'v.yaml': 'large:\n  githubConfigUrl: https://github.com/acme\n  maxRunners: "5"' },
    'v.yaml:3:3 values-dropped large.maxRunners',
  ],
  'text that the chart cuts short': [
    { 'v.yaml': `${BASE}runnerGroup: "Team #2"` },
    'v.yaml:3:1 values-dropped runnerGroup',
  ],
  'text that the chart makes a number': [
    { 'v.yaml': `${BASE}runnerGroup: "2024"` },
    'v.yaml:3:1 values-refused runnerGroup',
  ],
  'a number that Helm gives an exponent': [
    { 'v.yaml': `${BASE}annotations: {account: 12345678}` },
    'v.yaml:3:15 values-dropped annotations.account',
  ],
  'a release of an experimental chart': [
    { 'r.yaml': helmRelease('values: {scaleset: {}}', { chart: 'gha-runner-scale-set-experimental' }) },
    'r.yaml:6:3 values-unchecked spec.values',
  ],
  "the controller's values": [
    { 'v.yaml': 'flags:\n  updateStrategy: eventual\n  loglevel: info' },
    'v.yaml:3:3 values-unknown-key flags.loglevel',
  ],
};

for (const [form, [files, finding]] of Object.entries(FORMS)) {
  test(`a finding in ${form} has the line and the key as they are written`, async () => {
    assert.deepEqual(await verdict(files), [finding]);
  });
}

test('a misplaced or misspelt value is reported with what was meant', async () => {
  const cases = {
    'runnerLabels: [a]': /Did you mean scaleSetLabels/,
    'nodeSelector: {a: b}': /Did you mean template.spec.nodeSelector/,
    'kubernetesModeWorkVolumeClaim: {a: b}': /Did you mean containerMode.kubernetesModeWorkVolumeClaim/,
    'containerMode: {type: kubernets}': /Did you mean kubernetes\?/,
    'containerMode:\n  type:kubernetes': /containerMode: \{ type: kubernetes \}/,
    'containerMode: dind': /error: .*containerMode: \{ type: dind \}/,
  };
  for (const [line, expected] of Object.entries(cases))
    assert.match((await runOn(runCheck, { 'v.yaml': BASE + line }, 'v.yaml')).out, expected);
});

test("a key is judged by the release's version, and the version by the controller's", async () => {
  const set = (version) => helmRelease(`values:\n${indented(BASE, 2)}  scaleSetLabels: [gpu]`, { version });
  const controller = (version) => helmRelease('', { name: 'arc', chart: 'gha-runner-scale-set-controller', version });
  assert.deepEqual(await verdict({ 's.yaml': set('0.13.1') }), [
    's.yaml:9:5 values-unknown-key spec.values.scaleSetLabels',
  ]);
  assert.deepEqual(await verdict({ 's.yaml': set('0.14.0'), 'c.yaml': controller('0.14.x') }), []);
  const mismatch = ['s.yaml:5:47 scale-set-version spec.chart.spec.version'];
  assert.deepEqual(await verdict({ 's.yaml': set('0.14.2'), 'c.yaml': controller('0.15.0') }), mismatch);
  assert.deepEqual(await verdict({ 's.yaml': set('0.14.2') }, '--arc-version=0.15.0'), mismatch);
});

const UNKNOWN = {
  Terraform: {
    'v.yaml.tftpl':
      'githubConfigUrl: ${url}\ngithubConfigSecret: a\n%{ if big }\nmaxRunners: ${max}\n%{ else }\nmaxRunners: 1\n%{ endif }\nscaleSetLabels: [${join(",", labels)}]',
  },
  'a script': { 'v.yaml': 'githubConfigUrl: {{URL}}\ngithubConfigSecret: $SECRET\n{{MAX_LINE}}\nminRunners: __MIN__' },
  Flux: {
    'r.yaml': helmRelease(
      'values:\n  githubConfigUrl: https://github.com/${ORG}\n  githubConfigSecret: a\n  maxRunners: ${MAX:=2}',
      { name: '"ci-${CLUSTER}"' },
    ),
  },
  'a list that is filled in': { 'v.yaml': `${BASE}${MISSING_VOLUME}    volumes: \${volumes}` },
  '--set': { 'v.yaml': 'githubConfigUrl: ""\nmaxRunners: 5' },
  'another values file': { 'v.yaml': MISSING_VOLUME },
  'a Secret': {
    'r.yaml': helmRelease(`valuesFrom: [{kind: Secret, name: rest}]\nvalues:\n${indented(MISSING_VOLUME, 2)}`),
  },
  'a targetPath': {
    'r.yaml': helmRelease(
      'valuesFrom: [{kind: Secret, name: a, valuesKey: t, targetPath: githubConfigSecret.github_token}]\nvalues: {githubConfigUrl: "https://github.com/a"}',
    ),
  },
  'a file in another repository': { 'a.yaml': application('valueFiles: [$values/not/here.yaml]') },
  "a template's two branches": {
    'd.yaml':
      'apiVersion: actions.summerwind.dev/v1alpha1\nkind: RunnerDeployment\nmetadata: {name: a}\nspec:\n  template:\n    spec:\n%{ if one ~}\n      repository: a/b\n%{ else ~}\n      organization: a\n%{ endif ~}',
  },
  "a manifest's placeholder": {
    'd.yaml':
      'apiVersion: actions.summerwind.dev/v1alpha1\nkind: RunnerDeployment\nmetadata: {name: a}\nspec:\n  replicas: ${N}\n  template: {spec: {organization: "${ORG}"}}',
  },
};

for (const [source, files] of Object.entries(UNKNOWN)) {
  test(`values from ${source} raise no alarm, and are said not to be judged`, async () => {
    const { code, findings, notices } = await checkFiles(files, '--strict');
    assert.deepEqual([code, findings, [...new Set(notices.map(({ id }) => id))]], [0, [], ['not-judged']]);
  });
}

test('a placeholder hides no mistake beside it, and a release that shows all its values must have the required ones', async () => {
  assert.equal((await checkFiles({ 'v.yaml': `${BASE}runnerGroup: \${group}\n${MISSING_VOLUME}` })).code, 1);
  const named =
    'apiVersion: actions.summerwind.dev/v1alpha1\nkind: RunnerDeployment\nmetadata: {name: "${A}"}\nspec: {template: {}}';
  assert.deepEqual(await verdict({ 'd.yaml': named }), ['d.yaml:4:8 runner-scope spec.template.spec']);
  assert.deepEqual(
    (await checkFiles({ 'r.yaml': helmRelease('values: {maxRunners: 1}') })).findings.map(({ rule }) => rule).sort(),
    ['scale-set-url', 'values-refused'],
  );
});

test('no error rests on a name or a group that the input does not show', async () => {
  const inGroup = (group, namespace) =>
    helmRelease(`values:\n${indented(BASE, 2)}  runnerGroup: ${group}`).replace(
      'namespace: ci',
      `namespace: ${namespace}`,
    );
  const twice = async (group) =>
    (await checkFiles({ 'a.yaml': inGroup(group, 'a'), 'b.yaml': inGroup(group, 'b') })).code;
  assert.deepEqual([await twice('linux'), await twice('${GROUP}'), await twice('$GROUP')], [1, 0, 0]);
  assert.deepEqual(await verdict({ 'a.yaml': inGroup('default', 'a'), 'builder.yaml': BASE }), []);
});

test('a placeholder in place of any one value of a sound input raises no error', () => {
  const errorsIn = (objects) => {
    const documents = objects.map(
      (value, line) =>
        new InputDocument(
          { value, locate: () => ({ file: 'a.yaml', line, column: 1 }), unseen: [] },
          { file: 'a.yaml', text: '', origin: '' },
        ),
    );
    return check(new Setup({ objects: documents })).findings.filter(({ severity }) => severity === 'error');
  };
  const leavesOf = (node) =>
    Object.keys(node).flatMap((key) => (typeof node[key] === 'object' ? leavesOf(node[key] ?? {}) : [[node, key]]));
  const sound = Object.values(CASES).flatMap((cases) => cases.map(({ nearMiss }) => nearMiss));
  const alarms = new Set();
  for (const [index, input] of sound.entries()) {
    const objects = JSON.parse(JSON.stringify(input));
    if (errorsIn(objects).length > 0) continue;
    // Most inputs share most values, so each tries a different few.
    const every = process.env.WARMFLEET_PROPERTY_RUNS ? 1 : 11;
    for (const [holder, key] of leavesOf(objects).filter((_, at) => (at + index) % every === 0)) {
      const value = holder[key];
      // Without these nothing tells what an object is, or that it is ARC's controller.
      if (/^(apiVersion|kind)$/.test(key) || String(value).includes('scale-set-controller')) continue;
      holder[key] = '${UNKNOWN}';
      for (const { rule } of errorsIn(objects)) alarms.add(`${rule} from ${key}: ${value}`);
      holder[key] = value;
    }
  }
  assert.deepEqual([...alarms], []);
});

test('-f and --set are laid over the values, also under the key of an umbrella chart', async () => {
  const files = {
    'a.yaml': `${BASE}maxRunners: 5`,
    'b.yaml': 'minRunners: 9',
    'c.yaml': `large:\n${indented(BASE, 2)}  maxRunners: 5`,
    'd.yaml': 'large: {minRunners: 9}',
  };
  const codeOf = async (...args: string[]) => (await runOn(runCheck, files, ...args)).code;
  assert.equal(await codeOf('a.yaml', 'b.yaml'), 0);
  for (const args of [
    '-f a.yaml -f b.yaml',
    'a.yaml -f b.yaml',
    'a.yaml --set minRunners=9',
    'c.yaml -f d.yaml',
    'c.yaml --set large.minRunners=9',
  ])
    assert.equal(await codeOf(...args.split(' ')), 1, args);
  assert.equal(await codeOf('c.yaml', '--set', 'small.minRunners=9'), 0);
  assert.equal(await codeOf('a.yaml', '-f', 'missing.yaml'), 2);
});

test('--set reads commas and backslashes as Helm does', async () => {
  const run = (set: string) =>
    runOn(runImport, { 'a.yaml': BASE }, '--name=a', '--namespace=ci', '--set', set, 'a.yaml');
  const { out } = await run(String.raw`minRunners=1,scaleSetLabels={x,y},runnerGroup=p\,q,maxRunners=5`);
  assert.match(out, /min: 1,\s+max: 5/);
  assert.match(out, /labels: \['x', 'y'\]/);
  assert.match(out, /runnerGroup: 'p,q'/);
  assert.equal((await run('runnerGroup=p,q')).code, 2);
});

test('a release whose kind or group is misspelt is an error, and other kinds are still skipped', async () => {
  const [flux, argo] = [helmRelease(`values:\n${indented(BASE, 2)}`), application('valuesObject: {}')];
  const remedies = async (text: string) =>
    (await checkFiles({ 'r.yaml': text })).findings.map(({ rule, field, remedy }) => `${rule} ${field} ${remedy}`);
  for (const kind of ['kind: HelmRelase', 'kind: helmrelease', 'kind: Release', 'kind:', 'knd: HelmRelease'])
    assert.deepEqual(
      await remedies(flux.replace('kind: HelmRelease', kind)),
      ['unknown-kind kind Did you mean HelmRelease?'],
      kind,
    );
  assert.deepEqual(await remedies(flux.replace('fluxcd.io', 'flux.io')), [
    'unknown-kind apiVersion Did you mean helm.toolkit.fluxcd.io/v2?',
  ]);
  assert.deepEqual(await remedies(argo.replace('Application', 'Aplication')), [
    'unknown-kind kind Did you mean Application?',
  ]);
  for (const other of [
    argo.replace('Application', 'Workflow'),
    argo.replace('argoproj.io', 'app.k8s.io'),
    helmRelease('values: {}', { chart: 'redis' }).replace('HelmRelease', 'HelmRelase'),
  ])
    assert.deepEqual(await remedies(other), []);
});

test('no message quotes a credential, from a syntax error or from a value', async () => {
  const runner =
    'template: {spec: {containers: [{name: runner, image: a, command: [b], env: [{name: DB_PASSWORD, value: 4711}]}]}}';
  for (const line of [
    'a: | hunter2',
    'a: *hunter2',
    'a: "\\hunter2"',
    'a: !hunter2!b c',
    'proxy: http://me:hunter2@proxy',
    `ghp_${'hunter2'.repeat(5)}: a`,
    runner,
  ]) {
    const { out, err } = await runOn(runCheck, { 'v.yaml': BASE + line }, 'v.yaml');
    assert.match(out + err, /: (error|warning): /, line);
    assert.doesNotMatch(out + err, /unter2|4711/);
  }
});

test("Tekton's placeholders are read, and its other kinds raise no noise", async () => {
  const task = 'apiVersion: tekton.dev/v1\nkind: Task\nmetadata: {name: lint}\nspec: {}\nspec: {}';
  const run =
    'apiVersion: tekton.dev/v1\nkind: PipelineRun\nmetadata: {name: a}\nspec:\n  params:\n    - name: a\n      value: {{ revision }}';
  const { said, checked } = await checkFiles({
    '1/a.yaml': task,
    '2/a.yaml': task,
    '1/run.yaml': run,
    '2/run.yaml': run,
  });
  assert.deepEqual({ said, checked }, { said: [], checked: 2 });
});

test('the untouched chart is clean, unless Argo CD tracks by its label', async () => {
  const rendered = renderScaleSet(
    { githubConfigUrl: 'https://github.com/acme', githubConfigSecret: 'a' },
    { name: 'builder', namespace: 'ci', version: '0.14.2' },
  );
  const settings = (method) =>
    `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argocd-cm}\ndata: {application.resourceTrackingMethod: ${method}}`;
  for (const fleet of [BASE, rendered.map(({ value }) => stringify(value)).join('---\n')]) {
    const rules = async (more) => (await checkFiles({ 'f.yaml': fleet, ...more })).findings.map(({ rule }) => rule);
    assert.deepEqual(await rules({}), []);
    assert.deepEqual(await rules({ 'c.yaml': settings('annotation+label') }), []);
    assert.deepEqual(await rules({ 'c.yaml': settings('label') }), ['tracking-label-copied']);
    assert.deepEqual(
      await rules({
        'c.yaml': settings('label'),
        'arc.yaml': 'flags: {excludeLabelPropagationPrefixes: [app.kubernetes.io/instance]}',
      }),
      [],
    );
  }
});

test("other people's objects and templates are not reported", async () => {
  const account = (label) =>
    `apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: a, namespace: b, labels: {c: ${label}}}`;
  const files = {
    'v.yaml': BASE,
    'a.yaml': account('d'),
    'b.yaml': account('e'),
    'chart/templates/t.yaml': 'a: {{ .Values.a }}\n{{- end }}',
    'values.yaml': 'image: a',
  };
  assert.deepEqual((await checkFiles(files, '--strict')).said, []);
});

test('--ignore leaves a rule out, and refuses one that does not exist', async () => {
  const files = { 'v.yaml': `${BASE}maxRunners: "5"\n${MISSING_VOLUME}` };
  assert.deepEqual(await verdict(files, '--ignore', 'mount-without-volume'), ['v.yaml:3:1 values-dropped maxRunners']);
  assert.deepEqual(await verdict(files, '--ignore=mount-without-volume', '--ignore=values-dropped'), []);
  const { code, err } = await runOn(runCheck, files, '--ignore=values-droped', 'v.yaml');
  assert.deepEqual([code, /Did you mean values-dropped/.test(err)], [2, true]);
});

test('a values file gives the same findings however it is saved', async () => {
  const clean = `# größer\n${BASE}${ACCOUNT}maxRunners: "5"\n${MISSING_VOLUME}`;
  for (const text of [clean, application(`values: |\n${indented(clean, 2)}`), `${clean}runnerGroup: {{GROUP}}\n`]) {
    const expected = await verdict({ 'v.yaml': text });
    assert.equal(expected.length, 2);
    const saved = [
      `\uFEFF${text}`,
      text.replaceAll('\n', '\r\n'),
      Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, 'utf16le'),
      text.trimEnd(),
      text.replaceAll(/(?<=[^|])\n/g, '  \n'),
      `${text}---\n`,
      Buffer.from(text, 'latin1'),
    ];
    for (const content of saved) assert.deepEqual(await verdict({ 'v.yaml': content }), expected);
  }
});

test('no credential is printed, and values of any type never crash the check', async () => {
  const secret =
    'githubConfigSecret: {github_app_id: 1, github_app_installation_id: hunter2, github_app_private_key: hunter2, github_token: hunter2}';
  const { code, out, err } = await runOn(
    runCheck,
    { 'v.yaml': `githubConfigUrl: https://github.com/a\n${secret}` },
    '--format=json',
    'v.yaml',
  );
  assert.deepEqual([code, /hunter2|aHVudGVyMg/.test(out + err)], [1, false]);

  const damaged = (value, picks: number[], junk) => {
    if (typeof value !== 'object' || picks.length === 0 || Object.keys(value).length === 0) return junk;
    const key = Object.keys(value)[picks[0] % Object.keys(value).length];
    return Object.assign(structuredClone(value), { [key]: damaged(value[key], picks.slice(1), junk) });
  };
  const property = fc.asyncProperty(
    anyValues,
    fc.array(fc.nat(), { minLength: 1, maxLength: 5 }),
    fc.jsonValue({ maxDepth: 1 }),
    async (values, picks, junk) => {
      assert.ok((await checkFiles({ 'v.json': JSON.stringify(damaged(values, picks, junk)) })).code < 2);
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 200 });
});

for (const mode of ['dind', 'kubernetes-novolume', '""']) {
  test(`values with the mode ${mode} and no container named runner are told that, and nothing that follows from it`, async () => {
    const pod = 'template: {spec: {containers: [{name: builder, image: a, command: [b]}]}}';
    const { findings } = await checkFiles({ 'v.yaml': `${BASE}containerMode: {type: ${mode}}\n${pod}` });
    assert.equal(findings.length, 1, JSON.stringify(findings));
    assert.match(findings[0].message, /^template.spec.containers has no container named runner/);
  });
}
