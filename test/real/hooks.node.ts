// The job hooks under both of ARC's controllers, the real run.sh, and the real entry point of ARC's legacy images.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { before, describe, test } from 'node:test';
import { CacheFolder } from '../../constructs';
import { parseReport } from '../../lib/api/job-report';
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
    'Runner.Worker/JobHookProvider.cs': 'executionContext.WriteWebhookPayload();',
    'Runner.Listener/Program.cs': 'Path.Combine(rootDir, ".env")',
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
        'warmfleet: cold cache for example-org/api (default branch): no job of its scope had left files on this disk. Job 1 on this disk.',
        ...arc('Started'),
        'hook of the pod',
        ...arc('Completed'),
        'hook of the image',
      ]);
      const second = fleet.queue('false');
      assert.match(
        await fleet.outputOf(second, 'Failed'),
        /^warmfleet: warm cache .* Found: npm\. Job 2 on this disk\.$/m,
      );

      assert.deepEqual(
        [first, second]
          .map(({ runner }) => [
            parseReport(fleet.messages[runner].runner).job,
            parseReport(fleet.messages[runner]['serve-cache']).disk,
          ])
          .map(([job, disk]) => [job.result, job.warm, disk.scopes]),
        [
          ['passed', false, 1],
          ['failed', true, 1],
        ],
      );
    });
  }
});
