// `container:` jobs, from a fleet's pod to the flags or the template that its program writes.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { CacheFolder, ContainerMode, RunnerScaleSet } from '../../constructs';
import { containerFlags } from '../../disk/containers/docker';
import { writeJobPodTemplate } from '../../disk/containers/job-pod';
import { build, envOf, mountsOf } from '../runners/fleets';
import { scratchFolder } from '../support/processes';
import { write } from './test-disk';

/** The runner's variables, with pip's folder in a scratch folder, since the program makes folders in it. */
function fleetWith(props: object, cache = {}) {
  const fleet = build(RunnerScaleSet, ({ pool }) => ({ ...props, cache: { pool: pool(), ...cache } }));
  const top = scratchFolder();
  const pip = join(top, 'pip');
  fs.mkdirSync(pip);
  const variables = JSON.parse(JSON.stringify(envOf(fleet.runner)).replaceAll('/cache/pip', pip));
  return { ...fleet, top, pip, variables, lines: [] };
}

function create(options: string[] = [], image = {}, fleet = fleetWith({})) {
  const { top, variables, lines } = fleet;
  const own = ['-v', `${top}:/__w`, '-v', `${top}/home:/github/home`, '--entrypoint', 'tail', 'node:24'];
  const flags = containerFlags({
    args: ['create', ...options, ...own, '-f', '/dev/null'],
    variables,
    docker: (...args) => (args.at(-1) === 'node:24' ? JSON.stringify(image) : ''),
    say: (line) => lines.push(line),
  });
  const pairs = (pattern: RegExp) => flags.flatMap((flag) => (pattern.test(flag) ? [pattern.exec(flag).slice(1)] : []));
  const mounts = Object.fromEntries(pairs(/"source=(.*)","target=(.*)"/).map((pair) => pair.toReversed()));
  return { ...fleet, flags, mounts, env: Object.fromEntries(pairs(/^--env=(.*?)=(.*)/)) };
}

test("a job's container gets the kept folders, from paths that dockerd has, and one line says so", () => {
  const { mounts, env, lines, dockerd, runner, top, pip, flags } = create();
  assert.deepEqual([mounts['/cache/npm'], mounts['/github/home/.npm']], ['/cache/npm', '/cache/npm']);
  assert.deepEqual([env.npm_config_cache, env.COREPACK_HOME], ['/cache/npm', '/github/home/.cache/node/corepack']);
  assert.deepEqual(JSON.parse(env.WARMFLEET_FOLDERS).npm, ['/cache/npm', '/github/home/.npm']);
  assert.ok(flags.includes(`--tmpfs=${pip}:mode=1777`) && mounts[`${pip}/wheels`] && !mounts[pip]);
  assert.ok(fs.existsSync(join(top, 'home/.cache/node/corepack')));
  for (const source of Object.values<string>(mounts))
    assert.ok(source.startsWith(pip) || mountsOf(dockerd)[source], source);
  assert.equal(mountsOf(dockerd)['/opt/hostedtoolcache'], 'cache-pod');
  assert.equal(mountsOf(runner)['/usr/local/sbin/docker'], 'cache-pod');
  assert.match(lines.join('\n'), /^this job's container gets the kept folders npm, .*WARMFLEET_ADAPT: false.*$/);
});

test('what the image or the workflow has set up is not displaced', () => {
  const Env = ['PLAYWRIGHT_BROWSERS_PATH=/ms-playwright', 'CARGO_HOME=/usr/local/cargo'];
  const options = [
    '-v',
    'own:/cache/npm/',
    '--env=GOCACHE=/a',
    '--mount',
    'type=tmpfs,dst=/cache/uv',
    '-eBUN_INSTALL_CACHE_DIR',
  ];
  const { mounts, env } = create(options, { Env });
  assert.equal(mounts['/usr/local/cargo/registry'], '/home/runner/.cargo/registry');
  assert.doesNotMatch(Object.keys({ ...mounts, ...env }).join(), /playwright|CARGO_HOME|\bnpm|\bgo|uv|bun|gradle|m2/i);
  const named = create([], {}, fleetWith({}, { keep: [CacheFolder.MAVEN] }));
  assert.equal(named.env.MAVEN_ARGS, '-Dmaven.repo.local=/github/home/.m2/repository');
});

test('a container is left as it is if it is switched off, or its user could not write the folders', () => {
  assert.deepEqual(create(['-e', 'WARMFLEET_ADAPT=false']).flags, []);
  assert.deepEqual(create([], { User: 'node' }).flags, []);
  assert.deepEqual(create(['--user', '54321:0']).flags, []);
  assert.notDeepEqual(create([`--user=${process.getuid()}`], { User: 'node' }).flags, []);
  assert.equal(mountsOf(fleetWith({}, { adaptActions: false }).runner)['/usr/local/sbin/docker'], undefined);
});

test('a path stays one path, and a link in a kept folder is not mounted', () => {
  const fleet = fleetWith({}, { keep: [CacheFolder.PIP, CacheFolder.at('/a,readonly "b":c')] });
  fs.symlinkSync('../../scopes', join(fleet.pip, 'wheels'));
  const { flags, mounts } = create([], {}, fleet);
  assert.ok(flags.includes('--mount=type=bind,"source=/a,readonly ""b"":c","target=/a,readonly ""b"":c"'));
  assert.ok(mounts[`${fleet.pip}/http`] && !mounts[`${fleet.pip}/wheels`]);
});

test('the wrapper passes every other call on untouched, and any error of ours leaves a creation as it was', () => {
  const top = scratchFolder();
  const wrapper = fs.readFileSync('disk/shell/docker-wrapper.sh', 'utf8').replaceAll('/warmfleet/scripts', top);
  const client = `#!/bin/bash -p\n[ "$2" != --bad ] || exit 125\nprintf '[%s]' "$@"; printenv INPUT_A-B; exit 0`;
  for (const [folder, text] of Object.entries({ before: '#!/bin/sh\nexit 9', ours: wrapper, after: client })) {
    write(join(top, folder, 'docker'), text);
    fs.chmodSync(join(top, folder, 'docker'), 0o755);
  }
  write(join(top, 'profile'), 'echo BASH_ENV');
  const run = (program: string, ...args: string[]) => {
    write(join(top, 'launch.sh'), `echo a line for the log; ${program}`);
    const PATH = `${top}/before:${top}/ours:${top}/after:/usr/bin:/bin`;
    const env = { PATH, BASH_ENV: join(top, 'profile'), 'INPUT_A-B': 'c' };
    return spawnSync(join(top, 'ours/docker'), args, { env, encoding: 'utf8' }).stdout;
  };
  const [adds, job] = [`printf -- '--env=A=$(b) *\\n--init' >&3`, ['create', '-v', '/w:/__w', 'a b', '']];
  assert.equal(run(adds, ...job), '[create][--env=A=$(b) *][--init][-v][/w:/__w][a b][]c\n');
  assert.equal(run(adds, 'create', 'postgres'), '[create][postgres]c\n');
  assert.equal(run(adds, 'run', '-v', '/w:/__w', '*'), '[run][-v][/w:/__w][*]c\n');
  for (const program of ['true', `${adds}; exit 1`, 'printf -- --bad >&3']) {
    assert.equal(run(program, ...job), '[create][-v][/w:/__w][a b][]c\n', program);
  }
});

const PLACED = { nodeSelector: { workload: 'ci' }, tolerations: [{ key: 'workload', operator: 'Exists' }] };

/** As the runner logs a job: each text of the workflow is a token. */
function logOf(job: Record<string, unknown>) {
  const token = (value: unknown) => {
    if (typeof value !== 'object') return { line: 1, [typeof value === 'boolean' ? 'bool' : 'lit']: value };
    if (Array.isArray(value)) return { seq: value.map(token) };
    return { map: Object.entries(value).map(([key, each]) => ({ Key: token(key), Value: token(each) })) };
  };
  const fields = Object.entries(job).map(([name, value]) => [name, token(value)]);
  return `[2030-01-01 00:00:00Z INFO Worker] Job message:\n ${JSON.stringify(Object.fromEntries(fields), null, 2)}\n`;
}

function jobPod({ own = {}, job = { jobContainer: 'node:24' }, cache = {} }: Record<string, object | string> = {}) {
  const fleet = fleetWith({ ...PLACED, containerMode: ContainerMode.kubernetesNoVolume() }, cache);
  const { top, lines } = fleet;
  const [path, text] = [join(top, 'template.json'), typeof own === 'string' ? own : JSON.stringify(own)];
  write(join(top, 'own.yaml'), text);
  fs.symlinkSync('own.yaml', path);
  write(join(top, 'grant.json'), '{}');
  const pod = { ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE: path, WARMFLEET_NODE: 'node-1', WARMFLEET_CLAIM: 'a-cache' };
  const variables = { ...fleet.variables, ...pod };
  const runner = { notes: top, jobFolder: top, variables, report() {}, say: (line: string) => lines.push(line) };
  writeJobPodTemplate(runner, logOf(job), __filename);
  assert.equal(fs.readFileSync(join(top, 'own.yaml'), 'utf8'), text);
  const written = fs.readFileSync(path, 'utf8');
  return { ...fleet, spec: written === text ? undefined : JSON.parse(written).spec };
}

test("a job's pod runs beside the runner, and mounts nothing of the disk but parts of the live area", () => {
  const resources = { requests: { cpu: '4' } };
  const own = {
    spec: { containers: [{ name: 'proxy' }, { name: '$job', resources }], tolerations: PLACED.tolerations },
  };
  const { spec, lines } = jobPod({ own, cache: { alsoKeep: [CacheFolder.GRADLE] } });
  const [job, proxy] = spec.containers;
  assert.deepEqual([job.resources, proxy, spec.tolerations], [resources, { name: 'proxy' }, PLACED.tolerations]);
  assert.match(JSON.stringify(spec.affinity), /"metadata.name","operator":"In","values":\["node-1"\]/);
  assert.deepEqual(spec.securityContext, { supplementalGroups: [1001], fsGroupChangePolicy: 'OnRootMismatch' });
  const { name: disk } = spec.volumes.find(
    ({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName === 'a-cache',
  );
  const onDisk = job.volumeMounts.filter(({ name }) => name === disk);
  assert.ok(onDisk.length > 10);
  for (const { subPath, readOnly } of onDisk) {
    assert.match(subPath, readOnly ? /^\.warmfleet\/live\/\.notes\/job-pod$/ : /^\.warmfleet\/live(\/\w[\w-]*)+$/);
  }
  const [env, mounts] = [envOf(job), mountsOf(job)];
  assert.deepEqual([env.npm_config_cache, mounts['/cache/npm']], ['/cache/npm', disk]);
  assert.deepEqual([env.CARGO_HOME, mounts['/usr/local/cargo/registry']], [undefined, disk]);
  assert.deepEqual([mounts[env.GRADLE_USER_HOME], mounts['/__t']], ['warmfleet-scratch', 'warmfleet-scratch']);
  assert.equal(env.PLAYWRIGHT_BROWSERS_PATH, undefined);
  assert.match(lines.join('\n'), /^a job's pod runs on this node, with the kept folders .*npm, .*WARMFLEET_ADAPT.*$/);
});

test("the template does not displace what the workflow's container has", () => {
  const jobContainer = { image: 'mcr.microsoft.com/playwright', env: { GOCACHE: '/a' }, volumes: ['own:/cache/npm'] };
  const { spec } = jobPod({ job: { jobContainer }, cache: { alsoKeep: [CacheFolder.PLAYWRIGHT] } });
  const names = Object.keys(envOf(spec.containers[0])).join();
  assert.match(names, /UV_CACHE_DIR/);
  assert.doesNotMatch(names, /PLAYWRIGHT|\bGO|\bnpm/);
});

test('the template stays as it is if the job is switched off or has no container, or the pod may run elsewhere', () => {
  const off = { WARMFLEET_ADAPT: false };
  for (const job of [{ jobContainer: { env: off } }, { environmentVariables: [off], jobContainer: 'a' }, { a: 'b' }]) {
    assert.equal(jobPod({ job }).spec, undefined);
  }
  assert.match(jobPod({ own: 'spec: {}' }).lines[0], /not written as JSON/);
  assert.match(jobPod({ own: { spec: { nodeSelector: { gpu: 'yes' } } } }).lines[0], /on another node/);
  assert.deepEqual(
    jobPod({ own: { spec: { nodeSelector: PLACED.nodeSelector } } }).spec.tolerations,
    PLACED.tolerations,
  );
});

test("the hooks read the file that the job-started hook writes, which starts as a link to the fleet's own", () => {
  const { variables, pod } = fleetWith({ ...PLACED, containerMode: ContainerMode.kubernetesNoVolume() });
  const own = '/etc/warmfleet/job-pod/template.yaml';
  assert.equal(variables.ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE, '/warmfleet/job-pod/template.json');
  assert.deepEqual(envOf(pod.initContainers[0]), { WARMFLEET_JOB_POD_TEMPLATE: own });
  assert.ok(pod.volumes.find(({ name }) => variables.WARMFLEET_CLAIM === `$(WARMFLEET_POD)-${name}`).ephemeral);
});

test('the builders that were used last stay, and one that no job has started for a week goes', () => {
  const store = scratchFolder();
  for (const [name, days] of Object.entries({ a: 0, b: 1, c: 2, d: 3, e: 4, old: 8 })) {
    const data = join(store, `volumes/buildx_buildkit_${name}_state/_data`);
    write(join(data, 'cache.db'));
    fs.utimesSync(join(data, 'cache.db'), 0, Date.now() / 1000 - days * 86400);
    fs.utimesSync(data, 0, 0);
  }
  const stale = (most: number) =>
    spawnSync('sh', ['-c', `. disk/shell/docker.sh; store=${store} most_builders=${most}; stale_builders`], {
      encoding: 'utf8',
    }).stdout.match(/(?<=^buildx_buildkit_)\w+(?=_state$)/gm);
  assert.deepEqual([stale(4), stale(9)], [['e', 'old'], ['old']]);
});
