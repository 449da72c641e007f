// How long `warmfleet check` takes beside parsing its input alone.
// It measures the built package, since tsx adds work to every closure.
import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseAllDocuments, stringify } from 'yaml';
import { runCheck } from '../dist/bin/check';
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

function helmReleases(count: number) {
  const chart = { spec: { chart: 'gha-runner-scale-set', version: '0.14.2' } };
  const release = (index: number) => ({
    apiVersion: 'helm.toolkit.fluxcd.io/v2',
    kind: 'HelmRelease',
    metadata: { name: `build-${index}`, namespace: 'ci' },
    spec: { chart, values: values(index) },
  });
  return Array.from({ length: count }, (_, index) => stringify(release(index))).join('---\n');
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
  const [parsing, checking] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    parsing.push(await milliseconds(() => readdirSync(folder).map(parse)));
    checking.push(
      await milliseconds(async () =>
        assert.equal(await runCheck(['--strict', folder], { log: console.log, error() {} }), 0),
      ),
    );
  }
  const ratio = median(checking) / median(parsing);
  report({
    measure: `\`warmfleet check\`, ${count.toLocaleString('en')} ${what}, against parsing them`,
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
