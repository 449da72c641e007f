import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { App } from 'cdk8s';
import { parse } from 'yaml';
import { HEALTH_PATCH } from '../../gitops/health';
import { eventually } from '../../support/eventually';
import { cluster, inClusterDir, startOnNode } from './node';
import { program, source } from './programs';

const run = promisify(execFile);
const APPLICATIONS = '/apis/argoproj.io/v1alpha1/namespaces/argocd/applications';

/** Runs Argo CD's repo server and application controller on the node, with our health checks, and an empty repository. */
export async function startArgoCd() {
  const folder = inClusterDir('argo-cd');
  const repository = join(folder, 'repository');
  mkdirSync(repository, { recursive: true });
  const git = async (...args: string[]) =>
    (await run('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], { cwd: repository }))
      .stdout;
  await git('init', '--quiet');

  const crd = (name: string) => parse(readFileSync(source('argo-cd', `manifests/crds/${name}-crd.yaml`), 'utf8'));
  await cluster.apply(['application', 'appproject', 'applicationset'].map(crd));
  const metadata = (name: string) => ({ name, namespace: 'argocd', labels: { 'app.kubernetes.io/part-of': 'argocd' } });
  const anything = {
    sourceRepos: ['*'],
    destinations: [{ server: '*', namespace: '*' }],
    clusterResourceWhitelist: [{ group: '*', kind: '*' }],
  };
  await cluster.apply([
    { kind: 'Namespace', metadata: { name: 'argocd' } },
    { kind: 'ConfigMap', metadata: metadata('argocd-cm') },
    { kind: 'Secret', metadata: metadata('argocd-secret'), stringData: { 'server.secretkey': 'test' } },
    { apiVersion: 'argoproj.io/v1alpha1', kind: 'AppProject', metadata: metadata('default'), spec: anything },
  ]);
  await cluster.kubectl([
    '-n',
    'argocd',
    'patch',
    'configmap',
    'argocd-cm',
    '--type=merge',
    '--patch-file',
    HEALTH_PATCH,
  ]);

  const kubeconfig = join(folder, 'kubeconfig');
  writeFileSync(kubeconfig, readFileSync(cluster.kubeconfig));
  await run('kubectl', [`--kubeconfig=${kubeconfig}`, 'config', 'set-context', '--current', '--namespace=argocd']);
  const env = {
    PATH: `${source('argo-cd', 'hack')}:${process.env.PATH}`,
    HOME: folder,
    TMPDIR: folder,
    KUBECONFIG: kubeconfig,
    ARGOCD_FAKE_IN_CLUSTER: 'true',
    ARGOCD_GPG_ENABLED: 'false',
    ARGOCD_PLUGINSOCKFILEPATH: folder,
    // Not UTC, so that the health check shows that it does not depend on the zone.
    TZ: 'Asia/Tokyo',
  };
  // One program, which goes by the name that it is called with.
  function start(name: string, ...args: string[]) {
    symlinkSync(program('argocd'), join(folder, name));
    startOnNode(join(folder, name), ['--redis=127.0.0.1:6379', ...args], env);
  }
  startOnNode('redis-server', ['--bind', '127.0.0.1', '--save', '']);
  start('argocd-repo-server');
  start('argocd-application-controller', '--repo-server=127.0.0.1:8081', '--persist-resource-health');

  const application = (name: string) => cluster.request('GET', `${APPLICATIONS}/${name}`);
  const refresh = (name: string) =>
    cluster.kubectl([
      '-n',
      'argocd',
      'annotate',
      '--overwrite',
      'application',
      name,
      'argocd.argoproj.io/refresh=hard',
    ]);
  return {
    repoUrl: `file://${repository}`,
    manifests: join(repository, 'manifests'),
    application,
    refresh,
    /** Synthesizes into `manifests/`, and resolves to the commit. */
    async commit(build: (app: App) => void) {
      const outdir = join(repository, 'manifests');
      rmSync(outdir, { recursive: true, force: true });
      const app = new App({ outdir });
      build(app);
      app.synth();
      await git('add', '--all');
      await git('commit', '--quiet', '--allow-empty', `--message=${readdirSync(outdir).join()}`);
      return (await git('rev-parse', 'HEAD')).trim();
    },
    /** Resolves to the Application's status once a sync of this commit has succeeded, and `check` passes. */
    synced(name: string, revision: string, check = (_status) => {}) {
      return eventually(
        async () => {
          const { status = {} } = await application(name);
          // More than once, since a refresh that is under way takes the request away.
          if (status.sync?.revision !== revision) await refresh(name);
          const { phase, message, syncResult } = status.operationState ?? {};
          if (phase !== 'Succeeded' || syncResult.revision !== revision) {
            throw new Error(`${phase}: ${message} ${JSON.stringify([status.sync, status.conditions])}`);
          }
          check(status);
          return status;
        },
        { within: 300_000, every: 1000 },
      );
    },
  };
}
