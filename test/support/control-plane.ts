import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { cpSync, existsSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Cluster } from './cluster';
import { eventually } from './eventually';
import { reservePorts } from './ports';
import { end, launch, scratchFolder } from './processes';

export function writeKubeconfig(file: string, server: string, caFile: string, token: string) {
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'test', cluster: { server, 'certificate-authority': caFile } }],
    users: [{ name: 'test', user: { token } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    'current-context': 'test',
  };
  writeFileSync(file, JSON.stringify(config));
  return file;
}

export interface ControlPlaneOptions {
  apiServerFlags?: string[];
  /** With no scheduler, and no controller but the one for service accounts, it is lighter but only stores objects. */
  apiOnly?: boolean;
}

/** etcd, the API server, the controller manager and the scheduler, on loopback. Pods are scheduled and never start. */
export async function startControlPlane({ apiServerFlags = [], apiOnly = false }: ControlPlaneOptions = {}) {
  const folder = scratchFolder();
  const file = (name: string) => join(folder, name);
  const [port, etcdPort, peerPort] = await reservePorts();
  const [server, etcd, peer] = [
    `https://127.0.0.1:${port}`,
    `http://127.0.0.1:${etcdPort}`,
    `http://127.0.0.1:${peerPort}`,
  ];
  const token = randomUUID();
  const caFile = file('certs/apiserver.crt');
  const kubeconfig = writeKubeconfig(file('kubeconfig'), server, caFile, token);
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  writeFileSync(file('sa.key'), privateKey.export({ type: 'sec1', format: 'pem' }));
  writeFileSync(file('tokens.csv'), `${token},admin,1,system:masters\n`);
  const rules = [{ level: 'Metadata', userGroups: ['system:serviceaccounts'] }];
  writeFileSync(
    file('audit.json'),
    JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', omitStages: ['RequestReceived'], rules }),
  );

  const running = new Map();
  function start(program: string, flags: Record<string, string | number>, more: string[] = []) {
    const log = openSync(file(`${program}.log`), 'a');
    const args = [...Object.entries(flags).map(([name, value]) => `--${name}=${value}`), ...more];
    running.set(program, launch(program, args, { stdio: ['ignore', log, log] }));
  }
  const until = (check) =>
    eventually(check, { within: 180_000, every: 200 }).catch((cause) => {
      const logs = [...running.keys()].map((program) => readFileSync(file(`${program}.log`), 'utf8').slice(-1500));
      throw new Error(`The control plane did not start:\n${logs.join('\n')}`, { cause });
    });
  const startApiServer = () =>
    start(
      'kube-apiserver',
      {
        'etcd-servers': etcd,
        'cert-dir': file('certs'),
        'bind-address': '127.0.0.1',
        'advertise-address': '127.0.0.1',
        'secure-port': port,
        'endpoint-reconciler-type': 'none',
        'service-cluster-ip-range': '127.0.16.0/24',
        'token-auth-file': file('tokens.csv'),
        'authorization-mode': 'RBAC',
        'service-account-key-file': file('sa.key'),
        'service-account-signing-key-file': file('sa.key'),
        'service-account-issuer': server,
        'allow-privileged': 'true',
        'audit-policy-file': file('audit.json'),
        'audit-log-path': file('audit.log'),
        // WatchList needs a newer etcd than conda-forge has.
        'feature-gates': 'WatchList=false',
      },
      apiServerFlags,
    );

  const startEtcd = () =>
    start('etcd', {
      'data-dir': file('etcd'),
      'listen-client-urls': etcd,
      'advertise-client-urls': etcd,
      'listen-peer-urls': peer,
      'initial-advertise-peer-urls': peer,
      'initial-cluster': `default=${peer}`,
      'unsafe-no-fsync': 'true',
    });
  startEtcd();
  startApiServer();
  // The key is written after the certificate.
  await until(() => existsSync(file('certs/apiserver.key')));
  const cluster = new Cluster(kubeconfig);
  await until(() => cluster.request('GET', '/readyz'));

  const client = { kubeconfig, 'secure-port': 0, 'leader-elect': 'false', 'kube-api-qps': 500, 'kube-api-burst': 1000 };
  start('kube-controller-manager', {
    ...client,
    // Test nodes have no kubelet, so the node lifecycle controller would taint them.
    controllers: apiOnly ? 'serviceaccount' : '*,-nodelifecycle',
    'service-account-private-key-file': file('sa.key'),
    'root-ca-file': caFile,
  });
  if (!apiOnly) start('kube-scheduler', client);
  await until(() => cluster.request('GET', '/api/v1/namespaces/default/serviceaccounts/default'));

  return Object.assign(cluster, {
    folder,
    etcd,
    stopApiServer: () => end(running.get('kube-apiserver')),
    async startApiServer() {
      startApiServer();
      await until(() => cluster.request('GET', '/readyz'));
    },
    /** Resolves to a function that puts etcd back to this moment, as a restore from a backup does. */
    async backUp() {
      const whileStopped = async (from: string, to: string) => {
        await end(running.get('kube-apiserver'));
        await end(running.get('etcd'), 'SIGTERM');
        rmSync(file(to), { recursive: true, force: true });
        cpSync(file(from), file(to), { recursive: true });
        startEtcd();
        startApiServer();
        await until(() => cluster.request('GET', '/readyz'));
      };
      await whileStopped('etcd', 'backup');
      return () => whileStopped('backup', 'etcd');
    },
    /** Every request that a service account has made, as the API server logged it. */
    audit: () =>
      readFileSync(file('audit.log'), 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
    async stop() {
      await Promise.all([...running.values()].map((child) => end(child)));
      cluster.agent.destroy();
    },
  });
}

export type ControlPlane = Awaited<ReturnType<typeof startControlPlane>>;
