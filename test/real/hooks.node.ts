// The job hooks under both of ARC's controllers, the real run.sh, and the real entry point of ARC's legacy images.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { before, describe, test } from 'node:test';
import { CacheFolder } from '../../constructs';
import { startArc } from './support/arc';
import { Layer } from './support/images';
import { OneDiskFleet } from './support/one-disk';
import { source } from './support/programs';

let github;

before(async () => {
  const hooks = new Layer()
    .write('/hooks/in-pod.sh', 'echo "hook of the pod"')
    .write('/hooks/in-image.sh', 'echo "hook of the image"');
  github = await startArc({ layers: [hooks], env: ['ACTIONS_RUNNER_HOOK_JOB_COMPLETED=/hooks/in-image.sh'] });
});

test("the runner's source logs and runs what the hooks and the stand-in rely on", () => {
  const FACTS = {
    'Runner.Worker/StepsRunner.cs': `Trace.Info($"Current state: job state = '{jobContext.Result}'");`,
    'Runner.Worker/BackgroundStepCoordinator.cs': `Trace.Info($"Background steps reported result '{result}' to caller.");`,
    'Runner.Common/HostTraceListener.cs':
      'Write(StringUtil.Format("[{0:u} {1} {2}] ", DateTime.UtcNow, type, source));',
    'Runner.Worker/Program.cs': 'HostContext context = new("Worker")',
    'Runner.Listener/JobDispatcher.cs': 'Path.Combine(assemblyDirectory, _workerProcessName)',
    'Runner.Worker/Handlers/ScriptHandlerHelpers.cs': '["sh"] = "-e {0}"',
  };
  for (const [file, line] of Object.entries(FACTS)) {
    assert.ok(readFileSync(source('runner', 'src', file), 'utf8').includes(line), `${file} no longer has ${line}`);
  }
});

describe('the job hooks', { concurrency: true }, () => {
  for (const kind of ['RunnerSet', 'RunnerDeployment', 'RunnerScaleSet']) {
    test(`on a ${kind} they report each job, and run the hooks of the pod, of the image and of ARC`, async () => {
      const env = { ACTIONS_RUNNER_HOOK_JOB_STARTED: '/hooks/in-pod.sh' };
      const fleet = await OneDiskFleet.start(github, kind.toLowerCase(), kind, [CacheFolder.NPM], { env });
      const first = fleet.queue('touch /cache/npm/a');
      const lines = (await fleet.outputOf(first)).match(/warmfleet: .*|hook of .*|Running ARC Job \w+/g);
      const arc = (stage: string) => (kind === 'RunnerScaleSet' ? [] : [`Running ARC Job ${stage}`]);
      assert.deepEqual(lines, [
        'warmfleet: cold cache disk, job 1 on it: npm empty',
        ...arc('Started'),
        'hook of the pod',
        ...arc('Completed'),
        'hook of the image',
      ]);
      const second = fleet.queue('false');
      assert.match(await fleet.outputOf(second, 'Failed'), /^warmfleet: warm cache disk, job 2 on it: npm 4.0K$/m);

      assert.deepEqual(
        [first, second].map(({ runner }) => fleet.messages[runner]),
        [
          { 'prepare-cache': 'warmfleet: blank', runner: 'warmfleet: passed' },
          { 'prepare-cache': 'warmfleet: warm', runner: 'warmfleet: failed' },
        ],
      );
    });
  }
});
