// Kubernetes mode runs each job in a pod that the runner's container hooks create.
import type { PodSpec } from 'kubernetes-types/core/v1';
import { TEMPLATE_VARIABLE } from '../../../lib/api/job-containers';
import { Manifest } from '../../core/manifest';
import { propError } from '../../core/props';
import { jsonAtSynthesis } from '../../core/tokens';
import type { RunnerBase } from '../base';
import type { ContainerMode } from '../options/container-mode';
import type { RunnerProps } from '../props';
import { envList, type PodPart } from './parts';
import { nodeSelectorOf } from './platform';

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
  const placement = mode.workVolume ? {} : placementOf(props, given?.spec);
  // A template that the user has mounted is theirs to fill.
  const isPlaced =
    Object.keys(placement).length > 0 && !envList(props.env).some(({ name }) => name === TEMPLATE_VARIABLE);
  if (!mode.usesJobPods || !(given || props.preventEviction || isPlaced)) return undefined;
  const annotations = podAnnotations(fleet, props, given?.metadata?.annotations);
  // The hooks read spec.containers, so a spec is there even when it is empty.
  const template = { metadata: { ...given?.metadata, annotations }, spec: { ...given?.spec, ...placement } };
  // JSON is YAML, and the job-started hook can read it.
  const text = jsonAtSynthesis(fleet, template, 2);
  const metadata = { name: `${fleet.name}-job-pod`, namespace: fleet.namespace };
  const body = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { [FILE]: text } };
  new Manifest(fleet, VOLUME, body, { ignoreRules: props.ignoreRules });
  return {
    prop: given ? 'containerMode.jobPodTemplate' : props.preventEviction ? 'preventEviction' : 'containerMode',
    volumes: [{ name: VOLUME, configMap: { name: metadata.name } }],
    runner: {
      env: [{ name: TEMPLATE_VARIABLE, value: `${FOLDER}/${FILE}` }],
      volumeMounts: [{ name: VOLUME, mountPath: FOLDER, readOnly: true }],
    },
  };
}

/** Without a work volume the hooks give a job's pod no node. So it goes where the runners go, unless its template says. */
function placementOf(props: RunnerProps, own: Partial<PodSpec> = {}): Partial<PodSpec> {
  const nodeSelector = nodeSelectorOf(props);
  const { tolerations = [] } = props;
  const choosesNodes = own.nodeSelector ?? own.nodeName ?? own.affinity?.nodeAffinity;
  return {
    ...(!choosesNodes && Object.keys(nodeSelector).length > 0 && { nodeSelector }),
    ...(!own.tolerations && tolerations.length > 0 && { tolerations: [...tolerations] }),
  };
}
