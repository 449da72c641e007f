import { execFile } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { scratchFolder } from '../support/processes';

/** Resolves to the program's standard output. A failure's message has both of its outputs. */
export async function run(cwd: string, program: string, args: string[], env: Record<string, string> = {}) {
  // As in a user's shell: without what `npm test` and node:test tell their children.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(npm_[a-z]|NODE_TEST_)/.test(name));
  try {
    const options = { cwd, env: { ...Object.fromEntries(inherited), ...env } };
    return (await promisify(execFile)(program, args, options)).stdout;
  } catch (error) {
    throw Object.assign(error, { message: `${error.message}\n${error.stdout}` });
  }
}

/** The checkout, without what was built or installed in it. */
export function copyCheckout() {
  const copy = scratchFolder();
  for (const entry of readdirSync('.').filter((name) => !/^(\..*|dist|node_modules|.*\.tgz)$/.test(name))) {
    cpSync(entry, join(copy, entry), { recursive: true });
  }
  return copy;
}

/** `npm pack` of the dist/ that is there. It runs in a copy with no `prepare` script, which would build again. */
export async function packTarball() {
  const copy = copyCheckout();
  // Another test may be bundling, and writes each file under its process id first.
  cpSync('dist', join(copy, 'dist'), { recursive: true, filter: (file) => !/\.\d+$/.test(file) });
  const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
  delete manifest.scripts.prepare;
  writeFileSync(join(copy, 'package.json'), JSON.stringify(manifest));
  return join(copy, (await run(copy, 'npm', ['pack', '--silent'])).trim());
}
