// The wrappers of `rm` and `sudo`. test/cache/disk.node.test.ts has them beside real mount points.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { scratchFolder } from '../support/processes';

test("sudo gets an action's variables through the wrapper, which reads no BASH_ENV", () => {
  const top = scratchFolder();
  for (const [from, to] of Object.entries({ 'sudo-wrapper.sh': 'sudo', 'rm-wrapper.sh': 'rm-wrapper.sh' })) {
    const text = fs.readFileSync(`disk/shell/${from}`, 'utf8').replaceAll('/usr/bin/sudo', join(top, 'real'));
    fs.writeFileSync(join(top, to), text.replace('/warmfleet/scripts', top), { mode: 0o755 });
  }
  fs.writeFileSync(join(top, 'real'), `#!/bin/bash -p\nprintf '[%s]' "$@"; printenv INPUT_A-B`, { mode: 0o755 });
  fs.writeFileSync(join(top, 'profile'), 'echo BASH_ENV');
  const env = { PATH: '/usr/bin:/bin', BASH_ENV: join(top, 'profile'), 'INPUT_A-B': 'c' };
  const sudo = (...args: string[]) => spawnSync(join(top, 'sudo'), args, { env, encoding: 'utf8' }).stdout;
  assert.equal(sudo('-E', 'a b'), '[-E][a b]c\n');
  assert.equal(sudo('rm', '-rf', 'a'), '[rm][-rf][a]c\n');
});

test('rm says nothing of a locale that the image lacks', () => {
  const folder = scratchFolder();
  const wrapper = join(folder, 'rm');
  fs.writeFileSync(wrapper, fs.readFileSync('disk/shell/rm-wrapper.sh'), { mode: 0o755 });
  const { stderr } = spawnSync(wrapper, ['-rf', folder], { env: { LC_ALL: 'xx_XX.UTF-8' }, encoding: 'utf8' });
  assert.deepEqual([stderr, fs.existsSync(folder)], ['', false]);
});

test('the wrappers of sudo and docker run in sh only if the image has no bash', () => {
  const line = /^.*-x \/bin\/bash.*$/m.exec(fs.readFileSync('disk/shell/launch.sh', 'utf8'))[0];
  for (const [bash, expected] of [
    ['/bin/bash', '#!/bin/bash -p'],
    ['/missing', '#!/bin/sh'],
  ]) {
    const pod = scratchFolder();
    fs.cpSync('disk/shell', join(pod, 'scripts'), { recursive: true });
    execFileSync('sh', ['-c', line.replace('/bin/bash', bash)], {
      env: { ...process.env, pod, scripts: 'disk/shell' },
    });
    for (const name of ['sudo-wrapper.sh', 'docker-wrapper.sh'])
      assert.equal(fs.readFileSync(join(pod, 'scripts', name), 'utf8').split('\n')[0], expected, name);
  }
});
