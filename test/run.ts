// `npm test [-- WORD...]`: runs the test files that this machine can run, or those whose path has one of the words.
// A file's name lists what it needs, as in `health.lua.cluster.test.ts`.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { met, NEEDS } from './support/tools';

const words = process.argv.slice(2);
const tagsOf = (file: string) => basename(file).split('.').slice(1, -2);
const lacking = (file: string) => tagsOf(file).filter((tag) => tag !== 'upstream' && !met(tag));
const files = readdirSync('test', { recursive: true, encoding: 'utf8' })
  .map((file) => join('test', file))
  .filter((file) => file.endsWith('.test.ts') && (words.length === 0 || words.some((word) => file.includes(word))))
  // Without other projects' CRDs there is nothing for these to compare with, and the others use stand-ins.
  .filter((file) => process.env.WARMFLEET_UPSTREAM_CRDS || !tagsOf(file).includes('upstream'));

function run(wrapper: string[], concurrency: number, chosen: string[]) {
  if (chosen.length === 0) return true;
  const flags = ['--import=tsx', '--test', '--test-reporter=spec', `--test-concurrency=${concurrency}`];
  const [program, ...args] = [...wrapper, process.execPath, ...flags, ...chosen];
  return spawnSync(program, args, { stdio: 'inherit' }).status === 0;
}

const skipped = files.filter((file) => lacking(file).length > 0);
const runnable = files.filter((file) => !skipped.includes(file));
const onNode = runnable.filter((file) => tagsOf(file).includes('node'));
const passed = [
  run(
    [],
    3,
    runnable.filter((file) => !onNode.includes(file)),
  ),
  run(['test/support/one-node'], 1, onNode),
];

if (files.length === 0) console.log(`No test file matches ${words.join(' or ')}.`);
if (!process.env.WARMFLEET_UPSTREAM_CRDS) {
  console.log("ARC's and Tekton's CRDs were stand-ins. To use their own, set WARMFLEET_UPSTREAM_CRDS to their folder.");
}
if (skipped.length > 0) {
  const needs = [...new Set(skipped.flatMap(lacking))].map((need) => `"${need}" needs ${NEEDS[need].how}`);
  console.log(`Skipped ${skipped.length} of ${files.length} test files: ${needs.join('; ')}.`);
}
process.exitCode =
  files.length === 0 || passed.includes(false) || (skipped.length > 0 && process.env.CI === 'true') ? 1 : 0;
