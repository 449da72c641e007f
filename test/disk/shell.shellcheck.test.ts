import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';

test('ShellCheck finds nothing in the scripts that run in pods', () => {
  const cwd = 'disk/shell';
  const { status, stdout } = spawnSync('shellcheck', ['--external-sources', ...readdirSync(cwd)], {
    cwd,
    encoding: 'utf8',
  });
  assert.deepEqual({ status, stdout }, { status: 0, stdout: '' });
});
