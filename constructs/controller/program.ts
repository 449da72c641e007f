import type { Construct } from 'constructs';
import type { Volume, VolumeMount } from 'kubernetes-types/core/v1';
import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { PRUNE_LAST } from '../core/deletion-order';
import { Manifest } from '../core/manifest';
import { Wave } from '../core/wave';
import type { IWarmfleetController } from './reference';

export const NODE_IMAGE = 'gcr.io/distroless/nodejs24-debian13:nonroot';

const FOLDER = '/warmfleet';
const FILE = 'controller.cjs.br';

/** How the controller's code gets into its container. The controller's flags follow `args`. */
export interface Program {
  readonly image: string;
  readonly args: readonly string[];
  readonly volumes?: Volume[];
  readonly volumeMounts?: VolumeMount[];
}

/** The compressed bundle in a ConfigMap, on an image whose entrypoint is Node. It needs no registry of the user's. */
export function programFromConfigMap(controller: Construct & IWarmfleetController, image: string): Program {
  const bundle = readFileSync(require.resolve('#controller.br'));
  const digest = hash('sha256', bundle);
  // Named by content, so an upgrade rolls the pods and never changes the code under running ones.
  const name = `${controller.name}-${digest.slice(0, 10)}`;
  new Manifest(
    controller,
    'bundle',
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name, namespace: controller.namespace },
      immutable: true,
      binaryData: { [FILE]: bundle.toString('base64') },
    },
    // The old pods may still need the old code while the new ones start.
    { wave: Wave.CONTROLLER, syncOptions: [PRUNE_LAST] },
  );

  // Without the digest, the right to replace a ConfigMap would be enough to get the controller's rights.
  const loader = [
    `const bundle = fs.readFileSync('${FOLDER}/${FILE}');`,
    `if (require('crypto').hash('sha256', bundle) !== '${digest}') throw new Error('ConfigMap ${name} was altered');`,
    `const code = zlib.brotliDecompressSync(bundle).toString();`,
    `vm.compileFunction(code, ['require', 'module', 'exports'])(require, module, exports);`,
  ].join('\n');
  return {
    image,
    // "controller" stands where the script's name would.
    args: ['--eval', loader, 'controller'],
    volumes: [{ name: 'bundle', configMap: { name } }],
    volumeMounts: [{ name: 'bundle', mountPath: FOLDER, readOnly: true }],
  };
}
