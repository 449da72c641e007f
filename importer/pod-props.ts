// The props that describe a pod, for every kind of runner.
import { NO_EVICTION } from '../constructs/runners/pod/job-pods';
import { podTemplate } from '../lib/arc/schema/pod';
import { Field, isMap } from '../lib/manifest/field';
import { call } from './code';
import { type Data, isSame, mapIn, typed, unlessEmpty, without } from './data';
import type { Scope } from './scope';

/** The part of a pod template that props can hold. */
export const typedTemplate = (template: Field) => new Field(typed(template.value, podTemplate));

const valuesOf = (fields: readonly Field[]) => unlessEmpty(fields.map(({ value }) => value));

/** The entries of a list that the other list does not have just so. */
function beyond(list: Field, given: Field): Field[] {
  return list.items.filter((item) => !given.items.some((other) => isSame(other, item)));
}

function envProp(entries: readonly Field[]): Data | undefined {
  const pairs = entries.map((entry): [string, unknown] => [
    entry.get('name').text ?? '',
    entry.get('valueFrom').value ?? entry.get('value').text ?? '',
  ]);
  return unlessEmpty(Object.fromEntries(pairs));
}

function allContainers(pod: Field): Field[] {
  return [...pod.get('initContainers').items, ...pod.get('containers').items];
}

export const containerNamed = (pod: Field, name: string) =>
  allContainers(pod).find((each) => each.get('name').text === name) ?? new Field(undefined);

/** What a listener's pod and a runner's both take. */
export function commonProps(template: Field, container: Field, given = new Field(undefined)): Data {
  const pod = template.get('spec');
  const asTheyAre = ['securityContext', 'nodeSelector', 'tolerations', 'affinity', 'priorityClassName'];
  return {
    resources: container.get('resources').value,
    env: envProp(beyond(container.get('env'), given.get('env'))),
    containerSecurityContext: container.get('securityContext').value,
    ...Object.fromEntries(asTheyAre.map((key) => [key, pod.get(key).value])),
    podLabels: template.get('metadata', 'labels').value,
    podAnnotations: template.get('metadata', 'annotations').value,
  };
}

/**
 * The props that turn one pod template into another.
 *
 * @param base what the construct makes with no such props
 */
export function podProps(wanted: Field, base: Field, scope: Scope, namespace: string): Data {
  const template = typedTemplate(wanted);
  const [pod, given] = [template.get('spec'), base.get('spec')];
  const [runner, givenRunner] = [containerNamed(pod, 'runner'), containerNamed(given, 'runner')];
  const changed = (key: string) => (isSame(givenRunner.get(key), runner.get(key)) ? undefined : runner.get(key).value);
  const own = (key: string, from: readonly Field[]) =>
    valuesOf(
      pod.get(key).items.filter((item) => !from.some((other) => other.get('name').text === item.get('name').text)),
    );
  const isMounted = (mount: Field) =>
    givenRunner.get('volumeMounts').items.some((other) => other.get('mountPath').text === mount.get('mountPath').text);

  const common = commonProps(template, runner, givenRunner);
  const annotations = mapIn(template.get('metadata', 'annotations'));
  const preventEviction = Object.entries(NO_EVICTION).every(([key, value]) => annotations[key] === value) || undefined;
  const securityContext = mapIn(pod.get('securityContext'));
  const account = pod.get('serviceAccountName').text;
  const pullSecrets = pod.get('imagePullSecrets').items.flatMap((secret) => secret.get('name').text ?? []);
  const pullPolicy = changed('imagePullPolicy');
  return {
    image: changed('image'),
    imagePullPolicy: pullPolicy === 'IfNotPresent' || pullPolicy === 'Never' ? pullPolicy : undefined,
    imagePullSecrets: unlessEmpty(pullSecrets.map((name) => scope.secret(namespace, name))),
    command: changed('command'),
    args: changed('args'),
    serviceAccount:
      account === undefined || account === given.get('serviceAccountName').text
        ? undefined
        : scope.serviceAccount(namespace, account),
    ...common,
    securityContext: isSame(given.get('securityContext'), pod.get('securityContext'))
      ? undefined
      : unlessEmpty(securityContext),
    podLabels: unlessEmpty(
      without(mapIn(template.get('metadata', 'labels')), ...Object.keys(mapIn(base.get('metadata', 'labels')))),
    ),
    podAnnotations: unlessEmpty(without(annotations, ...(preventEviction ? Object.keys(NO_EVICTION) : []))),
    preventEviction,
    envFrom: runner.get('envFrom').value,
    topologySpreadConstraints: pod.get('topologySpreadConstraints').value,
    runtimeClassName: pod.get('runtimeClassName').value,
    volumes: own('volumes', given.get('volumes').items),
    volumeMounts: valuesOf(runner.get('volumeMounts').items.filter((mount) => !isMounted(mount))),
    initContainers: own('initContainers', allContainers(given)),
    sidecars: own('containers', allContainers(given)),
  };
}

/** The options of `ContainerMode.dockerSidecar()` that are not arguments. */
export function sidecarOptions(dockerd: Field, givenMounts: readonly string[], givenEnv: readonly Data[]): Data {
  const image = dockerd.get('image').text;
  return {
    image: image === 'docker:dind' ? undefined : image,
    resources: dockerd.get('resources').value,
    env: envProp(beyond(dockerd.get('env'), new Field(givenEnv))),
    volumeMounts: valuesOf(
      dockerd.get('volumeMounts').items.filter((mount) => !givenMounts.includes(mount.get('mountPath').text ?? '')),
    ),
  };
}

/** The options of `ContainerMode.kubernetes()` for a work volume's claim. */
export function workVolumeOptions(claim: Field): Data | undefined {
  const { value: storageClassName } = claim.get('storageClassName');
  if (typeof storageClassName !== 'string') return undefined;
  const [, amount, unit] = /^(\d+)(Mi|Gi|Ti)$/.exec(claim.get('resources', 'requests', 'storage').text ?? '') ?? [];
  const method = { Mi: 'mebibytes', Gi: 'gibibytes', Ti: 'tebibytes' }[unit ?? ''];
  return {
    storageClassName,
    size: method === undefined || `${amount}${unit}` === '10Gi' ? undefined : call(`Size.${method}`, Number(amount)),
    accessMode: claim.get('accessModes', 0).text === 'ReadWriteMany' ? 'ReadWriteMany' : undefined,
  };
}

/** A call whose last argument is left out if it has nothing in it. */
export const callWith = (callee: string, ...args: unknown[]) => {
  const last = args.at(-1);
  return call(callee, ...(isMap(last) && !unlessEmpty(last) ? args.slice(0, -1) : args));
};

/** The `overrides` that bring a synthesized pod as near to the wanted one as they can. */
export function overridesFor(actual: Field, wanted: Field): Data | undefined {
  const [have, want] = [typedTemplate(actual).get('spec'), typedTemplate(wanted).get('spec')];
  if (!want.isSet) return undefined;
  const nameOf = (item: Field) => item.get('name').text ?? '';
  const byName = (items: readonly Field[], change: (item: Field, name: string) => unknown) =>
    unlessEmpty(Object.fromEntries(items.map((item) => [nameOf(item), change(item, nameOf(item))])));
  return unlessEmpty({
    containers: byName(allContainers(have), (container, name) => {
      const other = containerNamed(want, name);
      return other.isSet ? changesOf(container, other) : undefined;
    }),
    volumes: byName(have.get('volumes').items, (volume, name) => {
      const other = want.get('volumes').named(name);
      return other && !isSame(volume, other) ? without(mapIn(other), 'name') : undefined;
    }),
    pod: changesOf(have, want, 'containers', 'initContainers', 'volumes'),
  });
}

function changesOf(actual: Field, wanted: Field, ...skipped: string[]): Data | undefined {
  const keys = Object.keys(without({ ...mapIn(actual), ...mapIn(wanted) }, ...skipped));
  const changes = keys.map((key): [string, unknown] => {
    const [have, want] = [actual.get(key), wanted.get(key)];
    if (isSame(have, want)) return [key, undefined];
    if (isMap(have.value) && isMap(want.value)) return [key, changesOf(have, want)];
    const isMerged = (key === 'env' || key === 'volumeMounts') && have.isSet && want.isSet;
    return [key, isMerged ? valuesOf(beyond(want, have)) : (want.value ?? null)];
  });
  return unlessEmpty(Object.fromEntries(changes));
}
