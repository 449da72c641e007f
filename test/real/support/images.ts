import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { cpSync, createReadStream, existsSync, mkdirSync, readFileSync, renameSync } from 'node:fs';
import { statSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { scratchFolder } from '../../support/processes';
import { atEnd } from './node';

const OCI = 'application/vnd.oci.image';
const blobs = scratchFolder();
const manifests = new Map<string, string>();

function addBlob(mediaType: string, write: (file: string) => unknown) {
  const file = join(blobs, 'new');
  write(file);
  const digest = `sha256:${hash('sha256', readFileSync(file))}`;
  const { size } = statSync(file);
  renameSync(file, join(blobs, digest));
  return { mediaType, digest, size };
}

const addJson = (mediaType: string, value) => addBlob(mediaType, (file) => writeFileSync(file, JSON.stringify(value)));

/** The files of one layer of an image. */
export class Layer {
  readonly root = join(scratchFolder(), 'root');
  private packed;

  constructor() {
    mkdirSync(this.root);
  }

  /** Copies a file or folder of this machine. */
  copy(from: string, to: string) {
    cpSync(from, join(this.root, to), { recursive: true, dereference: true });
    return this;
  }

  write(path: string, content: string, mode = 0o755) {
    mkdirSync(dirname(join(this.root, path)), { recursive: true });
    writeFileSync(join(this.root, path), content, { mode });
    return this;
  }

  /** Runs a script in the layer's folder, to make folders or set owners. */
  run(script: string) {
    execFileSync('sh', ['-ec', script], { cwd: this.root });
    return this;
  }

  /** Copies a program of this machine, with its libraries. */
  copyProgram(from: string, to: string) {
    const libraries = execFileSync('sh', ['-c', 'ldd "$0" 2>/dev/null || true', from], { encoding: 'utf8' });
    for (const library of libraries.match(/\/\S+/g) ?? []) this.copy(library, library);
    return this.copy(from, to);
  }

  /** Copies programs from this machine's PATH into /usr/bin. */
  addPrograms(...names: string[]) {
    for (const name of names) this.copyProgram(onPath(name), `/usr/bin/${name}`);
    return this;
  }

  /** Puts BusyBox's commands in /bin, which comes last on PATH. */
  addBusyBox() {
    this.copy(onPath('busybox'), '/bin/busybox');
    for (const applet of execFileSync('busybox', ['--list'], { encoding: 'utf8' }).trim().split('\n')) {
      if (!existsSync(join(this.root, 'bin', applet))) symlinkSync('busybox', join(this.root, 'bin', applet));
    }
    return this.run('mkdir -p tmp run var && chmod 1777 tmp && ln -s ../run var/run');
  }

  pack() {
    return (this.packed ??= addBlob(`${OCI}.layer.v1.tar`, (file) =>
      execFileSync('tar', ['-C', this.root, '-cf', file, '.']),
    ));
  }
}

const onPath = (name: string) => execFileSync('which', [name], { encoding: 'utf8' }).trim();

/**
 * Lets the node pull an image. `repository` has no registry and no tag, as in `library/docker`, and answers for all of
 * them. `config` is an OCI image's, such as `{ User, Cmd, Env }`.
 */
export function publishImage(repository: string, layers: Layer[], config = {}) {
  const packed = layers.map((layer) => layer.pack());
  const manifest = {
    schemaVersion: 2,
    mediaType: `${OCI}.manifest.v1+json`,
    layers: packed,
    config: addJson(`${OCI}.config.v1+json`, {
      architecture: process.arch === 'x64' ? 'amd64' : process.arch,
      os: 'linux',
      config,
      rootfs: { type: 'layers', diff_ids: packed.map(({ digest }) => digest) },
    }),
  };
  manifests.set(repository, addJson(manifest.mediaType, manifest).digest);
}

/** The node's containerd sends every pull to this port on loopback. Pods reach it at SERVER_ADDRESS. */
export const REGISTRY_PORT = 5000;

/** Each request that the registry has had, as `METHOD PATH`. */
export const requests: string[] = [];

const registry = createServer((request, response) => {
  requests.push(`${request.method} ${request.url}`);
  const [, repository, kind, reference = ''] = /^\/v2\/(.+)\/(manifests|blobs)\/([\w.:-]+)/.exec(request.url) ?? [];
  if (!repository) return void response.end();
  const digest = reference.startsWith('sha256:') ? reference : manifests.get(repository);
  if (!digest || !existsSync(join(blobs, digest))) return void response.writeHead(404).end();
  response.writeHead(200, {
    'content-length': statSync(join(blobs, digest)).size,
    'content-type': kind === 'manifests' ? `${OCI}.manifest.v1+json` : 'application/octet-stream',
    'docker-content-digest': digest,
  });
  if (request.method === 'HEAD') response.end();
  else createReadStream(join(blobs, digest)).pipe(response);
}).listen(REGISTRY_PORT);
atEnd(() => registry.close().closeAllConnections());
