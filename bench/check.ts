// How long `warmfleet check` takes beside parsing its input alone, as its input grows, and beside the built
// package in WARMFLEET_BASELINE, if that is set.
// It measures the built package, since tsx adds work to every closure.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseAllDocuments, stringify } from 'yaml';
import { runCheck } from '../dist/bin/check';
import { autoscaler, cached, ON_WEBHOOK, pool, poolClass, runnerSet } from '../test/rules/objects';
import { median, report, sizeOf } from './report';

const FLEETS = sizeOf('FLEETS', 5000);
const ROUNDS = sizeOf('ROUNDS', 5);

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

/** A scale set with Docker, a listener and the usual scheduling fields. */
function values(index: number) {
  const resources = { requests: { cpu: 2, memory: '4Gi' }, limits: { memory: '8Gi' } };
  const env = ['TZ', 'CACHE_URL', 'MIRROR'].map((name) => ({ name, value: `value-${index}` }));
  const volumeMounts = [{ name: 'scratch', mountPath: '/scratch' }];
  const runner = {
    name: 'runner',
    image: 'ghcr.io/actions/actions-runner:latest',
    command: ['/home/runner/run.sh'],
    resources,
    env,
    volumeMounts,
  };
  const placement = {
    nodeSelector: { pool: 'ci' },
    tolerations: [{ key: 'ci', operator: 'Exists', effect: 'NoSchedule' }],
  };
  return {
    githubConfigUrl: 'https://github.com/example-org',
    githubConfigSecret: 'github-app',
    runnerScaleSetName: `build-${index}`,
    maxRunners: 20,
    containerMode: { type: 'dind' },
    listenerTemplate: { spec: { containers: [{ name: 'listener' }], nodeSelector: { pool: 'system' } } },
    template: { spec: { ...placement, containers: [runner], volumes: [{ name: 'scratch', emptyDir: {} }] } },
  };
}

const valuesFiles = (count: number) => Array.from({ length: count }, (_, index) => stringify(values(index)));

const chart = { spec: { chart: 'gha-runner-scale-set', version: '0.14.2' } };

const release = (index: number) => ({
  apiVersion: 'helm.toolkit.fluxcd.io/v2',
  kind: 'HelmRelease',
  metadata: { name: `build-${index}`, namespace: 'ci' },
  spec: { chart, values: values(index) },
});

const helmReleases = (count: number) =>
  Array.from({ length: count }, (_, index) => stringify(release(index))).join('---\n');

/** A usual repository has 10 teams. Each has a HelmRelease, a values file, a RunnerSet and 20 manifests of other kinds. */
function repository(root: string, teams: number) {
  const folder = join(root, `${teams} teams`);
  const [fleets, others] = [manifests(teams).split('---\n'), Array.from({ length: 20 }, (_, index) => index)];
  for (let team = 0; team < teams; team++) {
    const write = (name: string, text: string) => writeFileSync(join(folder, `team-${team}`, `${name}.yaml`), text);
    mkdirSync(join(folder, `team-${team}`), { recursive: true });
    write('release', stringify(release(teams + team)));
    write('values', stringify(values(2 * teams + team)));
    write('runners', fleets.slice(team === 0 ? 0 : 2 + 2 * team, 4 + 2 * team).join('---\n'));
    for (const index of others) {
      const metadata = { name: `app-${index}`, namespace: `team-${team}` };
      write(
        metadata.name,
        stringify({ apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec: { template: values(index).template } }),
      );
    }
  }
  return folder;
}

/** The two take turns, so that a busy machine slows both. */
async function compare(measure: string, most: number, work: () => unknown, baseline: () => unknown) {
  const [ours, theirs] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    theirs.push(await milliseconds(baseline));
    ours.push(await milliseconds(work));
  }
  const [ratio, shown] = [median(ours) / median(theirs), (times) => `${median(times).toFixed(0)} ms`];
  report({ measure, ours: shown(ours), baseline: shown(theirs), ratio, target: `at most ${most}`, met: ratio <= most });
}

const checking = (folder: string) => async () =>
  assert.equal(await runCheck(['--strict', folder], { log: console.log, error() {} }), 0);

async function measureRepositories(root: string) {
  const [usual, tenfold] = [repository(root, 10), repository(root, 100)];
  await checking(tenfold)();
  await compare('`warmfleet check`, ten times a usual repository, against one', 12, checking(tenfold), checking(usual));
  const { WARMFLEET_BASELINE: baseline } = process.env;
  const command = (home: string, folder: string) => () =>
    execFileSync(process.execPath, [join(home, 'dist/bin/warmfleet.js'), 'check', '--strict', folder], {
      stdio: 'ignore',
    });
  for (const [what, folder] of baseline
    ? Object.entries({ 'a usual repository': usual, 'ten times that': tenfold })
    : [])
    await compare(
      `\`warmfleet check\`, ${what}, against the baseline`,
      1,
      command(join(__dirname, '..'), folder),
      command(baseline, folder),
    );
}

async function milliseconds(work: () => unknown) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function measure(root: string, count: number, what: string, texts: string[]) {
  const folder = join(root, `${count} ${what}`);
  mkdirSync(folder);
  for (const [index, text] of texts.entries()) writeFileSync(join(folder, `${index}.yaml`), text);
  const parse = (file: string) =>
    parseAllDocuments(readFileSync(join(folder, file), 'utf8')).map((document) => document.toJS());
  const title = `\`warmfleet check\`, ${count.toLocaleString('en')} ${what}, against parsing them`;
  await compare(title, 3, checking(folder), () => readdirSync(folder).map(parse));
}

async function main() {
  const folder = mkdtempSync(join(tmpdir(), 'warmfleet-bench-'));
  try {
    await measureRepositories(folder);
    for (const count of [Math.ceil(FLEETS / 5), FLEETS])
      await measure(folder, count, 'runner sets with autoscalers', [manifests(count)]);
    const releases = Math.ceil(FLEETS / 5);
    await measure(folder, releases, 'values files', valuesFiles(releases));
    await measure(folder, releases, 'HelmReleases', [helmReleases(releases)]);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

void main();
