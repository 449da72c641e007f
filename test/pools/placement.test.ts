import assert from 'node:assert/strict';
import { test } from 'node:test';
import { toClaim } from '../../controller/pools/model/claim';
import { decideGate } from '../../controller/pools/placement/decide';
import { podFitsNode, toNode } from '../../controller/pools/model/node';
import { DISCARD_ANNOTATION } from '../../lib/api/labels';
import { diskIndexOf, NOW, pool, volume } from './samples';

const node = (spec = {}) => toNode({ metadata: { name: 'node-a', labels: { zone: 'a' } }, spec });

function step(disks, { after = 0, leading = true, spec = {}, wants = {}, taken = [] } = {}) {
  const claim = toClaim({
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } }, ...wants },
  });
  const requests = [{ pool: pool(spec), disks, claim, volume: undefined }];
  const scene = { requests, held: [], nodes: [node()], taken: new Set<string>(taken) };
  const next = decideGate({ since: NOW, others: [] }, scene, leading, NOW + after);
  if (next.action === 'wait') return next.until - NOW;
  return next.action === 'lift' ? next.outcome : next.volume.name;
}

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
    assert.equal(step(diskIndexOf([volume('a')]), { wants }), 'no_disk');
  }
});

test('a pod waits for a returning disk as long as detachWait, and not for one that is stuck or too small', () => {
  const disk = volume('a', { phase: 'Released' });
  const returning = diskIndexOf([disk], 'returning');
  assert.equal(step(returning), 6000);
  assert.equal(step(returning, { after: 6000 }), 'no_disk');
  assert.equal(step(returning, { spec: { detachWait: '0s' } }), 'no_disk');
  assert.equal(step(returning, { wants: { resources: { requests: { storage: '2Gi' } } } }), 'no_disk');
  const stuck = diskIndexOf([]);
  stuck.put(disk, 'returning', NOW - 61_000);
  assert.equal(step(stuck), 'no_disk');
});

test('a follower leaves a gate to the leader for 15 s', () => {
  const disks = diskIndexOf([volume('a')]);
  assert.equal(step(disks, { leading: false }), 15_000);
  assert.equal(step(disks, { leading: false, after: 15_000 }), 'overdue');
});

test('a node admits a pod by the scheduler’s rules for selectors, affinity and taints', () => {
  const tainted = (effect: string) => node({ taints: [{ key: 'ci', value: 'yes', effect }] });
  const named = (name: string) => ({ matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] });
  for (const [where, constraints, expected] of [
    [node(), { nodeSelector: { zone: 'b' } }, false],
    [node(), { affinity: [named('node-b'), named('node-a')] }, true],
    [node(), { affinity: [{}] }, false],
    [node({ unschedulable: true }), {}, false],
    [tainted('PreferNoSchedule'), {}, true],
    [tainted('NoSchedule'), { tolerations: [{ key: 'ci', value: 'yes' }] }, true],
    [tainted('NoSchedule'), { tolerations: [{ key: 'ci', value: 'no' }] }, false],
    [tainted('NoSchedule'), { tolerations: [{ operator: 'Exists', effect: 'NoExecute' }] }, false],
  ]) {
    assert.equal(podFitsNode(where, constraints), expected, JSON.stringify([where, constraints]));
  }
});
