import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { parse } from 'yaml';
import { eventually } from '../../support/eventually';
import { startGitHub } from './github';
import { Layer, publishImage } from './images';
import { cluster, inClusterDir, SERVER_ADDRESS } from './node';
import { program, source } from './programs';
import { publishRunnerImages } from './runner-images';

/** The path of one of ARC's charts, such as `gha-runner-scale-set`. */
export const arcChart = (name: string) => source('actions-runner-controller', 'charts', name);

/** The version to give ArcController. */
export const arcVersion = () =>
  parse(readFileSync(`${arcChart('gha-runner-scale-set-controller')}/Chart.yaml`, 'utf8')).version;

/** Runs Helm against the cluster, and resolves to its standard output. */
export async function helm(...args: string[]) {
  const env = { ...process.env, HELM_CACHE_HOME: inClusterDir('helm'), KUBECACHEDIR: inClusterDir('kube-cache') };
  return (await promisify(execFile)('helm', args, { env, maxBuffer: 1 << 28 })).stdout;
}

const install = (release: string, chart: string, namespace: string, values: string[] = []) =>
  helm(
    'install',
    release,
    arcChart(chart),
    `--namespace=${namespace}`,
    '--create-namespace',
    '--wait',
    ...values.map((value) => `--set=${value}`),
  );

/**
 * Installs ARC's controllers from their charts, beside a mock GitHub and stand-ins for the runner images, and resolves
 * to that GitHub. `images` are the options of `publishRunnerImages`.
 */
export async function startArc({ legacy = true, scaleSets = true, ...images } = {}) {
  const github = startGitHub();
  const layer = new Layer()
    .copy(program('arc-manager'), '/manager')
    .copy(program('ghalistener'), '/ghalistener')
    .write('/etc/ssl/certs/ca-certificates.crt', github.certificate, 0o644);
  publishImage('summerwind/actions-runner-controller', [layer], { User: '65532' });
  publishImage('actions/gha-runner-scale-set-controller', [layer], { User: '65532' });
  publishRunnerImages(images);
  await Promise.all([
    legacy && installLegacy(github.certificate),
    scaleSets && install('arc', 'gha-runner-scale-set-controller', 'arc-systems'),
  ]);
  return github;
}

async function installLegacy(certificate: string) {
  const name = 'actions-runner-controller';
  await install(name, name, 'actions-runner-system', [
    'certManagerEnabled=false',
    'metrics.proxy.enabled=false',
    'authSecret.create=true',
    'authSecret.github_token=mock',
    // How often an autoscaler looks at GitHub's queue.
    'syncPeriod=10s',
  ]);
  const clientConfig = {
    service: null,
    url: `https://${SERVER_ADDRESS}/mutate-runner-set-pod`,
    caBundle: Buffer.from(certificate).toString('base64'),
  };
  const patch = { webhooks: [{ name: 'mutate-runner-pod.webhook.actions.summerwind.dev', clientConfig }] };
  const configuration = `mutatingwebhookconfiguration/${name}-mutating-webhook-configuration`;
  await cluster.kubectl(['patch', configuration, `--patch=${JSON.stringify(patch)}`]);
  // The pod is ready before its webhooks answer.
  const spec = { template: { spec: { organization: 'example-org' } } };
  const probe = { kind: 'RunnerDeployment', metadata: { name: 'probe', namespace: 'default' }, spec };
  await eventually(() => cluster.create(probe, { dryRun: true }), { every: 500 });
}
