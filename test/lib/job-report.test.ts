import fc from 'fast-check';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { progressOf } from '../../controller/pools/model/progress';
import { formatReport, parseReport, type Report, usedBytesOf } from '../../lib/api/job-report';

const disk = { usedBytes: 9e10, freeBytes: 1e10, scopes: 80, keptBytes: 89e9, stuck: false, purge: 7 };
const repositories = Array.from({ length: 80 }, (_, index) => ({
  id: 700_000_000 + index,
  name: `example-org/service-${index}`,
  bytes: 5e9 - index,
  lastUsed: 1_800_000_000,
  hasDefault: index % 2 === 0,
}));
const drop = { reason: 'Full', count: 2, repository: 'example-org/web' } as const;
const FULL: Report = { disk, drops: [drop], repositories };

test('a report of many repositories keeps the largest, within 2 KB', () => {
  const message = formatReport(FULL);
  assert.ok(Buffer.byteLength(message) <= 2048);
  assert.deepEqual(parseReport(message), { ...FULL, job: undefined, repositories: repositories.slice(0, 24) });
});

test('a message that the kubelet cut short loses only its last lines', () => {
  const message = formatReport(FULL);
  for (let length = message.indexOf('warmfleet: repo'); length < message.length; length++) {
    const { repositories: read, ...rest } = parseReport(message.slice(0, length));
    assert.deepEqual(rest, { job: undefined, disk, drops: [drop] });
    assert.deepEqual(read, repositories.slice(0, read.length));
  }
});

test('whatever a job writes, only plain words are read from it', () => {
  const text = fc.oneof(fc.string({ unit: 'binary' }), fc.jsonValue());
  fc.assert(
    fc.property(text, (value) => {
      const fields = { result: 'passed', why: value, repository: value, scope: value, folders: [value], warm: value };
      const { job } = parseReport(`warmfleet: later-kind {}\nwarmfleet: job ${JSON.stringify(fields)}`);
      assert.match(JSON.stringify(job ?? {}), /^[\w./:,"{}[\]-]*$/);
    }),
  );
});

function progressWith(messages: Record<string, string>) {
  const [prepare, ...others] = Object.entries(messages).map(([name, message]) => ({
    name,
    state: { terminated: { exitCode: 0, message } },
  }));
  return progressOf({ status: { initContainerStatuses: [prepare], containerStatuses: others } });
}

test("a pod of release 0.2, or of the user's own, is understood", () => {
  const { prepared, job } = progressWith({ 'prepare-cache': 'warmfleet: emptied', runner: 'warmfleet: passed' });
  assert.deepEqual([prepared, job], ['emptied', 'passed']);
  assert.equal(progressWith({ setup: '', build: 'warmfleet: passed\n' }).job, 'passed');
});

test("the disk's record is the sidecar's or else the init container's, and never the job's", () => {
  const runner = formatReport({ job: { result: 'unknown' }, disk: { ...disk, stuck: true }, drops: [drop] });
  const before = { 'prepare-cache': formatReport({ disk: { ...disk, scopes: 0 }, drops: [drop] }), runner };
  const early = progressWith(before);
  assert.deepEqual([early.prepared, early.job, early.report.disk.stuck], ['emptied', 'unknown', false]);
  const { report } = progressWith({ ...before, 'serve-cache': formatReport({ disk, drops: [drop] }) });
  assert.deepEqual([report.disk, report.drops], [disk, [drop, drop]]);
});

test("a volume that is a folder on its node uses its scopes' bytes, and not the node's", () => {
  assert.deepEqual([usedBytesOf(disk, 1e11), usedBytesOf({ ...disk, keptBytes: 5e8 }, 1e9)], [9e10, 5e8]);
});
