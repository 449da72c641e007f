import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../../support/eventually';
import { Layer, publishImage } from './images';
import { cluster } from './node';
import { program, source } from './programs';

/** BusyBox. A step must name its `command`, or Tekton asks the registry for it. */
export const STEP_IMAGE = 'docker.io/library/busybox';

const kubectl = (...args: string[]) => cluster.kubectl(['--namespace=tekton-pipelines', ...args]);

/** Installs Tekton's controller and webhook from its own manifests, as pods. */
export async function startRealTekton() {
  for (const name of ['controller', 'webhook', 'entrypoint', 'nop'] as const) {
    const layer = new Layer().copy(program(`tekton-${name}`), `/ko-app/${name}`);
    publishImage(`tektoncd/${name}`, [layer], { Entrypoint: [`/ko-app/${name}`] });
  }
  publishImage('library/busybox', [new Layer().addBusyBox()], { Env: ['PATH=/bin'] });

  const folder = source('pipeline', 'config');
  const manifests = readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.yaml') && !/^(resolvers|events|webhook-hpa)/.test(file))
    .sort()
    .map((file) => readFileSync(join(folder, file), 'utf8'))
    .join('\n---\n')
    .replaceAll('ko://github.com/tektoncd/pipeline/cmd', 'ghcr.io/tektoncd')
    .replace(/cgr\.dev\/chainguard\/busybox@[\w:]+/, STEP_IMAGE);
  await cluster.kubectl(['apply', '--server-side', '--filename=-'], manifests);
  await kubectl('wait', '--for=condition=Available', 'deployments', '--all', '--timeout=5m');

  // Its webhooks get their rules from the running pod.
  const probe = { kind: 'PipelineRun', metadata: { name: 'probe', namespace: 'default' }, spec: { status: 'Probe' } };
  await eventually(() =>
    cluster.create(probe, { dryRun: true }).then(
      () => false,
      ({ code }) => code === 400,
    ),
  );

  return {
    /** Stops or starts Tekton's controller. Its webhook goes on. */
    async scale(replicas: 0 | 1) {
      await kubectl('scale', 'deployment/tekton-pipelines-controller', `--replicas=${replicas}`);
      const query = { labelSelector: 'app=tekton-pipelines-controller' };
      await eventually(async () => (await cluster.list('Pod', 'tekton-pipelines', query)).length === replicas);
    },
  };
}
