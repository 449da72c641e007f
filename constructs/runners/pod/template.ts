import type { Container, PodSpec, PodTemplateSpec } from 'kubernetes-types/core/v1';
import { RUNNER_ID } from '../../../lib/arc/names';
import { propError } from '../../core/props';
import { fromTokens } from '../../core/tokens';
import { canonicalResources } from '../../core/values';
import { localName, type RunnerBase } from '../base';
import type { RunnerProps } from '../props';
import { withCacheProp } from './cache';
import { checkDockerOptions, dockerSidecarPart } from './docker';
import { trustPart } from './github-access';
import { jobPodTemplatePart, podAnnotations } from './job-pods';
import { withOverrides } from './overrides';
import { envList, type PodLayout, type PodPart, withParts } from './parts';
import { nodeSelectorOf } from './platform';

/** The pod of every kind of runner. It sets only fields that a RunnerDeployment has too, but for `schedulingGates`. */
export function runnerPod(
  fleet: RunnerBase,
  props: RunnerProps,
  layout: PodLayout,
): PodTemplateSpec & { spec: PodSpec } {
  const { mode, image, imagePullPolicy } = layout;
  if (mode.docker) checkDockerOptions(fleet, mode.docker);
  const parts = partsOf(fleet, props, layout);

  const { resources, envFrom, containerSecurityContext: securityContext } = props;
  const own = { name: 'runner', image, imagePullPolicy, resources, securityContext, envFrom: envFrom?.slice() };
  const { command = layout.runner?.command, args } = props;
  const start = { command: command?.slice(), args: args?.slice() };
  const runner = withParts(fleet, { ...layout.runner, ...own, ...start }, 'runner', parts);
  const dockerd = layout.dockerd ? [withParts(fleet, layout.dockerd, 'dockerd', parts)] : [];
  const native = layout.dockerd?.restartPolicy !== undefined;
  // These two props find a container by its name.
  const nameOf = ({ name }: Container) =>
    (props.cache ?? props.overrides) ? fromTokens(fleet, (read) => read(name)) : name;
  const inOrder = (...groups: (readonly Container[] | undefined)[]) =>
    groups
      .flatMap((group) => group ?? [])
      .map((each) => ({
        ...each,
        name: nameOf(each),
        resources: each.resources && canonicalResources(fleet, each.resources, props),
      }));

  // A new work volume belongs to root.
  const fsGroup = props.securityContext?.fsGroup ?? (mode.workVolume && RUNNER_ID);
  const spec = {
    ...layout.spec,
    initContainers: inOrder(layout.initContainers, native ? dockerd : [], props.initContainers),
    // In Kubernetes mode the legacy controller overwrites whatever comes before the runner.
    containers: inOrder([runner], native ? [] : dockerd, props.sidecars),
    volumes: [...(layout.volumes ?? []), ...parts.flatMap(({ volumes = [] }) => volumes)],
    securityContext: { ...props.securityContext, fsGroup },
    imagePullSecrets: props.imagePullSecrets?.map((secret) => ({
      name: localName(fleet, 'imagePullSecrets', secret),
    })),
    nodeSelector: nodeSelectorOf(props),
    tolerations: props.tolerations?.slice(),
    affinity: props.affinity,
    topologySpreadConstraints: props.topologySpreadConstraints?.slice(),
    priorityClassName: props.priorityClassName,
    runtimeClassName: props.runtimeClassName,
  };
  return {
    metadata: { labels: labelsOf(fleet, parts), annotations: podAnnotations(fleet, props, props.podAnnotations) },
    spec: withOverrides(fleet, withCacheProp(fleet, spec, props, layout), props.overrides),
  };
}

/** The user's own variables come last, so that they can refer to any other as `$(NAME)`. */
function partsOf(fleet: RunnerBase, props: RunnerProps, layout: PodLayout): PodPart[] {
  const { github, identity, env, volumes, volumeMounts, podLabels } = props;
  const { caCertificate } = github.options;
  const parts: (PodPart | undefined)[] = [
    ...layout.parts,
    caCertificate && trustPart(fleet, caCertificate),
    identity && { prop: 'identity', ...identity.pod },
    dockerSidecarPart(layout.mode.docker),
    jobPodTemplatePart(fleet, props, layout.mode),
    { prop: 'podLabels', labels: podLabels },
    { prop: 'env', volumes, runner: { env: envList(env), volumeMounts } },
  ];
  return parts.filter((part) => part !== undefined);
}

function labelsOf(fleet: RunnerBase, parts: readonly PodPart[]): Record<string, string> {
  const merged = new Map<string, string>();
  for (const { prop, labels = {} } of parts) {
    for (const [key, value] of Object.entries(labels)) {
      if ((merged.get(key) ?? value) !== value) {
        throw propError(fleet, `${prop} sets ${key} to "${value}", but the pod needs "${merged.get(key)}". Remove it.`);
      }
      merged.set(key, value);
    }
  }
  return Object.fromEntries(merged);
}
