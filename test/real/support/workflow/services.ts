// What actions ask of GitHub, on loopback: version 2 of the cache service, and Git. It counts the bytes that move.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer, type IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';

type Reply = { status?: number; headers?: object; body?: Buffer | string };

/** @param folder has the repository `origin.git`, the cache's `entries`, and a `download` for any tool that asks */
export async function startServices(folder: string) {
  const bytes = { restored: 0, saved: 0, git: 0, downloaded: 0, pulled: 0 };
  const entries = join(folder, 'entries');
  fs.mkdirSync(entries, { recursive: true });
  const index = join(entries, 'index.json');
  const known = fs.existsSync(index) ? JSON.parse(fs.readFileSync(index, 'utf8')) : [];
  const blocks = new Map<string, Buffer>();
  const blobOf = ({ key, version }) =>
    `${url}/blob/cache/${createHash('sha1').update(`${key} ${version}`).digest('hex')}`;

  function call(method: string, { key, version, restore_keys: prefixes = [] }) {
    const alike = known.filter((entry) => entry.version === version);
    const exact = alike.find((entry) => entry.key === key);
    if (method === 'CreateCacheEntry') return { ok: !exact, signed_upload_url: blobOf({ key, version }) };
    if (method === 'FinalizeCacheEntryUpload') {
      known.unshift({ key, version });
      fs.writeFileSync(index, JSON.stringify(known));
      return { ok: true, entry_id: String(known.length) };
    }
    const [found = exact] = exact
      ? []
      : [key, ...prefixes].flatMap((prefix) => alike.filter((entry) => entry.key.startsWith(prefix)));
    return found ? { ok: true, matched_key: found.key, signed_download_url: blobOf(found) } : { ok: false };
  }

  /** As Azure's block blobs are written. */
  function upload(file: string, query: URLSearchParams, body: Buffer): Reply {
    if (query.get('comp') === 'blocklist') {
      const ids = String(body).match(/(?<=<Latest>)[^<]+/g);
      fs.writeFileSync(file, Buffer.concat(ids.map((id) => blocks.get(id))));
    } else {
      bytes.saved += body.length;
      if (query.has('blockid')) blocks.set(query.get('blockid'), body);
      else fs.writeFileSync(file, body);
    }
    return { status: 201, headers: { 'x-ms-request-id': '1' } };
  }

  function git({ method, headers }: IncomingMessage, body: Buffer): Reply {
    const isFirst = method === 'GET';
    const args = [
      'upload-pack',
      '--stateless-rpc',
      ...(isFirst ? ['--advertise-refs'] : []),
      join(folder, 'origin.git'),
    ];
    const { stdout } = spawnSync('git', args, {
      input: headers['content-encoding'] === 'gzip' ? gunzipSync(body) : body,
      env: { PATH: process.env.PATH, GIT_PROTOCOL: 'version=2' },
      maxBuffer: 1 << 30,
    });
    bytes.git += stdout.length;
    return {
      headers: { 'content-type': `application/x-git-upload-pack-${isFirst ? 'advertisement' : 'result'}` },
      body: stdout,
    };
  }

  function send(kind: 'restored' | 'downloaded', file: string): Reply {
    const body = fs.readFileSync(file);
    bytes[kind] += body.length;
    return { body };
  }

  /** Each blob and manifest is a file in `registry`, by its digest or as `NAME:TAG`. */
  function pull({ method }: IncomingMessage, pathname: string): Reply {
    const [name, kind, reference] = pathname.split('/').slice(-3);
    const file = join(folder, 'registry', reference.includes(':') ? reference : `${name}:${reference}`);
    if (!fs.existsSync(file)) return { status: pathname === '/v2/' ? 200 : 404 };
    const body = fs.readFileSync(file);
    if (method === 'GET') bytes.pulled += body.length;
    return {
      body,
      headers: kind === 'manifests' ? { 'content-type': 'application/vnd.oci.image.manifest.v1+json' } : {},
    };
  }

  function answer(request: IncomingMessage, body: Buffer): Reply {
    const { pathname, searchParams } = new URL(request.url, url);
    const last = pathname.split('/').at(-1);
    if (pathname.includes('CacheService/')) {
      return {
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify(call(last, JSON.parse(String(body)))),
      };
    }
    if (pathname.startsWith('/blob/')) {
      return request.method === 'PUT'
        ? upload(join(entries, last), searchParams, body)
        : send('restored', join(entries, last));
    }
    if (pathname.startsWith('/v2/')) return pull(request, pathname);
    if (pathname.startsWith('/download/')) return send('downloaded', join(folder, 'download'));
    return ['refs', 'git-upload-pack'].includes(last) ? git(request, body) : { status: 404 };
  }

  const server = createServer((request, response) => {
    void buffer(request).then((sent) => {
      const { status = 200, headers, body = '' } = answer(request, sent);
      response.writeHead(status, { ...headers, 'content-length': Buffer.byteLength(body) }).end(body);
    });
  });
  // A job with a registry has a network of its own.
  await once(server.listen(fs.existsSync(join(folder, 'registry')) ? 5000 : 0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address()['port']}`;
  return { url, bytes };
}
