// From a git URL, npm installs every development dependency and builds the package, which is too slow for `npm test`.
import assert from 'node:assert/strict';
import { cpSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { copyCheckout, run } from '../package/tarball';
import { scratchFolder } from '../support/processes';

test('a fresh project installs the package from a git URL, and synthesizes', async () => {
  const repository = copyCheckout();
  cpSync('.gitignore', join(repository, '.gitignore'));
  const git = (...args: string[]) =>
    run(repository, 'git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args]);
  await git('init');
  await git('add', '.');
  await git('commit', '--message=test');

  const project = scratchFolder();
  writeFileSync(join(project, 'package.json'), '{"private": true}');
  await run(project, 'npm', [
    'install',
    '--prefer-offline',
    '--no-audit',
    '--no-fund',
    `git+file://${repository}`,
    'tsx',
  ]);
  cpSync(join(project, 'node_modules/warmfleet/examples/warm-runners.ts'), join(project, 'main.ts'));
  await run(project, 'npx', ['--no', '--', 'tsx', 'main.ts'], { CDK8S_OUTDIR: 'manifests' });
  assert.deepEqual(readdirSync(join(project, 'manifests')), ['ci.k8s.yaml', 'warmfleet.k8s.yaml']);
  await run(project, 'npx', ['--no', '--', 'warmfleet', 'check', 'manifests']);
});
