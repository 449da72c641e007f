import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Duration } from 'cdk8s';
import { Secret } from 'cdk8s-plus-27';
import {
  ArcController,
  CacheFolder,
  CloudIdentity,
  ContainerMode,
  GitHub,
  RunnerDeployment,
  RunnerScaleSet,
  RunnerSet,
  Scaling,
} from '../../constructs';
import { build, KINDS, LEGACY_KINDS } from './fleets';

const kubernetes = ContainerMode.kubernetes({ storageClassName: 'scratch' });
const [start, end] = [new Date('2027-01-04T08:00Z'), new Date('2027-01-04T18:00Z')];
const cached =
  (props, keep = [CacheFolder.NPM]) =>
  ({ pool }) => ({ ...props, cache: { pool: pool(), keep } });
const unadapted =
  (containerMode) =>
  ({ pool }) => ({ containerMode, cache: { pool: pool(), adaptActions: false } });
const reaching = (options) => (tools) => ({ github: tools.github(options) });
const docker = (options) => ({ containerMode: ContainerMode.dockerSidecar(options) });
const scheduled = (window) => ({
  scaling: Scaling.onWebhook({ max: 2, schedule: [{ min: 1, start, end, ...window }] }),
});

/** What is wrong, the props, and what the error must say. */
type Mistake = [string, object, RegExp];

const ON_EVERY_KIND: Mistake[] = [
  ['a cache that Kubernetes mode would not use', unadapted(kubernetes), /job pods, which then do not get/],
  [
    'Docker layers without Docker',
    cached({ containerMode: ContainerMode.none() }, [CacheFolder.DOCKER]),
    /no containerMode gives this pod a dockerd/,
  ],
  ['layers of a rootless dockerd', cached(docker({ image: 'docker:dind-rootless' }), [CacheFolder.DOCKER]), /rootless/],
  ['a cache on Windows', cached({ nodeSelector: { 'kubernetes.io/os': 'windows' } }), /OS is windows/],
  ['a variable that would bypass a cache', cached({ env: { npm_config_cache: '/tmp' } }), /cache and env both set/],
  ['re-owning a cache for every job', cached({ securityContext: { fsGroupChangePolicy: 'Always' } }), /"Always"/],
  ['an identity in Kubernetes mode', { identity: CloudIdentity.gcp('a@b'), containerMode: kubernetes }, /other pods/],
  [
    "an identity for someone else's account",
    ({ account }) => ({ identity: CloudIdentity.gcp('a@b'), serviceAccount: account('mine') }),
    /missing from the serviceAccount "mine"/,
  ],
  [
    'a Secret in another namespace',
    ({ chart, github }) => ({
      github: github({ credentials: new Secret(chart, 'app', { metadata: { namespace: 'arc-systems' } }) }),
    }),
    /credentials is ci\/app in the namespace "arc-systems"/,
  ],
  ['a token in place of its Secret', reaching({ credentials: 'ghp_hunter2' }), /credentials is a string(?!.*hunter2)/],
  ["a password in the proxy's URL", reaching({ proxy: { url: 'http://me:hunter2@proxy' } }), /in Git(?!.*hunter2)/],
  ['a proxy with no scheme', reaching({ proxy: { url: 'proxy:3128' } }), /proxy.url is "proxy:3128"/],
  ['a repository given as an organization', { github: GitHub.organization('acme/api') }, /Give the name alone/],
  ['a repository with no owner', { github: GitHub.repository('api') }, /as in "example-org\/api"/],
  ['a clone address', { github: GitHub.repository('acme/api.git') }, /"acme\/api.git"/],
  ['an MTU that no network has', docker({ mtu: 14 }), /mtu is 14/],
  ['a mirror that a shell would run', docker({ registryMirror: 'https://a/$(id)' }), /not a plain address/],
  ['a size that is no quantity', { resources: { limits: { memory: '4GB' } } }, /resources.limits.memory is "4GB"/],
  ['a duration with no unit', { gracefulStop: 300 }, /gracefulStop is 300.*Duration.minutes/],
  ['a duration of zero with no unit', { gracefulStop: 0 }, /gracefulStop is 0.*Duration.minutes/],
  ['a number of runners with no Scaling', { scaling: 3 }, /scaling is 3.*Scaling.fixed\(\)/],
  ['a container mode as text', { containerMode: 'dind' }, /containerMode is "dind".*ContainerMode.dockerSidecar\(\)/],
];

const ON_LEGACY_KINDS: Mistake[] = [
  ["a server's address", reaching({ url: 'https://git.corp.example' }), /github_enterprise_url/],
  ["a scale set's scaling", { scaling: Scaling.onAssignedJobs({ max: 2 }) }, /Scaling.onAssignedJobs\(\).*onWebhook/],
  ["a scale set's mode", { containerMode: ContainerMode.kubernetesNoVolume() }, /ContainerMode.kubernetesNoVolume\(\)/],
  ['the end of a repeat that is not there', scheduled({ until: end }), /schedule\[0\] has until but no repeat/],
  ['an invalid date', scheduled({ end: new Date('soon') }), /schedule\[0\].end is not a valid Date/],
  [
    'two graceful stops',
    { gracefulStop: Duration.minutes(1), env: { RUNNER_GRACEFUL_STOP_TIMEOUT: '5' } },
    /gracefulStop and env both set RUNNER_GRACEFUL_STOP_TIMEOUT/,
  ],
];

const ON_SCALE_SETS: Mistake[] = [
  ["the legacy kinds' scaling", { scaling: Scaling.onWebhook({ max: 2 }) }, /Scaling.onWebhook\(\).*onAssignedJobs/],
  ['Docker inside the runner', { containerMode: ContainerMode.dockerInRunner() }, /ContainerMode.dockerInRunner\(\)/],
  ['a server address with a path', reaching({ url: 'https://git.corp.example/api/v3' }), /with no path/],
  ['a cache that job pods do not get', unadapted(ContainerMode.kubernetesNoVolume()), /job pods/],
  [
    'a proxy variable that ARC would overwrite',
    ({ github }) => ({ github: github({ proxy: { url: 'http://proxy' } }), env: { https_proxy: 'other' } }),
    /github.proxy and env both set https_proxy/,
  ],
];

for (const Kind of KINDS) {
  describe(`${Kind.name} refuses`, () => {
    const own = LEGACY_KINDS.some((legacy) => legacy === Kind) ? ON_LEGACY_KINDS : ON_SCALE_SETS;
    for (const [what, props, says] of [...ON_EVERY_KIND, ...own]) {
      test(what, () => assert.throws(() => build(Kind, props), new RegExp(`^Error: ci/builder: .*${says.source}`)));
    }
  });
}

test('a RunnerSet refuses a pod label that would take its pods out of its selector', () => {
  assert.throws(() => build(RunnerSet, { podLabels: { 'runnerset-name': 'other' } }), /podLabels sets runnerset-name/);
});

test("a RunnerDeployment's own scheduling gate is refused as a field that it lacks, and no pool is blamed", () => {
  const { construct } = build(RunnerDeployment, { overrides: { pod: { schedulingGates: [{ name: 'quota' }] } } });
  assert.throws(() => construct.node.root.synthYaml(), /ci\/builder.*schedulingGates.*\[unknown-field\]/);
});

test("a listener's quantities obey ignoreRules as the runner's do", () => {
  const listener = { resources: { limits: { memory: '4GB' } } };
  assert.throws(() => build(RunnerScaleSet, { listener }), /\[invalid-value\]$/);
  const { construct } = build(RunnerScaleSet, { listener, ignoreRules: ['invalid-value'] });
  assert.match(construct.node.root.synthYaml(), /memory: 4GB/);
});

test('a scale set with no credentials does not synthesize', () => {
  const { construct } = build(RunnerScaleSet, { github: GitHub.organization('acme') });
  assert.throws(() => construct.node.root.synthYaml(), /ci\/builder.*githubConfigSecret/s);
});

test('an ArcController refuses a version or a name that no controller has', () => {
  for (const version of ['v0.14.2', '0.14', 'latest', '']) {
    assert.throws(() => new ArcController({ version }), /would delete every scale set/);
  }
  assert.throws(() => new ArcController({ version: '0.14.2', namespace: 'ARC' }), /namespace is "ARC"/);
});

for (const [rule, props] of Object.entries({
  'cache-unseen-by-job-pods': unadapted(kubernetes),
  'invalid-name': () => ({ namespace: 'CI' }),
  'invalid-value': () => ({ resources: { limits: { memory: '4GB' } } }),
  'reference-in-other-namespace': ({ chart, github }) => ({
    github: github({ credentials: new Secret(chart, 'app', { metadata: { namespace: 'arc-systems' } }) }),
  }),
})) {
  test(`a construct that reports ${rule} early gives its id, and obeys ignoreRules`, () => {
    assert.throws(() => build(RunnerSet, props), new RegExp(`\\[${rule}\\]$`));
    const { construct } = build(RunnerSet, (tools) => ({ ...props(tools), ignoreRules: [rule] }));
    assert.match(construct.node.root.synthYaml(), /kind: RunnerSet/);
  });
}
