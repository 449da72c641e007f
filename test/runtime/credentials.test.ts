import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { after, test } from 'node:test';
import { fromKubeconfig } from '../../controller/credentials/kubeconfig';
import { fromServiceAccount } from '../../controller/credentials/service-account';
import { Connection } from '../../controller/kube/connection';
import { scratchFolder } from '../support/processes';

const API_VERSION = 'client.authentication.k8s.io/v1';

/** Answers with the request's Authorization header, and refuses the one that the path names. */
const server = createServer(({ url, headers: { authorization } }, response) =>
  response.writeHead(url === `/refuse/${authorization?.split(' ')[1]}` ? 401 : 200).end(authorization),
).listen(0, '127.0.0.1');
after(() => server.close().closeAllConnections());

async function kubeconfigFor(user: object) {
  if (!server.listening) await once(server, 'listening');
  const cluster = { server: `http://127.0.0.1:${server.address().port}`, 'insecure-skip-tls-verify': true };
  const yaml = JSON.stringify({
    clusters: [{ name: 'a', cluster }],
    users: [{ name: 'a', user }],
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    'current-context': 'a',
  });
  const source = fromKubeconfig(() => {
    const config = new KubeConfig();
    config.loadFromString(yaml);
    return config;
  });
  const connection = new Connection(source);
  const get = async (path = '/') => text(await connection.send({ method: 'GET', path, headers: {}, deadline: 60_000 }));
  return { yaml, source, get, cluster };
}

/** A plugin whose nth token is `token-n`. */
function plugin(status = {}, more = {}) {
  const calls = join(scratchFolder(), 'calls');
  const script = `fs.appendFileSync(process.env.CALLS, process.env.KUBERNETES_EXEC_INFO + '\\n');
    const token = 'token-' + fs.readFileSync(process.env.CALLS, 'utf8').trim().split('\\n').length;
    console.log(JSON.stringify({ status: { token, ...${JSON.stringify(status)} } }))`;
  const env = [{ name: 'CALLS', value: calls }];
  return {
    exec: { apiVersion: API_VERSION, command: process.execPath, args: ['-e', script], env, ...more },
    calls: () =>
      readFileSync(calls, 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
  };
}

test('an exec plugin runs once for many requests and reloads, and again when its token is refused', async () => {
  const { exec, calls } = plugin();
  const { get, source } = await kubeconfigFor({ exec });
  assert.deepEqual(await Promise.all([get(), get(), get()]), Array(3).fill('Bearer token-1'));
  await source.load();
  assert.deepEqual(calls(), [{ kind: 'ExecCredential', apiVersion: API_VERSION, spec: { interactive: false } }]);

  await Promise.all([1, 2, 3].map(() => assert.rejects(get('/refuse/token-1'), { code: 401 })));
  assert.deepEqual([await get(), await get()], Array(2).fill('Bearer token-2'));
});

test('a token is used until its expirationTimestamp, and no longer', async (t) => {
  t.mock.timers.enable({ apis: ['Date'], now: Date.parse('2030-01-01T00:00:00Z') });
  const { get } = await kubeconfigFor({ exec: plugin({ expirationTimestamp: '2030-01-01T00:00:05Z' }).exec });
  await get();
  t.mock.timers.tick(4999);
  assert.equal(await get(), 'Bearer token-1');
  t.mock.timers.tick(1);
  assert.equal(await get(), 'Bearer token-2');
});

test('a plugin is told of the cluster if it asks, and may answer with a certificate', async () => {
  const status = { token: '', clientCertificateData: 'CERT', clientKeyData: 'KEY' };
  const { exec, calls } = plugin(status, { provideClusterInfo: true });
  const { source, cluster } = await kubeconfigFor({ exec });
  const { options } = await source.load();
  assert.deepEqual([options.cert, options.key, options.headers], [Buffer.from('CERT'), Buffer.from('KEY'), {}]);
  assert.deepEqual(calls()[0].spec.cluster, cluster);
});

test("a plugin's failure is reported in its words, and its output is never quoted", async () => {
  const loadWith = async (script: string) =>
    (await kubeconfigFor({ exec: { command: process.execPath, args: ['-e', script] } })).source.load();
  await assert.rejects(loadWith('console.error("Log in " + "first"); process.exit(1)'), /Log in first/);
  await assert.rejects(
    loadWith('console.log("secret")'),
    /node did not print an ExecCredential with a token or a certificate$/,
  );
});

test('tokens, token files and passwords need no plugin', async () => {
  const tokenFile = join(scratchFolder(), 'token');
  writeFileSync(tokenFile, 'from-file');
  for (const [user, header] of [
    [{ token: 'plain' }, 'Bearer plain'],
    [{ 'auth-provider': { name: 'tokenFile', config: { tokenFile } } }, 'Bearer from-file'],
    [{ username: 'a', password: 'b' }, 'Basic YTpi'],
  ]) {
    assert.equal(await (await kubeconfigFor(user)).get(), header);
  }
});

test("in a pod, the ServiceAccount's token is read anew for each load, and a kubeconfig is refused", async () => {
  const folder = scratchFolder();
  const env = { KUBERNETES_SERVICE_HOST: '::1', KUBERNETES_SERVICE_PORT: '6443' };
  const source = fromServiceAccount(env, folder);
  writeFileSync(join(folder, 'ca.crt'), 'CA');
  for (const token of ['old', 'new']) {
    writeFileSync(join(folder, 'token'), `${token}\n`);
    const options = { ca: Buffer.from('CA'), headers: { authorization: `Bearer ${token}` } };
    assert.deepEqual(await source.load(), { server: 'https://[::1]:6443', options });
  }
  assert.throws(() => fromServiceAccount({ ...env, KUBECONFIG: 'other' }, folder).server(), /KUBECONFIG is set/);
});

test("Node's own warnings are logged as JSON", async () => {
  const kubeconfig = join(scratchFolder(), 'kubeconfig');
  writeFileSync(kubeconfig, (await kubeconfigFor({ token: 'plain' })).yaml);
  // With this flag Node 20 warns of what the libraries use, as Node 24 does without it.
  const args = ['--pending-deprecation', require.resolve('#controller'), '--listen=127.0.0.1:0', '--log-level=debug'];
  const child = spawn(process.execPath, args, { env: { KUBECONFIG: kubeconfig } });
  const stderr = text(child.stderr);
  const lines = [];
  for await (const line of createInterface(child.stdout)) {
    lines.push(line);
    if (line.includes('"starting"')) child.kill('SIGKILL');
  }
  assert.equal(await stderr, '');
  assert.ok(lines.map((line) => JSON.parse(line)).some(({ name }) => name === 'DeprecationWarning'));
});
