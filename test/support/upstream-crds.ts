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
  TriggerTemplate: 'triggers.tekton.dev/v1beta1',
  Application: 'argoproj.io/v1alpha1',
  PodMonitor: 'monitoring.coreos.com/v1',
  PrometheusRule: 'monitoring.coreos.com/v1',
};

export const ARC_KINDS = ['RunnerSet', 'RunnerDeployment', 'HorizontalRunnerAutoscaler', 'AutoscalingRunnerSet'];
export const TEKTON_KINDS = ['PipelineRun', 'Pipeline'];

/** The project's own CRD for a kind, if WARMFLEET_UPSTREAM_CRDS names a folder that has it. */
export function upstreamCrd(kind: string) {
  const folder = process.env.WARMFLEET_UPSTREAM_CRDS;
  if (!folder) return undefined;
  const source = readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.yaml'))
    .map((file) => readFileSync(join(folder, file), 'utf8'))
    .find((content) => new RegExp(`^    kind: ${kind}$`, 'm').test(content));
  return source && parse(source);
}

function standIn(kind: string) {
  const [group, versions] = API_VERSIONS[kind].split('/');
  const plural = `${kind.toLowerCase()}s`;
  return {
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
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

/** Installs other projects' kinds: their own CRDs where we have them, and open-schema stand-ins otherwise. */
export async function installCrds(cluster: Cluster, kinds: string[]) {
  for (const kind of kinds) {
    const crd = upstreamCrd(kind) ?? standIn(kind);
    // Tekton's names a conversion webhook, which is not running.
    await cluster.apply([{ ...crd, spec: { ...crd.spec, conversion: { strategy: 'None' } } }]);
  }
}
