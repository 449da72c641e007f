// `npm run test:real [-- WORD...]`: runs the scenarios in this folder, or those whose name has one of the words, beside
// the real programs that warmfleet works with. One named `*.node.ts` gets a one-node cluster of its own.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { met, NEEDS } from '../support/tools';
import { whatIsMissing } from './support/programs';

const words = process.argv.slice(2);
const scenarios = readdirSync(__dirname)
  .filter((file) => file.endsWith('.ts') && file !== 'run.ts')
  .filter((file) => words.length === 0 || words.some((word) => file.includes(word)));

function passes(file: string) {
  const onNode = file.endsWith('.node.ts');
  const need = onNode ? 'node' : 'cluster';
  if (!met(need)) {
    console.log(`${file} needs ${NEEDS[need].how}.`);
    return false;
  }
  const only = process.env.WARMFLEET_REAL_ONLY;
  const flags = [
    '--import=tsx',
    '--test-reporter=spec',
    '--test-force-exit',
    ...(only ? [`--test-name-pattern=${only}`] : []),
  ];
  const wrapper = onNode ? ['test/support/one-node'] : [];
  const [program, ...args] = [...wrapper, process.execPath, ...flags, join(__dirname, file)];
  return spawnSync(program, args, { stdio: 'inherit' }).status === 0;
}

const failed = scenarios.filter((file) => !passes(file));
for (const line of whatIsMissing()) console.log(line);
if (scenarios.length === 0) console.log(`No scenario matches ${words.join(' or ')}.`);
else console.log(`${scenarios.length - failed.length} of ${scenarios.length} scenario files passed.`);
if (failed.length > 0) console.log(`Failed: ${failed.join(', ')}.`);
process.exitCode = scenarios.length === 0 || failed.length > 0 ? 1 : 0;
