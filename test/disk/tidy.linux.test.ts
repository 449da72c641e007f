import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { flushInPauses } from '../../disk/files/flush';
import { push } from '../support/job-events';
import { fill, leave, planOf, TestDisk, write } from './test-disk';

// Without its sidecar a job's scope is put away as it is, and tidied by the next pod.
for (const sidecarLost of [false, true]) {
  const after = async (folder: string, step: (top: string) => void) => {
    const disk = new TestDisk(planOf([folder]));
    await disk.job(push(), (live) => step(join(live, folder)), { sidecarLost });
    const { found, job } = await disk.job(push());
    return { found: found.map((path) => path.slice(folder.length + 1)), warm: job.warm };
  };
  const when = sidecarLost ? 'before the next job' : 'as the job ends';

  test(`what mvn install wrote, and Maven's notes of missing artifacts, go ${when}`, async () => {
    const { found } = await after('maven', (top) => {
      write(join(top, 'org/library/2.0/_remote.repositories'), 'library-2.0.jar>central=\n');
      write(join(top, 'org/core/1.4/_remote.repositories'), '#NOTE\r\ncore-1.4.jar>=\r\ncore-1.4.pom>=\r\n');
      leave('org/library/2.0/a.jar', 'org/core/1.4/a.jar', 'org/core/maven-metadata-local.xml')(top);
      leave('org/gone/1/a.jar.lastUpdated', 'org/gone/resolver-status.properties')(top);
    });
    assert.deepEqual(found, ['org/library/2.0/_remote.repositories', 'org/library/2.0/a.jar']);
  });

  test(`a password in npm's index or logs goes ${when}`, async () => {
    const { found } = await after('npm', (top) => {
      write(join(top, '_cacache/index-v5/aa/aa/secret'), '{"url":"https://ci:made-up@registry.example.com/left"}');
      write(join(top, '_cacache/index-v5/aa/aa/scoped'), '{"url":"https://registry.example.com/@example/left"}');
      write(join(top, '_cacache/content-v2/aa/readme'), 'git clone https://me@example.com');
      write(join(top, '_logs/debug-0.log'), 'https://ci:made-up@registry.example.com/left');
    });
    assert.deepEqual(found, ['_cacache/content-v2/aa/readme', '_cacache/index-v5/aa/aa/scoped']);
  });

  test(`the key to Gradle's configuration cache goes ${when}`, async () => {
    assert.deepEqual((await after('gradle-caches', leave('9.3/a', '9.3/cc-keystore/key'))).found, ['9.3/a']);
  });

  test(`what goes ${when} does not add up in the scope's size`, async () => {
    const disk = new TestDisk(planOf(['npm']));
    const step = (live: string) => (leave('npm/a')(live), fill('npm/_logs/debug-0.log', 1000)(live));
    for (let count = 0; count < 3; count++) await disk.job(push(), step, { sidecarLost });
    assert.ok((await disk.job(push())).job.bytes < 100_000);
  });

  function install(top: string, ...tools: string[]) {
    for (const tool of tools) {
      leave(`${tool}/x64/lib/site-packages/pip`, `${tool}/x64.complete`)(top);
      for (const path of ['x64/lib/site-packages/pip', 'x64/lib/site-packages', 'x64/lib', 'x64'])
        fs.utimesSync(join(top, tool, path), 1000, 1000);
      fs.utimesSync(join(top, tool, 'x64.complete'), 2000, 2000);
    }
  }

  test(`a version of a tool that a job has changed goes ${when}`, async () => {
    const { found } = await after('tools', (top) => {
      install(top, 'node/22', 'node/24', 'Python/3.12', 'Python/3.13');
      leave(
        'node/22/x64/npmrc',
        'Python/3.12/x64/lib/site-packages/six',
        'Python/3.13/x64/lib/__pycache__/os.pyc',
      )(top);
    });
    assert.deepEqual(
      found.filter((path) => !path.includes('/x64/lib/')),
      ['Python/3.13/x64.complete', 'node/24/x64.complete'],
    );
    assert.deepEqual([...new Set(found.map((path) => path.split('/x64')[0]))], ['Python/3.13', 'node/24']);
  });

  test(`a tool cache whose one version went ${when} is not warm`, async () => {
    const result = await after('tools', (top) => (install(top, 'node/22'), leave('node/22/x64/npmrc')(top)));
    assert.deepEqual(result, { found: [], warm: false });
  });
}

test('a folder is kept though a process that the job left running changes it as it is tidied', async (t) => {
  const disk = new TestDisk(planOf(['go']));
  await disk.job(push(), (live) => {
    leave('go/a', 'go/temporary/b')(live);
    const { openSync } = fs;
    t.mock.method(fs, 'openSync', (path, ...rest) => {
      if (String(path).endsWith('/temporary')) {
        t.mock.restoreAll();
        fs.rmSync(path, { recursive: true });
      }
      return openSync(path, ...rest);
    });
  });
  assert.deepEqual((await disk.job(push())).found, ['go/a']);
});

test('a disk is flushed during the job each time that it has grown and paused, and not while it grows', async () => {
  const megabytes = [100, 100, 110, 110, 150, 200, 200, 200, 50, 70, 70, 70];
  const [stop, flushedAt] = [new AbortController(), []];
  let looks = 0;
  const usedBytes = () => {
    if (looks === megabytes.length - 1) stop.abort();
    return megabytes[looks++] << 20;
  };
  await flushInPauses(usedBytes, async () => flushedAt.push(looks - 1), stop.signal, 1);
  assert.deepEqual(flushedAt, [6, 10]);
});
