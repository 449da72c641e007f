import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { before, test } from 'node:test';
import { packTarball, run } from '../package/tarball';
import { Cluster } from '../support/cluster';
import { deployController, NODE_PATH, nodeRootFilesystem } from '../support/node-image';
import { scratchFolder } from '../support/processes';

const IMAGE = 'localhost/warmfleet:test';
const folder = scratchFolder();
const storage = [`--root=${folder}/store`, `--runroot=${folder}/run`, '--storage-driver=vfs'];
const buildah = (...args: string[]) => run(folder, 'buildah', [...storage, ...args]);
const build = (...args: string[]) => buildah('build', '--pull-never', '--isolation=chroot', ...args);
const blob = (digest: string) => join(folder, 'layout/blobs', ...digest.split(':'));
const json = (file: string) => JSON.parse(readFileSync(file, 'utf8'));
let manifest;

before(async () => {
  await run(folder, 'tar', ['-xf', await packTarball()]);
  const context = dirname(nodeRootFilesystem());
  writeFileSync(join(context, 'Dockerfile'), `FROM scratch\nCOPY root /\nENTRYPOINT ["${NODE_PATH}"]\n`);
  await build('--tag=localhost/base', context);
  await build('--build-arg=BASE=localhost/base', `--tag=${IMAGE}`, '--file=package/controller/Dockerfile', 'package');
  await buildah('push', '--disable-compression', IMAGE, `oci:layout:${IMAGE}`);
  manifest = json(blob(json(join(folder, 'layout/index.json')).manifests[0].digest));
});

test('the image adds under 1.5 MB of text to its base, so it suits any CPU', async () => {
  const [, ...ours] = manifest.layers;
  assert.equal(ours.length, 1);
  const layer = await run(folder, 'tar', ['-tvf', blob(ours[0].digest)]);
  const files = layer
    .split('\n')
    .filter((line) => line.startsWith('-'))
    .map((line) => line.split(/ +/));
  assert.deepEqual(files.map((columns) => columns.at(-1)).sort(), ['warmfleet/LICENSE', 'warmfleet/controller.cjs']);
  assert.ok(files.reduce((sum, [, , size]) => sum + Number(size), 0) < 1_500_000);
  assert.doesNotMatch(readFileSync(join(folder, 'package/dist/controller.cjs'), 'utf8'), /require\("[^"]*\.node"\)/);
});

test("the image is not root, and is labelled with the package's version and licence", () => {
  const { User, Labels } = json(blob(manifest.config.digest)).config;
  const { name, version, license } = json('package.json');
  assert.equal(User, '65532:65532');
  assert.deepEqual(
    ['title', 'version', 'licenses'].map((key) => Labels[`org.opencontainers.image.${key}`]),
    [name, version, license],
  );
});

test('the generated Deployment runs the image, read-only and with no shell in it', async () => {
  await run(folder, 'tar', ['-C', 'layout', '-cf', 'image.tar', '.']);
  await run(folder, 'ctr', ['--namespace=k8s.io', 'images', 'import', 'image.tar']);
  const cluster = new Cluster();
  await deployController(cluster, { image: IMAGE, replicas: 1 });

  const pod = (await cluster.list('Pod', 'warmfleet')).find(({ metadata }) => !metadata.deletionTimestamp);
  assert.equal(pod.spec.containers[0].image, IMAGE);
  const exec = (...command: string[]) =>
    cluster.kubectl(['exec', '-n', 'warmfleet', pod.metadata.name, '--', ...command]);
  assert.equal(await exec('node', '--print', 'process.getuid()'), '65532\n');
  await assert.rejects(exec('node', '--eval', 'fs.writeFileSync("/warmfleet/file", "")'), /EROFS/);
  await assert.rejects(exec('sh', '-c', 'true'), /executable file not found/);
  assert.match(await cluster.kubectl(['logs', '-n', 'warmfleet', pod.metadata.name]), /"msg":"ready"/);
  cluster.agent.destroy();
});
