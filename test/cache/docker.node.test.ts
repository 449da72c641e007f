import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { CacheFolder, ContainerMode } from '../../constructs';
import { named } from './fleet';
import { cluster, diskIn, IMAGE, localPool, localRunner, nodeFolder, withNodeFolders } from './node';

const { DOCKER, NPM } = CacheFolder;

/** Stand-ins that treat the store as dockerd does: it unpacks a layer once, and does not start on a corrupt store. */
const PROGRAMS = {
  'dockerd-entrypoint.sh': 'echo "starting $*"; exec "$@"',
  dockerd: `cd /var/lib/docker
    [ ! -e corrupt ] || { echo "panic: invalid freelist page"; exit 2; }
    [ -e layer ] || { mkdir layer; touch layer/shadow layer/sudo layer/mail; chown 8:12 layer/mail
      chmod 600 layer/shadow; chmod 4755 layer/sudo; echo pulled; }
    touch /dev/shm/up
    while [ -e /warmfleet/docker-start/unanswered ]; do sleep 0.1; done`,
  docker: '[ -e /dev/shm/up ]',
};
const programs = nodeFolder('docker-programs');
for (const [name, script] of Object.entries(PROGRAMS)) {
  writeFileSync(join(programs, name), `#!/bin/sh -e\n${script}\n`, { mode: 0o755 });
}
const withDocker = (template) => withNodeFolders(template, { '/programs': programs }, '/programs:/bin');

const LAYER = 'cd docker/layer; stat -c "%n %u:%g %a" . *';
const INTACT = '. 0:0 755\nmail 8:12 644\nshadow 0:0 600\nsudo 0:0 4755';
const CORRUPT = 'mkdir -p docker/layer npm; touch docker/corrupt npm/kept; chown -R 1001 npm';
const DROPPED = /^warmfleet: dropping docker from the cache disk: dockerd did not come up/;

function withSidecar(pool, props = {}, restartPolicy = 'Never') {
  const containerMode = ContainerMode.dockerSidecar({ image: IMAGE });
  const template = localRunner(pool, [DOCKER, NPM], { containerMode, ...props });
  // As ARC completes it.
  named(template.spec.containers, 'docker').args = ['dockerd', '--host=unix:///run/docker.sock'];
  return withDocker({ ...template, spec: { ...template.spec, restartPolicy } });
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

  test('a store on which dockerd cannot start fails one pod, and the next gets a new store', async () => {
    const { disk, pool, job } = await diskIn('corrupt');
    disk.run(CORRUPT);
    const runner = withSidecar(pool);
    assert.match((await job(runner, 'true', 'Failed')).docker, /panic/);
    const logs = await job(runner, 'ls $npm_config_cache');

    assert.match(logs['prepare-cache'], DROPPED);
    assert.equal(logs.runner, 'kept');
    assert.equal(disk.run(LAYER), INTACT);
  });

  test('a sidecar that restarts recovers within its pod', async () => {
    const { disk, pool, job } = await diskIn('corrupt-restart');
    disk.run(CORRUPT);
    const logs = await job(withSidecar(pool, {}, 'OnFailure'), 'true');

    assert.match(logs.docker, DROPPED);
    assert.equal(disk.run(LAYER), INTACT);
  });

  test('a dockerd inside the runner recovers too, and keeps a store on which it came up', async () => {
    const { disk, pool, job } = await diskIn('corrupt-inside');
    disk.run(CORRUPT);
    const runner = withDocker(localRunner(pool, [DOCKER], { containerMode: ContainerMode.dockerInRunner() }));
    const marked = 'until [ -e /warmfleet/docker-start/unanswered ]; do sleep 0.1; done';
    await job(runner, `${marked}; exit 1`, 'Failed');
    const answered = 'touch /dev/shm/up; while [ -e /warmfleet/docker-start/unanswered ]; do sleep 0.1; done';
    const second = await job(runner, `${marked}; ${answered}`);
    assert.match(second['prepare-cache'], DROPPED);
    assert.equal(disk.run('ls docker; touch docker/image'), '');

    await job(runner, marked);
    assert.equal(disk.run('ls docker'), 'image');
  });
});
