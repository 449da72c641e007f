// `npm run bench [-- NAME...]`: runs the benchmarks one after another, and prints the rows for docs/figures.md.
import { spawnSync } from 'node:child_process';
import { cpus } from 'node:os';
import { requireControlPlane } from '../test/support/tools';

const ALL = [
  'warm-starts',
  'clones',
  'recycling',
  'scale',
  'takeover',
  'concurrency',
  'large-runs',
  'synth',
  'check',
  'disk',
  'scopes',
  'job-time',
];
const chosen = process.argv.length > 2 ? process.argv.slice(2) : ALL;

const unknown = chosen.find((name) => !ALL.includes(name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". Choose from ${ALL.join(', ')}.`);
  process.exit(2);
}
if (chosen.some((name) => !['warm-starts', 'synth', 'check', 'disk', 'scopes', 'job-time'].includes(name)))
  requireControlPlane();

console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.versions.node}\n`);
console.log('| Measure | warmfleet | Baseline | Ratio | Target | Met |\n| --- | --- | --- | --- | --- | --- |');
for (const name of chosen) {
  const { status } = spawnSync(process.execPath, ['--import=tsx', `bench/${name}.ts`], { stdio: 'inherit' });
  if (status !== 0) process.exitCode = 1;
}
