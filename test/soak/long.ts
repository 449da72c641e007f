// `npm run soak [-- SEED [JOBS [FAULTS]]]`
import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import { requireControlPlane } from '../support/tools';
import { startSoak } from './soak';

const LONGEST = 90 * 60_000;

/** Everything must come to rest after each round, so a failure shows within minutes of its cause. */
const FAULTS_PER_ROUND = 20;

async function main(seed = String(Date.now()), jobs = '5000', faults = '200') {
  requireControlPlane();
  setTimeout(() => assert.fail('The soak did not end in time.'), LONGEST).unref();
  console.log(`Seed ${seed}`);
  const soak = await startSoak(seed);
  const rounds = Math.max(1, Math.ceil(Number(faults) / FAULTS_PER_ROUND));
  try {
    for (let round = 1; round <= rounds; round++) {
      const share = (total: string) => Math.ceil((Number(total) * round) / rounds);
      await soak.churn({ jobs: share(jobs), faults: share(faults) }, 30, console.log);
      await soak.settle();
      if ((await soak.violations()).length > 0) throw new Error('The checker objects.');
      // As Tekton's pruner would.
      await soak.cluster.request(
        'DELETE',
        '/apis/tekton.dev/v1/namespaces/runs/pipelineruns?labelSelector=tekton.dev/concurrency',
      );
    }
    console.log({ ...soak.done, ...soak.checker.seen, disksLeft: soak.provisioner.disks.size });
    console.log(
      'No disk was shared, lost or orphaned, nothing foreign touched, and no run over its limit or stranded.',
    );
  } catch (error) {
    const report = [inspect(error, { depth: 5 }), ...(await soak.violations())].join('\n');
    console.error(`${report}\n${soak.checker.historyOf(report)}`);
    process.exitCode = 1;
  } finally {
    await soak.stop();
  }
}

void main(...process.argv.slice(2));
