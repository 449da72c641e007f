// The pods that ARC creates for a fleet: its runners, and a scale set's listener.
import { CLEANUP, isStockImage } from './names';
import type { Field } from '../manifest/field';
import { addedContainer, type Container, declaredContainer, fleets, pathOf, type Fleet } from './fleet';
import { ROLE_BINDING, SERVICE_ACCOUNT } from '../manifest/kinds';
import { type Manifests, memoize } from '../manifest/manifests';
import type { ManifestObject } from '../manifest/object';

export interface PodView {
  readonly fleet: Fleet;
  readonly isListener: boolean;
  readonly spec: Field;
  /** A listener runs in its controller's namespace, which the input may not tell. */
  readonly namespace: string | undefined;
  readonly containers: readonly Container[];
}

/** The controller's ServiceAccount, as the subject of a scale set's manager RoleBinding. */
export function controllerAccountOf(scaleSet: ManifestObject, manifests: Manifests): Field | undefined {
  const name = scaleSet.metadata.get('annotations', CLEANUP.managerBinding.annotation).text;
  return manifests.find(ROLE_BINDING, name ?? `${scaleSet.name}-gha-rs-manager`, scaleSet)?.get('subjects', 0);
}

function listenerOf(fleet: Fleet, manifests: Manifests): PodView {
  const spec = fleet.object.spec.get('listenerTemplate', 'spec');
  const declared = [...spec.get('containers').items, ...spec.get('initContainers').items].map(declaredContainer);
  const containers = spec.get('containers').named('listener') ? declared : [addedContainer('listener'), ...declared];
  const namespace = controllerAccountOf(fleet.object, manifests)?.get('namespace').text;
  return { fleet, isListener: true, spec, namespace, containers };
}

export const pods = memoize((manifests): PodView[] =>
  fleets(manifests).flatMap((fleet) => [
    { fleet, isListener: false, spec: fleet.pod, namespace: fleet.object.namespace, containers: fleet.containers },
    ...(fleet.isScaleSet ? [listenerOf(fleet, manifests)] : []),
  ]),
);

export const TOKEN_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';

/** The field that says whether a scale set's runners get their ServiceAccount's token. With none, they do. */
export function tokenSwitchOf({ object, pod }: Fleet, manifests: Manifests): Field | undefined {
  const account = manifests.find(SERVICE_ACCOUNT, pod.get('serviceAccountName').text, object);
  return [pod, account]
    .map((owner) => owner?.get('automountServiceAccountToken'))
    .find((field) => typeof field?.value === 'boolean');
}

export const isInit = ({ declared }: Container) => declared?.parent?.key === 'initContainers';

/** The kubelet starts the init containers, and then the others, each in the order of its list. */
export const inStartOrder = (containers: readonly Container[]) => [
  ...containers.filter(isInit),
  ...containers.filter((one) => !isInit(one)),
];

/** The most of a resource that a pod's containers need at one time. */
export function peakOf(
  containers: readonly Container[],
  amountOf: (container: Container) => number | undefined,
): number {
  let [running, peak] = [0, 0];
  for (const container of inStartOrder(containers)) {
    const amount = amountOf(container) ?? 0;
    peak = Math.max(peak, running + amount);
    if (!container.prepares) running += amount;
  }
  return peak;
}

/** The values that some alternative terms allow for a node's label, unless one of the terms allows any. */
export function allowedBy(terms: readonly Field[], list: string, label: RegExp): Field[] | undefined {
  const names = (rule: Field) => label.test(rule.get('key').text ?? '') && (rule.get('operator').text ?? 'In') === 'In';
  const rules = terms.map((term) => term.get(list).items.find(names));
  return terms.length > 0 && rules.every(Boolean)
    ? rules.flatMap((rule) => rule?.get('values').items ?? [])
    : undefined;
}

/** The values of a node's label that a pod is held to, by its selector or its required affinity. */
export function heldTo(pod: Field, label: RegExp): Field[] | undefined {
  const selected = pod.get('nodeSelector').members.find(({ key }) => label.test(String(key)));
  const required = pod.get('affinity', 'nodeAffinity', 'requiredDuringSchedulingIgnoredDuringExecution');
  return selected ? [selected] : allowedBy(required.get('nodeSelectorTerms').items, 'matchExpressions', label);
}

/** The image that a container runs, which is empty if it is left to ARC. */
export function imageOf(container: Container, fleet: Fleet): string {
  return (container === fleet.runner ? fleet.image : container.declared?.get('image'))?.text ?? '';
}

/** A field of a container's security context, or the pod's where the container does not set it. */
export function securityOf(pod: Field, { declared }: Container, key: string): Field {
  const [own, shared] = [declared?.get('securityContext', key), pod.get('securityContext', key)];
  return own && (own.isSet || !shared.isSet) ? own : shared;
}

/** A container's command and arguments. */
export function commandLineOf({ declared }: Container): string[] {
  return ['command', 'args'].flatMap((key) => declared?.get(key).texts ?? []);
}

/** Whether the runner's container goes straight to `run.sh`, with no script before it that could prepare things. */
export function startsDirectly({ runner, isScaleSet, image }: Fleet): boolean {
  const line = commandLineOf(runner).join(' ').trim();
  if (!isScaleSet) return line === '' && isStockImage(image.text ?? '');
  return /^(\S*sh (-c )?)?(exec )?(\/home\/runner|\.)\/run\.sh$/.test(line);
}

/** `/var/run` is a link to `/run` in the runner's and Docker's images. */
const realPath = (path: string) => path.replace(/^\/var\/run(?=\/|$)/, '/run').replaceAll(/\/+/g, '/');

/** The rest of a path below a folder, which is empty for the folder itself, or undefined if it is elsewhere. */
export function pathBelow(folder: string, path: string): string | undefined {
  const [prefix, whole] = [realPath(`${folder}/`), realPath(`${path}/`)];
  return whole.startsWith(prefix) ? whole.slice(prefix.length, -1) : undefined;
}

/** The mount that holds a path in a container, and where that path is on the mount's volume. */
export function locate({ mounts }: Container, path: string) {
  const [mount] = mounts
    .filter((one) => pathOf(one) !== '' && pathBelow(pathOf(one), path) !== undefined)
    .sort((a, b) => realPath(pathOf(b)).length - realPath(pathOf(a)).length);
  if (!mount) return undefined;
  const onVolume = [mount.get('subPath').text, pathBelow(pathOf(mount), path)].filter(Boolean).join('/');
  return { mount, volume: mount.get('name').text ?? '', onVolume };
}
