// Bundles the controller into one file, and compresses it for delivery in a ConfigMap.
import { buildSync } from 'esbuild';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { brotliCompressSync } from 'node:zlib';
import { noticesOf } from './notices';

const { outputFiles, metafile } = buildSync({
  entryPoints: ['controller/main.ts'],
  outfile: 'dist/controller.cjs',
  platform: 'node',
  target: 'node20',
  bundle: true,
  minify: true,
  metafile: true,
  write: false,
});

mkdirSync('dist', { recursive: true });
for (const { path, text } of outputFiles) {
  const contents = Buffer.from(`${text}\n${noticesOf(metafile)}\n`);
  replace(path, contents);
  replace(`${path}.br`, brotliCompressSync(contents));
}

/** A controller or a synthesis that starts meanwhile never reads half a file. */
function replace(path: string, contents: Uint8Array): void {
  writeFileSync(`${path}.${process.pid}`, contents);
  renameSync(`${path}.${process.pid}`, path);
}
