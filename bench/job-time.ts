// Unedited workflows with the real actions, on four machines: a runner with no disk, a blank disk, a warm disk, and a
// machine that kept its files and has the actions' caches off, which is the limit. The cache service has an entry from
// an earlier job. It needs what the workflows scenario of test:real needs.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { CacheFolder } from '../constructs';
import { newFilesystem, ownedFolder, SandboxDisk } from '../test/real/support/sandbox';
import { docker } from '../test/real/support/workflow/docker';
import { go, node, rust } from '../test/real/support/workflow/projects';
import { type Machine, type Project, Repository } from '../test/real/support/workflow/repository';
import { median, report, sizeOf } from './report';

const ROUNDS = sizeOf('ROUNDS', 5);

/** `cold` is what a job prints as it downloads or builds a dependency. */
const WORKFLOWS: Record<string, { project: () => Project; cold: RegExp }> = {
  Go: { project: go, cold: /^go: downloading|^go.uber.org\/zap$/m },
  Node: { project: node, cold: /\.tgz .*\(cache miss\)|^Downloading Chrom/m },
  Rust: { project: rust, cold: /Downloaded.* regex v|Compiling.* regex v/ },
  Docker: { project: docker, cold: /^#\d+ [\d.]+ fmt$/m },
};

/** The kept files are here, and a pod's other files elsewhere, since our hook flushes only the cache disk. */
const filesystem = newFilesystem();

/** The job as its owner would edit it for a machine that keeps its files, the workspace's too. */
function withoutCaches({ steps }) {
  const edits = {
    'actions/checkout': { clean: false },
    'actions/setup-go': { cache: false },
    'actions/setup-node': { cache: '', 'package-manager-cache': false },
    'docker/setup-buildx-action': { name: 'kept', 'keep-state': true },
    'docker/build-push-action': { 'cache-from': '', 'cache-to': '' },
  };
  return {
    steps: steps
      .filter(({ uses = '' }) => !/^(actions\/cache|Swatinem\/rust-cache)@/.test(uses))
      .map((step) => ({ ...step, with: { ...step.with, ...edits[step.uses?.split('@')[0]] } })),
  };
}

/** The median seconds and bytes on each machine. It throws if a job that should have had a cache was cold. */
function measure(name: string) {
  const { project, cold } = WORKFLOWS[name];
  const repository = new Repository(project());
  const { test } = repository.jobs;
  const newDisk = () =>
    new SandboxDisk(name === 'Docker' ? { alsoKeep: [CacheFolder.DOCKER] } : {}, ownedFolder(filesystem));
  const [warmDisk, keptHome] = [newDisk(), ownedFolder(filesystem)];
  const ways: Record<string, () => [object, Machine]> = {
    noDisk: () => [test, ownedFolder(filesystem)],
    blank: () => [test, newDisk()],
    warm: () => [test, warmDisk],
    kept: () => [withoutCaches(test), keptHome],
  };

  function time(way: string) {
    repository.commit();
    const [job, machine] = ways[way]();
    execFileSync('sync');
    const start = performance.now();
    const { output, restored, saved } = repository.run(job, machine);
    const seconds = (performance.now() - start) / 1000;
    if (way === 'noDisk' || way === 'blank')
      rmSync(typeof machine === 'string' ? machine : machine.path, { recursive: true });
    if (process.env.WARMFLEET_TEST_LOGS) console.error(`--- ${name}, ${way}: ${seconds.toFixed(2)} s in all`);
    return { way, output, seconds, bytes: restored + saved };
  }

  assert.match(time('noDisk').output, cold);
  for (const way of ['warm', 'kept']) time(way);
  const runs = Array.from({ length: ROUNDS }, () => Object.keys(ways).map(time)).flat();
  for (const { way, output } of runs) assert.doesNotMatch(output, cold, `${name}, ${way}:\n${output}`);
  return Object.keys(ways).map((way) => {
    const own = runs.filter((run) => run.way === way);
    return { seconds: median(own.map(({ seconds }) => seconds)), bytes: median(own.map(({ bytes }) => bytes)) };
  });
}

type Result = ReturnType<typeof measure>[number];

const shown = ({ seconds, bytes }: Result) => `${seconds.toFixed(1)} s, ${(bytes / 1e6).toFixed(1)} MB`;

for (const name of process.env.BUILDS?.split(',') ?? Object.keys(WORKFLOWS)) {
  assert.ok(
    Object.hasOwn(WORKFLOWS, name),
    `There is no build "${name}". Choose from ${Object.keys(WORKFLOWS).join(', ')}.`,
  );
  const [noDisk, blank, warm, kept] = measure(name);
  const compare = (what: string, ours: Result, baseline: Result, percent?: number) =>
    report({
      measure: `${name} workflow, ${what}`,
      ours: shown(ours),
      baseline: shown(baseline),
      ratio: ours.seconds / baseline.seconds,
      target: percent ? `within ${percent}% or 2 s` : 'faster',
      met: ours.seconds - baseline.seconds < (percent ? Math.max(2, (baseline.seconds * percent) / 100) : 0),
    });
  compare("a warm disk against the actions' caches", warm, noDisk);
  compare('a warm disk against a kept machine', warm, kept, 10);
  compare('a blank disk against no disk', blank, noDisk, 5);
}
