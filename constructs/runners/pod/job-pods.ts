// Kubernetes mode runs each job in a pod that the runner's container hooks create.
import { stringify } from 'yaml';
import { Manifest } from '../../core/manifest';
import { propError } from '../../core/props';
import { atSynthesis, lateResolverOf, resolveValue } from '../../core/tokens';
import type { RunnerBase } from '../base';
import type { ContainerMode } from '../options/container-mode';
import type { RunnerProps } from '../props';
import type { PodPart } from './parts';

const VOLUME = 'job-pod-template';
const FOLDER = '/etc/warmfleet/job-pod';
const FILE = 'template.yaml';

/** What Karpenter and cluster-autoscaler each look for before they drain a node that they could do without. */
export const NO_EVICTION = {
  'karpenter.sh/do-not-disrupt': 'true',
  'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
};

/** A pod's annotations, with those of `preventEviction`. */
export function podAnnotations(fleet: RunnerBase, { preventEviction }: RunnerProps, own: Record<string, string> = {}) {
  if (!preventEviction) return own;
  for (const [key, value] of Object.entries(NO_EVICTION)) {
    if ((own[key] ?? value) === value) continue;
    throw propError(
      fleet,
      `preventEviction needs the annotation ${key} to be "${value}", not "${own[key]}". Remove one.`,
    );
  }
  return { ...own, ...NO_EVICTION };
}

/** Adds the ConfigMap with the hooks' template, if job pods need one, and returns what shows it to the runner. */
export function jobPodTemplatePart(fleet: RunnerBase, props: RunnerProps, mode: ContainerMode): PodPart | undefined {
  const given = mode.jobPods?.jobPodTemplate;
  if (!mode.usesJobPods || !(given ?? props.preventEviction)) return undefined;
  const annotations = podAnnotations(fleet, props, given?.metadata?.annotations);
  // The hooks read spec.containers, so a spec is there even when it is empty.
  const template = { metadata: { ...given?.metadata, annotations }, spec: given?.spec ?? {} };
  // Tokens are filled in first, so that their values are quoted too.
  const text = atSynthesis(() => {
    const yaml = stringify(resolveValue(fleet, template), {
      aliasDuplicateObjects: false,
      defaultKeyType: 'PLAIN',
      defaultStringType: 'QUOTE_DOUBLE',
      lineWidth: 0,
    });
    return lateResolverOf(fleet, yaml)?.escapeLater(yaml) ?? yaml;
  });
  const metadata = { name: `${fleet.name}-job-pod`, namespace: fleet.namespace };
  const body = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { [FILE]: text } };
  new Manifest(fleet, VOLUME, body, { ignoreRules: props.ignoreRules });
  return {
    prop: given ? 'containerMode.jobPodTemplate' : 'preventEviction',
    volumes: [{ name: VOLUME, configMap: { name: metadata.name } }],
    runner: {
      env: [{ name: 'ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE', value: `${FOLDER}/${FILE}` }],
      volumeMounts: [{ name: VOLUME, mountPath: FOLDER, readOnly: true }],
    },
  };
}
