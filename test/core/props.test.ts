import { Duration, Size } from 'cdk8s';
import { Secret } from 'cdk8s-plus-27';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as warmfleet from '../../constructs';
import { arc, newChart } from '../runners/fleets';

const { CacheFolder, CloudIdentity, ConcurrencyStrategy, ContainerMode, DiskType, GitHub, Scaling } = warmfleet;
const controller = warmfleet.WarmfleetController.existing();
const github = GitHub.organization('acme');
const pool = newChart().pool();

const LEAST = {
  RunnerSet: { github },
  RunnerDeployment: { github },
  RunnerScaleSet: { github, arc },
  CachePool: { controller, disk: DiskType.ebs(), size: Size.gibibytes(1) },
  ConcurrencyControl: { controller },
  ArgoCdApplication: { repoUrl: 'https://git.example/ci' },
  WarmfleetController: {},
};

const CLASSES = { ...warmfleet };
const create = (name, props) => new CLASSES[name](newChart().chart, 'x', props);

for (const [name, least] of Object.entries(LEAST)) {
  for (const prop of Object.keys(least)) {
    test(`${name} says that it needs ${prop}`, () => {
      const message = new RegExp(`^ci/x: ${prop} is not set, and has no default`);
      assert.throws(() => create(name, { ...least, [prop]: undefined }), { message });
    });
  }
}

test('a construct with no props at all names one that it needs', () => {
  assert.throws(() => create('RunnerSet', undefined), /ci\/x: github is not set.*GitHub.organization/);
});

const IN_PROPS: [string, object, RegExp][] = [
  ['RunnerSet', { replicas: 3 }, /replicas is not a prop of RunnerSet, so it would do nothing. The props .* scaling,/],
  ['RunnerDeployment', { nodeSelectors: {} }, /Did you mean nodeSelector\?/],
  ['RunnerScaleSet', { maxRunners: 3 }, /The props are .* scaling,/],
  ['CachePool', { maxIdel: 3 }, /Did you mean maxIdle\?/],
  ['ConcurrencyControl', { limit: 2 }, /The props are .* strategy,/],
  ['ArgoCdApplication', { repoURL: 'x' }, /Did you mean repoUrl\?/],
  ['WarmfleetController', { monitor: {} }, /The props are .* monitoring,/],
  ['RunnerSet', { cache: pool }, /cache got a CachePool, which it cannot use. Write an object of .* pool/],
  ['RunnerSet', { cache: { pool, keeps: [] } }, /keeps is not a prop of cache.*Did you mean keep\?/],
  ['RunnerSet', { cache: { keep: [CacheFolder.NPM] } }, /cache.pool is not set/],
  ['RunnerSet', { cache: { pool, keep: ['npm'] } }, /cache.keep\[0\] is "npm".*CacheFolder.NPM/],
  ['RunnerSet', { cache: { pool: 'builds', keep: [CacheFolder.NPM] } }, /cache.pool is a string/],
  ['RunnerSet', { labels: 'gpu' }, /labels is a string.*a list/],
  ['RunnerSet', { identity: 'arn:aws:iam::1:role/ci' }, /identity is a string.*CloudIdentity.aws/],
  ['RunnerSet', { github: { organization: 'acme' } }, /github is another sort of object.*GitHub.organization/],
  ['RunnerSet', { env: { TOKEN: undefined } }, /env.TOKEN is undefined/],
  ['RunnerSet', { labels: ['gpu', undefined] }, /labels\[1\] is undefined/],
  ['RunnerSet', { nodeSelector: { spot: true } }, /nodeSelector.spot is true.*in quotes/],
  ['RunnerSet', { imagePullSecrets: [{ name: 'pull' }] }, /imagePullSecrets is a plain object.*fromSecretName/],
  [
    'RunnerSet',
    { imagePullSecrets: [Secret.fromSecretName(newChart().chart, 'pull', undefined)] },
    /the name in imagePullSecrets is undefined/,
  ],
  ['WarmfleetController', { imagePullSecrets: ['pull'] }, /imagePullSecrets\[0\] is a string/],
  ['WarmfleetController', { image: 2 }, /image is 2/],
  ['CachePool', { size: '100Gi' }, /size is a string.*Size.gibibytes/],
  ['CachePool', { idleTimeout: '4d' }, /idleTimeout is a string.*Duration.minutes/],
  ['CachePool', { zones: 'eu-west-1a' }, /zones is a string/],
  ['ConcurrencyControl', { params: [], strategy: 'Queue' }, /strategy is a string.*ConcurrencyStrategy.queue/],
  ['ConcurrencyControl', { selector: { app: 'web' } }, /app is not a prop of selector.*matchLabels/],
  ['WarmfleetController', { concurrency: 'false' }, /concurrency is a string.*true or false/],
  ['WarmfleetController', { monitoring: { alert: false } }, /Did you mean alerts\?/],
  ['WarmfleetController', { resources: { limit: {} } }, /Did you mean limits\?/],
];

for (const [name, props, says] of IN_PROPS) {
  test(`${name} refuses what only the compiler would otherwise notice: ${says.source}`, () => {
    const message = new RegExp(`^ci/x: .*${says.source}`);
    assert.throws(() => create(name, { ...LEAST[name], ...props }), { message });
  });
}

const window = { min: 1, start: new Date(0), end: new Date(1000) };
const IN_OPTIONS: [() => unknown, RegExp][] = [
  [() => Scaling.onWebhook({ max: 2, minimum: 1 }), /Scaling.onWebhook\(\): minimum is not a prop/],
  [() => Scaling.onQueuedRuns({ min: 1 }), /max is not set/],
  [() => Scaling.onQueuedRuns({ max: 2, repositories: 'api' }), /repositories is a string/],
  [() => Scaling.onAssignedJobs({ max: 2, schedule: [window] }), /schedule is not a prop/],
  [() => Scaling.onWebhook({ max: 2, schedule: [{ ...window, repeats: 'Daily' }] }), /Did you mean repeat\?/],
  [() => Scaling.onBusyRunners({ max: 2, scaleUp: { runner: 2 } }), /Did you mean runners\?/],
  [() => Scaling.onBusyRunners({ max: 2, queueFallback: { repos: [] } }), /not a prop of queueFallback/],
  [() => Scaling.fixed(), /Scaling.fixed\(\): the count is not set/],
  [() => GitHub.organization('acme', { group: 'ci' }), /group is not a prop.*runnerGroup/],
  [() => GitHub.repository('acme/api', { runnerGroup: 'ci' }), /runnerGroup is not a prop of GitHub.repository/],
  [() => GitHub.organization('acme', { proxy: { noProxy: [] } }), /proxy.url is not set/],
  [() => DiskType.ebs({ kmsKey: 'arn' }), /Did you mean kmsKeyId\?/],
  [() => DiskType.cephRbd(), /DiskType.cephRbd\(\): pool is not set/],
  [() => ContainerMode.dockerSidecar({ MTU: 1400 }), /Did you mean mtu\?/],
  [() => ContainerMode.dockerInRunner({ image: 'docker' }), /image is not a prop/],
  [() => ContainerMode.kubernetes(), /storageClassName is not set/],
  [() => ConcurrencyStrategy.queue(3), /got 3.*limit/],
  [() => ConcurrencyStrategy.cancel({ maxWait: Duration.hours(1) }), /maxWait is not a prop/],
  ...['aws', 'gcp', 'azure'].flatMap((cloud) =>
    [undefined, ''].map((id) => [
      () => CloudIdentity[cloud](id),
      new RegExp(`${cloud}.* is ${id === '' ? 'a string' : id}.*not empty`),
    ]),
  ),
  [() => DiskType.ebs({ parameters: { blockSize: 4096 } }), /parameters.blockSize is 4096/],
  [() => CacheFolder.at(undefined), /the path is undefined/],
  [() => DiskType.longhorn({ encryptionSecret: { namespace: 'a' } }), /encryptionSecret.name is not set/],
  [() => pool.workspace(undefined), /workspace\(\)'s name is undefined/],
  [
    () => create('ConcurrencyControl', { controller, params: ['a'] }).runSpec({ a: undefined }),
    /runSpec\(\)'s a is undefined/,
  ],
  [() => CloudIdentity.token({}), /audience is not set/],
  [() => CacheFolder.at('/ccache', { env: 'CCACHE_DIR' }), /The props are .*variable/],
  [() => new warmfleet.ArcController(), /ArcController: version is not set/],
  [() => arc.argoCdApplication(newChart().chart, 'arc', { value: {} }), /Did you mean values\?/],
  [() => warmfleet.WarmfleetController.existing({ namespaces: 'x' }), /Did you mean namespace\?/],
];

for (const [call, says] of IN_OPTIONS) {
  test(`options are checked where they are given: ${says.source}`, () => assert.throws(call, says));
}
