import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';

for (const file of readdirSync('.github/workflows')) {
  test(`actionlint finds nothing in ${file}`, () => {
    const { status, stdout, stderr } = spawnSync('actionlint', [`.github/workflows/${file}`], { encoding: 'utf8' });
    assert.equal(status, 0, stdout + stderr);
  });
}
