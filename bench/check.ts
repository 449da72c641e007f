// How long `warmfleet check` takes beside parsing its input alone.
import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseAllDocuments, stringify } from 'yaml';
import { runCheck } from '../bin/check/run';
import { autoscaler, cached, ON_WEBHOOK, pool, poolClass, runnerSet } from '../test/rules/objects';
import { median, report, sizeOf } from './report';

const FLEETS = sizeOf('FLEETS', 5000);
const ROUNDS = 3;

/** All in one namespace, scope and pool, which is the worst case for the rules that compare fleets. */
function manifests(count: number) {
  const fleets = Array.from({ length: count }, (_, index) => {
    const name = `build-${index}`;
    const labels = { team: 'ci', app: name };
    return [
      runnerSet({
        ...cached(),
        'metadata.name': name,
        'spec.labels': [name, 'linux', 'x64'],
        'spec.selector.matchLabels': labels,
        'spec.template.metadata.labels': labels,
      }),
      autoscaler({ ...ON_WEBHOOK, 'metadata.name': name, 'spec.scaleTargetRef': { kind: 'RunnerSet', name } }),
    ];
  });
  return [pool(), poolClass(), ...fleets.flat()].map((object) => stringify(object)).join('---\n');
}

async function milliseconds(work: () => unknown) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function measure(file: string, count: number) {
  writeFileSync(file, manifests(count));
  const [parsing, checking] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    parsing.push(
      await milliseconds(() => parseAllDocuments(readFileSync(file, 'utf8')).map((document) => document.toJS())),
    );
    checking.push(
      await milliseconds(async () =>
        assert.equal(await runCheck(['--strict', file], { log: console.log, error() {} }), 0),
      ),
    );
  }
  const ratio = median(checking) / median(parsing);
  report({
    measure: `\`warmfleet check\`, ${count.toLocaleString('en')} runner sets with autoscalers, against parsing them`,
    ours: `${median(checking).toFixed(0)} ms`,
    baseline: `${median(parsing).toFixed(0)} ms`,
    ratio,
    target: 'at most 3',
    met: ratio <= 3,
  });
}

async function main() {
  const folder = mkdtempSync(join(tmpdir(), 'warmfleet-bench-'));
  try {
    for (const count of [Math.ceil(FLEETS / 5), FLEETS]) await measure(join(folder, 'fleets.yaml'), count);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

void main();
