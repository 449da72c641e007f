import type { Metafile } from 'esbuild';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Field } from '../lib/manifest/field';
import { groupBy } from '../lib/manifest/manifests';

const PACKAGE_FOLDER = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/;

/**
 * The licences of the libraries in a bundle, as a comment for its end. There they go wherever the code goes: into the
 * package, the image and the ConfigMap.
 */
export function noticesOf({ outputs }: Metafile): string {
  const files = Object.values(outputs).flatMap(({ inputs }) => Object.keys(inputs));
  const libraries = [...new Set(files.flatMap((file) => PACKAGE_FOLDER.exec(file) ?? []))].sort().map(libraryIn);
  const sections = [...groupBy(libraries, ({ licence }) => licence)].map(
    ([licence, sharing]) => `${sharing.map(({ title }) => `=== ${title}`).join('\n')}\n\n${licence}`,
  );
  return ['This file includes the libraries below, each under its own licence.', ...sections]
    .join('\n\n')
    .replace(/^/gm, '// ');
}

function libraryIn(folder: string): { title: string; licence: string } {
  const manifest = new Field(JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')));
  const [name, version, id, author] = ['name', 'version', 'license', 'author'].map((key) => manifest.get(key).text);
  const texts = readdirSync(folder)
    .filter((file) => /^(licen[cs]e|notice|copying)/i.test(file))
    .sort()
    .map((file) => readFileSync(join(folder, file), 'utf8').replaceAll('\r', '').trim());
  if (texts.length === 0 && id === undefined) throw new Error(`${folder} names no licence, so it cannot be bundled.`);
  const licence = texts.join('\n\n') || `Published under the ${id} licence by ${author}, with no licence file.`;
  return { title: `${name} ${version}`, licence };
}
