// `npm run soak [-- SEED [JOBS [FAULTS]]]`
import assert from 'node:assert/strict';
import { requireControlPlane } from '../support/tools';
import { startSoak } from './soak';

const LONGEST = 90 * 60_000;

async function main(seed = String(Date.now()), jobs = '5000', faults = '200') {
  requireControlPlane();
  setTimeout(() => assert.fail('The soak did not end in time.'), LONGEST).unref();
  console.log(`Seed ${seed}`);
  const soak = await startSoak(seed);
  try {
    const done = await soak.churn({ jobs: Number(jobs), faults: Number(faults) }, 30, console.log);
    await soak.settle();
    console.log({ ...done, ...soak.seen, disksLeft: soak.provisioner.disks.size });
  } finally {
    const violations = await soak.violations();
    await soak.stop();
    assert.deepEqual(violations, []);
  }
  console.log('No disk was shared, lost or orphaned, nothing foreign touched, and no run over its limit or stranded.');
}

void main(...process.argv.slice(2));
