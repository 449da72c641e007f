// Bundles the controller twice: whole, and without the kubeconfig loader and compressed, for delivery in a ConfigMap.
// It also bundles the program that runs in a job's pod, and writes the Grafana dashboard.
import { buildSync } from 'esbuild';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { brotliCompressSync } from 'node:zlib';
import { buildDashboard } from './dashboard';
import { noticesOf } from './notices';

mkdirSync('dist', { recursive: true });
replace('dist/controller.cjs', bundle('controller/main.ts'));
replace('dist/controller.cjs.br', brotliCompressSync(bundle('controller/main-in-cluster.ts')));
replace('dist/disk.cjs', bundle('disk/main.ts'));
replace('dist/dashboard.json', Buffer.from(JSON.stringify(buildDashboard())));

function bundle(entryPoint: string): Buffer {
  const { outputFiles, metafile } = buildSync({
    entryPoints: [entryPoint],
    platform: 'node',
    target: 'node20',
    bundle: true,
    minify: true,
    metafile: true,
    write: false,
  });
  return Buffer.from(`${outputFiles.map(({ text }) => text).join('')}\n${noticesOf(metafile)}\n`);
}

/** A controller or a synthesis that starts meanwhile never reads half a file. */
function replace(path: string, contents: Uint8Array): void {
  writeFileSync(`${path}.${process.pid}`, contents);
  renameSync(`${path}.${process.pid}`, path);
}
