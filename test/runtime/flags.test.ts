import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';
import { parseFlags } from '../../lib/controller-flags';
import { scratchFolder } from '../support/processes';

const controller = (...args: string[]) =>
  spawnSync(process.execPath, [require.resolve('#controller'), ...args], {
    env: { HOME: scratchFolder() },
    encoding: 'utf8',
  });

test('outside a cluster it listens on loopback only', () => {
  assert.deepEqual(parseFlags([]).listen, { host: '127.0.0.1', port: 8080 });
  assert.deepEqual(parseFlags(['--listen', ':9090']).listen, { host: undefined, port: 9090 });
  assert.deepEqual(parseFlags(['--listen=[::1]:0']).listen, { host: '::1', port: 0 });
});

test('durations are read as Go writes them', () => {
  assert.equal(parseFlags(['--resync=1h30m']).resync, 5_400_000);
});

for (const flag of [
  '--workers=0',
  '--workers=many',
  '--resync=1d',
  '--lease-duration=15',
  '--listen=8080',
  '--listen=:80800',
  '--namespace=Warm Fleet',
  '--log-level=loud',
]) {
  test(`${flag} is refused by name`, () => {
    const [name, value] = flag.split('=');
    assert.throws(() => parseFlags([flag]), { message: new RegExp(`^${name} is "${value}", but must be`) });
  });
}

test('a wrong flag exits 2 with one line', () => {
  const { status, stderr } = controller('--wrokers=2');
  assert.equal(status, 2);
  assert.match(stderr, /^warmfleet controller: Unknown option '--wrokers'.*\n$/);
});

test('--help needs no cluster', () => {
  const { status, stdout } = controller('--help');
  assert.equal(status, 0);
  assert.match(stdout, /--workers=8 +reconciles/);
});
