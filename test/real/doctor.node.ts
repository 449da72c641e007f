// `warmfleet doctor --probe` beside the real hostpath CSI driver, with each part of that stopped in turn.
import { App } from 'cdk8s';
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { before, test } from 'node:test';
import { WarmfleetController } from '../../constructs';
import { eventually } from '../support/eventually';
import { launch } from '../support/processes';
import { startCsiDriver } from './support/csi';
import { addPool, chartFor } from './support/fleet';
import { patiently } from './support/lifecycle';
import { cluster, inClusterDir } from './support/node';

const MANIFESTS = inClusterDir('pool.json');

/** How long a step may take where one is meant to fail. */
const TIMEOUT = process.env.WARMFLEET_PROBE_TIMEOUT ?? '30s';

let driver;

before(async () => {
  driver = await startCsiDriver({ snapshots: true });
  const chart = chartFor('ci');
  const own = chartFor('warmfleet', App.of(chart));
  addPool(chart, { controller: new WarmfleetController(own, 'controller'), snapshots: {} });
  writeFileSync(
    MANIFESTS,
    JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [...own.toJson(), ...chart.toJson()] }),
  );
});

/** The built command, in a process group of its own, as a shell runs it. */
function startProbe(timeout: string) {
  const flags = ['--probe', '--probe-image=localhost/busybox:1', `--timeout=${timeout}`, '--format=json'];
  const command = [join(__dirname, '../../dist/bin/warmfleet.js'), 'doctor', ...flags, MANIFESTS];
  const child = launch(process.execPath, command, { stdio: ['ignore', 'pipe', 'inherit'], detached: true });
  const ended = Promise.all([text(child.stdout), once(child, 'exit')]).then(([output, [code]]) => {
    const all = JSON.parse(output).results;
    const steps = all.filter(({ check }) => check.startsWith('probe-'));
    return { code, all, steps, outcomes: steps.map(({ outcome }) => outcome).join(' ') };
  });
  return { child, ended };
}

const KINDS =
  'StorageClass VolumeSnapshotClass Pod PersistentVolumeClaim PersistentVolume VolumeSnapshot VolumeSnapshotContent';

/** Neither in the cluster, nor in the driver's own record. */
async function nothingIsLeft() {
  for (const kind of KINDS.split(' ')) assert.equal((await cluster.list(kind)).length, 0, kind);
  const { Volumes, Snapshots } = driver.state();
  assert.deepEqual([Volumes ?? [], Snapshots ?? []], [[], []]);
}

test('the probe passes before anything is applied, and leaves nothing', async (t) => {
  const { code, all, outcomes } = await startProbe('5m').ended;
  for (const { outcome, message } of all) t.diagnostic(`${outcome} ${message}`);
  assert.deepEqual([code, outcomes], [0, 'ok ok ok ok ok ok']);
  await nothingIsLeft();
});

for (const [when, kind] of [
  ['a disk is being made', 'Pod'],
  ['a snapshot is being taken', 'VolumeSnapshot'],
]) {
  test(`Ctrl-C while ${when} leaves nothing`, async () => {
    const { child, ended } = startProbe('5m');
    await eventually(async () => (await cluster.list(kind)).length > 0, { within: 300_000, every: 50 });
    process.kill(-child.pid, 'SIGINT');
    const { code, outcomes } = await ended;
    assert.equal(code, 130);
    assert.match(outcomes, /^(ok )*(skip )+ok$/);
    await nothingIsLeft();
  });
}

test("the manual's command removes a probe that was killed", async () => {
  const { child, ended } = startProbe('5m');
  await patiently(async () => (await cluster.list('VolumeSnapshot'))[0].status.readyToUse);
  process.kill(-child.pid, 'SIGKILL');
  await assert.rejects(ended);
  await cluster.kubectl(['delete', 'storageclass', '-l', 'warmfleet.dev/probe']);
  await patiently(nothingIsLeft);
});

const STOPPED = {
  'csi-provisioner': ['probe-provision', /^No provisioner answered for hostpath/],
  'csi-attacher': ['probe-mount', /^No attacher answered for hostpath/],
  'snapshot-controller': ['probe-snapshot', /^No snapshot controller answered/],
  'csi-snapshotter': ['probe-snapshot', /^No snapshotter answered for hostpath/],
  'csi-node-driver-registrar': ['probe-provision', /does not run on node node-1/],
  hostpathplugin: ['probe-provision', /made no disk.*DeadlineExceeded/],
} as const;

for (const [part, [check, message]] of Object.entries(STOPPED)) {
  test(`without ${part} the probe fails at ${check}, and nothing is left once that is back`, async (t) => {
    // The sidecars exit when the plugin's socket closes, so it is only frozen.
    const frozen = part === 'hostpathplugin';
    await (frozen ? driver.signal(part, 'SIGSTOP') : driver.stop(part, 'SIGTERM'));
    const { code, steps } = await startProbe(TIMEOUT).ended.finally(() =>
      frozen ? driver.signal(part, 'SIGCONT') : driver.start(part),
    );
    for (const each of steps) if (each.outcome === 'fail') t.diagnostic(each.message);
    const first = steps.find(({ outcome }) => outcome !== 'ok');
    assert.deepEqual([code, first.outcome, first.check], [1, 'fail', check]);
    assert.match(first.message, message);
    if (frozen) assert.match(steps.at(-1).message, /If your storage lists one named pvc-/);
    await patiently(nothingIsLeft);
    await patiently(async () => (await cluster.get('CSINode', 'node-1')).spec.drivers?.length === 1);
  });
}
