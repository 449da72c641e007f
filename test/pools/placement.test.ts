import assert from 'node:assert/strict';
import { test } from 'node:test';
import { toClaim } from '../../controller/pools/model/claim';
import { decideGate } from '../../controller/pools/placement/decide';
import { podFitsNode, toNode } from '../../controller/pools/model/node';
import { toPod } from '../../controller/pools/model/pod';
import { requestsOf } from '../../controller/pools/model/resources';
import {
  CUT_SHORT_ANNOTATION,
  DISCARD_ANNOTATION,
  LAST_FLEET_ANNOTATION,
  UNUSED_ANNOTATION,
} from '../../lib/api/labels';
import { diskIndexOf, NOW, pool, volume } from './samples';

const node = (spec = {}) => toNode({ metadata: { name: 'node-a', labels: { zone: 'a' } }, spec });

function step(
  disks,
  { after = 0, spec = {}, wants = {}, taken = [], fleet = undefined, gate = {}, hasSidecar = false, ...input } = {},
) {
  const claim = toClaim(
    { spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } }, ...wants } },
    'warmfleet',
  );
  const requests = [{ pool: pool(spec), state: { disks, fullUntil: new Map() }, claim, volume: undefined }];
  const isTaken = ({ name }) => taken.includes(name);
  const next = decideGate(
    { created: NOW, fleet, constraints: gate, hasSidecar },
    { requests, held: [], nodes: [node()], isTaken, hasRoom: () => true, attachmentOf() {}, ...input },
    NOW + after,
  );
  if ('until' in next) return next.until - NOW;
  return next.action === 'lift' ? (next.cold ?? next.outcome) : next.volume.name;
}

const inZone = (key: string, zone: string) => ({
  spec: {
    nodeAffinity: {
      required: { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values: [zone] }] }] },
    },
  },
});

test('the warmest disk is passed over when another pod is taking it, or it is about to be retired', () => {
  const discarded = volume('discarded', { idle: 0, annotations: { [DISCARD_ANNOTATION]: 'true' } });
  const disks = diskIndexOf([volume('cold', { idle: 3 }), volume('warm'), discarded]);
  assert.equal(step(disks), 'warm');
  assert.equal(step(disks, { taken: ['warm'] }), 'cold');
});

test('a claim that asks for something particular gets no warm disk', () => {
  for (const wants of [
    { volumeMode: 'Block' },
    { volumeAttributesClassName: 'fast' },
    { selector: {} },
    { dataSource: { kind: 'VolumeSnapshot', name: 'seed' } },
  ]) {
    assert.equal(step(diskIndexOf([volume('a')]), { wants }), 'WrongZone');
  }
});

test('a pod waits for a returning disk as long as detachWait, and not for one that is taken, stuck or too small', () => {
  const disk = volume('a', { phase: 'Released' });
  const returning = diskIndexOf([disk], 'held');
  assert.equal(step(returning), 61_000);
  assert.equal(step(returning, { spec: { detachWait: '5s' } }), 6000);
  assert.equal(step(returning, { after: 61_000, waited: true }), 'GaveUpWaiting');
  assert.equal(step(returning, { spec: { detachWait: '0s' } }), 'DiskReturning');
  assert.equal(step(returning, { spec: { afterJob: 'Discard' } }), 'DiskReturning');
  assert.equal(step(returning, { taken: ['a'] }), 'NoIdleDisk');
  assert.equal(step(returning, { wants: { resources: { requests: { storage: '2Gi' } } } }), 'NoIdleDisk');
  const stuck = diskIndexOf([]);
  stuck.put(disk, 'held', NOW - 121_000);
  assert.equal(step(stuck), 'NoIdleDisk');
});

test('a warm disk that is coming is better than an idle one that no job has used, which is better than none', () => {
  const disks = diskIndexOf([volume('unused', { annotations: { [UNUSED_ANNOTATION]: 'true' } })]);
  assert.equal(step(disks), 'unused');
  disks.put(volume('warm', { phase: 'Released' }), 'held', NOW);
  assert.deepEqual([step(disks), step(disks, { after: 61_000 })], [61_000, 'unused']);
});

test('a disk whose job was cut short comes after every warm one, idle or coming', () => {
  const disks = diskIndexOf([volume('cut', { idle: 0, annotations: { [CUT_SHORT_ANNOTATION]: 'true' } })]);
  const coming = volume('coming', { phase: 'Released' });
  disks.put(coming, 'held', NOW, false);
  assert.equal(step(disks), 'cut');
  disks.put(coming, 'held', NOW, true);
  assert.equal(step(disks), 61_000);
  disks.put(volume('warm', { idle: 9 }), 'idle', NOW);
  assert.equal(step(disks), 'warm');
});

test('a pod waits a second for a disk that is still mounted, if its pod has exited, before it takes an idle one', () => {
  const disks = diskIndexOf([]);
  disks.put(volume('idle'), 'idle', NOW - 5000);
  disks.put(volume('ending', { phase: 'Bound' }), 'ending', NOW, true);
  const mounted = { attachmentOf: () => ({ node: 'node-a', detaching: false }), podsOn: () => [{ exited: true }] };
  assert.equal(step(disks, mounted), 1000);
  for (const other of [
    { after: 1000 },
    { podsOn: () => [{ exited: false }] },
    { podsOn: () => [{ exited: true, fleet: 'ci/other' }] },
    { attachmentOf() {} },
    { taken: ['ending'] },
    { spec: { detachWait: '0s' } },
  ])
    assert.equal(step(disks, { ...mounted, ...other }), 'idle');
  disks.put(volume('later', { phase: 'Bound' }), 'ending', NOW + 1500, true);
  assert.deepEqual(
    [1500, 2000].map((after) => step(disks, { ...mounted, after })),
    [2000, 'idle'],
  );
  disks.put(volume('fresh', { idle: 0 }), 'idle', NOW);
  assert.equal(step(disks, mounted), 'fresh');
});

test("behind a native sidecar, a pod waits two seconds more for a mounted disk, once that disk's runner has exited", () => {
  const disks = diskIndexOf([]);
  disks.put(volume('idle'), 'idle', NOW - 1000);
  disks.put(volume('ending', { phase: 'Bound' }), 'ending', NOW, true);
  const behind = (restartPolicy, state) => {
    const spec = {
      initContainers: [{ name: 'dind', restartPolicy }],
      containers: [{ name: 'runner' }],
      volumes: [{ name: 'cache', ephemeral: {} }],
    };
    const last = toPod({
      metadata: { name: 'last' },
      spec,
      status: { containerStatuses: [{ name: 'runner', state }] },
    });
    return {
      hasSidecar: last.hasSidecar,
      podsOn: () => [last],
      attachmentOf: () => ({ node: 'node-a', detaching: false }),
    };
  };
  const stopping = behind('Always', { terminated: { exitCode: 0 } });
  assert.deepEqual(
    [
      step(disks, stopping),
      step(disks, { ...stopping, after: 2500, podsOn: () => [] }),
      step(disks, { ...stopping, after: 3000 }),
    ],
    [3000, 3000, 'idle'],
  );
  assert.equal(step(disks, behind('Always', { running: {} })), 'idle');
  assert.equal(step(disks, behind(undefined, { terminated: { exitCode: 0 } })), 'idle');
});

test('an idle disk that must first leave another node counts as coming', () => {
  const disks = diskIndexOf([volume('attached'), volume('older', { idle: 9 })]);
  const on = (name: string, detaching = false) => ({
    attachmentOf: (disk) => (disk.name === 'attached' ? { node: name, detaching } : undefined),
  });
  assert.deepEqual(
    [step(disks, on('node-a')), step(disks, on('node-a', true)), step(disks, on('drained'))],
    ['attached', 'older', 'older'],
  );
  assert.equal(step(disks, { ...on('drained'), taken: ['older'] }), 61_000);
});

test('a node without room hides no disk in another zone, and holds no pod to a disk of its own', () => {
  const full = { hasRoom: () => false };
  const zonal = diskIndexOf([volume('in-b', inZone('topology.kubernetes.io/zone', 'b'))]);
  assert.deepEqual([step(zonal), step(zonal, full)], ['WrongZone', 'in-b']);
  const nodes = [toNode({ metadata: { name: 'node-a', labels: { 'kubernetes.io/hostname': 'node-a' } } })];
  const local = diskIndexOf([volume('local', inZone('kubernetes.io/hostname', 'node-a'))]);
  assert.deepEqual([step(local, { nodes }), step(local, { nodes, ...full })], ['local', 'NodeFull']);
});

test('a pod needs what the scheduler sets aside for its containers, sidecars and init containers', () => {
  const asking = (cpu: string, restartPolicy = undefined) => ({
    name: '',
    resources: { requests: { cpu } },
    restartPolicy,
  });
  const cpuOf = (spec) => requestsOf({ containers: [asking('100m'), asking('200m')], ...spec }).cpu;
  assert.equal(cpuOf({ initContainers: [asking('250m')] }), 300);
  assert.equal(cpuOf({ initContainers: [asking('1'), asking('500m', 'Always')] }), 1000);
  assert.equal(cpuOf({ initContainers: [asking('500m', 'Always'), asking('1')], overhead: { cpu: '10m' } }), 1510);
  assert.equal(cpuOf({ resources: { requests: { cpu: '2' } } }), 2000);
});

test('a pod prefers the disk that its own fleet used last', () => {
  const own = volume('own', { idle: 9, annotations: { [LAST_FLEET_ANNOTATION]: 'ci/web' } });
  const disks = diskIndexOf([own, volume('warmer')]);
  assert.deepEqual([step(disks, { fleet: 'ci/web' }), step(disks, { fleet: 'ci/api' })], ['own', 'warmer']);
});

test('with no node for the pod, a disk is reserved in any zone that the pod allows, but not on a node that is gone', () => {
  const zonal = diskIndexOf([volume('in-b', inZone('topology.ebs.csi.aws.com/zone', 'b'))]);
  const wanting = (zone: string) => ({
    nodes: [],
    gate: { nodeSelector: { 'topology.kubernetes.io/zone': zone, pool: 'ci' } },
  });
  assert.deepEqual([step(zonal, { nodes: [] }), step(zonal, wanting('b'))], ['in-b', 'in-b']);
  assert.deepEqual([step(zonal, wanting('a')), step(zonal)], ['WrongZone', 'WrongZone']);
  assert.equal(
    step(diskIndexOf([volume('local', inZone('kubernetes.io/hostname', 'gone'))]), { nodes: [] }),
    'WrongZone',
  );
});

test('a follower lifts a gate when the leader has been silent for 20 s, or the gate is past every bound', () => {
  const disks = diskIndexOf([volume('a')]);
  assert.equal(step(disks, { leaderSeen: -Infinity }), 20_000);
  assert.equal(step(disks, { leaderSeen: NOW + 30_000, after: 31_000 }), 50_000);
  assert.equal(step(disks, { leaderSeen: NOW, after: 20_000 }), 'GaveUpWaiting');
  assert.equal(step(disks, { leaderSeen: NOW + 360_000, after: 360_000 }), 'GaveUpWaiting');
});

test('a node admits a pod by the scheduler’s rules for selectors, affinity and taints', () => {
  const tainted = (effect: string) => node({ taints: [{ key: 'ci', value: 'yes', effect }] });
  const sla = node({ taints: [{ key: 'sla', value: '950', effect: 'NoSchedule' }] });
  const named = (name: string) => ({ matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] });
  for (const [where, constraints, expected] of [
    [node(), { nodeSelector: { zone: 'b' } }, false],
    [node(), { affinity: [named('node-b'), named('node-a')] }, true],
    [node(), { affinity: [{}] }, false],
    [sla, { tolerations: [{ key: 'sla', operator: 'Gt', value: '900' }] }, true],
    [sla, { tolerations: [{ key: 'sla', operator: 'Gt', value: '950' }] }, false],
    [sla, { tolerations: [{ key: 'sla', operator: 'Lt', value: '990' }] }, true],
    [node({ unschedulable: true }), {}, false],
    [tainted('PreferNoSchedule'), {}, true],
    [tainted('NoSchedule'), { tolerations: [{ key: 'ci', value: 'yes' }] }, true],
    [tainted('NoSchedule'), { tolerations: [{ key: 'ci', value: 'no' }] }, false],
    [tainted('NoSchedule'), { tolerations: [{ operator: 'Exists', effect: 'NoExecute' }] }, false],
  ]) {
    assert.equal(podFitsNode(where, constraints), expected, JSON.stringify([where, constraints]));
  }
});
