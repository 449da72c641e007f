import assert from 'node:assert/strict';
import { test } from 'node:test';
import { AccessChecker } from '../../controller/pools/state/access-checker';

test("rights for a pool in the controller's namespace do not pass for rights to snapshots there", async () => {
  const client = {
    create: async (_, { spec }) => ({ status: { allowed: !spec.resourceAttributes.resource.includes('snapshot') } }),
  };
  const access = new AccessChecker(client, Date, 'warmfleet');
  const plain = { namespaces: ['warmfleet'] };
  assert.deepEqual(await access.check(plain), {});
  const { problem } = await access.check({ namespaces: ['ci'], cloneFrom: 'main' });
  assert.match(problem.message, /in namespace warmfleet\. Give it a Role for snapshots/);
  assert.deepEqual(await access.check(plain), {});
});
