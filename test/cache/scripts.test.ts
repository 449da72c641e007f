import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { CacheFolder, ContainerMode } from '../../constructs';
import { scratchFolder } from '../support/processes';
import { named, poolIn, runnerOn } from './fleet';

const { DOCKER, NPM } = CacheFolder;

// A change to any of these changes every pod template, which cancels a RunnerSet's running jobs.
test('a pod names the scripts and holds none of their text', () => {
  const { chart, pool } = poolIn();
  const [{ spec }] = [runnerOn(pool, [DOCKER, NPM]), runnerOn(pool, [NPM])];
  assert.deepEqual(named(spec.volumes, 'cache-scripts').configMap, { name: 'warmfleet-scripts-ci-builds' });
  const { command, args } = spec.initContainers[0];
  assert.equal(
    [...command, ...args].join(' '),
    'sh /warmfleet/scripts/prepare.sh /warmfleet/disk 85 store docker 0 0 folder npm 1001 1001 hooks runner 1001 1001',
  );
  const guard = named(spec.containers, 'docker').command.join(' ');
  assert.equal(guard, 'sh /warmfleet/scripts/dockerd.sh run /var/lib/docker');

  const [scripts, ...others] = chart.toJson().filter(({ kind }) => kind === 'ConfigMap');
  assert.deepEqual(others, []);
  assert.equal(scripts.metadata.annotations['kustomize.toolkit.fluxcd.io/substitute'], 'disabled');
});

test("our hooks go over those of ARC's legacy images, unless the user has mounted that folder", () => {
  const hooksIn = (props) =>
    runnerOn(poolIn().pool, [NPM], { containerMode: ContainerMode.none(), ...props })
      .spec.containers[0].volumeMounts.map(({ mountPath }) => mountPath)
      .filter((path) => path.startsWith('/etc/arc'));
  const mounting = (mountPath) => ({
    volumes: [{ name: 'own', emptyDir: {} }],
    volumeMounts: [{ name: 'own', mountPath }],
  });
  const ours = ['/etc/arc/hooks/job-started.sh', '/etc/arc/hooks/job-completed.sh'];
  assert.deepEqual(hooksIn({}), ours);
  assert.deepEqual(hooksIn(mounting('/etc/arc/hooks/job-started.d')), ['/etc/arc/hooks/job-started.d', ...ours]);
  assert.deepEqual(hooksIn(mounting('/etc/arc/hooks')), ['/etc/arc/hooks']);
});

test("a Tekton step makes a workspace's folders, tidies them and counts the job", () => {
  const [runAsUser, runAsGroup] = [process.getuid(), process.getgid()];
  const options = { workspace: 'cache', image: 'maven:3', folders: ['maven'], runAsUser, runAsGroup };
  const { script, args } = poolIn('ci', { emptyAbovePercent: 99 }).pool.prepareStep(options);
  assert.equal(args[0], '$(workspaces.cache.path)');
  const disk = scratchFolder();
  const run = () => execFileSync('sh', ['-c', script, 'step', disk, ...args.slice(1)], { encoding: 'utf8' });

  assert.equal(run(), 'warmfleet: cold cache disk, job 1 on it: maven empty\n');
  for (const file of ['a.jar', 'b.jar.lastUpdated']) writeFileSync(join(disk, 'maven', file), '');
  assert.match(run(), /^warmfleet: warm cache disk, job 2 on it: maven \S.*\n$/);
  assert.equal(existsSync(join(disk, 'maven/b.jar.lastUpdated')), false);
});

test('a Tekton step is refused names that Tekton or the script would read as more than names', () => {
  const step =
    (options, pool = {}) =>
    () =>
      poolIn('ci', pool).pool.prepareStep({ workspace: 'cache', image: 'golang', folders: ['go'], ...options });
  assert.throws(step({ folders: ['../x'] }), /ci\/builds: prepareStep\(\) got "..\/x", which is no plain name/);
  assert.throws(step({ workspace: 'a.path)$(b' }), /which is no plain name/);
  assert.throws(step({ folders: ['warmfleet'] }), /which is taken/);
  assert.throws(step({}, { nonRoot: true }), /the pool is nonRoot/);
});
