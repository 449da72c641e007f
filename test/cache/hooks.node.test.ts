import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { after, describe, test } from 'node:test';
import { CacheFolder } from '../../constructs';
import { cluster, diskIn, localRunner, nodeFolder, withCoreutils } from './node';

const { GO, NPM } = CacheFolder;

const userHooks = nodeFolder('user-hooks');
writeFileSync(join(userHooks, 'passes.sh'), 'echo "their hook"');
writeFileSync(join(userHooks, 'fails.sh'), 'false; echo "bash -e would have stopped"');
writeFileSync(join(userHooks, 'calls-ours.sh'), 'echo "their hook"; sh /warmfleet/scripts/job-started.sh');

/** A disk whose jobs are run by the stand-in for the runner's worker, which calls the hooks. */
async function runnerOnDisk(namespace: string) {
  const { disk, pool, job } = await diskIn(namespace);
  const folders = { '/stand-in': resolve('test/real/support/runner'), '/hooks': userHooks };
  async function run(steps: string[], props = {}, phase = 'Succeeded') {
    const lines = steps.map((step) => Buffer.from(step).toString('base64')).join(' ');
    const script = `cd /dev/shm; mkdir bin; cp /stand-in/Runner.Worker bin; printf '%s\\n' ${lines} > .job
      bash "$PWD/bin/Runner.Worker"; cat .result`;
    const { runner, messages } = await job(withCoreutils(localRunner(pool, [NPM, GO], props), folders), script, phase);
    return { output: runner.split('\n'), disk: messages['prepare-cache'], job: messages.runner };
  }
  return { disk, run, idle: () => job(localRunner(pool, [NPM, GO]), 'true') };
}

const FILL = 'head -c 2M /dev/zero > $npm_config_cache/a';

after(() => cluster.agent.destroy());

describe('the job hooks in real pods', { concurrency: true }, () => {
  test("they report each job's result, and print one line about its disk", async () => {
    const { run, idle } = await runnerOnDisk('results');
    assert.deepEqual(await run([FILL]), {
      output: ['warmfleet: cold cache disk, job 1 on it: npm empty, go empty', 'Succeeded'],
      disk: 'warmfleet: blank',
      job: 'warmfleet: passed',
    });
    assert.equal((await idle()).messages.runner, undefined);
    assert.deepEqual(await run(['false', 'true']), {
      output: ['warmfleet: warm cache disk, job 2 on it: npm 2.1M, go empty', 'Failed'],
      disk: 'warmfleet: warm',
      job: 'warmfleet: failed',
    });
  });

  test('a job that is cut short has not passed, and the next starts on an empty disk', async () => {
    const { run } = await runnerOnDisk('cut-short');
    assert.equal((await run([FILL, 'kill -KILL $PPID'], {}, 'Failed')).job, 'warmfleet: started');
    assert.deepEqual(await run(['ls $npm_config_cache']), {
      output: ['warmfleet: cold cache disk, job 2 on it: npm empty, go empty (dropped go, npm)', 'Succeeded'],
      disk: 'warmfleet: emptied',
      job: 'warmfleet: passed',
    });
  });

  test('they do not fail a job that has taken their files away, and without a log it has not passed', async () => {
    const { run } = await runnerOnDisk('no-log');
    const { output, job } = await run(['rm -r /warmfleet/state/*; chmod 0 /dev/shm/_diag; chmod u+x /dev/shm/_diag']);
    assert.deepEqual([output.at(-1), job], ['Succeeded', 'warmfleet: failed']);
  });

  test("the user's hooks run once each, and can still fail the job", async () => {
    const { run } = await runnerOnDisk('chained');
    const hooks = (started: string, completed: string) => ({
      env: {
        ACTIONS_RUNNER_HOOK_JOB_STARTED: `/hooks/${started}.sh`,
        ACTIONS_RUNNER_HOOK_JOB_COMPLETED: `/hooks/${completed}.sh`,
      },
    });
    const first = await run(['echo step'], hooks('calls-ours', 'fails'));
    assert.deepEqual([first.output.slice(1), first.job], [['their hook', 'step', 'Failed'], 'warmfleet: failed']);
    const second = await run(['echo step'], hooks('fails', 'passes'));
    assert.match(second.output[0], /job 2 on it/);
    assert.deepEqual([second.output.slice(1), second.job], [['their hook', 'Failed'], 'warmfleet: failed']);
  });

  test('the line says that a disk is a clone, and how old', async () => {
    const { run } = await runnerOnDisk('clone');
    const taken = new Date(Date.now() - 5.5 * 3600_000).toISOString().replace(/\.\d+/, '');
    const { output } = await run(['true'], { podAnnotations: { 'warmfleet.dev/cloned-from': taken } });
    assert.match(output[0], /^warmfleet: cold cache disk, job 1 on it, cloned from a snapshot that is 5 h old: /);
  });
});
