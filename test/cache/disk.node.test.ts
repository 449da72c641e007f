import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { after, describe, test } from 'node:test';
import { CacheFolder } from '../../constructs';
import { cluster, diskIn, localRunner, nodeFolder, withCoreutils } from './node';

const { CARGO, GO, GRADLE, MAVEN, NPM, TOOLS, YARN } = CacheFolder;

const RESTRICTED = {
  runAsNonRoot: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};

after(() => cluster.agent.destroy());

/** The files in the kept folders. */
const KEPT = 'echo [!w]*/*';

describe('a disk in real pods', { concurrency: true }, () => {
  test('uid 1001 writes to a fresh and to a reused disk, which is not re-owned file by file', async () => {
    const { disk, pool, job } = await diskIn('owner', { level: 'baseline' });
    const runner = localRunner(pool, [NPM, GO, TOOLS]);
    const first = await job(
      runner,
      'for d in $npm_config_cache $GOCACHE $GOMODCACHE $RUNNER_TOOL_CACHE; do mkdir -p $d; id -u > $d/a; done',
    );
    disk.run('touch npm/foreign; chown 7:7 npm/foreign');
    const changed = disk.run('stat -c %z npm/a');
    const second = await job(runner, 'cat $npm_config_cache/a $GOMODCACHE/a; echo more >> $RUNNER_TOOL_CACHE/a');

    assert.deepEqual([first['prepare-cache'], second['prepare-cache'], second.runner], ['', '', '1001\n1001']);
    assert.deepEqual(
      [first, second].map(({ messages }) => messages['prepare-cache']),
      ['warmfleet: blank', 'warmfleet: warm'],
    );
    assert.equal(disk.run('cat tools/a'), '1001\nmore');
    assert.equal(disk.run('stat -c %u:%g npm npm/foreign'), '1001:1001\n7:7');
    assert.equal(disk.run('stat -c %z npm/a'), changed);
  });

  const FILL = {
    bytes: 'cat /dev/zero > npm/big 2>/dev/null || true',
    inodes: 'i=0; while touch npm/$i 2>/dev/null; do i=$((i + 1)); done',
  };
  for (const [resource, fill] of Object.entries(FILL)) {
    for (const [tools, inImage] of Object.entries({ busybox: (pod) => pod, coreutils: withCoreutils })) {
      test(`a disk out of ${resource} loses its largest folder, with a line in the log (${tools})`, async () => {
        const { disk, pool, job } = await diskIn(`full-${resource}-${tools}`);
        disk.run(`mkdir -p npm/locked go ./-rf; touch .hidden npm/locked/a go/kept; chown -R 1001 npm go`);
        disk.run(`chmod -R a-w npm/locked; ${fill}`);
        const logs = await job(inImage(localRunner(pool, [NPM, GO])), 'echo built > $npm_config_cache/new');

        const line = `^warmfleet: dropping npm from the cache disk: (99|100)% of the ${resource} are used, the limit is 85%, and it is the largest$`;
        assert.match(logs['prepare-cache'], new RegExp(line));
        assert.equal(logs.messages['prepare-cache'], 'warmfleet: warm');
        assert.equal(disk.run(KEPT), 'go/kept npm/new');
      });
    }
  }

  test('a half-full disk is kept at the default limit, and emptied at a lower one', async () => {
    const outcomes = [undefined, 40].map(async (emptyAbovePercent) => {
      const { disk, pool, job } = await diskIn(`half-${emptyAbovePercent}`, { emptyAbovePercent });
      disk.run('mkdir npm; chown 1001 npm; head -c 14M /dev/zero > npm/big');
      const { runner, messages } = await job(localRunner(pool, [NPM]), 'ls $npm_config_cache');
      return [runner, messages['prepare-cache']];
    });
    assert.deepEqual(await Promise.all(outcomes), [
      ['big', 'warmfleet: warm'],
      ['', 'warmfleet: emptied'],
    ]);
  });

  test("links, files, locked folders and another user's caches are replaced, and no link is followed", async () => {
    const { disk, pool, job } = await diskIn('litter');
    disk.run(`
      mkdir elsewhere cargo-git cargo-registry; touch elsewhere/a cargo-git/a cargo-registry/a
      ln -s elsewhere npm; ln -s nowhere tools; touch go; chown -h 1001 npm tools go
      chown -R 1000 cargo-git
      chown -R 1001 cargo-registry; chmod 0 cargo-registry`);
    const script = 'for d in /cache/* $RUNNER_TOOL_CACHE $CARGO_HOME/*; do touch $d/b; done';
    const logs = await job(withCoreutils(localRunner(pool, [NPM, TOOLS, GO, CARGO])), script);

    assert.deepEqual(logs['prepare-cache'].match(/(?<=dropping )\S+/g), ['npm', 'tools', 'go', 'cargo-git']);
    assert.equal(disk.run(KEPT), 'cargo-git/b cargo-registry/a cargo-registry/b elsewhere/a go/b npm/b tools/b');
    assert.equal(disk.run('stat -c %u elsewhere'), '0');
  });

  test("a tool's home keeps what the image has and takes credentials, and only its caches reach the disk", async () => {
    const { disk, pool, job } = await diskIn('homes');
    const home = nodeFolder('homes-image');
    const image = 'mkdir -p .cargo/bin .gradle .cache go; echo image > .cargo/bin/cargo; chown -R 1001 .';
    execFileSync('sh', ['-ec', image], { cwd: home });
    const bazel = CacheFolder.at('/home/runner/.cache/tools/bazel');
    const modules = CacheFolder.at('/home/runner/go/pkg/mod');
    const logs = await job(
      withCoreutils(localRunner(pool, [CARGO, GRADLE, bazel, modules]), { '/home/runner': home }),
      `cd /home/runner; cat .cargo/bin/cargo; mkdir go/bin go/pkg/sumdb
       touch .cargo/credentials.toml .cargo/bin/new $GRADLE_USER_HOME/gradle.properties .cache/a .cache/tools/a
       touch $CARGO_HOME/registry/crate $GRADLE_USER_HOME/caches/jar .cache/tools/bazel/output`,
    );
    assert.equal(logs.runner, 'image');
    assert.match(disk.run(KEPT), /^cargo-registry\/crate gradle-caches\/jar path-bazel\.\w+\/output$/);
  });

  for (const [tools, inImage] of Object.entries({ busybox: (pod) => pod, coreutils: withCoreutils })) {
    test(`a disk that release 0.1 filled stays warm, without what would harm the next job (${tools})`, async () => {
      const { disk, pool, job } = await diskIn(`tidy-${tools}`);
      disk.run(`
        for tool in node/24 node/22 Python/3.13 Python/3.12; do mkdir -p tools/$tool/x64/lib/site-packages; done
        mkdir -p yarn/v6 maven/org gradle-caches/9.3/cc-keystore docker-start
        touch yarn/v6/a maven/org/a.jar maven/org/b.jar.lastUpdated gradle-caches/9.3/a gradle-caches/9.3/cc-keystore/key
        find tools -exec touch -d '2 hours ago' {} +
        for tool in tools/*/*/x64; do touch -d '1 hour ago' $tool.complete; done
        echo token > tools/node/22/x64/npmrc
        mkdir tools/Python/3.13/x64/lib/__pycache__ tools/Python/3.12/x64/lib/site-packages/six
        chown -R 1001 [!l]*`);
      const logs = await job(inImage(localRunner(pool, [TOOLS, YARN, MAVEN, GRADLE])), 'ls $YARN_CACHE_FOLDER/v6');

      assert.deepEqual([logs.runner, logs.messages['prepare-cache']], ['a', 'warmfleet: warm']);
      assert.deepEqual(disk.run('ls -d tools/*/*/* maven/*/* gradle-caches/*/*').split('\n').sort(), [
        'gradle-caches/9.3/a',
        'maven/org/a.jar',
        'tools/Python/3.13/x64',
        'tools/Python/3.13/x64.complete',
        'tools/node/24/x64',
        'tools/node/24/x64.complete',
      ]);
    });
  }

  test('a disk that has turned read-only fails prepare-cache, which then reports nothing', async () => {
    const { disk, pool, job } = await diskIn('read-only');
    disk.run('mkdir npm warmfleet; chown 1001 npm; mount -o remount,ro .');
    const { messages } = await job(localRunner(pool, [NPM]), 'true', 'Failed');
    assert.equal(messages['prepare-cache'], undefined);
  });

  test('a path reaches the job as it was written, whatever a shell or Kubernetes would make of it', async () => {
    const { disk, pool, job } = await diskIn('odd-path');
    const parent = `/home/runner/.a b'"; exit 3; $(HOSTNAME) $$ \`false\` *`;
    const folder = CacheFolder.at(`${parent}/é`, { variable: 'KEPT' });
    const logs = await job(localRunner(pool, [folder]), 'echo "$KEPT"; touch "$KEPT/kept" "$KEPT/../lost"');
    assert.equal(logs.runner, `${parent}/é`);
    assert.match(disk.run(KEPT), /^path\.\w+\/kept$/);
  });

  test('in a restricted namespace a nonRoot pool stays warm, and empties a disk full of read-only files', async () => {
    const { disk, pool, job } = await diskIn('restricted', { level: 'restricted', nonRoot: true });
    const runner = localRunner(pool, [GO, GRADLE], { containerSecurityContext: RESTRICTED });
    await job(runner, 'mkdir -p $GOMODCACHE/m; echo warm > $GOMODCACHE/m/a; touch $GRADLE_USER_HOME/gradle.properties');
    const second = await job(
      runner,
      'cat $GOMODCACHE/m/a; cat /dev/zero 2>/dev/null > $GOMODCACHE/m/big || true; chmod -R a-w /cache/go',
    );
    const third = await job(runner, 'touch /cache/go/new');

    assert.equal(second.runner, 'warm');
    assert.match(third['prepare-cache'], /^warmfleet: dropping go from the cache disk/);
    assert.equal(disk.run(KEPT), 'go/new');
  });

  test('what a nonRoot pool cannot remove is set aside, and the job runs', async () => {
    const { disk, pool, job } = await diskIn('set-aside', { level: 'restricted', nonRoot: true });
    disk.run('chgrp 1001 .; chmod 2775 .; mkdir npm; touch npm/theirs; chown -R 1000:1000 npm');
    const runner = localRunner(pool, [NPM], { containerSecurityContext: RESTRICTED });
    const logs = await job(runner, 'touch $npm_config_cache/ours');

    assert.match(logs['prepare-cache'], /npm cannot be removed, so it is set aside/);
    assert.match(disk.run(KEPT), /^leftover\.\w+\/theirs npm\/ours$/);
  });
});
