// Bundles the controller into one file, and compresses it for delivery in a ConfigMap.
import { buildSync } from 'esbuild';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { brotliCompressSync } from 'node:zlib';

const { outputFiles } = buildSync({
  entryPoints: ['controller/main.ts'],
  outfile: 'dist/controller.cjs',
  platform: 'node',
  target: 'node20',
  bundle: true,
  minify: true,
  write: false,
});

mkdirSync('dist', { recursive: true });
for (const { path, contents } of outputFiles) {
  replace(path, contents);
  replace(`${path}.br`, brotliCompressSync(contents));
}

/** A controller or a synthesis that starts meanwhile never reads half a file. */
function replace(path: string, contents: Uint8Array): void {
  writeFileSync(`${path}.${process.pid}`, contents);
  renameSync(`${path}.${process.pid}`, path);
}
