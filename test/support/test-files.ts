import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { scratchFolder } from './processes';

export const tagsOf = (file: string) => basename(file).split('.').slice(1, -2);

/** Runs one file in a process of its own, on a one-node cluster of its own if it needs one, and prints its report. */
export async function runTestFile(file: string) {
  const wrapper = tagsOf(file).includes('node') ? ['test/support/one-node'] : [];
  // The tests are CommonJS, and tsx's hooks for ES modules would cost each process a second thread.
  const flags = ['--require=tsx/cjs', '--require=./test/support/seed.ts', '--test-reporter=spec'];
  const [program, ...args] = [...wrapper, process.execPath, ...flags, file];
  const log = join(scratchFolder(), 'log');
  const output = openSync(log, 'a');
  const start = performance.now();
  const [status] = await once(spawn(program, args, { stdio: ['ignore', output, output] }), 'exit');
  const seconds = (performance.now() - start) / 1000;
  closeSync(output);

  const report = readFileSync(log, 'utf8');
  const count = (name: string) => Number(new RegExp(`ℹ ${name} (\\d+)`).exec(report)?.[1] ?? 0);
  // A process that ends before its tests do prints no totals, whatever its exit code.
  const passed = status === 0 && report.includes('ℹ duration_ms');
  const totals = /^ℹ (tests|suites|pass|fail|cancelled|skipped|todo|duration_ms) [\d.]+\n/gm;
  console.log(`${passed ? 'PASSED' : 'FAILED'} ${file} (${seconds.toFixed(1)} s)\n${report.replace(totals, '')}`);
  const testsFailed = passed ? 0 : Math.max(1, count('fail') + count('cancelled'));
  return { file, seconds, passed, testsPassed: count('pass'), testsFailed };
}

export type Outcome = Awaited<ReturnType<typeof runTestFile>>;

/** Resolves to how many cores had nothing to do meanwhile. */
async function idleCoresDuring(milliseconds: number) {
  const idleTime = () => cpus().reduce((sum, { times }) => sum + times.idle, 0);
  const before = idleTime();
  await sleep(milliseconds);
  return (idleTime() - before) / milliseconds;
}

/**
 * Starts the tasks in order: one for each core, and more while the machine is partly idle. Many tests mostly wait, for a
 * Lease or a pod, so a fixed number at a time would either leave cores idle or starve the tests that compute.
 */
export async function keepCoresBusy<T>(tasks: (() => Promise<T>)[]) {
  const cores = availableParallelism();
  const results: Promise<T>[] = [];
  const running = new Set<Promise<T>>();
  for (const task of tasks) {
    while (running.size >= cores) {
      const idle = await Promise.race([idleCoresDuring(500), ...[...running].map((each) => each.then(() => 0))]);
      if (idle > 0.3 && running.size < 4 * cores) break;
    }
    const result: Promise<T> = task().finally(() => running.delete(result));
    running.add(result);
    results.push(result);
  }
  return Promise.all(results);
}
