import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { after } from 'node:test';
import { runCheck } from '../../bin/check';

const scratch = mkdtempSync(join(tmpdir(), 'warmfleet-check-'));
after(() => rmSync(scratch, { recursive: true }));

/** A new folder with these files in it. */
export function folderWith(files: Record<string, string | Buffer>) {
  const folder = mkdtempSync(join(scratch, 'input-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export async function warmfleetCheck(...args: string[]) {
  const result = { out: '', err: '' };
  const code = await runCheck(args, { log: (text) => (result.out += text), error: (text) => (result.err += text) });
  return { code, ...result };
}

/** Checks a folder with these files, and gives each finding and notice as `file:line:column id`. */
export async function checkFiles(files: Record<string, string | Buffer>, ...flags: string[]) {
  const folder = folderWith(files);
  const { code, out } = await warmfleetCheck('--format', 'json', ...flags, folder);
  const report = JSON.parse(out);
  const said = [...report.findings, ...report.notices].map(({ file, line, column, rule, id }) =>
    `${[file?.slice(folder.length + 1), line, column].filter(Boolean).join(':')} ${rule ?? id}`.trim(),
  );
  return { code, said, ...report };
}

/** Runs a command on a folder with these files. An argument that names one of them becomes its path. */
export async function runOn(command, files: Record<string, string | Buffer>, ...args: string[]) {
  const folder = folderWith(files);
  const paths = args.map((arg) =>
    Object.keys(files).some((file) => `${file}/`.startsWith(`${arg}/`)) ? join(folder, arg) : arg,
  );
  const result = { out: '', err: '' };
  const code = await command(paths, {
    log: (text) => (result.out += text),
    error: (text) => (result.err += `${text}\n`),
  });
  return { code, ...result };
}
