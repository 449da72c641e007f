import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { blocksOf } from '../docs/pages';
import { importNodeImage } from '../support/node-image';
import { scratchFolder } from '../support/processes';
import { startArc } from './support/arc';
import { startCsiDriver } from './support/csi';
import { isWarm, observe, runBurst } from './support/warmth';

const run = promisify(execFile);

test("the README's example, applied as the README says, is warm after a pause", async (t) => {
  const folder = scratchFolder();
  const [github] = await Promise.all([
    startArc({ docker: true }),
    startCsiDriver({ name: 'ebs.csi.aws.com' }),
    run('npm', ['run', 'synth', '--', `--output=${folder}/manifests`]),
  ]);
  importNodeImage();
  const seen = await observe('ci-builds');
  const { code } = blocksOf('README.md', 'sh').find(({ code }) => code.startsWith('kubectl apply'));
  await run('sh', ['-ec', code], { cwd: folder, env: { ...process.env, KUBECACHEDIR: scratchFolder() } });

  await runBurst(github, 'builder', 2);
  // The pause is the subject: meanwhile ARC replaces the two runners, and the new ones take their disks.
  await sleep(60_000);
  const jobs = await runBurst(github, 'builder', 2);
  t.diagnostic(`Warm after the pause: ${jobs.filter(isWarm).length} of 2. Disks made: ${seen.disksMade}.`);
  // ARC's legacy controller sometimes starts a runner while both disks are busy. That one idles on a blank disk.
  assert.ok(seen.disksMade <= 3 && jobs.filter(isWarm).length >= 4 - seen.disksMade);
});
