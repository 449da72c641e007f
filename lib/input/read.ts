import { createReadStream, readdirSync, readFileSync, statSync } from 'node:fs';
import { extname, join, resolve } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { InputNotice } from '../manifest/notice';

export interface Source {
  readonly file: string;
  readonly text: string;
  /** Whether it was found in a folder, and not named. */
  readonly found: boolean;
}

export const STDIN = '<stdin>';

const LARGEST = 50 * 1024 * 1024;
const EXTENSIONS = new Set(['.yaml', '.yml', '.json', '.tpl', '.tftpl', '.tmpl', '.gotmpl', '.j2']);
const SKIPPED_FOLDERS = new Set(['.git', 'node_modules']);

class TooLarge extends Error {
  constructor() {
    super('it is larger than 50 MiB. Split it');
  }
}

/** The text of each file that the arguments name, and of the YAML, JSON and template files below each folder. None is read twice. */
export async function* readSources(paths: readonly string[]): AsyncIterable<Source | InputNotice> {
  const seen = new Set<string>();

  async function* read(path: string, found: boolean): AsyncIterable<Source | InputNotice> {
    const file = path === '-' && !found ? STDIN : path;
    const wanted = !found || EXTENSIONS.has(extname(path).toLowerCase());
    try {
      const stats = file === STDIN ? undefined : statSync(path);
      const identity = stats?.ino ? `${stats.dev}:${stats.ino}` : resolve(file);
      if (seen.has(identity) || !(wanted || stats?.isDirectory())) return;
      seen.add(identity);
      if (stats?.isDirectory()) {
        for (const name of readdirSync(path).sort())
          if (!SKIPPED_FOLDERS.has(name)) yield* read(join(path, name), true);
      } else if (stats?.isFile()) yield { file, found, text: textIn(path, stats) };
      else if (!found) yield { file, found, text: await textOf(stats ? createReadStream(path) : process.stdin) };
    } catch (error) {
      // A dangling link is of no concern unless it is named like a manifest. A folder that cannot be listed is.
      if (!wanted && errnoOf(error)?.[0] !== 'EACCES') return;
      yield unreadable(file, error);
    }
  }

  for (const path of paths) yield* read(path, false);
}

/** The text of a regular file. */
export function textIn(path: string, stats = statSync(path)): string {
  if (stats.size > LARGEST) throw new TooLarge();
  return legacyHookDecode(readFileSync(path));
}

/** A pipe has no size to ask for, so the bytes are counted too. */
async function textOf(stream: AsyncIterable<Buffer>): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    if ((size += chunk.length) > LARGEST) throw new TooLarge();
    chunks.push(chunk);
  }
  return legacyHookDecode(Buffer.concat(chunks));
}

export function unreadable(file: string, error: unknown): InputNotice {
  const reason = errnoOf(error)?.[1] ?? (error instanceof Error ? error.message : String(error));
  return { file, id: 'unreadable', severity: 'error', message: `This was not checked: ${reason}.` };
}

function errnoOf(error: unknown): [code: string, meaning: string] | undefined {
  return error instanceof Error && 'errno' in error ? getSystemErrorMap().get(Number(error.errno)) : undefined;
}
