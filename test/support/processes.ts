import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const children = new Set<ChildProcess>();
const folders: string[] = [];

process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

/** A child that does not outlive this process. */
export function launch(program: string, args: string[], options: SpawnOptions) {
  const child = spawn(program, args, options);
  children.add(child);
  return child.on('exit', () => children.delete(child));
}

/** Resolves to the exit code. */
export async function end(child: ChildProcess, signal: NodeJS.Signals = 'SIGKILL') {
  if (children.has(child) && child.kill(signal)) await once(child, 'exit');
  return child.exitCode;
}

/** A folder that does not outlive this process. */
export function scratchFolder(parent = tmpdir()) {
  folders.push(mkdtempSync(join(parent, 'warmfleet-')));
  return folders.at(-1);
}
