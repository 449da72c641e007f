import { App, Chart } from 'cdk8s';
import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { WarmfleetController, type WarmfleetControllerProps } from '../../constructs/controller';
import { NODE_IMAGE } from '../../constructs/controller/program';
import type { Cluster } from './cluster';
import { eventually } from './eventually';
import { scratchFolder } from './processes';

export const NODE_PATH = '/nodejs/bin/node';

/** A folder laid out like the distroless Node image: this machine's Node and its libraries, and no shell. */
export function nodeRootFilesystem() {
  const root = join(scratchFolder(), 'root');
  cpSync(process.execPath, join(root, NODE_PATH), { dereference: true });
  for (const library of execFileSync('ldd', [process.execPath], { encoding: 'utf8' }).match(/\/\S+/g)) {
    cpSync(library, join(root, library), { dereference: true });
  }
  return root;
}

const ctr = (...args: string[]) => execFileSync('ctr', ['--namespace=k8s.io', ...args], { encoding: 'utf8' });

/** Gives the one-node cluster, which can pull nothing, a stand-in under the stock Node image's name. */
export const importNodeImage = () => importImage(NODE_IMAGE, nodeRootFilesystem, { Entrypoint: [NODE_PATH] });

/** Imports an image whose files are in the folder that `makeRoot` returns, unless the node has one of that name. */
export function importImage(name: string, makeRoot: () => string, settings = {}) {
  if (ctr('images', 'list', '--quiet').includes(name)) return;
  const folder = scratchFolder();
  const tar = (...args: string[]) => execFileSync('tar', args, { cwd: folder });
  tar('-C', makeRoot(), '-cf', 'layer.tar', '.');
  const config = {
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    os: 'linux',
    config: settings,
    rootfs: { type: 'layers', diff_ids: [`sha256:${hash('sha256', readFileSync(join(folder, 'layer.tar')))}`] },
  };
  const manifest = [{ Config: 'config.json', RepoTags: [name], Layers: ['layer.tar'] }];
  writeFileSync(join(folder, 'config.json'), JSON.stringify(config));
  writeFileSync(join(folder, 'manifest.json'), JSON.stringify(manifest));
  tar('-cf', 'image.tar', 'config.json', 'manifest.json', 'layer.tar');
  ctr('images', 'import', join(folder, 'image.tar'));
}

/** Applies all that WarmfleetController generates to the one-node cluster, and waits until only its pods run. */
export async function deployController(cluster: Cluster, props: WarmfleetControllerProps = {}) {
  if (!props.image) importNodeImage();
  const chart = new Chart(new App(), 'warmfleet');
  new WarmfleetController(chart, 'controller', props);
  await cluster.apply(chart.toJson());
  await eventually(
    async () => {
      const { metadata, spec, status } = await cluster.get('Deployment', 'warmfleet/controller');
      const counts = [status.replicas, status.updatedReplicas, status.readyReplicas];
      return status.observedGeneration === metadata.generation && counts.every((count) => count === spec.replicas);
    },
    { within: 180_000, every: 250 },
  ).catch(async (cause) => {
    throw new Error(await cluster.kubectl(['describe', 'deployments,pods', '--namespace=warmfleet']), { cause });
  });
  return WarmfleetController.existing(props);
}
