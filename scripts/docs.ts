// `npm run docs`: writes the parts of the manual that come from the source, and the report of the public API.
import { readFileSync, writeFileSync } from 'node:fs';
import { format, resolveConfig } from 'prettier';
import { apiReference } from './reference/api';
import { operationTables, permissionTables } from './reference/controller';
import { readExports } from './reference/exports';
import { fill } from './reference/markdown';
import { poolTables } from './reference/pools';
import { apiReport } from './reference/report';
import { ruleReference } from './reference/rules';

/** What each generated file should hold. */
export async function generatedFiles(): Promise<Map<string, string>> {
  const exports = readExports();
  const pages = {
    'docs/api.md': apiReference(exports),
    'docs/rules.md': ruleReference(),
    'docs/operations.md': fill(readFileSync('docs/operations.md', 'utf8'), operationTables()),
    'docs/pools.md': fill(readFileSync('docs/pools.md', 'utf8'), poolTables()),
    'docs/security.md': fill(readFileSync('docs/security.md', 'utf8'), permissionTables()),
  };
  const files = new Map([['public-api.txt', apiReport(exports)]]);
  for (const [filepath, text] of Object.entries(pages)) {
    files.set(filepath, await format(text, { ...(await resolveConfig(filepath)), filepath }));
  }
  return files;
}

if (require.main === module) {
  void generatedFiles().then((files) => files.forEach((text, file) => writeFileSync(file, text)));
}
