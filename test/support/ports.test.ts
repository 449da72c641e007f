import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';
import { reservePorts } from './ports';

test('no port is reserved twice, by one process or by two', async () => {
  const ours = (await Promise.all([reservePorts(), reservePorts(), reservePorts()])).flat();
  const script = `require('./ports.ts').reservePorts().then((ports) => console.log(JSON.stringify(ports)))`;
  const other = spawnSync(process.execPath, ['--import=tsx', '--eval', script], { cwd: __dirname, encoding: 'utf8' });
  assert.equal(new Set([...ours, ...JSON.parse(other.stdout)]).size, 12);
});
