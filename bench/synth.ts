// Synthesis of runner sets with a pool each, rules included, against plain ApiObjects that give the same YAML.
// It measures the built package, since tsx adds work to every closure.
import assert from 'node:assert/strict';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ApiObject, App, Chart, Size } from 'cdk8s';
import { CacheFolder, CachePool, DiskType, GitHub, RunnerSet, Scaling, WarmfleetController } from '../dist/constructs';
import { median, report, sizeOf } from './report';

const SETS = sizeOf('SETS', 500);
const ROUNDS = sizeOf('ROUNDS', 9);
const TARGET = 1.5;

function addFleets(chart: Chart) {
  const controller = WarmfleetController.existing();
  for (let index = 0; index < SETS; index++) {
    const namespace = `team-${index % 25}`;
    const disks = { controller, namespace, disk: DiskType.ebs(), size: Size.gibibytes(100) };
    new RunnerSet(chart, `builder-${index}`, {
      namespace,
      github: GitHub.organization('example-org'),
      scaling: Scaling.onQueuedRuns({ repositories: ['api', 'web'], max: 20 }),
      cache: { pool: new CachePool(chart, `builds-${index}`, disks), keep: [CacheFolder.DOCKER, CacheFolder.NPM] },
    });
  }
}

const sample = new Chart(new App(), 'ci');
addFleets(sample);
const manifests = sample.toJson();

function addPlainObjects(chart: Chart) {
  manifests.forEach((manifest, index) => new ApiObject(chart, `object-${index}`, manifest));
}

/** From an empty app to files on disk. */
function synthesize(fill: (chart: Chart) => void) {
  const outdir = mkdtempSync(join(tmpdir(), 'warmfleet-synth-'));
  const started = performance.now();
  const app = new App({ outdir });
  fill(new Chart(app, 'ci'));
  app.synth();
  const milliseconds = performance.now() - started;
  const yaml = readdirSync(outdir).map((file) => readFileSync(join(outdir, file), 'utf8'));
  rmSync(outdir, { recursive: true });
  return { milliseconds, yaml: yaml.join('') };
}

// This round also warms both up.
assert.ok(synthesize(addFleets).yaml === synthesize(addPlainObjects).yaml, 'the two must write the same YAML');

const rounds = Array.from({ length: ROUNDS }, () =>
  [addFleets, addPlainObjects].map((fill) => synthesize(fill).milliseconds),
);
const [ours, plain] = [0, 1].map((side) => median(rounds.map((round) => round[side])));
report({
  measure: `Synthesis of ${SETS} runner sets with pools (${manifests.length} objects)`,
  ours: `${ours.toFixed(0)} ms`,
  baseline: `${plain.toFixed(0)} ms`,
  ratio: ours / plain,
  target: `within ${TARGET} times plain \`ApiObject\`s`,
  met: ours / plain <= TARGET,
});
