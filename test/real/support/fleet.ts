import { App, Chart, Size } from 'cdk8s';
import { Secret } from 'cdk8s-plus-27';
import { ArcController, CachePool, DiskType, GitHub, RunnerScaleSet, WarmfleetController } from '../../../constructs';
import { ContainerMode, RunnerDeployment, RunnerSet, Scaling } from '../../../constructs';
import { keyOf } from '../../support/cluster';
import { installController, startController } from '../../support/controller';
import { eventually } from '../../support/eventually';
import { arcVersion } from './arc';
import { HOSTPATH_DRIVER } from './csi';
import { atEnd, cluster } from './node';

const KINDS = { RunnerSet, RunnerDeployment, RunnerScaleSet };

/** Runs the built controller as a process on the node, under its generated ServiceAccount. */
export async function startWarmfleet(props = {}) {
  await installController(cluster, props);
  const controller = await startController(cluster);
  atEnd(() => controller.kill());
  return controller;
}

/** A chart in a namespace of its own. */
export const chartFor = (namespace: string, app = new App()) => new Chart(app, namespace, { namespace });

/** A pool on the hostpath driver. Its name is `<namespace>-builds`. */
export function addPool(chart: Chart, props = {}) {
  const disk = DiskType.custom({ provisioner: HOSTPATH_DRIVER });
  const controller = WarmfleetController.existing();
  return new CachePool(chart, 'builds', { controller, disk, size: Size.gibibytes(1), ...props });
}

/** Up to `slots` runners without Docker. They have the namespace's name, which is the label to queue their jobs on. */
export function addFleet(chart: Chart, kind: keyof typeof KINDS, { slots = 1, ...props } = {}) {
  const github = GitHub.organization('example-org', { credentials: Secret.fromSecretName(chart, 'secret', 'github') });
  const own =
    kind === 'RunnerScaleSet'
      ? { arc: new ArcController({ version: arcVersion() }), scaling: Scaling.onAssignedJobs({ min: 0, max: slots }) }
      : { scaling: Scaling.fixed(slots) };
  return new KINDS[kind](chart, chart.namespace, { github, containerMode: ContainerMode.none(), ...own, ...props });
}

/** Applies a chart, after its namespace and the Secret `github`. Resolves to a function that removes its runners. */
export async function deploy(chart: Chart, objects = chart.toJson()) {
  const { namespace } = chart;
  await cluster.apply([
    { kind: 'Namespace', metadata: { name: namespace } },
    { kind: 'Secret', metadata: { name: 'github', namespace }, stringData: { github_token: 'mock' } },
    ...objects,
  ]);
  return async () => {
    const fleets = objects.filter(({ apiVersion }) => apiVersion.startsWith('actions.'));
    for (const fleet of fleets) await cluster.delete(fleet.kind, keyOf(fleet));
    await eventually(async () => (await cluster.list('Pod', namespace)).length === 0, { within: 300_000, every: 500 });
  };
}
