import { hash, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import type { Cluster } from './cluster';

const CACHE = join(__dirname, '../../node_modules/.cache/warmfleet-crds');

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
export const REQUIRED_KINDS = Object.keys(API_VERSIONS).filter((kind) => !OPTIONAL_KINDS.includes(kind));
const CLUSTER_SCOPED_KINDS = ['VolumeSnapshotClass', 'VolumeSnapshotContent'];

let sources: string[];
function upstreamSource(kind: string) {
  const folder = process.env.WARMFLEET_UPSTREAM_CRDS;
  if (!folder) return undefined;
  sources ??= readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.yaml'))
    .map((file) => readFileSync(join(folder, file), 'utf8'));
  return sources.find((content) => content.includes(`\n    kind: ${kind}\n`));
}

/** ARC's CRDs are megabytes of YAML, most of it descriptions. So each is parsed once, and kept as JSON without them. */
function parseCrd(source: string) {
  const file = join(CACHE, `${hash('sha256', source)}.json`);
  if (!existsSync(file)) {
    const undescribed = (key: string, value) =>
      key === 'description' && typeof value === 'string' ? undefined : value;
    mkdirSync(CACHE, { recursive: true });
    // Under another name first, so that no other test reads half of it.
    const partial = `${file}.${randomUUID()}`;
    writeFileSync(partial, JSON.stringify(parse(source), undescribed));
    renameSync(partial, file);
  }
  return JSON.parse(readFileSync(file, 'utf8'));
}

/** The kinds whose own CRD is not at hand. Applying one strictly proves nothing. */
export const kindsWithoutCrd = () => Object.keys(API_VERSIONS).filter((kind) => !upstreamSource(kind));

/** The project's own CRD for a kind, from the folder that WARMFLEET_UPSTREAM_CRDS names. */
export function upstreamCrd(kind: string) {
  const source = upstreamSource(kind);
  if (!source) throw new Error(`The folder in WARMFLEET_UPSTREAM_CRDS has no CRD for ${kind}. Add it, or unset that.`);
  return parseCrd(source);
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
    const isRequired = process.env.WARMFLEET_UPSTREAM_CRDS && REQUIRED_KINDS.includes(kind);
    const crd = isRequired || upstreamSource(kind) ? upstreamCrd(kind) : standIn(kind);
    // Tekton's names a conversion webhook, which is not running.
    await cluster.apply([{ ...crd, spec: { ...crd.spec, conversion: { strategy: 'None' } } }]);
  }
}
