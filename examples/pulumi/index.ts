// A whole CI cluster from Pulumi: ARC from its Helm chart, warmfleet, and a scale set with warm caches.
import * as kubernetes from '@pulumi/kubernetes';
import * as pulumi from '@pulumi/pulumi';
import { Chart, Size } from 'cdk8s';
import { Secret } from 'cdk8s-plus-27';
import { ArcController, CachePool, DiskType, GitHub, RunnerScaleSet, Scaling, WarmfleetController } from 'warmfleet';
import { fromOutput, Warmfleet } from 'warmfleet/pulumi';

const config = new pulumi.Config();

// `pulumi destroy` leaves warmfleet's CRDs and namespace. With this, the next `pulumi up` takes them over.
const provider = new kubernetes.Provider('cluster', { upsertExistingObjects: true });

const arc = new ArcController({ version: '0.14.2' });
const release = new kubernetes.helm.v3.Release(
  'arc',
  {
    chart: 'oci://ghcr.io/actions/actions-runner-controller-charts/gha-runner-scale-set-controller',
    version: arc.version,
    name: arc.releaseName,
    namespace: arc.namespace,
    createNamespace: true,
  },
  { provider },
);

const namespace = new kubernetes.core.v1.Namespace('ci', { metadata: { name: 'ci' } }, { provider });

// Pulumi names this Secret, so its name is an Output.
const token = new kubernetes.core.v1.Secret(
  'github',
  {
    metadata: { namespace: namespace.metadata.name },
    stringData: { github_token: config.requireSecret('githubToken') },
  },
  { provider },
);

const fleet = new Warmfleet(
  'ci',
  (app) => {
    const controller = new WarmfleetController(new Chart(app, 'warmfleet'), 'controller', {
      concurrency: false,
    });

    const ci = new Chart(app, 'ci', { namespace: 'ci' });
    const pool = new CachePool(ci, 'builds', { controller, disk: DiskType.ebs(), size: Size.gibibytes(100) });
    const credentials = Secret.fromSecretName(ci, 'github', fromOutput(token.metadata.name));
    new RunnerScaleSet(ci, 'builder', {
      arc,
      github: GitHub.organization(config.require('organization'), { credentials }),
      scaling: Scaling.onAssignedJobs({ max: 20 }),
      cache: { pool },
    });
  },
  // So ARC is still there to remove its finalizers when the scale set is deleted.
  { provider, dependsOn: [release, namespace] },
);

export const runsOn = fleet.resource('AutoscalingRunnerSet/ci/builder').metadata.name;
