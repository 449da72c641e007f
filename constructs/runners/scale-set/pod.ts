import type { Container, Lifecycle } from 'kubernetes-types/core/v1';
import { HOME } from '../../cache/folders/cache-folder';
import { DOCKERD_LIFECYCLE } from '../../cache/pod/dockerd';
import { propError } from '../../core/props';
import { wholeSeconds } from '../../core/values';
import type { RunnerBase } from '../base';
import type { ContainerMode, DockerSidecarOptions } from '../options/container-mode';
import { dockerSidecar } from '../pod/docker';
import { proxyEnv } from '../pod/github-access';
import { envList, type PodLayout, SECONDS_TO_CANCEL, workClaim } from '../pod/parts';
import { runsOnWindows } from '../pod/platform';
import type { RunnerProps } from '../props';

/** These runners cannot update themselves, so under a fixed tag the set would go Outdated within weeks. */
const IMAGE = 'ghcr.io/actions/actions-runner:latest';
/** Windows has no stock image, so the script is looked for in the image's working directory. */
const WINDOWS_COMMAND = ['cmd.exe', '/c', 'run.cmd'];
const DOCKER_GROUP = '123';

const DOCKER_HOST = 'unix:///var/run/docker.sock';
const WORK = { name: 'work', mountPath: `${HOME}/_work` };
const SOCKET = { name: 'dind-sock', mountPath: '/var/run' };
const EXTERNALS = { name: 'dind-externals', mountPath: `${HOME}/externals` };

type ModeLayout = Pick<PodLayout, 'runner' | 'dockerd' | 'initContainers' | 'externals' | 'volumes'>;
type RunnerImage = Pick<PodLayout, 'image' | 'imagePullPolicy'>;

/** The scale-set controller runs a pod as it is given, so everything that a mode needs is written out here. */
export function scaleSetLayout(fleet: RunnerBase, props: RunnerProps, mode: ContainerMode): PodLayout {
  const { github, gracefulStop, image = IMAGE, imagePullPolicy = 'Always' } = props;
  const { proxy } = github.options;
  const stop = gracefulStop && wholeSeconds(gracefulStop);
  const windows = runsOnWindows(fleet, props);
  if (windows && stop) {
    throw propError(
      fleet,
      'gracefulStop is set, but it needs sh, which Windows lacks, so jobs would be cancelled at once. Remove it.',
    );
  }
  const command = windows ? WINDOWS_COMMAND : [`${HOME}/run.sh`];
  const envFromArc = ['http_proxy', 'https_proxy', ...(proxy?.noProxy?.length ? ['no_proxy'] : [])].map((name) => ({
    name,
  }));
  let layout: ModeLayout = {};
  if (mode.docker) layout = withDocker(fleet, mode.docker, { image, imagePullPolicy }, props);
  if (mode.usesJobPods) layout = withJobPods(mode, image);
  return {
    ...layout,
    mode,
    image,
    imagePullPolicy,
    runner: { ...layout.runner, command, lifecycle: stop ? finishJob(stop) : undefined },
    // ARC gives the proxy to the runner's container, and to no other.
    parts: proxy ? [{ prop: 'github.proxy', runner: { envFromArc }, dockerd: { env: proxyEnv(fleet, proxy) } }] : [],
    spec: {
      restartPolicy: 'Never',
      terminationGracePeriodSeconds: stop === undefined ? undefined : stop + SECONDS_TO_CANCEL,
    },
  };
}

function withDocker(
  fleet: RunnerBase,
  options: DockerSidecarOptions,
  runnerImage: RunnerImage,
  props: RunnerProps,
): ModeLayout {
  const { mtu, registryMirror } = options;
  const start = [
    'dockerd',
    `--host=${DOCKER_HOST}`,
    '--group=$(DOCKER_GROUP_GID)',
    ...(mtu === undefined ? [] : [`--mtu=${mtu}`]),
    ...(registryMirror === undefined ? [] : [`--registry-mirror=${registryMirror}`]),
  ];
  // A job's container gets Node from the runner's `externals` folder, by a path that dockerd must also have.
  const copyExternals: Container = {
    ...runnerImage,
    name: 'init-dind-externals',
    command: ['cp', '-r', `${EXTERNALS.mountPath}/.`, `${HOME}/tmpDir/`],
    resources: props.resources,
    securityContext: props.containerSecurityContext,
    volumeMounts: [{ name: EXTERNALS.name, mountPath: `${HOME}/tmpDir` }],
  };
  const ownWork = props.volumes?.some(({ name }) => name === WORK.name);
  return {
    volumes: [...(ownWork ? [] : [WORK]), SOCKET, EXTERNALS].map(({ name }) => ({ name, emptyDir: {} })),
    ...(props.cache ? { externals: EXTERNALS.name } : { initContainers: [copyExternals] }),
    dockerd: {
      ...dockerSidecar(fleet, 'dind', options, props, start),
      restartPolicy: 'Always',
      env: envList({ DOCKER_GROUP_GID: DOCKER_GROUP }),
      lifecycle: DOCKERD_LIFECYCLE,
      volumeMounts: [WORK, SOCKET, EXTERNALS],
    },
    runner: { env: envList({ DOCKER_HOST, RUNNER_WAIT_FOR_DOCKER_IN_SECONDS: '120' }), volumeMounts: [WORK, SOCKET] },
  };
}

function withJobPods({ workVolume, jobPods }: ContainerMode, image: string): ModeLayout {
  const env = envList({
    ACTIONS_RUNNER_CONTAINER_HOOKS: `${HOME}/${workVolume ? 'k8s' : 'k8s-novolume'}/index.js`,
    ACTIONS_RUNNER_POD_NAME: { fieldRef: { fieldPath: 'metadata.name' } },
    ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER: String(jobPods?.requireJobContainer ?? true),
    ...(!workVolume && { ACTIONS_RUNNER_IMAGE: image }),
  });
  if (!workVolume) return { runner: { env } };
  return {
    volumes: [{ name: WORK.name, ephemeral: { volumeClaimTemplate: { spec: workClaim(workVolume) } } }],
    runner: { env, volumeMounts: [WORK] },
  };
}

/** This image cancels its job on SIGTERM, so the signal is held back while the process that runs a job is there. */
function finishJob(seconds: number): Lifecycle {
  const wait = 'while grep -qsxF Runner.Worker /proc/[0-9]*/comm; do sleep 1; done';
  return { preStop: { exec: { command: ['timeout', `${seconds}`, 'sh', '-c', wait] } } };
}
