// `npm test [-- WORD...]`: runs the test files that this machine can run, or those whose path has one of the words.
// A file's name lists what it needs, as in `health.lua.cluster.test.ts`, and `--without=TAG` leaves such files out.
// The longest files start first, by the times that `--record` last wrote.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { keepCoresBusy, type Outcome, runTestFile, tagsOf } from './support/test-files';
import { met, NEEDS } from './support/tools';
import { kindsWithoutCrd } from './support/upstream-crds';

const DURATIONS = 'test/durations.json';

const { values: flags, positionals: words } = parseArgs({
  options: { record: { type: 'boolean' }, without: { type: 'string', multiple: true } },
  allowPositionals: true,
});
const lacking = (file: string) => tagsOf(file).filter((tag) => !met(tag));
const files = readdirSync('test', { recursive: true, encoding: 'utf8' })
  .map((file) => join('test', file))
  .filter((file) => file.endsWith('.test.ts') && (words.length === 0 || words.some((word) => file.includes(word))))
  .filter((file) => !tagsOf(file).some((tag) => flags.without?.includes(tag)));

// Each cluster test starts a control plane of its own, and Go spends much of that start on collecting garbage.
process.env.GOGC ??= '400';

const recorded: Record<string, number> = JSON.parse(readFileSync(DURATIONS, 'utf8'));

/** A file that has no record is taken to be typical of its kind. */
function expectedSeconds(file: string) {
  const tags = tagsOf(file);
  return recorded[file] ?? (tags.includes('node') ? 90 : tags.includes('cluster') ? 45 : 5);
}

function record(outcomes: Outcome[]) {
  for (const { file, seconds, passed } of outcomes) if (passed) recorded[file] = Math.round(seconds);
  const entries = Object.entries(recorded).filter(([file]) => existsSync(file));
  entries.sort(([, a], [, b]) => b - a);
  writeFileSync(DURATIONS, `${JSON.stringify(Object.fromEntries(entries), undefined, 2)}\n`);
}

function summarize(outcomes: Outcome[]) {
  const failed = outcomes.filter(({ passed }) => !passed);
  const total = (field: 'testsPassed' | 'testsFailed') => outcomes.reduce((sum, each) => sum + each[field], 0);
  console.log('The slowest files:');
  for (const { file, seconds } of outcomes.toSorted((a, b) => b.seconds - a.seconds).slice(0, 10)) {
    console.log(`${seconds.toFixed(1).padStart(7)} s  ${file}`);
  }
  for (const { file } of failed) console.log(`FAILED ${file}`);
  console.log(`tests: ${total('testsPassed')} passed, ${total('testsFailed')} failed`);
}

async function main() {
  const skipped = files.filter((file) => lacking(file).length > 0);
  const longestFirst = files
    .filter((file) => !skipped.includes(file))
    .sort((a, b) => expectedSeconds(b) - expectedSeconds(a));
  const outcomes = await keepCoresBusy(longestFirst.map((file) => () => runTestFile(file)));
  if (flags.record) record(outcomes);

  const openSchemas = kindsWithoutCrd();
  if (openSchemas.length > 0) {
    console.log(`NOT CHECKED against their own CRDs, which WARMFLEET_UPSTREAM_CRDS lacks: ${openSchemas.join(', ')}.`);
  }
  if (skipped.length > 0) {
    const needs = [...new Set(skipped.flatMap(lacking))].map((need) => `"${need}" needs ${NEEDS[need].how}`);
    console.log(`SKIPPED ${skipped.length} of ${files.length} test files: ${needs.join('; ')}.`);
  }
  if (files.length === 0) console.log(`No test file matches ${words.join(' or ')}.`);
  if (outcomes.length > 0) summarize(outcomes);
  // CI can install every need but other projects' CRDs and charts, which are not in the repository.
  const avoidableSkip = skipped.flatMap(lacking).some((need) => need !== 'upstream' && need !== 'charts');
  const failed = outcomes.some(({ passed }) => !passed) || (avoidableSkip && process.env.CI === 'true');
  process.exitCode = failed || files.length === 0 ? 1 : 0;
}

void main();
