// The runner pod of the gha-runner-scale-set chart, on Kubernetes 1.29 or later.
import { posix } from 'node:path';
import { RUNNER_HOME } from '../names';
import type { Field } from '../../manifest/field';
import { causedBy, extended, membersOf } from './traced';

export const CHART_MODES = ['dind', 'kubernetes', 'kubernetes-novolume'];

const DOCKER_HOST = 'unix:///var/run/docker.sock';
const WORK = { name: 'work', mountPath: `${RUNNER_HOME}/_work` };
const SOCKET = { name: 'dind-sock', mountPath: '/var/run' };
export const EXTERNALS = 'dind-externals';
export const COPY_EXTERNALS = 'init-dind-externals';
const CERTIFICATE = 'github-server-tls-cert';

interface Named {
  readonly name: string;
  readonly [field: string]: unknown;
}

/** What one setting adds to the pod. The user's own entry of the same name replaces a variable or a mount. */
interface Addition {
  readonly cause: Field;
  readonly env?: readonly Named[];
  readonly volumeMounts?: readonly Named[];
  readonly volumes?: readonly Named[];
  readonly initContainers?: readonly Named[];
}

export const modeOf = (values: Field) => CHART_MODES.find((mode) => mode === values.get('containerMode', 'type').text);

export function podSpec(values: Field, serviceAccountName: unknown): unknown {
  const spec = values.get('template', 'spec');
  const [containers, volumes] = [spec.get('containers'), spec.get('volumes')];
  const mode = modeOf(values);
  const ownRunner = containers.named('runner');
  const additions = [modeAddition(values, ownRunner), certificateAddition(values)];
  const added = (key: 'volumes' | 'initContainers', from: readonly Addition[]) =>
    from.flatMap((addition) => (addition[key] ?? []).map((entry) => causedBy(addition.cause, entry)));

  const runner = ownRunner && runnerContainer(ownRunner, additions);
  const isRunner = (container: Field) => container.key === ownRunner?.key;
  const others = containers.items.filter(
    (each) => !isRunner(each) && (mode !== 'dind' || each.get('name').text !== 'dind'),
  );
  const ownWork = volumes.named(WORK.name) && (mode === 'dind' || mode === 'kubernetes') ? WORK.name : undefined;
  const isOwnWork = (volume: Field) => ownWork !== undefined && volume.get('name').text === ownWork;
  return extended(spec, {
    ...membersOf(spec),
    restartPolicy: spec.get('restartPolicy').text === undefined ? 'Never' : spec.get('restartPolicy'),
    serviceAccountName,
    initContainers: listOf(spec.get('initContainers'), [
      ...added('initContainers', additions),
      ...spec.get('initContainers').items,
    ]),
    containers: listOf(
      containers,
      mode
        ? [runner ?? causedBy(containers, { name: 'runner' }), ...others]
        : containers.items.map((each) => (isRunner(each) ? runner : each)),
    ),
    volumes: listOf(volumes, [
      ...added('volumes', additions.toReversed()),
      ...volumes.items.filter(isOwnWork),
      ...volumes.items.filter((volume) => !isOwnWork(volume)),
    ]),
  });
}

/** A value that is no list stays as it is, for the rules to report. */
function listOf(source: Field, entries: readonly unknown[]): unknown {
  if (source.isSet && !Array.isArray(source.value)) return source;
  return entries.length > 0 ? extended(source, entries) : undefined;
}

function runnerContainer(runner: Field, additions: readonly Addition[]): unknown {
  const list = (key: 'env' | 'volumeMounts') => {
    const own = runner.get(key);
    const added = additions.flatMap((addition) =>
      (addition[key] ?? []).filter(({ name }) => !own.named(name)).map((entry) => causedBy(addition.cause, entry)),
    );
    return listOf(own, [...own.items, ...added]);
  };
  return extended(runner, { ...membersOf(runner), env: list('env'), volumeMounts: list('volumeMounts') });
}

function modeAddition(values: Field, runner: Field | undefined): Addition {
  const cause = values.get('containerMode', 'type');
  const work = (source: object) =>
    values.get('template', 'spec', 'volumes').named(WORK.name) ? [] : [{ name: WORK.name, ...source }];
  const hooks = (folder: string) => [
    { name: 'ACTIONS_RUNNER_CONTAINER_HOOKS', value: `${RUNNER_HOME}/${folder}/index.js` },
    { name: 'ACTIONS_RUNNER_POD_NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
    { name: 'ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER', value: 'true' },
  ];
  switch (modeOf(values)) {
    case 'dind':
      return {
        cause,
        env: [
          { name: 'DOCKER_HOST', value: DOCKER_HOST },
          { name: 'RUNNER_WAIT_FOR_DOCKER_IN_SECONDS', value: '120' },
        ],
        volumeMounts: [WORK, SOCKET],
        volumes: [{ name: SOCKET.name, emptyDir: {} }, { name: EXTERNALS, emptyDir: {} }, ...work({ emptyDir: {} })],
        initContainers: [copyExternals(runner), DOCKERD],
      };
    case 'kubernetes': {
      const spec = values.get('containerMode', 'kubernetesModeWorkVolumeClaim');
      return {
        cause,
        env: hooks('k8s'),
        volumeMounts: [WORK],
        volumes: work({ ephemeral: { volumeClaimTemplate: { spec } } }),
      };
    }
    case 'kubernetes-novolume':
      return {
        cause,
        env: [...hooks('k8s-novolume'), { name: 'ACTIONS_RUNNER_IMAGE', value: runner?.get('image').text ?? '' }],
      };
    default:
      return { cause };
  }
}

function copyExternals(runner: Field | undefined): Named {
  if (!runner) return { name: COPY_EXTERNALS };
  return {
    name: COPY_EXTERNALS,
    image: runner.get('image'),
    command: ['cp'],
    args: ['-r', `${RUNNER_HOME}/externals/.`, `${RUNNER_HOME}/tmpDir/`],
    volumeMounts: [{ name: EXTERNALS, mountPath: `${RUNNER_HOME}/tmpDir` }],
  };
}

export const DOCKERD = {
  name: 'dind',
  image: 'docker:dind',
  args: ['dockerd', `--host=${DOCKER_HOST}`, '--group=$(DOCKER_GROUP_GID)'],
  env: [{ name: 'DOCKER_GROUP_GID', value: '123' }],
  securityContext: { privileged: true },
  restartPolicy: 'Always',
  startupProbe: {
    exec: { command: ['docker', 'info'] },
    initialDelaySeconds: 0,
    failureThreshold: 24,
    periodSeconds: 5,
  },
  volumeMounts: [WORK, SOCKET, { name: EXTERNALS, mountPath: `${RUNNER_HOME}/externals` }],
};

function certificateAddition(values: Field): Addition {
  const cause = values.get('githubServerTLS', 'runnerMountPath');
  if (cause.text === undefined) return { cause };
  const reference = values.get('githubServerTLS', 'certificateFrom', 'configMapKeyRef');
  const key = reference.get('key');
  const file = posix.join(cause.text, key.text ?? '');
  return {
    cause,
    env: [
      { name: 'NODE_EXTRA_CA_CERTS', value: file },
      { name: 'RUNNER_UPDATE_CA_CERTS', value: '1' },
    ],
    volumeMounts: [{ name: CERTIFICATE, mountPath: file, subPath: key }],
    volumes: [{ name: CERTIFICATE, configMap: { name: reference.get('name'), items: [{ key, path: key }] } }],
  };
}
