// A real dockerd under real runner pods, on one ext4 disk that each fault can be done to.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { before, describe, test } from 'node:test';
import { CacheFolder, ContainerMode } from '../../constructs';
import { nodeFolder } from '../cache/node';
import { eventually } from '../support/eventually';
import { startArc } from './support/arc';
import { OneDiskFleet } from './support/one-disk';
import { Layer, publishImage, REGISTRY_PORT } from './support/images';
import { cluster, SERVER_ADDRESS } from './support/node';
import { DAEMON_SETTINGS } from './support/runner-images';

const REGISTRY = `${SERVER_ADDRESS}:${REGISTRY_PORT}`;
const IMAGE = `${REGISTRY}/app`;
const BUILD = `printf 'FROM ${IMAGE}\\nRUN echo built > /built' | docker build --network=none --progress=plain -`;
let github;

before(async () => {
  github = await startArc({ docker: true });
  publishImage('app', [new Layer().addBusyBox()], { Env: ['PATH=/bin'] });
});

function scaleSet(name: string, args: string[] = []) {
  const containerMode = ContainerMode.dockerSidecar({ args: [`--insecure-registry=${REGISTRY}`, ...args] });
  return OneDiskFleet.start(github, name, 'RunnerScaleSet', [CacheFolder.DOCKER], { containerMode });
}

describe('a real dockerd', { concurrency: 3 }, () => {
  test("images and build caches stay, under --data-root too, and a job's containers, networks and volumes go", async () => {
    const fleet = await scaleSet('leftovers', ['--data-root=/data/docker']);
    const start = `docker network create backend; docker volume create buildx_buildkit_named0_state
      docker run -d --name db --restart unless-stopped --network backend -p 5432:5432 -v rows:/rows -e TOKEN=s3cr3t ${IMAGE} sleep inf
      docker exec db sh -c 'ls /rows; touch /rows/earlier-row'`;
    await fleet.passes(BUILD, start);
    assert.equal(fleet.disk.run('grep -rl s3cr3t docker/containers docker/volumes || true'), '');

    const output = await fleet.passes('docker volume ls -q', BUILD, start);
    assert.match(
      output,
      /^warmfleet: warm cache disk, job 2 on it: docker [1-9] images\nbuildx_buildkit_named0_state\n#/,
    );
    assert.match(output, /RUN echo built.*\n#\d+ CACHED/);
    assert.doesNotMatch(output, /earlier-row|Pulling from/);
  });

  test('after a crash that follows a pull, the image works again', async () => {
    const fleet = await scaleSet('crash');
    const job = fleet.queue(`docker pull ${IMAGE}; touch /warmfleet/state/pulled; sleep 600`);
    await fleet.hasNote('pulled');
    await fleet.crash(job);
    assert.match(
      await fleet.passes(`docker run --rm ${IMAGE} echo runs`),
      /^warmfleet: cold .*\(dropped docker.*runs$/s,
    );
  });

  test('a damaged store is dropped before the job, whether or not dockerd starts on it', async () => {
    const fleet = await scaleSet('damaged');
    const run = `docker run --rm ${IMAGE} echo runs`;
    await fleet.passes(run);
    for (const file of [
      'network/files/local-kv.db',
      'containerd/daemon/io.containerd.snapshotter.v1.overlayfs/metadata.db',
    ]) {
      fleet.disk.run(`test -f docker/${file}; head -c 65536 /dev/urandom > docker/${file}`);
      assert.match(await fleet.passes(run), /docker 0 images.*runs$/s, file);
    }
  });

  test('a store survives a pod that is stopped while dockerd starts, and a sidecar that is killed in a job', async () => {
    const fleet = await scaleSet('stopped');
    await fleet.passes(`docker pull ${IMAGE}`);
    const restarted = `touch /warmfleet/state/kill-me; while [ -e /warmfleet/state/kill-me ]; do sleep 1; done
      timeout 300 sh -c 'until docker ps; do sleep 1; done'; docker run --rm --pull=never ${IMAGE} echo runs`;
    const job = fleet.queue(restarted);
    await fleet.hasNote('docker-starting');
    const [pod] = await cluster.list('Pod', 'stopped');
    await cluster.delete('Pod', `stopped/${pod.metadata.name}`);
    await eventually(
      async () => (await cluster.get('Pod', `stopped/${pod.metadata.name}`))?.metadata.uid !== pod.metadata.uid,
      {
        within: 600_000,
      },
    );

    await fleet.hasNote('kill-me');
    const { status } = await cluster.get('Pod', `stopped/${job.runner}`);
    const { containerID } = status.initContainerStatuses.find(({ name }) => name === 'dind');
    execFileSync('ctr', ['--namespace=k8s.io', 'tasks', 'kill', '--signal=KILL', containerID.split('//')[1]]);
    fleet.disk.run('rm warmfleet/kill-me');
    assert.match(await fleet.outputOf(job), /^warmfleet: warm .*docker 1 images.*runs$/s);
  });

  test('a dockerd inside a legacy runner keeps its images, and loses containers that release 0.1 would have kept', async () => {
    const containerMode = ContainerMode.dockerInRunner();
    const fleet = await OneDiskFleet.start(github, 'inside', 'RunnerSet', [CacheFolder.DOCKER], { containerMode });
    const start = 'docker run -d --name db --restart unless-stopped local /bin/busybox sleep inf';
    // Without that note the job-completed hook leaves Docker alone.
    await fleet.passes('tar -c /bin/busybox | docker import - local', start, 'rm /warmfleet/state/docker-ready');
    assert.match(await fleet.passes(start), /^warmfleet: warm cache disk, job 2 on it: docker 1 images$/m);
  });

  test('a dockerd inside a legacy runner keeps its store through a mistyped daemon.json, and loses a damaged one', async () => {
    const settings = join(nodeFolder('docker-settings'), 'daemon.json');
    writeFileSync(settings, JSON.stringify(DAEMON_SETTINGS));
    const fleet = await OneDiskFleet.start(github, 'mistyped', 'RunnerSet', [CacheFolder.DOCKER], {
      containerMode: ContainerMode.dockerInRunner(),
      volumes: [{ name: 'settings', hostPath: { path: settings } }],
      volumeMounts: [{ name: 'settings', mountPath: '/etc/docker/daemon.json' }],
    });
    const mistype = `echo '{"mtuu":1400}' | sudo tee /etc/docker/daemon.json`;
    await fleet.passes('tar -c /bin/busybox | docker import - local', mistype);
    const hasFailed = async () =>
      (await cluster.list('Event', 'mistyped')).some(({ reason }) => reason === 'FailedPostStartHook');
    await eventually(hasFailed, { within: 300_000, every: 250 });
    writeFileSync(settings, JSON.stringify(DAEMON_SETTINGS));

    const file = '/var/lib/docker/network/files/local-kv.db';
    const damage = `sudo rm ${file}; head -c 65536 /dev/urandom | sudo tee ${file} >/dev/null`;
    assert.match(await fleet.passes(damage), /^warmfleet: warm .*docker 1 images$/m);
    assert.match(await fleet.passes('docker version'), /^warmfleet: cold .*docker 0 images \(dropped docker\)$/m);
  });

  test('a swarm that a job started is gone in the next', async () => {
    const fleet = await scaleSet('swarm');
    const init = 'docker swarm init --advertise-addr=127.0.0.1 --listen-addr=127.0.0.1';
    await fleet.passes(init);
    assert.match(await fleet.passes(init), /^warmfleet: warm .*Swarm initialized/s);
  });
});
