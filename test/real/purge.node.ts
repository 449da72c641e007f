// `warmfleet purge` and `status` beside the real ARC and the real hostpath CSI driver, with real pods and real snapshots.
import { App } from 'cdk8s';
import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { CacheFolder, Placement, Scaling } from '../../constructs';
import { eventually } from '../support/eventually';
import { API, push, WEB } from '../support/job-events';
import { startArc } from './support/arc';
import { startCsiDriver } from './support/csi';
import { addFleet, addPool, chartFor, deploy, startWarmfleet } from './support/fleet';
import { cluster, inClusterDir } from './support/node';

const soon = (check) => eventually(check, { within: 300_000, every: 500 });
const warmfleet = async (...args: string[]) =>
  (await promisify(execFile)(process.execPath, ['dist/bin/warmfleet.js', ...args])).stdout;

test('after a purge no job finds the token, on an idle disk, an idle runner, a busy disk, a snapshot or a later clone', async (t) => {
  const [github, driver, controller] = await Promise.all([
    startArc({ legacy: false }),
    startCsiDriver({ snapshots: true }),
    startWarmfleet(),
  ]);
  const app = new App();
  const [main, pulls] = [chartFor('main', app), chartFor('pulls', app)];
  const placement = Placement.WARMEST_FIRST;
  const source = addPool(main, { snapshots: {}, placement });
  const clones = addPool(pulls, { cloneFrom: source, placement, spares: 1 });
  const keep = [CacheFolder.NPM];
  addFleet(main, 'RunnerScaleSet', { cache: { pool: source, keep } });
  addFleet(pulls, 'RunnerScaleSet', {
    cache: { pool: clones, keep },
    scaling: Scaling.onAssignedJobs({ min: 0, max: 3 }),
  });
  await deploy(main);
  await deploy(pulls);

  const queue = (fleet: string, repository, step = '') =>
    github.queueFor(push(repository), fleet, `echo "found: $(ls /cache/npm | xargs)."; ${step}`);
  const found = async (job) => /found: (.*)\./.exec((await github.completion(job)).output)[1];
  const hasSpare = async () => (await cluster.get('CachePool', clones.name)).status.idle > 0;
  const pathsOf = (name: string) =>
    execFileSync('find', [inClusterDir('disks'), '-name', name], { encoding: 'utf8' })
      .split('\n')
      .filter(Boolean);
  await found(queue('main', API, 'touch /cache/npm/token'));
  await soon(hasSpare);
  assert.equal(await found(queue('main', WEB, 'touch /cache/npm/web')), '');

  // One clone is busy with the repository's job, and an idle runner holds another.
  const busy = queue('pulls', API, 'touch /warmfleet/state/busy; while [ -e /warmfleet/state/busy ]; do sleep 1; done');
  await cluster.patch('AutoscalingRunnerSet', 'main/main', { spec: { minRunners: 1 } });
  await soon(() => pathsOf('busy').length === 1 && [...github.runners.values()].some(({ take, job }) => take && !job));
  await soon(hasSpare);
  t.diagnostic(await warmfleet('status'));

  assert.ok(driver.state().Snapshots.length > 0 && pathsOf('token').length >= 4);

  await controller.stop();
  t.diagnostic(await warmfleet('purge', '--repo=example-org/api', '--yes'));
  assert.equal(await found(queue('main', API)), '');
  execFileSync('rm', pathsOf('busy'));
  assert.equal(await found(busy), 'token');

  await startWarmfleet();
  assert.deepEqual(await Promise.all([1, 2, 3].map(() => found(queue('pulls', API, 'sleep 10')))), ['', '', '']);
  await soon(() => pathsOf('token').length === 0);
  // The disk may have been parked for a new snapshot, and the idle runner given a blank one meanwhile.
  assert.ok(pathsOf('web').some((path) => path.endsWith(`/scopes/${WEB.id}.default/npm/web`)));
  assert.match(await warmfleet('status', '--repo=example-org/api'), /^example-org\/api .* cold .* passed$/m);
});
