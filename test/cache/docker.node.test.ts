import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { CacheFolder, ContainerMode } from '../../constructs';
import { named } from './fleet';
import { cluster, diskIn, IMAGE, localPool, localRunner, nodeFolder, withNodeFolders } from './node';

const { DOCKER, NPM } = CacheFolder;

/**
 * Stand-ins that treat the store as dockerd does: it unpacks a layer once, and does not start on a corrupt store.
 * test/real/docker.node.ts has the real one.
 */
const PROGRAMS = {
  'dockerd-entrypoint.sh': 'echo "starting $*"; exec "$@"',
  dockerd: `cd /var/lib/docker
    case $* in *--mistyped*) echo 'unknown flag'; exit 1 ;; esac
    [ -z "$CONFIG_ERROR" ] || { echo "unable to configure the Docker daemon with file daemon.json: $CONFIG_ERROR"; exit 1; }
    [ "$1" != --validate ] || exit 0
    [ ! -e corrupt ] || { echo "panic: invalid freelist page"; exit 2; }
    [ -e layer ] || { mkdir layer; touch layer/shadow layer/sudo layer/mail; chown 8:12 layer/mail
      chmod 600 layer/shadow; chmod 4755 layer/sudo; echo pulled; }
    touch /dev/shm/up
    until [ -e /warmfleet/state/docker-ready ]; do sleep 0.1; done`,
  docker: '[ -e /dev/shm/up ]; case $* in *DockerRootDir*) echo "another-host|inactive 0|0|/var/lib/docker" ;; esac',
};
const programs = nodeFolder('docker-programs');
for (const [name, script] of Object.entries(PROGRAMS)) {
  writeFileSync(join(programs, name), `#!/bin/sh -e\n${script}\n`, { mode: 0o755 });
}
const withDocker = (template) => withNodeFolders(template, { '/programs': programs }, '/programs:/bin');

const LAYER = 'cd docker/layer; stat -c "%n %u:%g %a" . *';
const INTACT = '. 0:0 755\nmail 8:12 644\nshadow 0:0 600\nsudo 0:0 4755';
const CORRUPT = 'mkdir -p docker/layer npm; touch docker/corrupt npm/kept; chown -R 1001 npm';
const DROPPED = /^warmfleet: dropping docker from the cache disk: dockerd (cannot|could not) use it/m;
const NEVER_COMES_UP = 'trap "exit 1" TERM; sleep 600 & wait';
const COMES_UP = 'touch /dev/shm/up; until [ -e /warmfleet/state/docker-ready ]; do sleep 0.1; done; sleep 2';

function withSidecar(pool, props = {}, flags = []) {
  const containerMode = ContainerMode.dockerSidecar({ image: IMAGE });
  const template = localRunner(pool, [DOCKER, NPM], { containerMode, ...props });
  // As ARC completes it.
  named(template.spec.containers, 'docker').args = ['dockerd', '--host=unix:///run/docker.sock', ...flags];
  return withDocker(template);
}

after(() => cluster.agent.destroy());

describe("Docker's store in real pods", { concurrency: true }, () => {
  for (const fsGroup of [undefined, 121]) {
    test(`owners and modes in its layers survive reuse ${fsGroup ? 'with' : 'without'} fsGroup`, async () => {
      const { disk, pool, job } = await diskIn(`layers-${fsGroup}`);
      const runner = withSidecar(pool, { securityContext: { fsGroup } });
      const first = await job(runner, 'touch $npm_config_cache/a');
      const second = await job(runner, 'rm $npm_config_cache/a');

      assert.equal(first.docker, 'starting dockerd --host=unix:///run/docker.sock\npulled');
      assert.equal(second.docker, 'starting dockerd --host=unix:///run/docker.sock');
      assert.equal(disk.run(LAYER), INTACT);
    });
  }

  test('layers that a newly added fsGroup has rewritten are dropped, and the other caches stay', async () => {
    const { disk, pool, job } = await diskIn('new-group');
    await job(withSidecar(pool), 'touch $npm_config_cache/kept');
    const edited = withSidecar(localPool('new-group').pool, { securityContext: { fsGroup: 121 } });
    const logs = await job(edited, 'ls $npm_config_cache');

    assert.match(logs['prepare-cache'], /^warmfleet: dropping docker from the cache disk: a new fsGroup/);
    assert.equal(logs.runner, 'kept');
    assert.equal(disk.run(LAYER), INTACT);
  });

  test('a store on which dockerd cannot start is replaced within the pod, and the other caches stay', async () => {
    const { disk, pool, job } = await diskIn('corrupt');
    disk.run(CORRUPT);
    const logs = await job(withSidecar(pool), 'ls $npm_config_cache');

    assert.match(logs.docker, DROPPED);
    assert.equal(logs.runner, 'kept');
    assert.equal(disk.run('ls -A docker'), 'layer');
  });

  test('a mistyped flag fails the pod, and costs no store', async () => {
    const { disk, pool, job } = await diskIn('mistyped');
    await job(withSidecar(pool), 'true');
    assert.match((await job(withSidecar(pool, {}, ['--mistyped']), 'true', 'Failed')).docker, /its store is kept$/);

    assert.doesNotMatch((await job(withSidecar(pool), 'true')).docker, /pulled/);
    assert.equal(disk.run(LAYER), INTACT);
  });

  test('a store that another architecture filled is dropped', async () => {
    const { disk, pool, job } = await diskIn('architecture');
    await job(withSidecar(pool), 'true');
    disk.run('echo s390x > warmfleet/machine');
    const logs = await job(withSidecar(pool), 'true');

    assert.match(logs['prepare-cache'], /dropping docker from the cache disk: it was filled on s390x/);
    assert.match(logs.docker, /pulled/);
  });

  test('a store that only an idle dockerd has touched does not make a disk warm', async () => {
    const { pool, job } = await diskIn('idle');
    await job(withSidecar(pool), 'true');
    assert.equal((await job(withSidecar(pool), 'true')).messages['prepare-cache'], 'warmfleet: blank');
  });

  test('a dockerd inside the runner that never comes up ends its pod, and the next has a new store', async () => {
    const { disk, pool, job } = await diskIn('corrupt-inside');
    disk.run(CORRUPT);
    const containerMode = ContainerMode.dockerInRunner();
    const runner = withDocker(localRunner(pool, [DOCKER], { containerMode }));
    await job(runner, NEVER_COMES_UP, 'Failed');
    assert.match((await job(runner, COMES_UP))['prepare-cache'], DROPPED);
    assert.equal(disk.run('ls docker; touch docker/image'), '');

    await job(runner, COMES_UP);
    assert.equal(disk.run('ls docker'), 'image');
  });

  for (const [id, error, left] of [
    ['mistyped', 'invalid JSON', 'image'],
    ['unreadable', 'permission denied', ''],
  ]) {
    test(`a dockerd inside the runner with a daemon.json that is ${id} ${left ? 'keeps' : 'loses'} its store`, async () => {
      const { disk, pool, job } = await diskIn(`${id}-inside`);
      disk.run('mkdir docker; touch docker/image');
      const runnerWith = (env) =>
        withDocker(localRunner(pool, [DOCKER], { containerMode: ContainerMode.dockerInRunner(), env }));
      await job(runnerWith({ CONFIG_ERROR: error }), NEVER_COMES_UP, 'Failed');
      await job(runnerWith({}), COMES_UP);
      assert.equal(disk.run('ls docker'), left);
    });
  }
});
