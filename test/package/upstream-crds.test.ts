import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { REQUIRED_KINDS } from '../support/upstream-crds';

const LIST = '.ci/upstream-crds.txt';

test('the GitHub workflow downloads, at a fixed commit, the CRD of each kind that the tests require', () => {
  assert.ok(readFileSync('.github/workflows/ci.yaml', 'utf8').includes(LIST));
  // The shell's `read` skips a last line that has no line end.
  const rows = readFileSync(LIST, 'utf8').matchAll(/^(\w+) [\w-]+\/[\w-]+ [0-9a-f]{40} \S+\.yaml\n/gm);
  assert.deepEqual([...rows].map(([, kind]) => kind).sort(), REQUIRED_KINDS.toSorted());
});
