import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as pulumi from '@pulumi/pulumi';
import { Chart, Lazy, Size } from 'cdk8s';
import { CacheFolder, CachePool, DiskType, GitHub, RunnerSet, WarmfleetController } from '../../constructs';
import { Warmfleet } from '../../constructs/pulumi';

test('a fleet is rendered once, and not again for each pool', async () => {
  await pulumi.runtime.setMocks({ newResource: ({ name, inputs }) => ({ id: name, state: inputs }), call: () => ({}) });
  let renders = 0;
  const priorityClassName = Lazy.any({ produce: () => (renders++, 'high') });
  new Warmfleet('ci', (app) => {
    const chart = new Chart(app, 'ci', { namespace: 'ci' });
    const disks = { controller: WarmfleetController.existing(), disk: DiskType.ebs(), size: Size.gibibytes(1) };
    for (const id of ['a', 'b', 'c']) {
      const cache = { pool: new CachePool(chart, `${id}-pool`, disks), keep: [CacheFolder.NPM] };
      new RunnerSet(chart, id, { github: GitHub.organization('acme'), cache, priorityClassName });
    }
  });
  assert.equal(renders, 3);
});
