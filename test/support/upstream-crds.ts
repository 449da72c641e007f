import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import type { Cluster } from './cluster';

const API_VERSIONS = {
  RunnerSet: 'actions.summerwind.dev/v1alpha1',
  RunnerDeployment: 'actions.summerwind.dev/v1alpha1',
  HorizontalRunnerAutoscaler: 'actions.summerwind.dev/v1alpha1',
  AutoscalingRunnerSet: 'actions.github.com/v1alpha1',
  PipelineRun: 'tekton.dev/v1 v1beta1',
  Pipeline: 'tekton.dev/v1',
  TaskRun: 'tekton.dev/v1',
  TriggerTemplate: 'triggers.tekton.dev/v1beta1',
  Application: 'argoproj.io/v1alpha1',
  VolumeSnapshot: 'snapshot.storage.k8s.io/v1',
  VolumeSnapshotClass: 'snapshot.storage.k8s.io/v1',
  VolumeSnapshotContent: 'snapshot.storage.k8s.io/v1',
  PodMonitor: 'monitoring.coreos.com/v1',
  PrometheusRule: 'monitoring.coreos.com/v1',
};

export const ARC_KINDS = ['RunnerSet', 'RunnerDeployment', 'HorizontalRunnerAutoscaler', 'AutoscalingRunnerSet'];
export const TEKTON_KINDS = ['PipelineRun', 'Pipeline', 'TaskRun'];
export const SNAPSHOT_KINDS = ['VolumeSnapshot', 'VolumeSnapshotClass', 'VolumeSnapshotContent'];

/** The folder of upstream CRDs may lack these. Any other kind that it lacks fails the test that asks for it. */
const OPTIONAL_KINDS = ['TriggerTemplate', 'PodMonitor', 'PrometheusRule'];
const CLUSTER_SCOPED_KINDS = ['VolumeSnapshotClass', 'VolumeSnapshotContent'];

function upstreamSource(kind: string) {
  const folder = process.env.WARMFLEET_UPSTREAM_CRDS;
  if (!folder) return undefined;
  return readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.yaml'))
    .map((file) => readFileSync(join(folder, file), 'utf8'))
    .find((content) => new RegExp(`^    kind: ${kind}$`, 'm').test(content));
}

/** The kinds whose own CRD is not at hand. Applying one strictly proves nothing. */
export const kindsWithoutCrd = () => Object.keys(API_VERSIONS).filter((kind) => !upstreamSource(kind));

/** The project's own CRD for a kind, from the folder that WARMFLEET_UPSTREAM_CRDS names. */
export function upstreamCrd(kind: string) {
  const source = upstreamSource(kind);
  if (!source) throw new Error(`The folder in WARMFLEET_UPSTREAM_CRDS has no CRD for ${kind}. Add it, or unset that.`);
  return parse(source);
}

function standIn(kind: string) {
  const [group, versions] = API_VERSIONS[kind].split('/');
  const plural = `${kind.toLowerCase().replace(/s$/, 'se')}s`;
  return {
    kind: 'CustomResourceDefinition',
    // The API server asks this annotation of every CRD in a k8s.io group.
    metadata: { name: `${plural}.${group}`, annotations: { 'api-approved.kubernetes.io': 'unapproved, a stand-in' } },
    spec: {
      group,
      scope: CLUSTER_SCOPED_KINDS.includes(kind) ? 'Cluster' : 'Namespaced',
      names: { kind, plural },
      versions: versions.split(' ').map((name, index) => ({
        name,
        served: true,
        storage: index === 0,
        subresources: { status: {} },
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      })),
    },
  };
}

/** Installs other projects' kinds: their own CRDs if WARMFLEET_UPSTREAM_CRDS is set, or else open schemas. */
export async function installCrds(cluster: Cluster, kinds: string[]) {
  for (const kind of kinds) {
    const isRequired = process.env.WARMFLEET_UPSTREAM_CRDS && !OPTIONAL_KINDS.includes(kind);
    const crd = isRequired || upstreamSource(kind) ? upstreamCrd(kind) : standIn(kind);
    // Tekton's names a conversion webhook, which is not running.
    await cluster.apply([{ ...crd, spec: { ...crd.spec, conversion: { strategy: 'None' } } }]);
  }
}
