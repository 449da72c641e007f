import assert from 'node:assert/strict';
import { chmodSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { Duration } from 'cdk8s';
import { CloudIdentity, ContainerMode, RunnerDeployment, RunnerScaleSet } from '../../constructs';
import { Cluster, keyOf } from '../support/cluster';
import { eventually } from '../support/eventually';
import { podOf } from './arc-pod';
import { build } from './fleets';

const cluster = new Cluster();

/** Starts a fleet's pod with a script in the place of the runner. What the script appends to /out/log is kept. */
async function start(namespace: string, Kind, script: string, props, objects = []) {
  const folder = join(process.env.CLUSTER_DIR, namespace);
  mkdirSync(folder);
  chmodSync(folder, 0o777);
  const onThisNode = {
    image: 'localhost/busybox:1',
    imagePullPolicy: 'Never',
    containerMode: ContainerMode.none(),
    volumes: [{ name: 'out', hostPath: { path: folder } }],
    volumeMounts: [{ name: 'out', mountPath: '/out' }],
  };
  const { own, object } = build(Kind, (tools) => ({ ...onThisNode, ...props(tools) }), namespace);
  const jitConfig = { kind: 'Secret', metadata: { name: 'builder' }, stringData: { jitToken: 'unused' } };
  await cluster.apply([
    { kind: 'Namespace', metadata: { name: namespace } },
    ...[jitConfig, ...objects].map((each) => ({ ...each, metadata: { ...each.metadata, namespace } })),
    ...own.filter(({ kind }) => kind === 'ServiceAccount'),
  ]);
  const pod = podOf(object);
  pod.spec.containers[0].command = ['sh', '-c', `exec >>/out/log 2>&1; ${script}`];
  await eventually(() => cluster.create(pod));
  const log = () => readFileSync(join(folder, 'log'), 'utf8').trim().split('\n');
  await eventually(() => log().includes('ready'), { within: 180_000 });
  return { log, key: keyOf(pod) };
}

/** What a scale set's runner says when its pod is deleted, while a process with the name of a job's runs `job`. */
async function evicted(namespace: string, gracefulStop: Duration, job: string) {
  const script = `trap 'echo SIGTERM; exit' TERM
    sh -c 'printf Runner.Worker >/proc/self/comm; ${job}' &
    while :; do sleep 0.1; done`;
  const { log, key } = await start(namespace, RunnerScaleSet, script, () => ({ gracefulStop }));
  await cluster.delete('Pod', key);
  await eventually(async () => !(await cluster.get('Pod', key)));
  return log();
}

describe('on a real node', { concurrency: true }, () => {
  test("a scale set's runner is stopped only once its job has finished", async () => {
    // The job goes on until well after the preStop hook has started.
    const job = 'echo ready; until grep -qs "qs[x]F" /proc/*/cmdline; do sleep 0.1; done; sleep 2; echo finished';
    assert.deepEqual(await evicted('stop-busy', Duration.hours(1), job), ['ready', 'finished', 'SIGTERM']);
  });

  test('a job that outlasts the graceful stop is signalled, not killed', async () => {
    const job = 'echo ready; sleep 3600; echo finished';
    assert.deepEqual(await evicted('stop-overdue', Duration.seconds(1), job), ['ready', 'SIGTERM']);
  });

  test('an idle runner is stopped without waiting', async () => {
    assert.deepEqual(await evicted('stop-idle', Duration.hours(1), 'echo ready'), ['ready', 'SIGTERM']);
  });

  test("the runner's user finds the private CA, the proxy's login and a token for AWS", async () => {
    const checks = `cat "$NODE_EXTRA_CA_CERTS" /etc/ssl/certs/*.pem; echo "$https_proxy"
      cut -d. -f2 "$AWS_WEB_IDENTITY_TOKEN_FILE"; echo ready`;
    const props = ({ github, configMap, secret }) => ({
      github: github({
        caCertificate: { configMap: configMap('corp-ca'), key: 'root.pem' },
        proxy: { url: 'http://proxy.invalid:3128', credentials: secret('login') },
      }),
      identity: CloudIdentity.aws('arn:aws:iam::111122223333:role/builder'),
      securityContext: { runAsUser: 1001, runAsGroup: 1001, fsGroup: 1001 },
    });
    const { log, key } = await start('runner-access', RunnerDeployment, checks, props, [
      { kind: 'ConfigMap', metadata: { name: 'corp-ca' }, data: { 'root.pem': 'certificate\n' } },
      { kind: 'Secret', metadata: { name: 'login' }, stringData: { username: 'me', password: 'pass' } },
    ]);
    const [forJobs, forDaemons, proxy, token] = log();
    assert.deepEqual([forJobs, forDaemons], ['certificate', 'certificate']);
    assert.equal(proxy, 'http://me:pass@proxy.invalid:3128');
    const { aud, sub } = JSON.parse(Buffer.from(token, 'base64url').toString());
    assert.deepEqual([aud, sub], [['sts.amazonaws.com'], 'system:serviceaccount:runner-access:builder-runner']);
    await cluster.delete('Pod', key);
  });
});
