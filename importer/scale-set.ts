// An AutoscalingRunnerSet as a RunnerScaleSet.
import { ARC_VERSION, RUNNER_ID, VERSION_LABEL } from '../lib/arc/names';
import { SCALE_SET_SPEC } from '../lib/arc/schema/spec';
import { COPY_EXTERNALS, DOCKERD } from '../lib/arc/chart/pod';
import { DEFAULT_CONTROLLER } from '../lib/arc/chart/render';
import { Field, type Key } from '../lib/manifest/field';
import { Fleet } from '../lib/arc/fleet';
import { controllerAccountOf } from '../lib/arc/pod';
import { isDnsLabel, isDnsSubdomain } from '../lib/syntax';
import { type Call, call } from './code';
import { type Data, isSame, mapIn, normalSpec, typed, unlessEmpty, without, withValue } from './data';
import { callWith, commonProps, containerNamed, sidecarOptions, typedTemplate, workVolumeOptions } from './pod-props';
import type { InputFleet, Reading } from './reading';

const POD = ['template', 'spec'];
const CHART_SPEC = normalSpec({ template: { spec: { initContainers: [DOCKERD] } } });

/** The ways to describe a scale set, the most telling first. */
export function scaleSetReadings(fleet: InputFleet): Reading[] {
  const spec = withDefaults(fleet);
  const notes: string[] = [];
  const { name } = fleet.object;
  const [min = 0, max] = [spec.get('minRunners').number, spec.get('maxRunners').number];
  const scaleSetName = spec.get('runnerScaleSetName').text;
  const pod = typedTemplate(spec.get('template')).get('spec');
  const shared = {
    arc: arcOf(fleet, notes),
    github: githubOf(fleet, spec, notes),
    scaleSetName: scaleSetName === name ? undefined : scaleSetName,
    labels: unlessEmpty(spec.get('runnerScaleSetLabels').texts),
    scaling:
      min === max ? call('Scaling.fixed', max) : callWith('Scaling.onAssignedJobs', { min: min || undefined, max }),
  };
  const listener = listenerOf(spec);
  const reading = (containerMode: Call | undefined, more: string[] = []): Reading => ({
    construct: 'RunnerScaleSet',
    props: { ...shared, containerMode, listener },
    spec,
    notes: [...notes, ...more],
    accept,
  });
  const ownDocker = containerNamed(pod, 'dind').isSet
    ? [
        "The container dind is kept as it is written. To keep Docker's layers in a cache, replace it with ContainerMode.dockerSidecar(), as docs/importing.md shows.",
      ]
    : [];
  const special = [dockerMode(pod), kubernetesMode(pod)].flatMap((mode) => (mode ? [reading(mode)] : []));
  return [...special, reading(call('ContainerMode.none'), ownDocker)];
}

/** What ARC and Kubernetes assume for an absent field, where the construct writes it out. */
function withDefaults({ object }: InputFleet): Field {
  let spec = normalSpec(object.spec.value);
  const fill = (path: Key[], value: unknown) => {
    if (!spec.get(...path).isSet) spec = new Field(withValue(spec.value, path, value));
  };
  fill(['runnerScaleSetName'], object.name);
  fill(['minRunners'], 0);
  fill(['githubConfigUrl'], 'https://github.com/unknown');
  const isRepository = new Fleet(object).scope?.startsWith('repository');
  if (isRepository && /^default$/i.test(spec.get('runnerGroup').text ?? ''))
    spec = new Field(without(mapIn(spec), 'runnerGroup'));
  fill([...POD, 'restartPolicy'], 'Never');
  fill([...POD, 'serviceAccountName'], 'default');
  const runner = spec.get(...POD, 'containers').named('runner');
  const image = runner?.get('image').text ?? '';
  const isLatest = /:latest(@|$)/.test(image) || !/[:@]/.test(image.split('/').at(-1) ?? '');
  if (runner) fill([...runner.path, 'imagePullPolicy'], isLatest ? 'Always' : 'IfNotPresent');
  return spec;
}

function accept(spec: Field, actual: Field, note: (text: string) => void): Field {
  let result = spec.value;
  const [ours, theirs] = [
    containerNamed(actual.get(...POD), COPY_EXTERNALS),
    containerNamed(spec.get(...POD), COPY_EXTERNALS),
  ];
  const essence = (container: Field) => {
    const line = [...container.get('command').texts, ...container.get('args').texts].filter((word) => word !== '-v');
    return new Field({ ...without(mapIn(container), 'command', 'args'), line });
  };
  const additions = ['imagePullPolicy', 'resources', 'securityContext'].filter((key) => !theirs.get(key).isSet);
  if (theirs.isSet && isSame(essence(new Field(without(mapIn(ours), ...additions))), essence(theirs))) {
    result = withValue(result, theirs.path, ours.value);
    const added = additions.filter((key) => key !== 'imagePullPolicy' && ours.get(key).isSet);
    if (added.length > 0)
      note(`${COPY_EXTERNALS} gets the runner's ${added.join(' and ')}. The pod needs no more than before.`);
  }
  const dindIn = (from: Field) => containerNamed(from.get(...POD), DOCKERD.name);
  const [dind, hook] = [dindIn(spec), dindIn(actual).get('lifecycle')];
  const hasChartsWait = isSame(dind.get('startupProbe'), dindIn(CHART_SPEC).get('startupProbe'));
  if (hook.isSet && hasChartsWait && !dind.get('lifecycle').isSet)
    result = withValue(result, dind.path, { ...without(mapIn(dind), 'startupProbe'), lifecycle: hook.value });
  const fsGroup = spec.get(...POD, 'securityContext', 'fsGroup');
  if (!fsGroup.isSet && actual.get(...fsGroup.path).isSet) {
    result = withValue(result, fsGroup.path, RUNNER_ID);
    note(`The pod gets fsGroup ${RUNNER_ID}, so that the runner can write to a new work volume.`);
  }
  return new Field(result);
}

function arcOf({ object, setup, scope }: InputFleet, notes: string[]) {
  const subject = controllerAccountOf(object, setup);
  const [account = '', namespace = ''] = [subject?.get('name').text, subject?.get('namespace').text];
  const label = object.metadata.get('labels', VERSION_LABEL).text ?? '';
  const version = /^\d+\.\d+\.\d+(-[\w.-]*\w)?$/.test(label) ? label : ARC_VERSION;
  if (version !== label)
    notes.push(`ARC's version is taken to be ${version}. A controller of another minor version deletes the scale set.`);
  if (!isDnsSubdomain(account) || !isDnsLabel(namespace)) {
    notes.push(
      `ARC's ServiceAccount is taken to be ${DEFAULT_CONTROLLER.namespace}/${DEFAULT_CONTROLLER.name}. If it is another, tell ArcController.`,
    );
    return scope.arc({ version });
  }
  const release = /^(.+)-gha-rs-controller$/.exec(account)?.[1];
  return scope.arc({
    version,
    namespace: namespace === DEFAULT_CONTROLLER.namespace ? undefined : namespace,
    releaseName: release === 'arc' ? undefined : release,
    serviceAccountName: release === undefined ? account : undefined,
  });
}

function githubOf({ object, scope, namespace }: InputFleet, spec: Field, notes: string[]): Call {
  const address = spec.get('githubConfigUrl').text ?? '';
  const [, url, first, second] =
    /^(https?:\/\/[\w.:-]+)\/(\w[\w-]*)(?:\/([\w.-]+?)(?<!\.git))?\/?$/.exec(address) ?? [];
  if (first === undefined || !object.spec.get('githubConfigUrl').isSet)
    notes.push(
      'githubConfigUrl does not name an organization, a repository or an enterprise. Replace GitHub.organization("unknown").',
    );
  const kind = second === undefined ? 'organization' : first === 'enterprises' ? 'enterprise' : 'repository';
  const secret = spec.get('githubConfigSecret').text;
  const [http, https] = [spec.get('proxy', 'http'), spec.get('proxy', 'https')];
  const login = http.get('credentialSecretRef').text;
  const hasProxy = /^https?:\/\/[\w.:-]+$/.test(http.get('url').text ?? '') && isSame(http, https);
  return callWith(
    `GitHub.${kind}`,
    { organization: first ?? 'unknown', enterprise: second, repository: `${first}/${second}` }[kind],
    {
      url: url === 'https://github.com' ? undefined : url,
      credentials: secret && scope.secret(namespace, secret),
      runnerGroup: kind === 'repository' ? undefined : spec.get('runnerGroup').text,
      proxy: hasProxy
        ? {
            url: http.get('url').text,
            noProxy: unlessEmpty(spec.get('proxy', 'noProxy').texts),
            credentials: login && scope.secret(namespace, login),
          }
        : undefined,
    },
  );
}

function dockerMode(pod: Field): Call | undefined {
  const [first, dockerd] = pod.get('initContainers').items;
  if (first?.get('name').text !== COPY_EXTERNALS || dockerd?.get('name').text !== 'dind') return undefined;
  const args = dockerd.get('args').texts.slice(DOCKERD.args.length);
  const take = (flag: string) => (args[0]?.startsWith(flag) ? args.shift()?.slice(flag.length) : undefined);
  const network = '--default-network-opt=bridge=com.docker.network.driver.mtu=';
  // `mtu` stands for two arguments, so it is used only where both are there.
  const hasBoth = args.slice(1, 3).includes(`${network}${args[0]?.slice('--mtu='.length)}`);
  const mtu = hasBoth ? take('--mtu=') : undefined;
  const registryMirror = take('--registry-mirror=');
  if (mtu !== undefined) take(network);
  const mounts = ['/home/runner/_work', '/var/run', '/home/runner/externals'];
  const options = sidecarOptions(dockerd, mounts, [{ name: 'DOCKER_GROUP_GID', value: '123' }]);
  return callWith('ContainerMode.dockerSidecar', {
    mtu: mtu && Number(mtu),
    registryMirror,
    args: unlessEmpty(args),
    ...options,
  });
}

function kubernetesMode(pod: Field): Call | undefined {
  const variable = (name: string) => containerNamed(pod, 'runner').get('env').named(name)?.get('value').text;
  if (variable('ACTIONS_RUNNER_CONTAINER_HOOKS') === undefined) return undefined;
  const requireJobContainer = variable('ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER') === 'false' ? false : undefined;
  if (variable('ACTIONS_RUNNER_IMAGE') !== undefined)
    return callWith('ContainerMode.kubernetesNoVolume', { requireJobContainer });
  const claim = pod.get('volumes').named('work')?.get('ephemeral', 'volumeClaimTemplate', 'spec');
  const work = claim && workVolumeOptions(claim);
  return work && call('ContainerMode.kubernetes', { ...work, requireJobContainer });
}

function listenerOf(spec: Field): Data | undefined {
  const template = typedTemplate(spec.get('listenerTemplate'));
  const container = containerNamed(template.get('spec'), 'listener');
  const sidecars = template.get('spec', 'containers').items.filter(({ value }) => value !== container.value);
  const pullPolicy = container.get('imagePullPolicy').text;
  return unlessEmpty({
    ...commonProps(template, container),
    imagePullPolicy: ['Always', 'IfNotPresent', 'Never'].find((policy) => policy === pullPolicy),
    sidecars: unlessEmpty(sidecars.map(({ value }) => value)),
    volumes: template.get('spec', 'volumes').value,
    metrics: new Field(typed({ listenerMetrics: spec.get('listenerMetrics').value }, SCALE_SET_SPEC)).get(
      'listenerMetrics',
    ).value,
  });
}
