import { Chart } from 'cdk8s';
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { ArcController, CacheFolder, ContainerMode, GitHub, RunnerScaleSet } from '../../constructs';
import { NOTES } from '../../lib/api/disk';
import { eventually } from '../support/eventually';
import { API, FORK, pullRequest, push, WEB } from '../support/job-events';
import { named } from './fleet';
import {
  cluster,
  diskIn,
  IMAGE,
  localPool,
  localRunner,
  localVolume,
  NO_NODE_IMAGE,
  nodeFolder,
  RUNNER_IMAGE,
  withNodeFolders,
} from './node';

const { DOCKER, NPM } = CacheFolder;

/**
 * Stand-ins that treat the store as dockerd does: it reads the store once, as it starts, and does not start on a corrupt
 * one. `docker pull NAME` has it unpack a layer, and it answers while it holds a pipe open. test/real/docker.node.ts has the real one.
 */
const PROGRAMS = {
  'dockerd-entrypoint.sh': 'echo "starting $*"; exec "$@"',
  sudo: 'exec "$@"',
  'dockerd-rootless.sh': 'exec dockerd "$@"',
  dockerd: `store=\${STORE:-/var/lib/docker}; mkdir -p $store; cd $store; trap exit TERM
    case $* in *--mistyped*) echo 'unknown flag'; exit 1 ;; *--slow*) sleep 8 ;; esac
    [ ! -e corrupt ] || { echo "panic: invalid freelist page"; exit 2; }
    touch own.db; ls | grep -v own.db > /dev/shm/images || true
    [ -p /dev/shm/up ] || mkfifo /dev/shm/up; exec 9<>/dev/shm/up
    while sleep 0.1 9>&-; do
      [ -e /dev/shm/pull ] || continue
      read -r name < /dev/shm/pull; mkdir $name; touch $name/shadow $name/sudo $name/mail; chown 8:12 $name/mail || true
      chmod 600 $name/shadow; chmod 4755 $name/sudo; echo $name >> /dev/shm/images; rm -f /dev/shm/pull
    done`,
  docker: `timeout 5 sh -c ': </dev/shm/up' 2>/dev/null
    case $* in
      *DockerRootDir*) echo "another-host|inactive 0|$(wc -l < /dev/shm/images)|\${STORE:-/var/lib/docker}" ;;
      images) cat /dev/shm/images ;;
      pull*) echo $2 > /dev/shm/next; mv /dev/shm/next /dev/shm/pull; while [ -e /dev/shm/pull ]; do sleep 0.1; done ;;
    esac`,
  buildkitd: `trap exit TERM; cd /var/lib/buildkit; ls > /dev/shm/built
    while sleep 0.1; do [ ! -e /dev/shm/build ] || mv /dev/shm/build result; done`,
};
const programs = nodeFolder('docker-programs');
for (const [name, script] of Object.entries(PROGRAMS)) {
  writeFileSync(join(programs, name), `#!/bin/sh -e\n${script}\n`, { mode: 0o755 });
}
const withPrograms = (template) => withNodeFolders(template, { '/programs': programs }, '/programs:/bin');

const LAYER = 'cd .warmfleet/live/docker/layer; stat -c "%n %u:%g %a" . *';
const INTACT = '. 0:0 755\nmail 8:12 644\nshadow 0:0 600\nsudo 0:0 4755';

/** The runner takes no job before dockerd answers. */
const before = 'for try in $(seq 100); do docker version && break; sleep 0.1; done; docker version';

function withSidecar(pool, props = {}, { keep = [DOCKER, NPM], flags = [] } = {}) {
  const containerMode = ContainerMode.dockerSidecar({ image: IMAGE });
  const template = localRunner(pool, keep, { containerMode, ...props });
  // As ARC completes it.
  named(template.spec.containers, 'docker').args = ['dockerd', '--host=unix:///run/docker.sock', ...flags];
  return withPrograms(template);
}

/** A scale set's pod, whose runner's image has a file in `externals`. */
function scaleSetWith(pool, args: string[] = []) {
  const { template } = new RunnerScaleSet(Chart.of(pool), 'builder', {
    arc: new ArcController({ version: '0.14.2' }),
    github: GitHub.organization('example-org'),
    image: RUNNER_IMAGE,
    imagePullPolicy: 'Never',
    containerSecurityContext: { runAsUser: 1001, runAsGroup: 1001 },
    containerMode: ContainerMode.dockerSidecar({ image: IMAGE, args }),
    cache: { pool },
  }).apiObject.toJson().spec;
  const path = nodeFolder(`externals-${pool.name}`);
  mkdirSync(join(path, 'node20_alpine'));
  writeFileSync(join(path, 'node20_alpine/node'), '', { mode: 0o755 });
  template.spec.volumes.push({ name: 'image', hostPath: { path } });
  template.spec.initContainers[0].volumeMounts.push({ name: 'image', mountPath: '/home/runner/externals' });
  template.spec.containers[0].volumeMounts.push({ name: 'dind-externals', mountPath: '/copy' });
  return withPrograms({ ...template, spec: { ...template.spec, serviceAccountName: 'default' } });
}

after(() => cluster.agent.destroy());

describe("a daemon's store in real pods", { concurrency: true }, () => {
  test("dockerd gets its own scope's store, with the owners and modes in its layers, under an fsGroup too", async () => {
    const { disk, pool, job } = await diskIn('layers');
    const runner = withSidecar(pool, { securityContext: { fsGroup: 121 } });
    await job(runner, 'docker pull layer', { before });
    const web = await job(runner, 'docker images', { before, event: push(WEB) });
    const api = await job(runner, 'docker images', { before });

    const startsIn = ({ logs }) => logs.docker.match(/^starting dockerd --host=unix:\/\/\/run\/docker.sock$/gm).length;
    assert.deepEqual([web.output, startsIn(web), web.job.warm], ['', 1, false]);
    assert.deepEqual([api.output, startsIn(api), api.job.folders], ['layer', 2, ['docker']]);
    assert.equal(disk.run(LAYER), INTACT);
  });

  test('layers that a newly added fsGroup has rewritten are dropped, and the other caches stay', async () => {
    const { pool, job } = await diskIn('new-group');
    await job(withSidecar(pool), 'docker pull layer; touch $npm_config_cache/kept', { before });
    const edited = withSidecar(localPool('new-group').pool, { securityContext: { fsGroup: 121 } });
    const { output, reports } = await job(edited, 'docker images; ls $npm_config_cache', { before });
    assert.deepEqual([output, reports['serve-cache'].drops[0].reason], ['kept', 'OtherUser']);
  });

  test('a mistyped flag costs no store, and one on which dockerd cannot start is replaced within the pod', async () => {
    const { pool, job } = await diskIn('corrupt');
    await job(withSidecar(pool), 'docker pull corrupt; touch $npm_config_cache/kept', { before });
    const mistyped = await job(withSidecar(pool, {}, { flags: ['--mistyped'] }), 'true', {
      before: 'sleep 1; exit 1',
      passes: false,
    });
    assert.deepEqual([mistyped.job, mistyped.reports['serve-cache'].drops], [undefined, []]);

    const { output, line } = await job(withSidecar(pool), 'docker images; ls $npm_config_cache', { before });
    assert.equal(output, 'kept');
    assert.match(line, /^warmfleet: cold .* Found: npm\. Lost: docker\./);
  });

  test("a scale set's runner starts once dockerd answers and has its externals", async () => {
    const { pool, job } = await diskIn('slow', { nonRoot: true });
    const template = scaleSetWith(pool, ['--slow']);
    assert.deepEqual(
      template.spec.initContainers.map(({ name }) => name),
      ['prepare-cache', 'dind'],
    );
    const { output } = await job(template, 'stat -c "%n %a" /copy/*/*', { before: 'test -p /dev/shm/up' });
    assert.equal(output, '/copy/node20_alpine/node 755');
  });

  test("a scale set's dockerd stops when the job is over, while the runner is still there", async () => {
    const { pool, job } = await diskIn('stops');
    const afterJob = `timeout 60 sh -c 'while docker version; do sleep 0.1; done'; echo down`;
    const { output } = await job(scaleSetWith(pool), 'docker version; echo up', {
      before: `${before}; /actions-runner/bin/Runner.Worker "$@"; ${afterJob}; exit`,
    });
    assert.equal(output, 'up\ndown');
  });

  test("a scale set's runner does not start beside a dockerd that cannot", async () => {
    const { disk, pool } = await diskIn('dead');
    const { spec } = scaleSetWith(pool, ['--mistyped']);
    await cluster.apply(pool.node.children.filter(({ kind }) => kind === 'ConfigMap').map((each) => each.toJson()));
    await cluster.create(localVolume(pool, 'dead', disk.path));
    await eventually(() => cluster.create({ kind: 'Pod', metadata: { name: 'runner', namespace: 'dead' }, spec }));
    const { phase, containerStatuses } = await eventually(
      async () => {
        const { status } = await cluster.get('Pod', 'dead/runner');
        return named(status.initContainerStatuses, 'dind').restartCount > 0 && status;
      },
      { within: 180_000, every: 250 },
    );
    assert.deepEqual([phase, named(containerStatuses, 'runner').containerID], ['Pending', undefined]);
  });

  test("a fork's job has no dockerd, even if its store is not kept, and its log says why", async () => {
    const { pool, job } = await diskIn('fork');
    const step = 'docker version || echo down; (echo start > /warmfleet/job/docker.order) 2>&1 || echo refused';
    const { output, line } = await job(withSidecar(pool, {}, { keep: [NPM] }), step, {
      before,
      event: pullRequest(API, FORK),
    });
    assert.match(output, /^down\n.*Read-only.*\nrefused$/);
    assert.match(line, /dockerd is stopped, as this job is a fork's/);
  });

  test("after a fork's job, ARC's preStop hook finds the process that it waits for", async () => {
    const { disk, pool, job } = await diskIn('pre-stop');
    const template = withSidecar(pool, {}, { keep: [NPM] });
    const command = ['sh', '-c', 'grep -hsx dockerd /proc/[0-9]*/comm | uniq >/warmfleet/state/found'];
    named(template.spec.containers, 'docker').lifecycle = { preStop: { exec: { command } } };
    await job(template, '! docker version', { before, event: pullRequest(API, FORK) });
    assert.equal(disk.run(`cat ${NOTES}/found`), 'dockerd');
  });

  test("where prepare-cache finds no Node, a fork's job does not run beside dockerd, and main's does", async () => {
    const { pool, job } = await diskIn('fork-no-node');
    const template = withSidecar(pool, {}, { keep: [NPM] });
    named(template.spec.initContainers, 'prepare-cache').image = NO_NODE_IMAGE;
    const fork = await job(template, 'echo ran', { event: pullRequest(API, FORK), passes: false });
    assert.match(fork.line, /dockerd cannot be stopped for this fork's job/);
    assert.deepEqual([fork.output, (await job(template, 'echo ran')).output], ['', 'ran']);

    named(template.spec.containers, 'runner').image = NO_NODE_IMAGE;
    const pull = await job(template, 'echo ran', { event: pullRequest(API), passes: false });
    assert.match(pull.line, /no pull request may run/);
    assert.deepEqual([pull.output, (await job(template, 'echo ran')).output], ['', 'ran']);
  });

  for (const rootless of [false, true]) {
    test(`a ${rootless ? 'rootless ' : ''}dockerd inside the runner is restarted on its scope's store`, async () => {
      const { pool, job } = await diskIn(`inside-${rootless}`);
      const props = rootless
        ? { env: { STORE: '/home/runner/.local/share/docker' } }
        : { containerSecurityContext: { runAsUser: 0 } };
      const runner = withPrograms(
        localRunner(pool, [DOCKER], { containerMode: ContainerMode.dockerInRunner({ rootless }), ...props }),
      );
      const options = { before: `dockerd 2>/dev/null & ${before}` };
      await job(runner, 'docker pull layer', options);
      const { output, job: report } = await job(runner, 'docker images', options);
      assert.deepEqual([output, report.warm], ['layer', true]);
    });
  }

  test("any other sidecar is restarted on its scope's folder", async () => {
    const { pool, job } = await diskIn('buildkit');
    const sidecars = [{ name: 'buildkitd', image: IMAGE, imagePullPolicy: 'Never', command: ['buildkitd'] }];
    const runner = withPrograms(
      localRunner(pool, [CacheFolder.at('/var/lib/buildkit', { container: 'buildkitd' })], { sidecars }),
    );
    const options = { before: 'until [ -e /dev/shm/built ]; do sleep 0.1; done' };
    await job(runner, 'sleep 0.1; touch /dev/shm/build; while [ -e /dev/shm/build ]; do sleep 0.1; done', options);
    const { output, line } = await job(
      runner,
      'for try in $(seq 100); do grep result /dev/shm/built && break; sleep 0.1; done',
      options,
    );
    assert.deepEqual([output, /Found: (\w+)/.exec(line)[1]], ['result', 'buildkit']);
  });
});
