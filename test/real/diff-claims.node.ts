// What `warmfleet diff` says of a change, against what ARC and our controller then do.
import assert from 'node:assert/strict';
import { before, describe, test } from 'node:test';
import { JsonPatch, Size } from 'cdk8s';
import { diff, losesSomething } from '../../lib/diff/diff';
import { CacheFolder } from '../../constructs';
import { setupOf } from '../../lib/input/load';
import { keyOf } from '../support/cluster';
import { eventually } from '../support/eventually';
import { startArc } from './support/arc';
import { startCsiDriver } from './support/csi';
import { addFleet, addPool, chartFor, deploy, startWarmfleet } from './support/fleet';
import { cluster } from './support/node';
import { isWarm, runBurst } from './support/warmth';

const SLOWLY = { within: 600_000, every: 500 };

let github;
before(async () => ([github] = await Promise.all([startArc(), startCsiDriver(), startWarmfleet()])));

const read = (chart) => setupOf(chart.toJson());
const worstOf = (old, next) => diff(read(old), read(next))[0].impact;

/** Without `props`, the fleet is removed. */
const FLEET_CHANGES = [
  { name: 'set-pod', kind: 'RunnerSet', props: { env: { NEW: '1' } }, impact: 'jobs-lost' },
  { name: 'set-labels', kind: 'RunnerSet', props: { labels: ['new'] }, impact: 'jobs-lost' },
  { name: 'set-metadata', kind: 'RunnerSet', props: { podAnnotations: { new: '1' } }, impact: 'harmless' },
  { name: 'set-count', kind: 'RunnerSet', props: { slots: 0 }, impact: 'harmless' },
  { name: 'set-gone', kind: 'RunnerSet', impact: 'jobs-lost' },
  { name: 'deployment-pod', kind: 'RunnerDeployment', props: { env: { NEW: '1' } }, impact: 'restart' },
  { name: 'deployment-gone', kind: 'RunnerDeployment', impact: 'jobs-lost' },
  { name: 'scale-pod', kind: 'RunnerScaleSet', props: { env: { NEW: '1' } }, impact: 'restart' },
  { name: 'scale-max', kind: 'RunnerScaleSet', props: { slots: 2 }, impact: 'harmless' },
  { name: 'scale-gone', kind: 'RunnerScaleSet', impact: 'restart' },
] as const;

describe('a running job', { concurrency: 5 }, () => {
  for (const { name, kind, impact, ...change } of FLEET_CHANGES) {
    test(`${name}: ${impact}`, async () => {
      const [old, next] = [chartFor(name), chartFor(name)];
      const fleet = addFleet(old, kind);
      if ('props' in change) addFleet(next, kind, change.props);
      assert.equal(worstOf(old, next), impact);

      let remove = await deploy(old);
      // Well beyond the 15 seconds that a legacy runner gives a job when its pod is deleted.
      const job = github.queue(name, 'sleep 60');
      await eventually(() => job.state === 'in_progress', SLOWLY);
      if ('props' in change) remove = await deploy(next);
      else
        await cluster.delete(kind.replace('RunnerScaleSet', 'AutoscalingRunnerSet'), keyOf(fleet.apiObject.toJson()));
      const { result } = await github.completion(job);
      assert.equal(result === 'Succeeded', impact !== 'jobs-lost', `the job's result is ${result}`);
      if (name.endsWith('-pod'))
        await eventually(async () => (await github.run(name, 'test "$NEW" = 1')).result === 'Succeeded', SLOWLY);
      if ('props' in change) await remove();
    });
  }
});

/** Fields of a RunnerSet's pod, each with its old spelling and its new one. */
const SPELLINGS = [
  {
    name: 'spelt-alike',
    loses: false,
    fields: {
      'containers/0/resources': [{ limits: { cpu: 1 } }, { limits: { cpu: '1' } }],
      'containers/0/env': [[], undefined],
      volumes: [[], undefined],
    },
  },
  {
    name: 'spelt-unit',
    loses: true,
    fields: { 'containers/0/resources': [{ limits: { memory: '1024Mi' } }, { limits: { memory: '1Gi' } }] },
  },
  { name: 'spelt-empty', loses: true, fields: { tolerations: [[], undefined] } },
];

describe('a job whose pod is spelt differently', { concurrency: 3 }, () => {
  for (const { name, loses, fields } of SPELLINGS) {
    test(`${name}: ${loses ? 'is lost' : 'finishes'}`, async () => {
      const [old, next] = [0, 1].map((side) => {
        const chart = chartFor(name);
        const { apiObject } = addFleet(chart, 'RunnerSet');
        for (const [path, values] of Object.entries(fields))
          if (values[side]) apiObject.addJsonPatch(JsonPatch.add(`/spec/template/spec/${path}`, values[side]));
        return chart;
      });
      assert.equal(diff(read(old), read(next)).some(losesSomething), loses);

      await deploy(old);
      const job = github.queue(name, 'sleep 60');
      await eventually(() => job.state === 'in_progress', SLOWLY);
      const remove = await deploy(next);
      const { result } = await github.completion(job);
      assert.equal(result !== 'Succeeded', loses, `the job's result is ${result}`);
      await remove();
    });
  }
});

const POOL_CHANGES = [
  { name: 'epoch', props: { epoch: '2' }, loses: true },
  { name: 'larger', props: { size: Size.gibibytes(2) }, loses: true },
  { name: 'no-idle', props: { maxIdle: 0 }, loses: true },
  { name: 'smaller', props: { size: Size.mebibytes(512) }, loses: false },
  { name: 'fewer-idle', props: { maxIdle: 1 }, loses: false },
];

describe('a warm disk', { concurrency: 5 }, () => {
  for (const { name, props, loses } of POOL_CHANGES) {
    test(`${name}: ${loses ? 'is lost' : 'stays'}`, async () => {
      const [old, next] = [{ maxIdle: 4 }, { maxIdle: 4, ...props }].map((each) => {
        const chart = chartFor(name);
        addFleet(chart, 'RunnerScaleSet', { cache: { pool: addPool(chart, each), keep: [CacheFolder.NPM] } });
        return chart;
      });
      assert.equal(diff(read(old), read(next)).some(losesSomething), loses);

      const disks = async () =>
        (await cluster.list('PersistentVolume')).filter(({ spec }) => spec.storageClassName === `${name}-builds`);
      await deploy(old);
      await runBurst(github, name, 1);
      await eventually(async () => (await disks()).every(({ status }) => status.phase === 'Available'), SLOWLY);
      assert.ok((await disks()).length > 0);
      await deploy(next);
      if (loses) await eventually(async () => (await disks()).length === 0, SLOWLY);
      else assert.ok(isWarm((await runBurst(github, name, 1))[0]));
    });
  }
});
