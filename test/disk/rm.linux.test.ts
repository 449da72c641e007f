// The wrapper of `rm` and `sudo`. test/cache/disk.node.test.ts has it beside real mount points.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { scratchFolder } from '../support/processes';

test("sudo gets an action's variables through the wrapper, which reads no BASH_ENV", () => {
  const top = scratchFolder();
  const wrapper = fs.readFileSync('disk/shell/rm-wrapper.sh', 'utf8').replaceAll('/usr/bin/sudo', join(top, 'real'));
  fs.writeFileSync(join(top, 'sudo'), wrapper, { mode: 0o755 });
  fs.writeFileSync(join(top, 'real'), `#!/bin/bash -p\nprintf '[%s]' "$@"; printenv INPUT_A-B`, { mode: 0o755 });
  fs.writeFileSync(join(top, 'profile'), 'echo BASH_ENV');
  const env = { PATH: '/usr/bin:/bin', BASH_ENV: join(top, 'profile'), 'INPUT_A-B': 'c' };
  const sudo = (...args: string[]) => spawnSync(join(top, 'sudo'), args, { env, encoding: 'utf8' }).stdout;
  assert.equal(sudo('-E', 'a b'), '[-E][a b]c\n');
  assert.equal(sudo('rm', '-rf', 'a'), '[rm][-rf][a]c\n');
});

test('the wrappers of rm and docker run in sh only if the image has no bash', () => {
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
    for (const name of ['rm-wrapper.sh', 'docker-wrapper.sh'])
      assert.equal(fs.readFileSync(join(pod, 'scripts', name), 'utf8').split('\n')[0], expected, name);
  }
});
