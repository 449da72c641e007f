import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { after, before, test } from 'node:test';
import { cluster, importRunnerImages, nodeFolder, RUNNER_IMAGE } from '../cache/node';
import { run } from '../package/tarball';
import { importNodeImage } from '../support/node-image';
import { scratchFolder } from '../support/processes';
import { blocksOf } from './pages';

const PAGE = 'docs/tutorial.md';
const LOCAL_PATH = 'rancher.io/local-path';
const PROVISIONED_BY = 'pv.kubernetes.io/provisioned-by';

const checkout = scratchFolder();
const folders = new Map<string, string>();
let made = 0;
let stops = [];

/** Stands in for Rancher's provisioner: a folder that anyone may write, on the node that the scheduler chose. */
async function provision({ metadata: { name, namespace, uid, annotations = {} }, spec }) {
  const node = annotations['volume.kubernetes.io/selected-node'];
  const volume = `pvc-${uid}`;
  if (annotations['volume.kubernetes.io/storage-provisioner'] !== LOCAL_PATH) return;
  if (!node || spec.volumeName || folders.has(volume)) return;
  // A filesystem of its own, so that its sizes do not follow what other tests write.
  const path = nodeFolder(volume);
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'mode=777,size=1g', 'tmpfs', path]);
  folders.set(volume, path);
  made++;
  const matchExpressions = [{ key: 'kubernetes.io/hostname', operator: 'In', values: [node] }];
  await cluster.create({
    kind: 'PersistentVolume',
    metadata: { name: volume, annotations: { [PROVISIONED_BY]: LOCAL_PATH } },
    spec: {
      accessModes: spec.accessModes,
      capacity: spec.resources.requests,
      claimRef: { name, namespace, uid },
      storageClassName: spec.storageClassName,
      persistentVolumeReclaimPolicy: (await cluster.get('StorageClass', spec.storageClassName)).reclaimPolicy,
      hostPath: { path, type: 'DirectoryOrCreate' },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } },
    },
  });
}

async function destroy({ metadata: { name }, spec, status }) {
  if (!folders.has(name) || status.phase !== 'Released' || spec.persistentVolumeReclaimPolicy !== 'Delete') return;
  execFileSync('umount', ['--lazy', folders.get(name)]);
  folders.delete(name);
  await cluster.delete('PersistentVolume', name);
}

before(async () => {
  for (const entry of readdirSync('.').filter((name) => name !== 'manifests')) {
    symlinkSync(resolve(entry), join(checkout, entry));
  }
  importNodeImage();
  importRunnerImages();
  execFileSync('ctr', [
    '--namespace=k8s.io',
    'images',
    'tag',
    '--force',
    RUNNER_IMAGE,
    'ghcr.io/actions/actions-runner:latest',
  ]);
  stops = [
    await cluster.watch('PersistentVolumeClaim', (claim) => void provision(claim)),
    await cluster.watch('PersistentVolume', (volume) => void destroy(volume)),
  ];
});

after(() => {
  for (const stop of stops) stop();
  cluster.agent.destroy();
});

/** The lines of an output, without the widths of columns and the ages. */
const linesOf = (text: string) =>
  text
    .trim()
    .replaceAll(/\d+ min ago/g, 'AGE')
    .replaceAll(/ +/g, ' ')
    .split('\n');

test("the tutorial's commands print what it says, on one disk that is gone at the end", async () => {
  const commands = blocksOf(PAGE, 'sh');
  const outputs = blocksOf(PAGE, 'text');
  // A reader's shell keeps the function that an earlier block has defined.
  const [definitions] = /^build\(\) \{[^]*?^\}/m.exec(commands.map(({ code }) => code).join(''));
  for (const [index, { line, code }] of commands.entries()) {
    const end = commands[index + 1]?.line ?? Infinity;
    const promised = outputs.filter((each) => each.line > line && each.line < end).flatMap(({ code }) => linesOf(code));
    const printed = await run(checkout, 'sh', ['-ec', `${definitions}\n${code}`], {
      KUBECACHEDIR: join(checkout, '.kube'),
    });
    const lines = linesOf(printed);
    assert.deepEqual(
      promised.filter((each) => !lines.includes(each)),
      [],
      `${PAGE}:${line} printed:\n${printed}`,
    );
  }
  assert.deepEqual([made, folders.size], [1, 0]);
});
