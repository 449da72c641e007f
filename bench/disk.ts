// What the program in the pod adds to a job, on a disk with many files. It needs root and bubblewrap, and for the row with
// dockerd WARMFLEET_REAL_BIN, as test:real does.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { CacheFolder } from '../constructs';
import { newFilesystem, ownedFolder, runInSandbox, SandboxDisk } from '../test/real/support/sandbox';
import { DAEMON, dockerFolder } from '../test/real/support/workflow/docker';
import { pullRequest } from '../test/support/job-events';
import { median, report, sizeOf } from './report';

const [FILES, ROUNDS] = [sizeOf('FILES', 500_000), sizeOf('ROUNDS', 5)];
const { DOCKER, GO, NPM } = CacheFolder;

/** Ten files to a folder, and ten of those to a module, much as Go's cache has them. */
const fill = (folder: string, files: number) =>
  `mkdir -p ${folder}; cd ${folder}; seq -f 'm%g/p' ${files / 100} | sed 's/.*/&0 &1 &2 &3 &4 &5 &6 &7 &8 &9/' | tr ' ' '\\n' > /tmp/folders
   xargs mkdir -p < /tmp/folders; for n in $(seq 10); do sed "s|$|/f$n|" /tmp/folders | xargs touch; done`;

const WATCH_MEMORY =
  'while peak=$(grep VmHWM /proc/$serve/status); do echo $peak >> /measures/memory; sleep 0.05; done';
const peakOf = ({ read }) => Math.max(...read('memory').match(/\d+/g).map(Number)) / 1024;

const inSeconds = (seconds: number) => `${seconds.toFixed(2)} s`;

/** The seconds that release 0.2's script takes, on a disk of its own. */
function oldPrepare() {
  const fixture = parseAllDocuments(readFileSync('test/compatibility/fixtures/pod-0.2.yaml', 'utf8')).map((each) =>
    each.toJS(),
  );
  const [{ data }, { spec }] = ['ConfigMap', 'RunnerSet'].map((kind) => fixture.find((each) => each.kind === kind));
  const folders = { '/warmfleet/disk': newFilesystem(), '/warmfleet/scripts': ownedFolder() };
  writeFileSync(join(folders['/warmfleet/scripts'], 'prepare.sh'), data['prepare.sh']);
  runInSandbox(`${fill('/warmfleet/disk/go/mod', FILES)}; chown 1001 ..`, { folders, asRoot: true });
  const [{ command, args }] = spec.template.spec.initContainers;
  const timed = `TIMEFORMAT=%R; time ${[...command, ...args].join(' ')}`;
  return () => Number(runInSandbox(timed, { folders, asRoot: true }));
}

function diskWith(files: number) {
  const disk = new SandboxDisk([NPM, GO], newFilesystem());
  disk.job(fill('$GOMODCACHE', files));
  return disk;
}

/** An idle runner has long been waiting when its job comes, so the first hook waits until serve-cache is at rest. */
function rounds(disk: SandboxDisk, options = {}) {
  const jobs = Array.from({ length: ROUNDS }, () =>
    disk.job('true', { before: 'sleep 15', besideSidecar: WATCH_MEMORY, ...options }),
  );
  assert.ok(jobs.every(({ job }) => job.warm));
  const of = (part: string) => median(jobs.map(({ seconds }) => seconds[part]));
  return {
    prepare: of('prepare'),
    started: of('started'),
    completed: of('completed'),
    memory: Math.max(...jobs.map(peakOf)),
  };
}

const old = oldPrepare();
const [large, small] = [diskWith(FILES), diskWith(1000)];
execFileSync('sync');
const before = median(Array.from({ length: ROUNDS }, old));
const [many, few] = [rounds(large), rounds(small, { before: 'sleep 1' })];
const files = `${FILES.toLocaleString('en')} files`;
const against = (part: string) => ({
  ours: inSeconds(many[part]),
  baseline: `${inSeconds(few[part])} with 1,000`,
  ratio: many[part] / few[part],
});

report({
  measure: `Preparing a disk with ${files}`,
  ours: inSeconds(many.prepare),
  baseline: `${inSeconds(before)} for release 0.2's script`,
  ratio: many.prepare / before,
  target: 'at most 1',
  met: many.prepare <= before,
});
report({
  measure: `Entering a scope with ${files}`,
  ...against('started'),
  target: 'under 1 s',
  met: many.started < 1,
});
report({ measure: `Tidying and flushing it after the job`, ...against('completed') });

const pull = diskWith(FILES / 10).job('true', { event: pullRequest(), before: 'sleep 5', besideSidecar: WATCH_MEMORY });
assert.ok(pull.job.warm);
report({
  measure: `Copying ${(FILES / 10).toLocaleString('en')} empty files for a first pull request`,
  ours: inSeconds(pull.seconds.started),
});
const memory = Math.max(many.memory, peakOf(pull));
report({
  measure: "The sidecar's peak resident memory",
  ours: `${memory.toFixed(0)} MiB`,
  target: 'at most 64 MiB',
  met: memory <= 64,
});

if (process.env.WARMFLEET_REAL_BIN) {
  const [disk, beside] = [
    new SandboxDisk([DOCKER], newFilesystem()),
    { asRoot: true, folders: { '/docker': dockerFolder() }, before: DAEMON.guarded, after: DAEMON.stop },
  ];
  disk.job('tar -c /usr/bin/busybox | docker import - local', beside);
  const { started } = rounds(disk, beside);
  report({
    measure: "Entering a scope, with dockerd's restart",
    ours: inSeconds(started),
    target: 'under 3 s',
    met: started < 3,
  });
}
