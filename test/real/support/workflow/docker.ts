// The repositories whose jobs need dockerd. It has a network of its own, where services.ts stands in for Docker Hub.
import { cpSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { program } from '../programs';
import { ownedFolder } from '../sandbox';
import type { Project } from './repository';

const REGISTRY = '127.0.0.1:5000';

const DOCKERD = `dockerd --iptables=false --ip6tables=false --bridge=none --feature=time-namespaces=false \\
  --feature=containerd-snapshotter=true --registry-mirror=http://${REGISTRY}`;

const inBackground = (command: string) => `PATH=/usr/local/sbin:/docker:$PATH
  mkdir -p ~/.docker/cli-plugins; ln -sf /docker/docker-buildx ~/.docker/cli-plugins
  ${command} >/tmp/dockerd.log 2>&1 & dockerd=$!
  until docker version >/dev/null 2>&1; do kill -0 $dockerd || { cat /tmp/dockerd.log; exit 1; }; sleep 0.1; done`;

export const DAEMON = {
  plain: inBackground(`${DOCKERD} --data-root=$HOME/docker`),
  guarded: inBackground(`sh /warmfleet/scripts/daemon.sh dockerd runner /var/lib/docker ${DOCKERD}`),
  stop: 'kill $dockerd; wait $dockerd',
};

/** Docker's programs under the names by which they look for each other. */
export function dockerFolder(...more: ('buildkitd' | 'buildctl')[]) {
  const folder = ownedFolder();
  const names = { containerd: 'docker-containerd', 'containerd-shim-runc-v2': 'docker-containerd-shim' } as const;
  const own = ['docker', 'dockerd', 'docker-proxy', 'docker-buildx', ...more] as const;
  for (const [name, from] of [...Object.entries(names), ...own.map((name) => [name, name] as const)]) {
    cpSync(program(from), join(folder, name), { dereference: true });
  }
  cpSync(program('docker-init'), join(folder, 'docker-init'), { dereference: true });
  return folder;
}

const OCI = 'application/vnd.oci.image';

/** Publishes an image whose one layer the script fills. */
const image = (name: string, config: object, script: string) => `(mkdir -p /github/registry; cd $(mktemp -d); mkdir root
  (cd root; mkdir -m 1777 tmp; ${script}; tar --owner=0 --group=0 -cf ../layer .); gzip -1 --keep layer
  digest() { echo "sha256:$(sha256sum < $1 | cut -d ' ' -f 1)"; }
  blob() { cp $1 /github/registry/$(digest $1); echo '{"mediaType":"${OCI}.'$2'","digest":"'$(digest $1)'","size":'$(stat -c %s $1)'}'; }
  echo '{"os":"linux","architecture":"'$(go env GOARCH)'","config":${JSON.stringify(config)},
    "rootfs":{"type":"layers","diff_ids":["'$(digest layer)'"]}}' > config
  echo '{"schemaVersion":2,"mediaType":"${OCI}.manifest.v1+json","config":'$(blob config config.v1+json)',
    "layers":['$(blob layer.gz layer.v1.tar+gzip)']}' > manifest
  cp manifest /github/registry/$(digest manifest); cp manifest /github/registry/${name})`;

const BUILDKIT = image(
  'buildkit:buildx-stable-1',
  { Entrypoint: ['buildkitd'], Env: ['PATH=/bin'] },
  `mkdir bin etc; cp /docker/build{kitd,ctl} $(which runc) bin; cp --parents -L $(ldd bin/runc | grep -o '/[^ ]*') .`,
);

const GOLANG = image(
  'golang:1',
  { Env: ['PATH=/bin', 'GOROOT=/', 'HOME=/root', 'CGO_ENABLED=0'] },
  `(cd "$(go env GOROOT)"; tar -ch --exclude=src/cmd --exclude=testdata --exclude='*_test.go' \\
    VERSION bin/go src pkg/include pkg/tool/*/{asm,compile,link}) | tar -x`,
);

const DOCKERFILE = `FROM ${REGISTRY}/golang:1 AS build
WORKDIR /app
RUN ["go", "build", "-v", "fmt"]
COPY main.go .
RUN ["go", "build", "main.go"]
FROM scratch
COPY --from=build /app/main /main`;

export const docker = (): Project => ({
  workflow: 'docker.yaml',
  options: { online: false, folders: { '/docker': dockerFolder('buildkitd', 'buildctl') } },
  daemon: DAEMON,
  files: `${BUILDKIT}; ${GOLANG}; echo '${DOCKERFILE}' > Dockerfile; echo 'package main; func main() {}' > main.go`,
  change: 'echo "package main; import \\"fmt\\"; func main() { fmt.Println($RANDOM) }" > main.go',
});

/** Its images hold only links into /usr, which container.ts mounts from this machine. */
export function container(): Project {
  const Env = [`PATH=${dirname(realpathSync(program('node24')))}:/usr/bin`];
  const links = 'ln -s usr/{bin,lib,lib64} .';
  return {
    workflow: 'container.yaml',
    options: { online: false, folders: { '/docker': dockerFolder() } },
    daemon: DAEMON,
    files: `${image('node:24', { Env }, links)}; ${image('postgres:17', { Env, Cmd: ['sleep', '600'] }, links)}
      (cd /tmp; mkdir package; echo '{"name":"a","version":"1.0.0"}' > package/package.json; tar -czf /github/download package)
      echo 'audit=false\nfund=false\nupdate-notifier=false' > .npmrc; npm init -y
      npm pkg set dependencies.a=1.0.0 scripts.test='test -s node_modules/a/package.json'
      integrity=sha512-$(openssl dgst -sha512 -binary /github/download | base64 -w 0)
      echo '{"lockfileVersion":3,"packages":{"":{"dependencies":{"a":"1.0.0"}},"node_modules/a":{"version":"1.0.0",
        "resolved":"http://${REGISTRY}/download/a.tgz","integrity":"'$integrity'"}}}' > package-lock.json`,
    change: 'echo $RANDOM > commit',
  };
}
