// A RunnerDeployment or a RunnerSet as the construct of that name.
import { RUNNER_DEPLOYMENT } from '../lib/arc/names';
import { RUNNER_SET_NAME_LABEL } from '../lib/api/labels';
import { Field, type Key } from '../lib/manifest/field';
import { type Container, Fleet, SCOPES, SHORTHANDS } from '../lib/arc/fleet';
import { isInit } from '../lib/arc/pod';
import { listed } from '../lib/manifest/spelling';
import { autoscalerSpec, scalingOf } from './autoscaler';
import { type Call, call } from './code';
import { type Data, mapIn, normalSpec, unlessEmpty, withValue } from './data';
import { callWith, containerNamed, sidecarOptions, typedTemplate, workVolumeOptions } from './pod-props';
import type { InputFleet, Reading } from './reading';

const POD = ['template', 'spec'];

/** What ARC's chart gives a runner that names no image. */
const ARCS_IMAGE = 'summerwind/actions-runner:latest';

export function legacyReadings(fleet: InputFleet): Reading[] {
  const { object, autoscaler, scope, namespace } = fleet;
  const view = new Fleet(object);
  const notes: string[] = [];
  const configPath = view.isDeployment ? POD : [];
  const spec = inOurForm(fleet, view, configPath, notes);
  const config = spec.get(...configPath);

  const kind = SCOPES.find((key) => config.get(key).text !== undefined) ?? 'organization';
  const owner = config.get(kind).text ?? '';
  const isNamed = (kind === 'repository' ? /^\w[\w-]*\/\w[\w.-]*(?<!\.git)$/ : /^\w[\w-]*$/).test(owner);
  const secret = config.get('githubAPICredentialsFrom', 'secretRef', 'name').text;
  const wantedAutoscaler = autoscaler && autoscalerSpec(autoscaler);
  const replicas = spec.get('replicas').number ?? 1;
  const fixed = replicas === 1 ? undefined : call('Scaling.fixed', replicas);
  const props = {
    github: callWith(`GitHub.${kind}`, isNamed ? owner : kind === 'repository' ? 'unknown/unknown' : 'unknown', {
      credentials: secret && scope.secret(namespace, secret),
      runnerGroup: kind === 'repository' ? undefined : config.get('group').text,
    }),
    labels: unlessEmpty(config.get('labels').texts.filter((label) => label !== object.name)),
    scaling: wantedAutoscaler ? scalingOf(wantedAutoscaler) : fixed,
    autoscalerName: autoscaler?.name === object.name ? undefined : autoscaler?.name,
    containerMode: modeOf(view, config, typedTemplate(spec.get('template')).get('spec')),
  };

  const accept = (wanted: Field, actual: Field, note: (text: string) => void) => {
    let result = wanted.value;
    const take = (path: Key[]) => (result = withValue(result, path, actual.get(...path).value));
    const [had, has] = [wanted.get(...configPath, 'labels').texts, actual.get(...configPath, 'labels').texts];
    const added = has.filter((label) => !had.includes(label));
    if (had.every((label) => has.includes(label))) take([...configPath, 'labels']);
    if (added.length > 0) note(`The runners also answer to ${listed(added, 'and')} in runs-on.`);
    if (!object.is(RUNNER_DEPLOYMENT)) take(['template', 'metadata', 'labels', RUNNER_SET_NAME_LABEL]);
    const accounts = [['serviceAccountName'], [...POD, 'serviceAccountName']];
    const additions = [['serviceName'], ...accounts, [...POD, 'securityContext', 'fsGroup']];
    for (const path of additions.filter((each) => !wanted.get(...each).isSet && actual.get(...each).isSet)) {
      take(path);
      if (path.length > 1) note(`Kubernetes mode gives the pod ${path.at(-1)} ${actual.get(...path).shown}.`);
    }
    return new Field(result);
  };
  return [{ construct: object.kind, props, spec, autoscalerSpec: wantedAutoscaler, notes, accept }];
}

/** The same runners, with their containers and ARC's defaults written out. */
function inOurForm({ object, autoscaler }: InputFleet, view: Fleet, configPath: Key[], notes: string[]): Field {
  const given = normalSpec(object.spec.value);
  const config = given.get(...configPath);
  const hasSidecar = view.mode === 'sidecar';
  const image = view.image.text ?? ARCS_IMAGE;
  if (view.image.text === undefined) notes.push(`No image is named, so ARC's default is written out: ${ARCS_IMAGE}.`);
  const valuesOf = (fields: readonly Field[]) => fields.map(({ value }) => value);
  const written = (container: Container): Data => {
    const { name, declared, env, mounts, requests, limits, envFrom, pullPolicy } = container;
    return {
      ...(container === view.dockerd && hasSidecar && { image: 'docker:dind', securityContext: { privileged: true } }),
      ...(declared ? mapIn(declared) : { name }),
      ...(container === view.runner && { image, imagePullPolicy: pullPolicy.text ?? 'Always', envFrom: envFrom.value }),
      env: valuesOf(env),
      volumeMounts: valuesOf(mounts),
      resources: { ...(declared && mapIn(declared.get('resources'))), requests: requests.value, limits: limits.value },
    };
  };
  const main = new Set([view.runner, view.dockerd ?? view.runner, ...view.containers.filter((one) => !isInit(one))]);

  let spec = withValue(given.value, [...POD, 'containers'], [...main].map(written));
  const set = (path: Key[], value: unknown) => (spec = withValue(spec, path, value));
  const shorthands = SHORTHANDS.filter(([, name]) => name === 'runner' || hasSidecar).map(([path]) =>
    path.replace(/\..*/, ''),
  );
  for (const key of view.isDeployment ? [...shorthands, 'volumeMounts', 'sidecarContainers'] : [])
    set([...POD, key], undefined);
  set([...configPath, 'image'], undefined);
  set([...configPath, 'dockerEnabled'], hasSidecar || view.mode === 'dockerInRunner');
  if (config.get('dockerdWithinRunnerContainer').value === false)
    set([...configPath, 'dockerdWithinRunnerContainer'], undefined);
  if (config.get('ephemeral').value === true) set([...configPath, 'ephemeral'], undefined);
  if (!view.isDeployment && view.mode === 'kubernetes')
    set([...POD, 'serviceAccountName'], given.get('serviceAccountName').value);
  if (autoscaler && given.get('replicas').isSet)
    notes.push('replicas is left out: the autoscaler writes it, and each sync would reset it.');
  set(['replicas'], autoscaler ? undefined : (given.get('replicas').value ?? 1));
  set(['effectiveTime'], undefined);
  return normalSpec(spec);
}

function modeOf({ mode }: Fleet, config: Field, pod: Field): Call | undefined {
  const docker = { mtu: config.get('dockerMTU').number, registryMirror: config.get('dockerRegistryMirror').text };
  if (mode === 'dockerInRunner') return callWith('ContainerMode.dockerInRunner', docker);
  if (mode === 'sidecar') {
    const dockerd = containerNamed(pod, 'docker');
    const args = dockerd.get('args').texts.filter((arg) => !arg.endsWith(`.driver.mtu=${docker.mtu}`));
    const options = unlessEmpty({ ...docker, args: unlessEmpty(args), ...sidecarOptions(dockerd, [], []) });
    return options && call('ContainerMode.dockerSidecar', options);
  }
  const work = mode === 'kubernetes' ? workVolumeOptions(config.get('workVolumeClaimTemplate')) : undefined;
  return work ? call('ContainerMode.kubernetes', work) : call('ContainerMode.none');
}
