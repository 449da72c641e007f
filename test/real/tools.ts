// Each preset with its real tool: a first job fills the disk, and a second, with a new home and no network, runs the same
// build. A tool whose registry may be out of reach gets its package from a server on the first job's own loopback.
// Go, Maven, pip, Composer, Bundler, gcc, zip and BusyBox are this machine's.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { afterEach, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { CacheFolder } from '../../constructs';
import { program } from './support/programs';
import { ownedFolder, runInSandbox, SandboxDisk } from './support/sandbox';

const { BAZEL, BUN, BUNDLER, CARGO, CCACHE, COMPOSER, COREPACK, CYPRESS, GO, GRADLE, MAVEN, NPM } = CacheFolder;
const { NUGET, PIP, PLAYWRIGHT, PNPM, SCCACHE, TOOLS, UV, YARN } = CacheFolder;

interface Tool {
  keep: CacheFolder[];
  programs?: Parameters<typeof program>[0][];
  /** Whether even the repository is made with no network, so that the tool can call nobody. */
  isolated?: boolean;
  /** Makes the repository, without the cache. What it puts in `served/` is at SERVER in the first job. */
  repository: string;
  build: string;
  /** What the second job prints, if passing offline is not proof enough. */
  shows?: RegExp;
  /** A command that empties the cache, and must succeed. */
  clean?: string;
}

const SERVER = 'http://127.0.0.1:8080';
const PACKAGE = `echo '{"name":"app","dependencies":{"is-odd":"3.0.1"}}' > package.json`;
const USES_IT = `node -e "require('is-odd')"`;
const C_FILE = `echo 'int main() { return 0; }' > a.c`;
const install = (name: string) => `npm install --prefix tool --ignore-scripts ${name}`;
const node = { programs: ['node24'] } satisfies Partial<Tool>;

/** Corepack takes only what its registry has signed, so the loopback registry signs with a key of its own. */
const SIGN_PNPM = `const { publicKey, privateKey } = crypto.generateKeyPairSync("ec", { namedCurve: "P-256" });
  const tarball = "pnpm/-/pnpm-10.15.0.tgz";
  const integrity = "sha512-" + crypto.hash("sha512", fs.readFileSync("served/" + tarball), "base64");
  const sig = crypto.sign("sha256", Buffer.from("pnpm@10.15.0:" + integrity), privateKey).toString("base64");
  const dist = { tarball: "${SERVER}/" + tarball, integrity, signatures: [{ keyid: "test", sig }] };
  fs.writeFileSync("served/pnpm/10.15.0", JSON.stringify({ dist }));
  const key = publicKey.export({ type: "spki", format: "der" }).toString("base64");
  fs.writeFileSync("keys.json", JSON.stringify({ npm: [{ keyid: "test", key }] }));`;

const pnpm = (version: number): Tool => ({
  ...node,
  keep: [PNPM],
  repository: `${PACKAGE}; npm install --prefix tool pnpm@${version}; tool/node_modules/.bin/pnpm install --lockfile-only`,
  build: `tool/node_modules/.bin/pnpm install --frozen-lockfile; ${USES_IT}`,
  clean: 'tool/node_modules/.bin/pnpm store prune',
});

const TOOL_TABLE: Record<string, Tool> = {
  npm: {
    ...node,
    keep: [NPM],
    repository: `${PACKAGE}; npm install --package-lock-only`,
    build: `npm ci --no-audit; ${USES_IT}`,
    clean: 'npm cache clean --force',
  },
  'pnpm 10': pnpm(10),
  'pnpm 11': pnpm(11),
  'pnpm 12': pnpm(12),
  'Yarn 1': {
    ...node,
    keep: [YARN],
    repository: `${PACKAGE}; ${install('yarn@1')}; tool/node_modules/.bin/yarn --registry https://registry.npmjs.org; rm -r node_modules`,
    build: `tool/node_modules/.bin/yarn install --frozen-lockfile; ${USES_IT}`,
    clean: 'tool/node_modules/.bin/yarn cache clean',
  },
  'Yarn 4': {
    ...node,
    keep: [YARN],
    repository: `${PACKAGE}; ${install('@yarnpkg/cli-dist@4')}; echo 'npmRegistryServer: https://registry.npmjs.org' > .yarnrc.yml
      touch yarn.lock; tool/node_modules/.bin/yarn install --no-immutable; rm -r .yarn .pnp.cjs`,
    build: `tool/node_modules/.bin/yarn install --immutable; tool/node_modules/.bin/yarn ${USES_IT}`,
    clean: 'tool/node_modules/.bin/yarn cache clean',
  },
  Corepack: {
    ...node,
    keep: [COREPACK],
    isolated: true,
    repository: `echo '{"packageManager":"pnpm@10.15.0"}' > package.json; mkdir -p package/bin served/pnpm/-
      echo '{"name":"pnpm","bin":{"pnpm":"bin/pnpm.cjs"}}' > package/package.json; echo 'console.log("pnpm ran")' > package/bin/pnpm.cjs
      tar -czf served/pnpm/-/pnpm-10.15.0.tgz package; node -e '${SIGN_PNPM}'`,
    build: `COREPACK_NPM_REGISTRY=${SERVER} COREPACK_INTEGRITY_KEYS=$(cat keys.json) corepack pnpm`,
    shows: /^pnpm ran$/m,
  },
  Bun: {
    keep: [BUN],
    programs: ['bun'],
    repository: `${PACKAGE}; bun install --lockfile-only`,
    build: 'bun install --frozen-lockfile; test -f node_modules/is-odd/index.js',
    clean: 'bun pm cache rm',
  },
  Playwright: {
    ...node,
    keep: [PLAYWRIGHT],
    repository: `${install('playwright-core')}; touch ffmpeg-linux
      url=$(PLAYWRIGHT_DOWNLOAD_HOST=${SERVER} tool/node_modules/.bin/playwright-core install --dry-run ffmpeg | grep -om1 '8080/.*zip')
      mkdir -p "served/$(dirname \${url#8080/})"; zip "served/\${url#8080/}" ffmpeg-linux`,
    build: `PLAYWRIGHT_DOWNLOAD_HOST=${SERVER} tool/node_modules/.bin/playwright-core install ffmpeg`,
  },
  Cypress: {
    ...node,
    keep: [CYPRESS],
    repository: `${install('cypress')}; mkdir -p served Cypress/resources/app; touch Cypress/Cypress
      cp tool/node_modules/cypress/package.json Cypress/resources/app; zip -r served/cypress.zip Cypress`,
    build: `CYPRESS_DOWNLOAD_PATH_TEMPLATE=${SERVER}/cypress.zip tool/node_modules/.bin/cypress install`,
    shows: /is installed in \/cache\/cypress/,
    clean: 'tool/node_modules/.bin/cypress cache clear',
  },
  Go: {
    keep: [GO],
    repository: `go mod init app; echo 'package main; import _ "github.com/google/uuid"; func main() {}' > a.go
      go get github.com/google/uuid@v1.6.0`,
    build: 'go build',
    clean: 'go clean -cache -modcache',
  },
  Cargo: {
    keep: [CARGO],
    programs: ['cargo'],
    repository: 'cargo init --name app --vcs none; cargo add itoa@1; cargo generate-lockfile',
    build: 'cargo build',
  },
  Gradle: {
    keep: [GRADLE],
    programs: ['gradle'],
    repository: `mkdir -p src/main/java; echo 'class A { org.junit.Test t; }' > src/main/java/A.java
      echo 'plugins { id "java" }; repositories { mavenCentral() }; dependencies { implementation "junit:junit:4.13.2" }' > build.gradle`,
    build: 'gradle --no-daemon compileJava',
  },
  pip: {
    keep: [PIP],
    repository: `python3 -m venv venv; venv/bin/pip install wheel; mkdir -p served slow-1.0
      echo 'from setuptools import setup; setup(name="slow", version="1.0")' > slow-1.0/setup.py; tar -czf served/slow-1.0.tar.gz slow-1.0`,
    build: `venv/bin/python -m pip install --no-build-isolation --no-index --retries 0 'slow @ ${SERVER}/slow-1.0.tar.gz'`,
    clean: 'venv/bin/python -m pip cache purge',
  },
  uv: {
    keep: [UV],
    programs: ['uv'],
    repository: 'uv init --bare --name app; uv add --no-sync six',
    build: 'uv sync --frozen; .venv/bin/python -c "import six"',
    clean: 'uv cache clean',
  },
  NuGet: {
    keep: [NUGET],
    isolated: true,
    programs: ['dotnet'],
    repository: `echo '<configuration><packageSources><clear/><add key="a" value="served"/></packageSources></configuration>' > nuget.config
      mkdir served; dotnet new classlib -o Lib; dotnet pack Lib -o served; rm -r Lib
      dotnet new classlib -n App -o . --no-restore; dotnet add package Lib -v 1.0.0 --no-restore`,
    build: 'mkdir -p served; dotnet restore',
    clean: 'dotnet nuget locals global-packages --clear',
  },
  Composer: {
    keep: [COMPOSER],
    isolated: true,
    repository: `mkdir served; touch lib.php; zip served/lib.zip lib.php
      echo '{"require":{"acme/lib":"1.0.0"},"config":{"secure-http":false},"repositories":[{"packagist.org":false},
        {"type":"package","package":{"name":"acme/lib","version":"1.0.0","dist":{"type":"zip","url":"${SERVER}/lib.zip"}}}]}' > composer.json
      composer update --no-install --no-audit`,
    build: 'composer install; test -f vendor/acme/lib/lib.php',
    clean: 'composer clear-cache',
  },
  Bundler: {
    keep: [BUNDLER],
    isolated: true,
    repository: `mkdir -p served/gems; touch lib.rb
      echo 'Gem::Specification.new("lib", "1.0") { |s| s.summary = s.author = "a"; s.files = ["lib.rb"] }' > lib.gemspec
      gem build lib.gemspec -o served/gems/lib-1.0.gem; gem generate_index -d served
      echo 'source "${SERVER}"; gem "lib"' > Gemfile`,
    // Bundler always asks its sources for their index, so only the gem's file is taken away.
    build: `mkdir -p served; cp -r /repository/served/[lpqs]* served; busybox httpd -p 127.0.0.1:8080 -h served 2>/dev/null || true
      BUNDLE_PATH=vendor bundle install`,
  },
  ccache: {
    keep: [CCACHE],
    isolated: true,
    programs: ['ccache'],
    repository: C_FILE,
    build:
      'ccache --get-config compression_level; ccache -z; ccache gcc -c a.c; ccache -s; ccache -o compression_level=9',
    shows: /^0$.*Hits: +1 \//ms,
    clean: 'ccache --clear',
  },
  sccache: {
    keep: [SCCACHE],
    isolated: true,
    programs: ['sccache'],
    repository: C_FILE,
    build: 'export SCCACHE_SERVER_UDS=/tmp/sccache; sccache gcc -c a.c; sccache --stop-server',
    shows: /^Cache hits +1$/m,
  },
};

// Jobs block the event loop, on which the reporter prints.
afterEach(() => sleep(10));

const usesRegistry = ({ repository }: Tool) => !repository.includes('served');

for (const [name, tool] of Object.entries(TOOL_TABLE)) {
  test(`${name} builds offline from what the first job left`, () => {
    const programs = (tool.programs ?? []).map(program);
    const repository = ownedFolder();
    runInSandbox(tool.repository, { programs, online: !tool.isolated, folders: { '/workspace': repository } });
    const options = { programs, folders: { '/repository': repository } };
    const checkout = 'cp -a /repository/. .';
    const serve = usesRegistry(tool) ? '' : 'busybox httpd -p 127.0.0.1:8080 -h served';
    const disk = new SandboxDisk(tool.keep);

    disk.job(`${checkout}\n${serve}\n${tool.build}`, { ...options, online: usesRegistry(tool) && !tool.isolated });
    const { job, output } = disk.job(`${checkout}; rm -rf served\n${tool.build}\n${tool.clean ?? ''}`, options);
    assert.equal(job.warm, true);
    if (tool.shows) assert.match(output, tool.shows);
  });
}

test('Maven finds an artifact that was missing in the last job, and then builds offline', () => {
  const pom = (id: string, rest: string) =>
    `<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>${id}</artifactId><version>1</version><packaging>pom</packaging>${rest}</project>`;
  const parent = '<parent><groupId>a</groupId><artifactId>parent</artifactId><version>1</version></parent>';
  const repositories = `<repositories><repository><id>central</id><url>${SERVER}</url></repository></repositories>`;
  const project = `echo '${pom('app', parent + repositories)}' > pom.xml`;
  const serve = 'mkdir -p served/a/parent/1; busybox httpd -p 127.0.0.1:8080 -h served';
  const disk = new SandboxDisk([MAVEN]);

  assert.match(disk.job(`${project}; ${serve}; ! mvn -B validate`).output, /Could not find artifact a:parent/);
  disk.job(`${project}; ${serve}; echo '${pom('parent', '')}' > served/a/parent/1/parent-1.pom; mvn -B validate`);
  disk.job(`${project}; mvn -B validate`);
});

test('Bazel finds its output base and its repository cache on the disk', () => {
  const info = `touch MODULE.bazel; ${realpathSync(program('bazel'))} --batch info output_base repository_cache`;
  const options = { programs: [program('bazel')] };
  const disk = new SandboxDisk([BAZEL]);
  assert.match(disk.job(info, options).output, /Extracting Bazel installation/);
  const { output } = disk.job(info, options);
  assert.doesNotMatch(output, /Extracting/);
  assert.match(
    output,
    /^output_base: \/home\/runner\/.cache\/bazel\/.*\nrepository_cache: \/home\/runner\/.cache\/bazel\//m,
  );
});

test("the tool cache keeps a Node that was only used, and not a job's global packages or token", () => {
  // As actions/setup-node does it.
  const setUp = `tool=$RUNNER_TOOL_CACHE/node/24.0.0/x64; from=$(dirname "$(which node)")/..
    if [ ! -e $tool.complete ]; then
      echo downloading; mkdir -p $tool; cp -r $from/bin $from/lib $tool; touch $tool.complete
    fi
    PATH=$tool/bin:$PATH`;
  const options = { programs: [program('node24')] };
  const disk = new SandboxDisk([TOOLS]);
  disk.job(`${setUp}; npm --version`, options);
  const pollute = 'npm install --global semver; npm config set --global //registry.test/:_authToken made-up-token';
  assert.doesNotMatch(
    disk.job(`${setUp}; ${pollute}; which semver`, { ...options, online: true }).output,
    /downloading/,
  );

  assert.match(disk.job(`${setUp}; test ! -e $tool/bin/semver`, options).output, /downloading/);
  assert.equal(execFileSync('find', [disk.path, '-path', '*/etc/npmrc'], { encoding: 'utf8' }), '');
});
