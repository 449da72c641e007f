import { propError } from '../../core/props';
import { wholeSeconds } from '../../core/values';
import { localName, requireMode, type RunnerBase } from '../base';
import type { ContainerMode } from '../options/container-mode';
import type { GitHub } from '../options/github';
import { Scaling } from '../options/scaling';
import { dockerSidecar } from '../pod/docker';
import { proxyEnv, scopeName } from '../pod/github-access';
import { type PodLayout, type PodPart, SECONDS_TO_CANCEL, workClaim } from '../pod/parts';
import { architectureOf, containerModeOf, distinctLabels, osOf } from '../pod/platform';
import { runnerPod } from '../pod/template';
import type { LegacyRunnerProps } from '../props';
import { addServiceAccount } from '../service-account';

/** What a RunnerSet and a RunnerDeployment have in common. Each puts these pieces in its own places. */
export function legacyRunner(fleet: RunnerBase, props: LegacyRunnerProps, parts: readonly PodPart[] = []) {
  const { github, labels = [], scaling = Scaling.fixed(1) } = props;
  const mode = containerModeOf(fleet, props);
  requireMode(fleet, 'scaling', scaling, ['fixed', 'onWebhook', 'onQueuedRuns', 'onBusyRunners']);
  requireMode(fleet, 'containerMode', mode, ['none', 'dockerSidecar', 'dockerInRunner', 'kubernetes']);
  if (mode.jobPods?.requireJobContainer === false) {
    throw propError(
      fleet,
      "containerMode has requireJobContainer: false, but ARC's legacy controller always sets it to true. " +
        'Remove it, or use a RunnerScaleSet.',
    );
  }
  if (github.options.url !== undefined) {
    throw propError(
      fleet,
      "github has a url, but this kind has no field for it, so runners would register wherever ARC's credentials " +
        'say. Remove url, and put the address in the key github_enterprise_url of the credentials Secret.',
    );
  }

  const needsAccount = props.serviceAccount ?? props.identity ?? mode.workVolume;
  const account = needsAccount && addServiceAccount(fleet, `${fleet.name}-runner`, props, mode);
  const config = {
    [github.scope]: scopeName(fleet, github),
    group: github.options.runnerGroup,
    githubAPICredentialsFrom: legacyCredentials(fleet, github),
    // The webhook autoscaler implies only `self-hosted`, so a job that asks for `linux` must find it here.
    labels: distinctLabels([fleet.name, osOf(fleet, props), architectureOf(fleet, props), ...labels]),
    dockerEnabled: mode.docker !== undefined,
    dockerdWithinRunnerContainer: mode.mode === 'dockerInRunner' || undefined,
    dockerMTU: mode.docker?.mtu,
    dockerRegistryMirror: mode.docker?.registryMirror,
    containerMode: mode.workVolume && 'kubernetes',
    workVolumeClaimTemplate: mode.workVolume && workClaim(mode.workVolume),
  };
  const layout = legacyLayout(fleet, props, mode);
  const pod = runnerPod(fleet, props, {
    ...layout,
    legacy: true,
    parts: [...layout.parts, ...parts],
    spec: { ...layout.spec, serviceAccountName: account?.name },
  });
  // With an autoscaler `replicas` is left out. Even 0 or null would reset the autoscaler's count at every sync.
  return { config, pod, replicas: scaling.autoscaling ? undefined : scaling.max };
}

function legacyLayout(fleet: RunnerBase, props: LegacyRunnerProps, mode: ContainerMode): PodLayout {
  const { github, gracefulStop, imagePullPolicy = 'Always' } = props;
  const inRunner = mode.mode === 'dockerInRunner';
  const flavour = `${inRunner ? '-dind' : ''}${mode.docker?.rootless ? '-rootless' : ''}`;
  // ARC's default image has a deprecated tag. Every ARC release picks the right docker group for a tag with "22.04".
  const stock = `summerwind/actions-runner${flavour}:ubuntu-22.04`;
  const stop = gracefulStop && wholeSeconds(gracefulStop);
  const onBoth = [
    { prop: 'github.proxy', env: github.options.proxy ? proxyEnv(fleet, github.options.proxy) : [] },
    {
      prop: 'gracefulStop',
      env: stop === undefined ? [] : [{ name: 'RUNNER_GRACEFUL_STOP_TIMEOUT', value: `${stop}` }],
    },
  ];
  return {
    mode,
    image: props.image ?? stock,
    imagePullPolicy,
    dockerd: mode.docker && !inRunner ? dockerSidecar(fleet, 'docker', mode.docker, props) : undefined,
    parts: onBoth.map(({ prop, env }) => ({ prop, runner: { env }, dockerd: { env } })),
    spec: { terminationGracePeriodSeconds: stop === undefined ? undefined : stop + SECONDS_TO_CANCEL },
  };
}

export function legacyCredentials(fleet: RunnerBase, { options: { credentials } }: GitHub) {
  return credentials && { secretRef: { name: localName(fleet, 'credentials', credentials) } };
}
