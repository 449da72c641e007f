// Workflows that build images or run in a container, with the real actions, dockerd, buildx and BuildKit.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { afterEach, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { CacheFolder } from '../../constructs';
import { newFilesystem, ownedFolder, SandboxDisk } from './support/sandbox';
import { container, docker } from './support/workflow/docker';
import { Repository } from './support/workflow/repository';

const filesystem = newFilesystem();
const blankDisk = () => new SandboxDisk({ alsoKeep: [CacheFolder.DOCKER] }, ownedFolder(filesystem));

// Jobs block the event loop, on which the reporter prints.
afterEach(() => sleep(10));

test("a container job has the kept folders, its service has none, and root's files are the runner's afterwards", () => {
  const [repository, disk] = [new Repository(container()), blankDisk()];
  assert.ok(repository.run('test', disk).downloaded > 0);
  repository.commit();
  const { downloaded, restored, output } = repository.run('test', disk);
  assert.deepEqual([downloaded, restored], [0, 0]);
  assert.match(output, /^warmfleet: this job's container gets the kept folders npm, /m);
  assert.match(output, /^warmfleet: these paths are warm/m);
  assert.doesNotMatch(output.match(/^service's mounts: .+/m)[0], /cache/);
  assert.match(repository.run('own-volume', disk).output, /^commits=2$/m);
  assert.equal(repository.run('host', disk).downloaded, 0);

  const steps = [{ uses: 'actions/checkout@v7' }, { run: 'npm ci' }];
  assert.ok(
    repository.run({ container: { image: 'node:24', env: { WARMFLEET_ADAPT: false } }, steps }, disk).downloaded > 0,
  );
});

test("a second build has the first one's builder, which pulls and imports no layer and has a limit", () => {
  const [repository, disk] = [new Repository(docker()), blankDisk()];
  const compiles = /^#\d+ [\d.]+ fmt$/m;
  const first = repository.run('test', disk);
  assert.match(first.output, compiles);
  assert.ok(first.pulled > 1e7);
  repository.commit();
  const { output, pulled, restored } = repository.run('test', disk);
  assert.doesNotMatch(output, compiles);
  assert.ok(pulled + restored < 1e5, `${pulled} bytes were pulled, and ${restored} imported`);
  // The filesystem has 20 GB.
  assert.match(output, /Max Used Space: +5\.\d+GiB/);
  repository.run('plain', disk);

  const state = `${disk.path}/.warmfleet/live/docker/volumes/buildx_buildkit_warmfleet-10_state/_data`;
  execFileSync('sh', [
    '-ec',
    `for file in $(find ${state} -name '*.db'); do head -c 32768 /dev/urandom > $file; done; ls $file`,
  ]);
  assert.match(repository.run('test', disk).output, /^warmfleet: .*the builder's state is dropped/m);
});
