// `npm test [-- WORD...]`: runs the test files that this machine can run, or those whose path has one of the words.
// A file's name lists what it needs, as in `health.lua.cluster.test.ts`.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { met, NEEDS } from './support/tools';
import { kindsWithoutCrd } from './support/upstream-crds';

const words = process.argv.slice(2);
const tagsOf = (file: string) => basename(file).split('.').slice(1, -2);
const lacking = (file: string) => tagsOf(file).filter((tag) => !met(tag));
const files = readdirSync('test', { recursive: true, encoding: 'utf8' })
  .map((file) => join('test', file))
  .filter((file) => file.endsWith('.test.ts') && (words.length === 0 || words.some((word) => file.includes(word))));

// Each cluster test starts a control plane of its own, and Go spends much of that start on collecting garbage.
process.env.GOGC ??= '400';

/** The output is shown as it comes or, given `after`, once that other run is over. */
async function passes(wrapper: string[], concurrency: number, chosen: string[], after?: Promise<boolean>) {
  if (chosen.length === 0) return true;
  const flags = [
    '--import=tsx',
    '--import=./test/support/seed.ts',
    '--test',
    '--test-reporter=spec',
    `--test-concurrency=${concurrency}`,
  ];
  const [program, ...args] = [...wrapper, process.execPath, ...flags, ...chosen];
  const child = spawn(program, args, { stdio: ['ignore', after === undefined ? 'inherit' : 'pipe', 'inherit'] });
  const [[status], output] = await Promise.all([once(child, 'close'), child.stdout && buffer(child.stdout), after]);
  if (output) process.stdout.write(output);
  return status === 0;
}

async function main() {
  const skipped = files.filter((file) => lacking(file).length > 0);
  const runnable = files.filter((file) => !skipped.includes(file));
  const onNode = runnable.filter((file) => tagsOf(file).includes('node'));
  const others = runnable.filter((file) => !onNode.includes(file));
  // Real pods are mostly waited for, so those tests run beside the others.
  const first = passes([], 3, others);
  const passed = await Promise.all([first, passes(['test/support/one-node'], 1, onNode, first)]);

  if (files.length === 0) console.log(`No test file matches ${words.join(' or ')}.`);
  const openSchemas = kindsWithoutCrd();
  if (openSchemas.length > 0) {
    console.log(`NOT CHECKED against their own CRDs, which WARMFLEET_UPSTREAM_CRDS lacks: ${openSchemas.join(', ')}.`);
  }
  if (skipped.length > 0) {
    const needs = [...new Set(skipped.flatMap(lacking))].map((need) => `"${need}" needs ${NEEDS[need].how}`);
    console.log(`SKIPPED ${skipped.length} of ${files.length} test files: ${needs.join('; ')}.`);
  }
  // CI can install every need but other projects' CRDs, which are not in the repository.
  const avoidableSkip = skipped.flatMap(lacking).some((need) => need !== 'upstream');
  const failed = files.length === 0 || passed.includes(false) || (avoidableSkip && process.env.CI === 'true');
  process.exitCode = failed ? 1 : 0;
}

void main();
