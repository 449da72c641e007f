// One real pod for each feature of the program in the pod. test/disk/ has the rest, with no cluster.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { App, Chart } from 'cdk8s';
import { runPurge } from '../../bin/purge';
import { CacheFolder, CacheScope, WarmfleetController } from '../../constructs';
import { API, FORK, pullRequest, push, WEB } from '../support/job-events';
import {
  cluster,
  diskIn,
  localPool,
  localRunner,
  NO_NODE_IMAGE,
  nodeFolder,
  PAUSE,
  withCoreutils,
  withNodeFolders,
} from './node';

const { CARGO, GO, GRADLE, NPM } = CacheFolder;

const RESTRICTED = {
  runAsNonRoot: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};

const LIST = 'ls $npm_config_cache';

const userHooks = nodeFolder('user-hooks');
for (const [name, script] of Object.entries({
  'passes.sh': 'echo "their hook"',
  'fails.sh': 'false; echo "sh -e would have stopped"',
  'calls-ours.sh': `echo "their hook finds $(${LIST})"; sh /warmfleet/scripts/job-started.sh`,
  '.env': 'OWN=kept\nACTIONS_RUNNER_HOOK_JOB_STARTED=/hooks/calls-ours.sh\r\n',
})) {
  writeFileSync(join(userHooks, name), script);
}

function installCachePools() {
  const chart = new Chart(new App(), 'warmfleet');
  new WarmfleetController(chart, 'controller', { concurrency: false });
  return cluster.apply(chart.toJson().filter(({ kind }) => kind === 'CustomResourceDefinition'));
}

after(() => cluster.agent.destroy());

describe('a disk in real pods', { concurrency: true }, () => {
  test("in a baseline namespace a fork cannot name main's scope, and root's files do not fail main's next job", async () => {
    const { disk, pool, job, duringPause } = await diskIn('scopes', { level: 'baseline' });
    const runner = localRunner(pool, [NPM, GO]);
    const asRoot = 'cd .warmfleet/live/npm; mkdir -m 700 root; touch root/a';
    const [first] = await Promise.all([
      job(runner, `touch $npm_config_cache/main; ${PAUSE}`),
      duringPause(() => disk.run(asRoot)),
    ]);
    const forged = 'GITHUB_EVENT_NAME=push GITHUB_REF=refs/heads/main sh /warmfleet/scripts/launch.sh job-started';
    const fork = await job(runner, `${forged}; ${LIST}; touch $npm_config_cache/fork`, {
      event: pullRequest(API, FORK),
    });
    const main = await job(runner, `echo more >> $npm_config_cache/root/a; ${LIST}`);

    assert.deepEqual([fork.output, main.output], ['', 'main\nroot']);
    assert.equal(
      main.line,
      'warmfleet: warm cache for example-org/api (default branch). Found: npm. Job 3 on this disk.',
    );
    assert.deepEqual(
      [first, fork, main].map(({ job }) => [job.result, job.warm, job.scope]),
      [
        ['passed', false, 'default'],
        ['passed', false, 'fork-901'],
        ['passed', true, 'default'],
      ],
    );
    assert.deepEqual([first.reports['prepare-cache'].disk.scopes, main.reports['serve-cache'].disk.scopes], [0, 2]);
  });

  const FILL = {
    bytes: 'cat /dev/zero > $npm_config_cache/big 2>/dev/null || true',
    inodes: 'i=0; while touch $npm_config_cache/$i 2>/dev/null; do i=$((i + 1)); done',
  };
  for (const [resource, fill] of Object.entries(FILL)) {
    test(`a disk that a job has run out of ${resource} drops that scope, and the next job runs`, async () => {
      const { pool, job } = await diskIn(`full-${resource}`);
      const runner = withCoreutils(localRunner(pool, [NPM]));
      await job(runner, fill);
      const next = await job(runner, `${LIST}; head -c 20000000 /dev/zero > $npm_config_cache/new`);

      assert.equal(next.logs['prepare-cache'], 'warmfleet: dropping the scope 101.default: the disk was full');
      assert.deepEqual([next.output, next.reports['prepare-cache'].drops[0].reason], ['', 'Full']);
    });
  }

  test('a job that is cut short has not passed, and a file of its that cannot be deleted is reported', async () => {
    const { disk, pool, job, duringPause } = await diskIn('cut-short');
    const runner = localRunner(pool, [NPM]);
    const killed = { ...runner, spec: structuredClone(runner.spec) };
    killed.spec.containers[0].env.push({ name: 'ACTIONS_RUNNER_HOOK_JOB_COMPLETED', value: '/dev/null' });
    const [first] = await Promise.all([
      job(killed, `touch $npm_config_cache/a; ${PAUSE}`),
      duringPause(() => disk.run('chattr +i .warmfleet/live/npm/a')),
    ]);
    const next = await job(runner, LIST);
    assert.deepEqual([first.job.result, next.output, next.job.why], ['started', '', 'CutShort']);
    assert.equal(next.reports['serve-cache'].disk.stuck, true);
  });

  test("a tool's home keeps what the image has and takes credentials, and a path stays as it was written", async () => {
    const { disk, pool, job } = await diskIn('homes');
    const home = nodeFolder('homes-image');
    const image = 'mkdir -p .cargo/bin .gradle; echo image > .cargo/bin/cargo; chown -R 1001 .';
    const parent = `/home/runner/.a b'"; exit 3; $(HOSTNAME) $$ \`false\` *`;
    execFileSync('sh', ['-ec', `mkdir "$0"; ${image}`, parent.slice('/home/runner/'.length)], { cwd: home });
    const odd = CacheFolder.at(`${parent}/é`, { variable: 'KEPT' });
    const { output } = await job(
      withCoreutils(localRunner(pool, [CARGO, GRADLE, odd]), { '/home/runner': home }),
      `cd /home/runner; cat .cargo/bin/cargo; echo "$KEPT"
       touch .cargo/credentials.toml .cargo/bin/new $GRADLE_USER_HOME/gradle.properties "$KEPT/../lost"
       touch $CARGO_HOME/registry/crate $GRADLE_USER_HOME/caches/jar "$KEPT/kept"`,
    );
    assert.equal(output, `image\n${parent}/é`);
    assert.match(
      disk.run('cd .warmfleet/live; echo */*'),
      /^cargo-registry\/crate gradle-caches\/jar path\.\w+\/kept$/,
    );
  });

  test('a step can remove a kept folder or one above it, and any other failure of rm stands', async () => {
    const { pool, job } = await diskIn('rm');
    const programs = nodeFolder('rm-programs');
    writeFileSync(join(programs, 'sudo'), '#!/bin/sh\nPATH=/bin exec "$@"\n', { mode: 0o755 });
    const { output, line } = await job(
      withNodeFolders(localRunner(pool, [NPM, CARGO]), { '/usr/bin': programs }),
      // BusyBox's shell would run its own rm.
      `rm=$(which rm); cd; touch .npm/a .cargo/registry/b; $rm -rf .npm; sudo rm -R ~/.cargo; sudo find .npm .cargo -type f
       $rm -r missing .npm 2>&1 || echo $?; WARMFLEET_ADAPT=false $rm -rf .npm 2>&1 || echo $?`,
    );
    assert.match(output, /^.*'missing': No such file.*\n.*busy\n1\n.*busy\n1$/);
    assert.equal(line.match(/^warmfleet: rm has emptied a mount point/gm).length, 2);
  });

  test('a job does not run if the program of its first hook is killed', async () => {
    const { pool, job } = await diskIn('killed');
    // The hook waits on this pipe as it reads the event, before it has asked for a scope.
    const before = 'cd /dev/shm; mkfifo event.json; (cat event.json; exec 3>event.json; kill -KILL $(pidof node)) &';
    const { output } = await job(localRunner(pool, [NPM]), 'echo the step has run', { before, passes: false });
    assert.doesNotMatch(output, /the step has run/);
  });

  test('a disk that has turned read-only fails prepare-cache, which then reports nothing', async () => {
    const { disk, pool, job } = await diskIn('read-only');
    disk.run('mount -o remount,ro .');
    const { reports, logs } = await job(localRunner(pool, [NPM]), 'true', { passes: false });
    assert.equal(reports['prepare-cache'].disk, undefined);
    assert.match(logs['prepare-cache'], /EROFS/);
  });

  test('in a restricted namespace a nonRoot pool moves, copies and deletes read-only folders', async () => {
    const { disk, pool, job } = await diskIn('restricted', { level: 'restricted', nonRoot: true });
    const runner = localRunner(pool, [GO, GRADLE], { containerSecurityContext: RESTRICTED });
    await job(runner, 'mkdir -p $GOMODCACHE/m; echo warm > $GOMODCACHE/m/a; chmod -R a-w /cache/go');
    const fill = 'cat /dev/zero 2>/dev/null > /cache/go/big || true';
    const pull = await job(runner, `cat $GOMODCACHE/m/a; stat -c %a $GOMODCACHE; ${fill}`, { event: pullRequest() });
    const web = await job(runner, 'ls /cache/go; head -c 20000000 /dev/zero > /cache/go/new', { event: push(WEB) });

    assert.deepEqual([pull.output, web.output, web.reports['serve-cache'].disk.stuck], ['warm\n2555', '', false]);
    assert.equal(disk.run('ls -A'), '.warmfleet\nlost+found');
  });

  test("the user's hooks run once each, after ours wherever they are named, and can still fail the job", async () => {
    const { pool, job } = await diskIn('hooks');
    const withHooks = (props) => withNodeFolders(localRunner(pool, [NPM], props), { '/hooks': userHooks });
    const env = {
      ACTIONS_RUNNER_HOOK_JOB_STARTED: '/hooks/passes.sh',
      ACTIONS_RUNNER_HOOK_JOB_COMPLETED: '/hooks/fails.sh',
    };
    const first = await job(withHooks({ env }), 'touch $npm_config_cache/a; echo step', { passes: false });
    assert.deepEqual([first.output, first.job.result], ['their hook\nstep', 'failed']);

    const taken = new Date(Date.now() - 5.5 * 3600_000).toISOString().replace(/\.\d+/, '');
    const second = await job(
      withHooks({
        podAnnotations: { 'warmfleet.dev/cloned-from': taken },
        volumes: [{ name: 'own', hostPath: { path: join(userHooks, '.env') } }],
        volumeMounts: [{ name: 'own', mountPath: '/runnertmp/.env' }],
      }),
      'echo $OWN; rm -r /warmfleet/state/* /actions-runner/_diag/*; ln -s /dev/null /actions-runner/_diag/Worker_1.log',
    );
    assert.deepEqual([second.output, second.job.result], ['their hook finds a\nkept', 'unknown']);
    assert.match(second.line, /^warmfleet: warm .* Job 2 on this disk, cloned from a snapshot that is 5 h old\.$/);
  });

  test("an image with no Node says so, and its job runs with nothing of another job's, and leaves nothing", async () => {
    const { pool, job } = await diskIn('no-node');
    const runner = localRunner(pool, [NPM, CARGO]);
    await job(runner, 'touch $npm_config_cache/main');
    const step = `${LIST}; touch $npm_config_cache/other $CARGO_HOME/registry/a $CARGO_HOME/a; rm -f /warmfleet/state/*`;
    const bare = await job(localRunner(pool, [NPM, CARGO], { image: NO_NODE_IMAGE }), step, { event: push(WEB) });
    assert.match(bare.line, /^warmfleet: the runner's image has no Node.js/);
    assert.deepEqual([bare.output, bare.job.warm, (await job(runner, LIST)).output], ['', false, '']);
  });

  test('with no controller, a purge reaches an idle runner, a busy disk and a copy of a disk, and spares other repositories', async () => {
    const { disk, pool, job, duringPause } = await diskIn('purge');
    await installCachePools();
    await cluster.apply([pool.apiObject.toJson()]);
    const runner = localRunner(pool, [NPM]);
    const purge = async () => {
      const said = [];
      const output = { log: (line) => said.push(line), error: (line) => said.push(line) };
      assert.equal(
        await runPurge(['--repo=Example-Org/API', '--pool=purge-builds', '--force', '--yes'], output),
        0,
        said.join(),
      );
    };
    const leak = `${LIST}; touch $npm_config_cache/token`;
    await job(runner, 'touch $npm_config_cache/own', { event: push(WEB) });
    await job(runner, leak);
    const copy = nodeFolder('purge-copy');
    disk.run(`cp -a .warmfleet ${copy}`);

    const [idleRunner] = await Promise.all([job(runner, leak, { before: PAUSE }), duringPause(purge)]);
    await Promise.all([job(runner, PAUSE), duringPause(purge)]);
    const afterBusy = await job(runner, LIST);
    assert.deepEqual(
      [idleRunner.output, idleRunner.job.why, afterBusy.output, afterBusy.job.why],
      ['', 'Purged', '', 'Purged'],
    );

    disk.run(`rm -r .warmfleet; cp -a ${copy}/.warmfleet .`);
    const web = await job(runner, `${LIST}; sleep 1`, { event: push(WEB) });
    assert.deepEqual(
      [web.output, web.reports['serve-cache'].disk.purge, disk.run('find . -name token')],
      ['own', 2, ''],
    );
  });

  test('pods of release 0.2 finish without their ConfigMap, and take turns with ours on the folders that they filled', async () => {
    const { disk, pool, job, duringPause } = await diskIn('old');
    const fixture = parseAllDocuments(readFileSync('test/compatibility/fixtures/pod-0.2.yaml', 'utf8')).map((each) =>
      each.toJS(),
    );
    const [scripts, { spec }] = ['ConfigMap', 'RunnerSet'].map((kind) => fixture.find((each) => each.kind === kind));
    await cluster.apply([scripts]);
    await job(spec.template, 'touch $npm_config_cache/old');
    const ours = await job(localRunner(pool, [NPM]), `${LIST}; touch $npm_config_cache/new`);

    // An annotation makes the kubelet look for the ConfigMap again.
    const prune = async () => {
      await cluster.delete('ConfigMap', `old/${scripts.metadata.name}`);
      await cluster.patch('Pod', 'old/old-3', { metadata: { annotations: { 'example.com/changed': 'yes' } } });
    };
    const [old] = await Promise.all([
      job(spec.template, `${PAUSE}; sleep 2; ${LIST}`),
      duringPause(prune, 'warmfleet'),
    ]);
    assert.deepEqual([ours.output, old.output, old.job.result], ['', 'old', 'passed']);

    const shared = await job(localRunner(localPool('old', { scope: CacheScope.POOL }).pool, [NPM]), LIST);
    assert.deepEqual([shared.output, shared.job.warm], ['old', true]);
    assert.equal(disk.run('ls .warmfleet/scopes/101.default/npm'), 'new');
  });
});
