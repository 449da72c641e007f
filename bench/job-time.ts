// The time of a real build in four ways: cold; with a zstd tarball restored and saved, which is a model of actions/cache
// without its network; on a pool's disk, with prepare-cache and the hooks; and in a home folder that was simply kept, which
// is the limit. It needs root, bubblewrap, zstd, Go, the package registries, and WARMFLEET_REAL_BIN as test:real does.
import { execFileSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { CacheFolder } from '../constructs';
import { program } from '../test/real/support/programs';
import { type JobOptions, ownedFolder, runInSandbox, SandboxDisk } from '../test/real/support/sandbox';
import { median, report, sizeOf } from './report';

const ROUNDS = sizeOf('ROUNDS', 3);

interface Workload {
  keep: CacheFolder;
  options: JobOptions;
  /** Makes the repository, once. */
  repository: string;
  /** Each job changes one source file first, as a new commit would. */
  build: string;
  /** What the tool keeps in the home folder by itself. */
  caches: string;
  /** For dockerd: how it is started without warmfleet and with it, and how it is stopped. */
  daemon?: { plain: string; guarded: string; stop: string };
}

/** Docker's programs under the names by which they look for each other. */
function dockerFolder() {
  const folder = ownedFolder();
  const names = { containerd: 'docker-containerd', 'containerd-shim-runc-v2': 'docker-containerd-shim' } as const;
  const own = ['docker', 'dockerd', 'docker-proxy', 'docker-buildx'] as const;
  for (const [name, from] of [...Object.entries(names), ...own.map((name) => [name, name] as const)]) {
    cpSync(program(from), join(folder, name), { dereference: true });
  }
  return folder;
}

const DOCKERD = 'dockerd --iptables=false --ip6tables=false --bridge=none --feature=time-namespaces=false';
const inBackground = (command: string) =>
  `PATH=/docker:$PATH; ${command} >/tmp/dockerd.log 2>&1 & until docker version >/dev/null 2>&1; do sleep 0.1; done`;

const WORKLOADS: Record<string, () => Workload> = {
  npm: () => ({
    keep: CacheFolder.NPM,
    options: { online: true, programs: [program('node24')] },
    repository: 'npm init -y; npm install --package-lock-only typescript@5 eslint@9 webpack@5 jest@29 react@19',
    build:
      'npm ci --no-audit --no-fund; echo "export const commit = $RANDOM" > a.ts; npx tsc --types node --skipLibCheck a.ts',
    caches: '.npm',
  }),
  Go: () => ({
    keep: CacheFolder.GO,
    options: { online: true },
    repository: `go mod init app; echo 'package main; import _ "github.com/prometheus/client_golang/prometheus/promhttp"' > a.go
      go get github.com/prometheus/client_golang@v1.20.5; go mod tidy`,
    build: 'echo "package main; func main() { println($RANDOM) }" > main.go; go build',
    caches: 'go .cache/go-build',
  }),
  Cargo: () => ({
    keep: CacheFolder.CARGO,
    options: { online: true, programs: [program('cargo')] },
    repository: 'cargo init --name app --vcs none; cargo add regex@1 serde_json@1; cargo generate-lockfile',
    build: 'echo "fn main() { println!(\\"$RANDOM\\"); }" > src/main.rs; cargo build --locked',
    caches: '.cargo',
  }),
  // No registry of images is assumed, so the base is BusyBox, and compressing a file stands for installing dependencies.
  Docker: () => ({
    keep: CacheFolder.DOCKER,
    options: { asRoot: true, folders: { '/docker': dockerFolder() } },
    repository: `mkdir bin; cp "$(which busybox)" bin/sh
      printf '%s\\n' 'FROM scratch' 'COPY bin /bin' 'RUN head -c 64M /dev/urandom | bzip2 > /dependencies' \\
        'COPY source /' 'RUN sha256sum /source /dependencies > /built' > Dockerfile`,
    build: 'echo $RANDOM > source; docker-buildx build --network=none --tag=app .',
    caches: 'docker',
    daemon: {
      plain: inBackground(`${DOCKERD} --data-root=$HOME/docker`),
      guarded: inBackground(`sh /warmfleet/scripts/dockerd.sh run /var/lib/docker ${DOCKERD}`),
      stop: 'kill $!; wait $! || true',
    },
  }),
};

function waysOf({ keep, options, repository, build, caches, daemon }: Workload) {
  const [checkout, keptHome, tarballs] = [ownedFolder(), ownedFolder(), ownedFolder()];
  runInSandbox(repository, { ...options, folders: { '/workspace': checkout } });
  const folders = { ...options.folders, '/repository': checkout };
  const steps = `cp -a /repository/. .\n${build}`;
  const plain = [daemon?.plain, steps, daemon?.stop].join('\n');
  const run = (script: string, more = {}) => runInSandbox(script, { ...options, folders: { ...folders, ...more } });
  const restore = '[ ! -e /tarballs/cache ] || tar -C ~ -I "zstd --long=30" -xf /tarballs/cache';
  const save = `tar -C ~ -I 'zstd -T0 --long=30' -cf /tarballs/cache ${caches}`;
  const disk = new SandboxDisk([keep]);
  return {
    cold: () => run(plain),
    tarball: () => run([restore, plain, save].join('\n'), { '/tarballs': tarballs }),
    ours: () => disk.job(steps, { ...options, folders, before: daemon?.guarded, after: daemon?.stop }),
    limit: () => run(plain, { '/home/runner': keptHome }),
  };
}

for (const name of process.env.WORKLOADS?.split(',') ?? Object.keys(WORKLOADS)) {
  const ways = waysOf(WORKLOADS[name]());
  for (const fill of [ways.tarball, ways.ours, ways.limit]) fill();
  const samples: Record<string, number[]> = { cold: [], tarball: [], ours: [], limit: [] };
  for (let round = 0; round < ROUNDS; round++) {
    for (const [way, job] of Object.entries(ways)) {
      // All four share a filesystem here, so our hook would otherwise flush what the others wrote.
      execFileSync('sync');
      const start = performance.now();
      job();
      samples[way].push((performance.now() - start) / 1000);
    }
  }
  const [cold, tarball, ours, limit] = Object.values(samples).map(median);
  const against = (what: string, baseline: number) => ({
    measure: `${name} job, against ${what}`,
    ours: `${ours.toFixed(1)} s`,
    baseline: `${baseline.toFixed(1)} s`,
    ratio: ours / baseline,
  });
  report(against('a cold one', cold));
  report(against('a model of actions/cache', tarball));
  const met = ours <= Math.max(1.1 * limit, limit + 2);
  report({ ...against('a kept home folder', limit), target: 'within 10% or 2 s', met });
}
