import assert from 'node:assert/strict';
import { App, Chart, Size } from 'cdk8s';
import { CachePool, DiskType, Placement, WarmfleetController } from '../../constructs';
import { DISCARD_ANNOTATION } from '../../lib/api/labels';
import { eventually } from '../support/eventually';
import { claimTemplate, startJob } from '../support/pools';
import { DRIVER } from '../support/provisioner';
import { annotate, cluster, idleDisks, isDeleted, isGone, scenario, statusWhen, useCluster } from './harness';

useCluster({ admissionPolicies: true });

scenario('under its isolation policies, a generated pool reserves, retires and is deleted', async (name) => {
  const chart = new Chart(new App(), 'ci', { namespace: name });
  new CachePool(chart, 'builds', {
    name,
    controller: WarmfleetController.existing(),
    disk: DiskType.custom({ provisioner: DRIVER }),
    size: Size.gibibytes(1),
    placement: Placement.WARMEST_FIRST,
  });
  const objects = chart.toJson();
  await cluster.apply([{ kind: 'Namespace', metadata: { name } }, ...objects]);
  await statusWhen(name);
  const foreign = { ...claimTemplate(name), kind: 'PersistentVolumeClaim', metadata: { name, namespace: 'default' } };
  await eventually(() => assert.rejects(cluster.create(foreign, { dryRun: true }), { code: 403 }));

  const [discarded, colder, warmest] = await idleDisks(name, {}, {}, {});
  await annotate(discarded, { [DISCARD_ANNOTATION]: 'true' });
  await isDeleted(discarded);
  const job = await startJob(cluster, name, { gated: true });
  assert.equal(job.volume, warmest);
  await job.end();

  await cluster.kubectl(
    ['delete', '--wait=false', '-f', '-'],
    JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }),
  );
  await isGone('CachePool', name);
  await Promise.all([colder, warmest].map(isDeleted));
});
