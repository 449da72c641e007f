// The builds that job-time.ts times. Each changes one source file first, as a new commit would.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { CacheFolder } from '../../constructs';
import { program } from '../../test/real/support/programs';
import { type JobOptions, ownedFolder } from '../../test/real/support/sandbox';

export interface Build {
  keep: CacheFolder[];
  options: JobOptions;
  /** Makes the repository, once. */
  repository: string;
  steps: string;
  /** What a cold job prints as it downloads or compiles a dependency, and a warm job does not. */
  coldSigns: RegExp[];
  /** What the tool keeps in the home folder without warmfleet. */
  caches: string;
  /** For dockerd: how it is started without warmfleet and with it, and how it is stopped. */
  daemon?: { plain: string; guarded: string; stop: string };
}

const npm = (): Build => ({
  keep: [CacheFolder.NPM],
  options: { online: true, programs: [program('node24')], env: { npm_config_audit: 'false' } },
  repository: 'npm init -y; npm install --package-lock-only typescript@5.9.3 eslint@9.39.1 webpack@5.102.1',
  steps: `npm ci --loglevel=http
    echo "export const commit: number = $RANDOM" > a.ts; node_modules/.bin/tsc --skipLibCheck --lib es2022 a.ts; test -s a.js`,
  coldSigns: [/\.tgz .*\(cache miss\)/],
  caches: '.npm',
});

const go = (): Build => ({
  keep: [CacheFolder.GO],
  options: { online: true, env: { CGO_ENABLED: '0' } },
  repository: `go mod init app; echo 'package main; import (_ "github.com/spf13/cobra"; _ "go.uber.org/zap")' > a.go
    go get github.com/spf13/cobra@v1.8.1 go.uber.org/zap@v1.27.0; go mod tidy`,
  steps: 'echo "package main; func main() { println($RANDOM) }" > main.go; go build -v; ./app',
  coldSigns: [/^go: downloading go.uber.org\/zap/m, /^go.uber.org\/zap$/m],
  caches: 'go .cache/go-build',
});

const cargo = (): Build => ({
  keep: [CacheFolder.CARGO, CacheFolder.at('/cache/target', { variable: 'CARGO_TARGET_DIR' })],
  options: { online: true, programs: [program('cargo')], env: { CARGO_TARGET_DIR: '/home/runner/target' } },
  repository: 'cargo init --name app --vcs none; cargo add regex@1 serde_json@1; cargo generate-lockfile',
  steps: `echo "fn main() { println!(\\"{}\\", serde_json::json!(regex::Regex::new(\\"$RANDOM\\").is_ok())) }" > src/main.rs
    cargo run --locked`,
  coldSigns: [/Downloaded regex v/, /Compiling regex v/],
  caches: '.cargo target',
});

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

const OCI = 'application/vnd.oci.image';

/** An image with this machine's Go, as files that a web server can serve as a registry. Its tag gives the content type. */
const GO_IMAGE = `mkdir -p /registry/v2/golang/{blobs,manifests}; touch /registry/v2/index.html
  echo '.oci:${OCI}.manifest.v1+json' > /registry/httpd.conf; cd /registry/v2/golang
  digest() { echo "sha256:$(sha256sum < $1 | cut -d ' ' -f 1)"; }
  blob() { cp $1 blobs/$(digest $1); echo '{"mediaType":"${OCI}.'$2'","digest":"'$(digest $1)'","size":'$(stat -c %s $1)'}'; }
  (cd "$(go env GOROOT)"; tar -chf /tmp/layer --exclude=src/cmd --exclude=testdata --exclude='*_test.go' \\
    VERSION bin/go src pkg/include pkg/tool/*/{asm,compile,link})
  gzip -1 --keep /tmp/layer
  echo '{"os":"linux","architecture":"'$(go env GOARCH)'","rootfs":{"type":"layers","diff_ids":["'$(digest /tmp/layer)'"]}}' > /tmp/config
  echo '{"schemaVersion":2,"mediaType":"${OCI}.manifest.v1+json","config":'$(blob /tmp/config config.v1+json)',
    "layers":['$(blob /tmp/layer.gz layer.v1.tar+gzip)']}' > manifests/1.oci
  cp manifests/1.oci manifests/$(digest manifests/1.oci)`;

const DOCKERFILE = `FROM 127.0.0.1:5000/golang:1.oci
ENV GOROOT=/ HOME=/root CGO_ENABLED=0
WORKDIR /tmp
WORKDIR /app
RUN ["/bin/go", "build", "-v", "fmt"]
COPY main.go .
RUN ["/bin/go", "build", "main.go"]`;

const DOCKERD = `dockerd --iptables=false --ip6tables=false --bridge=none --feature=time-namespaces=false \\
  --feature=containerd-snapshotter=true`;

const inBackground = (command: string) => `PATH=/docker:$PATH; ${command} >/tmp/dockerd.log 2>&1 & dockerd=$!
  until docker version >/dev/null 2>&1; do kill -0 $dockerd || { cat /tmp/dockerd.log; exit 1; }; sleep 0.1; done`;

// dockerd has a network of its own, where it cannot disturb a Docker that this machine runs.
const docker = (): Build => ({
  keep: [CacheFolder.DOCKER],
  options: { asRoot: true, folders: { '/docker': dockerFolder(), '/registry': ownedFolder() } },
  repository: `echo '${DOCKERFILE}' > Dockerfile; ${GO_IMAGE}`,
  steps: `busybox httpd -p 127.0.0.1:5000 -h /registry -c /registry/httpd.conf
    echo "package main; import \\"fmt\\"; func main() { fmt.Println($RANDOM) }" > main.go
    docker-buildx build --progress=plain --network=none --tag=app .`,
  coldSigns: [/^#\d+ extracting sha256/m, /^#\d+ [\d.]+ fmt$/m],
  caches: 'docker',
  daemon: {
    plain: inBackground(`${DOCKERD} --data-root=$HOME/docker`),
    guarded: inBackground(`sh /warmfleet/scripts/daemon.sh dockerd runner /var/lib/docker ${DOCKERD}`),
    stop: 'kill $dockerd; wait $dockerd',
  },
});

export const BUILDS = { npm, Go: go, Cargo: cargo, Docker: docker };
