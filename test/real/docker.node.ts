// A real dockerd under real runner pods, on one ext4 disk that each fault can be done to.
import { Duration } from 'cdk8s';
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { before, describe, test } from 'node:test';
import { CacheFolder, ContainerMode } from '../../constructs';
import { LIVE, NOTES } from '../../lib/api/disk';
import { nodeFolder, PAUSE } from '../cache/node';
import { API, FORK, pullRequest, push, WEB } from '../support/job-events';
import { startArc } from './support/arc';
import { OneDiskFleet } from './support/one-disk';
import { Layer, publishImage, REGISTRY_PORT, requests } from './support/images';
import { cluster, SERVER_ADDRESS } from './support/node';
import { DAEMON_SETTINGS } from './support/runner-images';

const REGISTRY = `${SERVER_ADDRESS}:${REGISTRY_PORT}`;
const IMAGE = `${REGISTRY}/app`;
const BUILD = `printf 'FROM ${IMAGE}\\nRUN echo built > /built' | docker build --network=none --progress=plain -`;
const base = new Layer().addBusyBox();
let github;

before(async () => {
  github = await startArc({ docker: true });
  publishImage('app', [base], { Env: ['PATH=/bin'] });
});

function scaleSet(name: string, args: string[] = []) {
  const containerMode = ContainerMode.dockerSidecar({ args: [`--insecure-registry=${REGISTRY}`, ...args] });
  return OneDiskFleet.start(github, name, 'RunnerScaleSet', [CacheFolder.DOCKER, CacheFolder.NPM], { containerMode });
}

const STORE = `${LIVE}/docker`;
const EDITIONS = `for id in $(docker image ls --all --quiet); do docker inspect -f '{{.Config.Labels.edition}}' $id; done`;
const edition = (name: string, text: string) =>
  publishImage(name, [base], { Env: ['PATH=/bin'], Labels: { edition: text } });

describe('a real dockerd', { concurrency: 2 }, () => {
  test('two repositories and a fork take turns on one disk, and each sees only what it should', async () => {
    const fleet = await scaleSet('turns');
    const look = `ls /cache/npm; ${EDITIONS}`;
    const seen = (output: string) => output.match(/^(file|image)-\w+$/gm) ?? [];
    for (const [name, repository] of Object.entries({ api: API, web: WEB })) {
      edition(name, `image-${name}`);
      assert.deepEqual(
        seen(
          await fleet.passesFor(
            push(repository),
            look,
            `docker pull -q ${REGISTRY}/${name}; touch /cache/npm/file-${name}`,
          ),
        ),
        [],
      );
    }
    const fork = await fleet.passesFor(
      pullRequest(API, FORK),
      'ls /cache/npm; touch /cache/npm/file-fork; ! docker version',
    );
    assert.deepEqual(seen(fork), []);
    assert.match(fork, /dockerd is stopped, as this job is a fork's/);
    assert.deepEqual(seen(await fleet.passesFor(push(API), look)), ['file-api', 'image-api']);
    assert.deepEqual(seen(await fleet.passesFor(pullRequest(WEB), look)), ['file-web']);
  });

  for (const containerd of [true, false]) {
    test(`a tag that moved is pulled again, by a run and by BuildKit, and no layer twice (${containerd ? 'the containerd store' : 'overlay2'})`, async () => {
      const settings = join(nodeFolder(`settings-${containerd}`), 'daemon.json');
      const features = { ...DAEMON_SETTINGS.features, 'containerd-snapshotter': containerd };
      writeFileSync(settings, JSON.stringify({ ...DAEMON_SETTINGS, features, 'insecure-registries': [REGISTRY] }));
      const fleet = await OneDiskFleet.start(github, `moved-${containerd}`, 'RunnerScaleSet', [CacheFolder.DOCKER], {
        containerMode: ContainerMode.dockerSidecar({
          volumeMounts: [{ name: 'settings', mountPath: '/etc/docker/daemon.json' }],
        }),
        volumes: [{ name: 'settings', hostPath: { path: settings } }],
      });
      const names = ['tool', 'base'].map((name) => `${name}-${containerd}`);
      const step = `docker run --rm ${REGISTRY}/${names[0]} true 2>/dev/null
        printf 'FROM ${REGISTRY}/${names[1]}\\nRUN true' | docker build -q --network=none --tag built - >/dev/null
        docker inspect -f '{{.Config.Labels.edition}}' ${REGISTRY}/${names[0]} built`;
      const layersSent = () =>
        requests.filter((line) => names.some((name) => line === `GET /v2/${name}/blobs/${base.pack().digest}`)).length;
      for (const name of names) edition(name, 'old');
      assert.match(await fleet.passes(step), /^old\nold$/m);
      const sent = layersSent();
      for (const name of names) edition(name, 'new');
      assert.match(await fleet.passes(step), /^new\nnew$/m);
      assert.deepEqual([sent > 0, layersSent()], [true, sent]);
    });
  }

  test("layers and build caches stay, under --data-root too, and a job's containers, networks, volumes and swarm go", async () => {
    const fleet = await scaleSet('leftovers', ['--data-root=/data/docker']);
    const start = `docker network create backend; docker volume create buildx_buildkit_named0_state
      docker run -d --name db --restart unless-stopped --network backend -p 5432:5432 -v rows:/rows -e TOKEN=s3cr3t ${IMAGE} sleep inf
      docker exec db sh -c 'ls /rows; touch /rows/earlier-row'
      docker swarm init --advertise-addr=127.0.0.1 --listen-addr=127.0.0.1`;
    await fleet.passes(BUILD, start);
    assert.equal(fleet.disk.run(`cd ${STORE}; grep -rl s3cr3t containers volumes || true`), '');

    const output = await fleet.passes('docker volume ls -q', BUILD, start);
    assert.match(output, /^warmfleet: warm .* Found: docker\. Job 2 on this disk\.\nbuildx_buildkit_named0_state\n#/);
    assert.match(output, /RUN echo built.*\n#\d+ CACHED/);
    assert.doesNotMatch(output, /earlier-row|Pull complete/);
  });

  test('after a crash that follows a pull, the image works again', async () => {
    const fleet = await scaleSet('crash');
    const job = fleet.queue(`docker pull ${IMAGE}; touch /warmfleet/state/pulled; sleep 600`);
    await fleet.hasNote('pulled');
    await fleet.crash(job);
    assert.match(await fleet.passes(`docker run --rm ${IMAGE} echo runs`), /^warmfleet: cold .*was cut short.*runs$/s);
  });

  test('a damaged store is dropped before the job, whether or not dockerd starts on it', async () => {
    const fleet = await scaleSet('damaged');
    const run = `docker run --rm ${IMAGE} echo runs`;
    await fleet.passes(run);
    for (const file of [
      'network/files/local-kv.db',
      'containerd/daemon/io.containerd.snapshotter.v1.overlayfs/metadata.db',
    ]) {
      fleet.disk.run(`test -f ${STORE}/${file}; head -c 65536 /dev/urandom > ${STORE}/${file}`);
      assert.match(await fleet.passes(run), /Lost: docker.*runs$/s, file);
    }
  });

  test('a store survives a sidecar that is killed in a job', async () => {
    const fleet = await scaleSet('killed');
    await fleet.passes(`docker pull ${IMAGE}`);
    const job = fleet.queue(`docker pull ${IMAGE}; ${PAUSE}
      timeout 300 sh -c 'until docker ps; do sleep 1; done'; docker run --rm --pull=never ${IMAGE} echo runs`);
    await fleet.hasNote('paused');
    const { status } = await cluster.get('Pod', `killed/${job.runner}`);
    const { containerID } = status.initContainerStatuses.find(({ name }) => name === 'dind');
    execFileSync('ctr', ['--namespace=k8s.io', 'tasks', 'kill', '--signal=KILL', containerID.split('//')[1]]);
    fleet.disk.run(`rm ${NOTES}/paused`);
    assert.match(await fleet.outputOf(job), /^warmfleet: warm .*Found: docker.*runs$/s);
  });

  for (const mode of ['dockerInRunner', 'dockerSidecar']) {
    test(`with ${mode}() a legacy runner's dockerd gets each scope's store, and none in a fork's job`, async () => {
      const fleet = await OneDiskFleet.start(github, mode.toLowerCase(), 'RunnerSet', [CacheFolder.DOCKER], {
        containerMode: ContainerMode[mode](),
        // A pod that ARC's preStop hook holds for this long fails the test.
        gracefulStop: Duration.hours(1),
      });
      await fleet.passes(
        `tar -c /bin/busybox | docker import -c 'LABEL edition=image-api' - local`,
        'docker run --rm local /bin/busybox true',
      );
      assert.doesNotMatch(await fleet.passesFor(push(WEB), EDITIONS), /image-api/);
      assert.match(await fleet.passesFor(pullRequest(API, FORK), '! docker version'), /dockerd is stopped/);
      assert.match(await fleet.passes(EDITIONS), /^warmfleet: warm .*^image-api$/ms);
    });
  }
});
