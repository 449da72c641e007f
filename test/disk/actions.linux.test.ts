// Stand-in actions under the real launcher and the built program. test/real/workflows.ts runs the real actions.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { noteWhoseKeysAreRead } from '../../disk/actions/keys';
import { readNote } from '../../disk/files/notes';
import { eventually } from '../support/eventually';
import { inputsOf, TestJob } from './test-job';
import { KB, sizes, write } from './test-disk';

const NOTHING = {};
const HIT = { 'cache-hit': 'false' };

/** The action, its inputs, the folder that it would restore, and what changes when that is warm. */
const SETUP_ACTIONS: [string, object, string, object][] = [
  ['actions/setup-go', { cache: 'true' }, 'go', { cache: 'false' }],
  [
    'actions/setup-node',
    { cache: 'npm', 'package-manager-cache': 'true' },
    'npm',
    { cache: '', 'package-manager-cache': 'false' },
  ],
  ['actions/setup-node', { cache: 'pnpm' }, 'pnpm', { cache: '' }],
  ['actions/setup-python', { cache: 'pip' }, 'pip', { cache: '' }],
  ['actions/setup-java', { cache: 'maven', 'cache-jdk': '' }, 'maven', { cache: '', 'cache-jdk': 'true' }],
  ['actions/setup-java', { cache: 'gradle' }, 'gradle-caches', { cache: '' }],
  ['actions/setup-dotnet', { cache: 'true' }, 'nuget', { cache: 'false' }],
  ['astral-sh/setup-uv', { 'enable-cache': 'true' }, 'uv', { 'enable-cache': 'false' }],
  ['pnpm/action-setup', { cache: 'true' }, 'pnpm', { cache: 'false' }],
  ['gradle/actions/setup-gradle', { 'cache-disabled': 'false' }, 'gradle-caches', { 'cache-disabled': 'true' }],
];

for (const [action, inputs, folder, changed] of SETUP_ACTIONS) {
  test(`${action} has its cache off in both stages when ${folder} is warm, and on when only others are`, async () => {
    const warm = await new TestJob([folder]).step(action, inputs);
    assert.deepEqual([warm.main, warm.post, warm.outputs], [changed, changed, HIT]);
    assert.equal(warm.lines.length, 1);
    assert.match(warm.lines[0], /is warm on the disk.* set WARMFLEET_ADAPT: false/);
    const blank = await new TestJob(['playwright']).step(action, inputs);
    assert.deepEqual([blank.main, blank.post, blank.outputs, blank.lines], [NOTHING, NOTHING, {}, []]);
  });
}

test('a step stays as it is if it is switched off, has moved its folder, or caches what is not kept', async () => {
  const job = new TestJob(['go', 'npm', 'pip', 'maven']);
  for (const [action, inputs, env] of [
    ['actions/setup-go', { cache: 'true' }, { WARMFLEET_ADAPT: 'False' }],
    ['actions/setup-go', { cache: 'true' }, { GOCACHE: '/tmp/go' }],
    ['actions/setup-go', { 'go-version': '1.16' }],
    ['actions/setup-node', { cache: 'npm' }, { NPM_CONFIG_CACHE: '/tmp/npm' }],
    ['actions/setup-node', { cache: 'yarn' }],
    ['actions/setup-node', { cache: '', 'package-manager-cache': 'true' }],
    ['actions/setup-python', { cache: 'poetry' }],
    ['actions/setup-java', { cache: 'sbt' }],
    ['gradle/actions/setup-gradle', { 'an-old-input': '' }],
  ] as const) {
    const { main, post, lines } = await job.step(action, inputs, env);
    assert.deepEqual([main, post, lines], [NOTHING, NOTHING, []], JSON.stringify([action, inputs, env]));
  }
});

test('a setup action keeps its cache if the job reads its key', async () => {
  const job = new TestJob(['npm', 'maven']);
  const read = ['steps.Node.outputs.cache-primary-key', "format('{0}', steps.set-up_java.outputs.cache-matched-key)"];
  noteWhoseKeysAreRead(
    job.variables,
    [...read, 'steps.other.outputs.cache-hit'].map((expr) => `"expr": "${expr}"`).join(),
  );
  const changed = async (action: string, cache: string, GITHUB_ACTION: string) =>
    (await job.step(`actions/setup-${action}`, { cache }, { GITHUB_ACTION })).main;
  assert.deepEqual(
    [await changed('node', 'npm', 'node'), await changed('java', 'maven', 'set-up_java')],
    [NOTHING, NOTHING],
  );
  for (const id of ['other', 'java', '__actions_setup-node'])
    assert.deepEqual(await changed('node', 'npm', id), { cache: '' });

  const inComposite = async (key: string) => {
    write(join(job.workspace, 'action.yaml'), `key: \${{ steps.inner.outputs.${key} }}`);
    return (await job.step('actions/setup-node', { cache: 'npm' }, { GITHUB_ACTION_PATH: job.workspace })).main;
  };
  assert.deepEqual(
    [await inComposite('cache-primary-key'), await inComposite('node-version')],
    [NOTHING, { cache: '' }],
  );
});

test('a package.json that names npm, or a lockfile beside Cypress, counts as a cache of npm', async () => {
  const job = new TestJob(['npm']);
  write(join(job.workspace, 'package.json'), '{ "devEngines": { "packageManager": { "name": "npm" } } }');
  write(join(job.workspace, 'package-lock.json'));
  for (const action of ['actions/setup-node', 'cypress-io/github-action']) {
    assert.deepEqual((await job.step(action, { 'package-manager-cache': 'true' })).main, {
      'package-manager-cache': 'false',
    });
  }
});

test('no action prunes a kept folder', async () => {
  const job = new TestJob(['cargo-registry']);
  const pnpm = await job.step('pnpm/action-setup', { run_install: 'true' });
  assert.deepEqual([pnpm.main, pnpm.post], [NOTHING, { run_install: 'null' }]);
  const uv = await job.step('astral-sh/setup-uv', { 'enable-cache': 'true', 'prune-cache': 'true' });
  assert.deepEqual(uv.post, { 'enable-cache': 'false' });

  const [crate, jar] = ['.cargo/registry/cache/a.crate', '.gradle/caches/a.jar'].map((path) => join(job.home, path));
  write(crate);
  await job.step('swatinem/rust-cache', {}, { STATE_RUST_CACHE_CONFIG: '{}' }, { post: `rm ${crate}` });
  const inputs = { 'cache-overwrite-existing': 'false' };
  const gradle = await job.step('gradle/actions/setup-gradle', inputs, {}, { main: `touch ${jar}`, post: `rm ${jar}` });
  assert.deepEqual(gradle.main, { 'cache-overwrite-existing': 'true' });
  assert.deepEqual([crate, jar].map(fs.existsSync), [true, true]);
});

/** Stands in for rust-cache, which prints its paths and keys. GitHub has the entry unless `GONE` is set. */
function rustCache(job: TestJob, key: string, paths = '') {
  const target = join(job.workspace, 'target');
  const script = `printf 'Cache Paths:\\n    %s\\n    %s\\n    %s\\n${paths}Restore Key:\\n    job\\nCache Key:\\n    %s\\n' ~/.cargo/bin ~/.cargo/registry ${target} ${key}
    [ -z "$GONE" ] || exit 0
    echo 'Restored from cache key "k" full match: true.'
    if ! tr '\\0' '\\n' </proc/$PPID/environ | grep -qx INPUT_LOOKUP-ONLY=true; then
      echo ${key} >> ${job.top}/downloads; mkdir -p ${target}; echo ${key} | tee ${target}/dep ~/.cargo/registry/crate > ~/.cargo/bin/tool
    fi`;
  return async (env = {}, before = () => {}) => {
    for (const path of [target, join(job.home, '.cargo/bin'), join(job.home, '.cargo/registry/crate')])
      fs.rmSync(path, { recursive: true, force: true });
    write(join(job.top, 'downloads'), '');
    const cargo = join(job.home, '.cargo/bin/cargo');
    const own = String(Math.random());
    write(cargo, own);
    before();
    // File times are coarse, and this one must be from before the step.
    await sleep(50);
    const { post } = await job.step('swatinem/rust-cache', { 'lookup-only': 'false' }, env, { main: script });
    assert.equal(fs.readFileSync(cargo, 'utf8'), own);
    assert.equal(post === undefined, !env['GONE'] && readNote(join(job.top, 'downloads')) === '');
    return ['downloads', 'work/api/api/target/dep', 'home/runner/.cargo/registry/crate'].map((path) =>
      readNote(join(job.top, path)).trim(),
    );
  };
}

test("rust-cache's entry comes from the disk's copy while GitHub has that key, and the copy is sound", async () => {
  const job = new TestJob(['cargo-registry', 'rust-cache']);
  const [a, b] = [rustCache(job, 'a'), rustCache(job, 'b')];
  const folder = join(job.top, 'cache/rust-cache');
  const copies = () => fs.readdirSync(folder).map((name) => join(folder, name));
  sizes.set(folder, { bytes: 1000 * KB, inodes: 100 });
  assert.deepEqual(
    [await a(), await a(), await a({ GONE: '1' })],
    [
      ['a', 'a', 'a'],
      ['', 'a', 'a'],
      ['', '', ''],
    ],
  );
  assert.deepEqual([await b(), await b(), copies().length], [['b', 'b', 'b'], ['', 'b', 'b'], 1]);
  fs.truncateSync(copies()[0], 700);
  assert.deepEqual(
    [await b(), await b()],
    [
      ['b', 'b', 'b'],
      ['', 'b', 'b'],
    ],
  );

  fs.utimesSync(copies()[0], 0, 0);
  assert.equal((await b())[0], 'b');
  fs.utimesSync(copies()[0], 0, 0);
  assert.deepEqual([await b({ GITHUB_REPOSITORY_ID: '102' }), copies().length], [['b', 'b', 'b'], 1]);
  write(join(folder, 'large'), Buffer.alloc(295 * KB));
  await a();
  assert.deepEqual([fs.existsSync(join(folder, 'large')), (await a())[0]], [false, '']);
  const withPattern = rustCache(job, 'c', '    /tmp/*.o\\n');
  await withPattern();
  assert.equal((await withPattern())[0], 'c');
});

test("rust-cache's copy replaces what is in target/, and leaves the crates that the disk has", async () => {
  const job = new TestJob(['cargo-registry', 'rust-cache']);
  sizes.set(join(job.top, 'cache/rust-cache'), { bytes: 1000 * KB, inodes: 100 });
  const run = rustCache(job, 'a');
  await run();
  const files = [join(job.workspace, 'target/dep'), join(job.home, '.cargo/registry/crate')];
  assert.deepEqual(await run({}, () => files.forEach((file) => write(file, 'there'))), ['', 'a', 'there']);
});

test("rust-cache's entry is downloaded after a job that was killed while it unpacked the copy", async () => {
  const job = new TestJob(['cargo-registry', 'rust-cache']);
  sizes.set(join(job.top, 'cache/rust-cache'), { bytes: 1000 * KB, inodes: 100 });
  const run = rustCache(job, 'a');
  await run();
  // This tar saves the folder as a kill at that moment would leave it.
  const [folder, killed, tar] = ['cache/rust-cache', 'killed', 'bin/tar'].map((path) => join(job.top, path));
  write(tar, `#!/bin/sh\nmkdir ${killed} && cp ${folder}/* ${killed}\nPATH=\${PATH#*:} exec tar "$@"`);
  fs.chmodSync(tar, 0o755);
  const { PATH } = process.env;
  process.env.PATH = `${job.top}/bin:${PATH}`;
  await run().finally(() => (process.env.PATH = PATH));
  fs.rmSync(folder, { recursive: true });
  fs.renameSync(killed, folder);
  assert.deepEqual(await run({}, () => write(join(job.home, '.cargo/registry/crate'), 'half')), ['a', 'a', 'a']);
});

test("rust-cache's copy has the registry also when the workflow caches a folder above it", async () => {
  const job = new TestJob(['cargo-registry', 'rust-cache']);
  sizes.set(join(job.top, 'cache/rust-cache'), { bytes: 1000 * KB, inodes: 100 });
  const run = rustCache(job, 'a', `    ${job.home}/.cargo/\\n`);
  await run();
  assert.deepEqual(await run(), ['', 'a', 'a']);
});

test("a job's builders get names of their own, and only the plain ones are kept", async () => {
  const job = new TestJob([]);
  const plain = { name: '', endpoint: '', append: '', driver: 'docker-container', 'keep-state': 'false' };
  const changed = async (inputs: object) => (await job.step('docker/setup-buildx-action', inputs)).main;
  assert.deepEqual(await changed(plain), { name: 'warmfleet-1', 'keep-state': 'true' });
  assert.equal((await changed(plain)).name, 'warmfleet-2');
  assert.match((await changed({ ...plain, 'driver-opts': 'image=moby/buildkit:v0.20' })).name, /^warmfleet-1-\w{8}$/);
  for (const other of [{ driver: 'docker' }, { name: 'mine' }, { endpoint: 'tcp://a' }, { name: undefined }]) {
    assert.deepEqual(await changed({ ...plain, ...other }), NOTHING);
  }
  const on = async (env: object) => (await job.step('docker/setup-buildx-action', plain, env)).main.name;
  for (const DOCKER_HOST of ['unix:///run/docker.sock', 'tcp://localhost:2376']) assert.ok(await on({ DOCKER_HOST }));
  for (const env of [{ DOCKER_HOST: 'ssh://builder' }, { DOCKER_CONTEXT: 'remote' }])
    assert.equal(await on(env), undefined);
  write(join(job.home, '.docker/config.json'), '{ "currentContext": "remote" }');
  assert.equal(await on({}), undefined);
});

test('a builder that does not start on its kept state starts without it, and only then', async () => {
  const plain = { name: '', endpoint: '', append: '', 'keep-state': 'false' };
  for (const [warm, status] of [
    [['docker'], 0],
    [[], 1],
  ] as const) {
    const job = new TestJob([...warm]);
    const removed = join(job.top, 'removed');
    write(join(job.top, 'docker'), `#!/bin/sh\necho "$@" > ${removed}`);
    fs.chmodSync(join(job.top, 'docker'), 0o755);
    const main = `test "$(cat ${removed})" = "buildx rm --force $INPUT_NAME"`;
    const { statuses } = await job.step(
      'docker/setup-buildx-action',
      plain,
      { PATH: `${job.top}:${process.env.PATH}` },
      { main },
    );
    assert.equal(statuses[0], status);
  }
});

test("a kept builder's size is limited, unless the workflow configures BuildKit itself", async () => {
  const job = new TestJob([]);
  const plain = { name: '', endpoint: '', append: '', 'keep-state': 'false', 'buildkitd-config-inline': '' };
  const config = async (inputs = {}) =>
    (await job.step('docker/setup-buildx-action', { ...plain, ...inputs })).main['buildkitd-config-inline'];
  assert.match(await config(), /maxUsedSpace = "30%"/);
  for (const input of ['buildkitd-config', 'buildkitd-config-inline', 'buildkitd-flags']) {
    assert.equal(await config({ [input]: '--oci-worker-gc=false' }), undefined);
  }
  write(join(job.home, '.docker/buildx/buildkitd.default.toml'));
  assert.equal(await config(), undefined);
});

test('actions/cache is skipped only if every path is warm and the entry carries no results', async () => {
  const job = new TestJob(['npm', 'go', 'maven']);
  write(join(job.home, '.m2/repository/com/a.jar'));
  const step = (inputs: object, action = 'actions/cache') =>
    job.step(action, { path: '~/.npm', key: 'npm-1a2b', 'lookup-only': 'false', ...inputs });
  for (const path of [
    '~/.npm',
    '~/.npm/**\n!~/.npm/_logs\n',
    '~/go/pkg/mod\r\n~/.cache/go-build/',
    '~/.m2/repository',
  ]) {
    const { main, post, outputs } = await step({ path });
    assert.deepEqual([main, post, outputs], [undefined, undefined, HIT], path);
  }
  for (const inputs of [
    ...[
      '~/.npm\nnode_modules',
      '~/.npm*',
      '~/.npm/../x',
      '~/.cache/ms-playwright',
      '~/.m2',
      '~/.m2/repository/com',
      '',
    ].map((path) => ({ path })),
    ...['abcdef0', 'run-4242', 'build-17-linux', '0123456789'].map((key) => ({ key })),
    { 'lookup-only': 'true' },
    { 'fail-on-cache-miss': 'true' },
    { 'a-later-input': 'x' },
  ]) {
    assert.deepEqual((await step(inputs)).main, NOTHING, JSON.stringify(inputs));
  }
  for (const part of ['restore', 'save']) assert.deepEqual((await step({}, `actions/cache/${part}`)).main, NOTHING);
});

test("an entry for a tool's usual path is restored to where the tool looks, and saved from there", async () => {
  const job = new TestJob([]);
  const scripts = {
    main: `mkdir -p ~/.cache/Cypress/1; touch ~/.cache/Cypress/1/binary`,
    between: 'test -f $CYPRESS_CACHE_FOLDER/1/binary; touch $CYPRESS_CACHE_FOLDER/2',
    post: 'test -f ~/.cache/Cypress/2',
  };
  const { statuses } = await job.step('actions/cache', { path: '~/.cache/Cypress', key: 'a' }, {}, scripts);
  assert.deepEqual(statuses, [0, 0]);
});

test('a hit whose files could not be put in place is reported as a miss', async () => {
  const main =
    'mkdir -p ~/.cache/Cypress; rmdir $CYPRESS_CACHE_FOLDER; touch $CYPRESS_CACHE_FOLDER; echo cache-hit=true >>$GITHUB_OUTPUT';
  const { statuses, outputs } = await new TestJob([]).step(
    'actions/cache/restore',
    { path: '~/.cache/Cypress' },
    {},
    { main },
  );
  assert.deepEqual([statuses[0], outputs], [0, HIT]);
});

test('a repointed action gets the verdict, and is still the main module', () => {
  const job = new TestJob(['go']);
  const folders = ['Actions/Setup-Go/v7', 'actions/setup-go/releases/v5'].map((path) => job.download(path));
  write(join(folders[0], 'package.json'), '{"type":"module"}');
  write(
    join(folders[0], 'dist/index.js'),
    'console.log(process.env.INPUT_CACHE, import.meta.url.endsWith(process.argv[1]))',
  );
  job.repoint();
  job.repoint();
  for (const folder of folders) {
    assert.match(
      job.launch(folder, { ...inputsOf({ cache: 'true' }), NODE_OPTIONS: '--max-old-space-size=99' }),
      /^warmfleet: Go.*\nfalse true\n$/,
    );
  }
});

test('an action runs as it is when our program is missing or fails', () => {
  const job = new TestJob(['go']);
  const folder = job.download('actions/setup-go/v7');
  job.repoint();
  const env = inputsOf({ cache: 'true' });
  assert.match(job.launch(folder, { ...env, GITHUB_STATE: '/nowhere/state' }), /^true true$/m);
  write(job.program, 'exports.step = (');
  assert.equal(job.launch(folder, env), 'true true\n');
  fs.rmSync(job.program);
  assert.equal(job.launch(folder, env), 'true true\n');
});

test('an unknown action, a shared copy and a manifest of another kind are not touched', () => {
  const job = new TestJob(['go']);
  const folders = [
    job.download('someone/setup-go/v1'),
    job.download('../shared'),
    job.download('actions/setup-go/v9', 'runs:\n  using: composite\n  main: dist/index.js\n'),
    job.download(
      'actions/setup-go/v8',
      'runs:\n  using: node24\n  main: dist/index.js\n  post: >-\n    dist/index.js\n',
    ),
  ];
  fs.symlinkSync(folders[1], join(folders[2], '../v7'));
  job.repoint();
  for (const folder of folders) assert.deepEqual(fs.readdirSync(folder), ['action.yml', 'dist']);
});

test('an action that is downloaded during the job is repointed once it is whole', async () => {
  const job = new TestJob(['go']);
  job.download('someone/else/v1');
  const watching = job.watch();
  const folder = job.download('actions/setup-go/v7');
  write(`${folder}.completed`);
  await eventually(() => assert.match(fs.readFileSync(join(folder, 'action.yml'), 'utf8'), /main: warmfleet-main.cjs/));
  fs.rmSync(join(folder, '../../..'), { recursive: true });
  await watching;
});
