// The time of a real build in four ways: cold; with a zstd tarball restored and saved, which is a model of actions/cache
// without its network; on a pool's disk, with prepare-cache and the hooks; and in a home folder that was simply kept, which
// is the limit. It needs root, bubblewrap, zstd, Go, the package registries, and WARMFLEET_REAL_BIN as test:real does.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { newFilesystem, ownedFolder, runInSandbox, SandboxDisk } from '../test/real/support/sandbox';
import { median, report, sizeOf } from './report';
import { type Build, BUILDS } from './support/builds';

const ROUNDS = sizeOf('ROUNDS', 3);

/** Every way has its caches here and its workspace elsewhere, as in a pod, where our hook flushes only the cache disk. */
const filesystem = newFilesystem();

/** Each way returns what its job printed. A cold job's home folder is the one that is kept. */
function waysOf({ keep, options, repository, steps, caches, daemon }: Build) {
  const [checkout, tarballs] = [ownedFolder(), ownedFolder()];
  const folders = { ...options.folders, '/repository': checkout, '/tarballs': tarballs };
  runInSandbox(repository, { ...options, folders: { ...folders, '/workspace': checkout } });
  const run = (script: string, home: string) =>
    runInSandbox(script, { ...options, folders: { ...folders, '/home/runner': home } });
  const build = `cp -r /repository/. .\n${steps}`;
  const plain = [daemon?.plain, build, daemon?.stop].join('\n');
  const restore = 'tar -C ~ -I "zstd --long=30" -xf /tarballs/cache';
  const save = `tar -C ~ -I 'zstd -T0 --long=30' -cf /tarballs/cache ${caches}`;
  const disk = new SandboxDisk(keep, ownedFolder(filesystem));
  let keptHome: string;
  return {
    cold: () => run(plain, (keptHome = ownedFolder(filesystem))),
    firstTarball: () => run(save, keptHome),
    tarball: () => run([restore, plain, save].join('\n'), ownedFolder(filesystem)),
    ours: () => disk.job(build, { ...options, folders, before: daemon?.guarded, after: daemon?.stop }).output,
    limit: () => run(plain, keptHome),
  };
}

/** The median seconds of each way. It throws if a cold job did not download and compile, or a warm one did. */
function measure(name: string, build: Build) {
  const ways = waysOf(build);
  const samples = { cold: [], tarball: [], ours: [], limit: [] };
  function time(way: keyof typeof samples, isCold = way === 'cold') {
    execFileSync('sync', ['-f', filesystem]);
    const start = performance.now();
    const output = ways[way]();
    const seconds = (performance.now() - start) / 1000;
    for (const sign of build.coldSigns) {
      assert.equal(sign.test(output), isCold, `${name}, ${way}: ${sign} ${isCold ? 'is not' : 'is'} in\n${output}`);
    }
    if (process.env.WARMFLEET_TEST_LOGS) console.error(`${name}, ${way}: ${seconds.toFixed(1)} s`);
    return seconds;
  }

  time('ours', true);
  for (let round = 0; round < ROUNDS; round++) {
    samples.cold.push(time('cold'));
    if (round === 0) ways.firstTarball();
    for (const way of ['tarball', 'ours', 'limit'] as const) samples[way].push(time(way));
  }
  return Object.values(samples).map(median);
}

for (const name of process.env.BUILDS?.split(',') ?? Object.keys(BUILDS)) {
  assert.ok(Object.hasOwn(BUILDS, name), `There is no build "${name}". Choose from ${Object.keys(BUILDS).join(', ')}.`);
  const [cold, tarball, ours, limit] = measure(name, BUILDS[name]());
  const against = (what: string, baseline: number) => ({
    measure: `${name} job, against ${what}`,
    ours: `${ours.toFixed(1)} s`,
    baseline: `${baseline.toFixed(1)} s`,
    ratio: ours / baseline,
  });
  report(against('a cold one', cold));
  report(against('a model of actions/cache', tarball));
  const met = ours <= Math.max(1.1 * limit, limit + 2);
  report({ ...against('a kept home folder', limit), target: 'within 10% or 2 s', met });
}
