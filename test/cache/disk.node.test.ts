import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { after, describe, test } from 'node:test';
import { CacheFolder } from '../../constructs';
import { cluster, diskIn, localRunner, nodeFolder, withNodeFolders } from './node';

const { CARGO, GO, GRADLE, NPM, TOOLS } = CacheFolder;

const RESTRICTED = {
  runAsNonRoot: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};

/** The stock runner images have dash and GNU coreutils, as the node does. */
const withCoreutils = (template, folders = {}) => {
  const system = ['/usr', '/lib', '/lib64'].filter((path) => existsSync(path)).map((path) => [path, path]);
  return withNodeFolders(template, { ...Object.fromEntries(system), ...folders }, '/usr/bin');
};

after(() => cluster.agent.destroy());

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
      test(`a disk out of ${resource} is emptied before the job, with a line in the log (${tools})`, async () => {
        const { disk, pool, job } = await diskIn(`full-${resource}-${tools}`);
        disk.run(`mkdir -p npm old/locked ./-rf; touch .hidden ..dots old/locked/a; chown -R 1001 npm old`);
        disk.run(`chmod -R a-w old; ${fill}`);
        const logs = await job(inImage(localRunner(pool, [NPM])), 'echo built > $npm_config_cache/new');

        const line = `^warmfleet: emptying the cache disk: (99|100)% of its ${resource} are used, and the limit is 85%$`;
        assert.match(logs['prepare-cache'], new RegExp(line));
        assert.equal(disk.run('find . -mindepth 1'), './npm\n./npm/new');
      });
    }
  }

  test('a half-full disk is kept at the default limit, and emptied at a lower one', async () => {
    const outcomes = [undefined, 40].map(async (emptyAbovePercent) => {
      const { disk, pool, job } = await diskIn(`half-${emptyAbovePercent}`, { emptyAbovePercent });
      disk.run('mkdir npm; chown 1001 npm; head -c 14M /dev/zero > npm/big');
      return (await job(localRunner(pool, [NPM]), 'ls $npm_config_cache')).runner;
    });
    assert.deepEqual(await Promise.all(outcomes), ['big', '']);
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
    assert.equal(disk.run('echo */*'), 'cargo-git/b cargo-registry/a cargo-registry/b elsewhere/a go/b npm/b tools/b');
    assert.equal(disk.run('stat -c %u elsewhere'), '0');
  });

  test("a tool's home keeps what the image has and takes credentials, and only its caches reach the disk", async () => {
    const { disk, pool, job } = await diskIn('homes');
    const home = nodeFolder('homes-image');
    const image = 'mkdir -p .cargo/bin .gradle .cache; echo image > .cargo/bin/cargo; chown -R 1001 .';
    execFileSync('sh', ['-ec', image], { cwd: home });
    const bazel = CacheFolder.at('/home/runner/.cache/tools/bazel');
    const logs = await job(
      withCoreutils(localRunner(pool, [CARGO, GRADLE, bazel]), { '/home/runner': home }),
      `cd /home/runner; cat .cargo/bin/cargo
       touch .cargo/credentials.toml .cargo/bin/new $GRADLE_USER_HOME/gradle.properties .cache/a .cache/tools/a
       touch $CARGO_HOME/registry/crate $GRADLE_USER_HOME/caches/jar .cache/tools/bazel/output`,
    );
    assert.equal(logs.runner, 'image');
    assert.match(disk.run('echo */*'), /^cargo-registry\/crate gradle-caches\/jar path-bazel\.\w+\/output$/);
  });

  test('a path reaches the job as it was written, whatever a shell or Kubernetes would make of it', async () => {
    const { disk, pool, job } = await diskIn('odd-path');
    const parent = `/home/runner/.a b'"; exit 3; $(HOSTNAME) $$ \`false\` *`;
    const folder = CacheFolder.at(`${parent}/é`, { variable: 'KEPT' });
    const logs = await job(localRunner(pool, [folder]), 'echo "$KEPT"; touch "$KEPT/kept" "$KEPT/../lost"');
    assert.equal(logs.runner, `${parent}/é`);
    assert.match(disk.run('echo */*'), /^path\.\w+\/kept$/);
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
    assert.match(third['prepare-cache'], /^warmfleet: emptying the cache disk/);
    assert.equal(disk.run('echo */*'), 'go/new');
  });

  test('what a nonRoot pool cannot remove is set aside, and the job runs', async () => {
    const { disk, pool, job } = await diskIn('set-aside', { level: 'restricted', nonRoot: true });
    disk.run('chgrp 1001 .; chmod 2775 .; mkdir npm; touch npm/theirs; chown -R 1000:1000 npm');
    const runner = localRunner(pool, [NPM], { containerSecurityContext: RESTRICTED });
    const logs = await job(runner, 'touch $npm_config_cache/ours');

    assert.match(logs['prepare-cache'], /npm cannot be removed, so it is set aside/);
    assert.match(disk.run('echo */*'), /^leftover\.\w+\/theirs npm\/ours$/);
  });
});
