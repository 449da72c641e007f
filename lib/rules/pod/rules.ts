import { type Field, show } from '../../manifest/field';
import { pathOf } from '../../arc/fleet';
import { repeats } from '../../manifest/manifests';
import { pods, type PodView } from '../../arc/pod';
import { didYouMean } from '../../manifest/spelling';
import { arcVolumes } from '../arc/legacy';
import { each, rules } from '../rule';
import { containerRefusals } from './containers';
import { leavesFolder, NO_POD } from './refusal';
import { specRefusals } from './spec';
import { isOlder } from '../../arc/version';
import { hasPlaceholder } from '../../manifest/placeholders';
import { crdVersionOf } from '../arc/versions';

/** Looking for a misspelling costs as much as there are volumes. */
const MOST_SUGGESTED = 50;

const nameOf = (field: Field) => field.get('name').text;

const LISTENER_VOLUME = { name: 'listener-config', mountPath: '/etc/gha-listener' };

function volumeNames({ fleet, spec, isListener }: PodView): Set<string> {
  const templates = fleet.object.spec.get('volumeClaimTemplates').items.map((template) => template.get('metadata'));
  const names = [...spec.get('volumes').items, ...templates].flatMap((volume) => nameOf(volume) ?? []);
  return new Set([...names, ...(isListener ? [LISTENER_VOLUME.name] : arcVolumes(fleet).keys())]);
}

function resourcesOf({ spec, containers }: PodView): Field[] {
  const own = containers.flatMap(({ declared }) => declared?.get('resources') ?? []);
  return [...own, spec.get('resources'), spec.get('dockerdContainerResources')];
}

/** The fields of a listener's template that repeat what ARC gives the pod. */
function listenerClashes({ spec, containers }: PodView): Field[] {
  const mounts = containers.find(({ name }) => name === 'listener')?.mounts ?? [];
  const paths = mounts
    .filter((mount) => pathOf(mount) === LISTENER_VOLUME.mountPath)
    .map((mount) => mount.get('mountPath'));
  return [spec.get('volumes').named(LISTENER_VOLUME.name)?.get('name') ?? [], paths].flat();
}

/** From ARC 0.11 on, a scale set's CRD takes each entry of these lists once, although a pod may repeat it. */
function keyedEntries({ spec, containers }: PodView): Field[][] {
  const keys = (list: Field, key: string) => list.items.map((item) => item.get(key));
  return [
    ...containers.map(({ env }) => env.map((entry) => entry.get('name'))),
    keys(spec.get('hostAliases'), 'ip'),
    ...['imagePullSecrets', 'schedulingGates', 'resourceClaims'].map((list) => keys(spec.get(list), 'name')),
  ];
}

/** `[host[:port]/]path[:tag][@digest]`, in which only the host and the tag may have capitals. */
const IMAGE_REFERENCE =
  /^(([a-zA-Z\d][a-zA-Z\d.-]*|\[[\da-fA-F:]+\])(:\d+)?\/)?[a-z\d]+(([./]|__?|-+)[a-z\d]+)*(:\w[\w.-]{0,127})?(@sha256:[\da-f]{64}|@sha(384|512):[\da-f]{96,128})?$/;

export const POD_RULES = rules({
  'pod-refused': {
    summary:
      "The API server would refuse a runner's or listener's pod: a probe on a plain init container, a GPU request without its limit, a bad port, toleration or file mode, and the like. A warning where that depends on the cluster.",
    check: each(pods, function* (pod) {
      yield* specRefusals(pod);
      for (const container of pod.containers) yield* containerRefusals(container, pod);
    }),
  },
  'container-without-image': {
    summary:
      'A container has no image, and is not one for which ARC has a default. Or an image is not written as a reference.',
    check: each(pods, function* ({ spec, containers, isListener, fleet: { isScaleSet, runner, dockerd, config } }) {
      const images = [config, ...containers.flatMap(({ declared }) => declared ?? [])].map((owner) =>
        owner.get('image'),
      );
      for (const image of [...images, ...spec.get('volumes').items.map((volume) => volume.get('image', 'reference'))]) {
        if (image.text === undefined || IMAGE_REFERENCE.test(image.text.trim()) || hasPlaceholder(image.text)) continue;
        yield image.fault(
          `is ${image.shown}, which is not an image's reference, so the pod stays in InvalidImageName.`,
          'Write registry/name:tag, with no scheme, and the name in lowercase.',
        );
      }
      for (const one of containers) {
        const hasDefault = isListener ? one.name === 'listener' : !isScaleSet && (one === runner || one === dockerd);
        const container = one.declared;
        if (!container || hasDefault || container.get('image').text !== undefined) continue;
        const special = isListener ? ', or name it listener to change that container' : '';
        const at = container.get('image');
        yield at.fault(
          `is not set, and ARC has no default for ${show(nameOf(container))} here, ${NO_POD}`,
          `Set an image${special}.`,
        );
      }
    }),
  },
  'mount-without-volume': {
    summary: 'A container mounts a volume that the pod does not have.',
    check: each(pods, function* (pod) {
      const volumes = volumeNames(pod);
      for (const mount of pod.containers.flatMap(({ mounts }) => mounts)) {
        const name = nameOf(mount);
        if (name === undefined || volumes.has(name)) continue;
        const remedy = didYouMean(
          name,
          volumes.size <= MOST_SUGGESTED ? volumes : [],
          'Add the volume, or remove the mount.',
        );
        yield mount.get('name').fault(`is ${show(name)}, but the pod has no such volume, ${NO_POD}`, remedy);
      }
    }),
  },
  'duplicate-in-pod': {
    summary:
      'Two containers or volumes have one name, two mounts of a container have one path, or a scale set has a variable, pull secret or host alias twice.',
    check: each(pods, function* (pod, setup) {
      const { spec, containers, fleet } = pod;
      const lists = [
        containers.flatMap(({ declared }) => declared?.get('name') ?? []),
        spec.get('volumes').items.map((volume) => volume.get('name')),
        fleet.object.spec.get('volumeClaimTemplates').items.map((claim) => claim.get('metadata', 'name')),
        ...containers.map(({ mounts }) => mounts.map((mount) => mount.get('mountPath'))),
      ];
      for (const list of [...lists, ...(fleet.isScaleSet ? keyedEntries(pod) : [])]) {
        for (const [field, first] of repeats(list, ({ text }) => text)) {
          if (!lists.includes(list) && isOlder(crdVersionOf(fleet.object, setup), '0.11.0')) continue;
          const outcome = lists.includes(list) ? NO_POD : 'so the API server refuses the scale set.';
          yield field.fault(`is ${field.shown}, as is ${first.place}, ${outcome}`, 'Change or remove one of them.');
        }
      }
      for (const field of pod.isListener ? listenerClashes(pod) : []) {
        yield field.fault(
          `is ${field.shown}, which ARC uses for the listener's configuration, ${NO_POD}`,
          'Change it.',
        );
      }
      for (const [{ name, declared }, first] of repeats(containers, (container) => container.name)) {
        if (first.declared || !declared) continue;
        const at = declared.get('name');
        yield at.fault(
          `is "${name}", like a container that ARC adds, ${NO_POD}`,
          'Rename it, or move it to containers.',
        );
      }
    }),
  },
  'request-above-limit': {
    summary: 'A container requests more of a resource than its limit.',
    check: each(pods, function* (pod) {
      for (const resources of resourcesOf(pod)) {
        for (const request of resources.get('requests').members) {
          const limit = resources.get('limits', String(request.key));
          if ((request.amount ?? 0) <= (limit.amount ?? Infinity)) continue;
          yield request.fault(
            `is ${request.shown}, above the limit of ${limit.shown}, ${NO_POD}`,
            'Lower it, or raise the limit.',
          );
        }
      }
    }),
  },
  'memory-too-small': {
    summary: 'A limit of memory is below 1Mi, as `512m` is. A warning for a request.',
    check: each(pods, function* (pod) {
      for (const resources of resourcesOf(pod)) {
        for (const side of ['requests', 'limits']) {
          const memory = resources.get(side, 'memory');
          const bytes = memory.amount ?? 0;
          if (bytes <= 0 || bytes >= 2 ** 20) continue;
          yield memory.fault(
            `is ${memory.shown}, which means ${bytes} bytes, so ${side === 'limits' ? 'the container cannot start' : 'the pod is placed as if it needed none'}.`,
            'Write it with Mi or Gi, such as 512Mi.',
            { warningOnly: side === 'requests' },
          );
        }
      }
    }),
  },
  'conflicting-sources': {
    summary: 'A variable has both `value` and `valueFrom`, or a volume has two sources.',
    check: each(pods, function* ({ spec, containers }) {
      for (const entry of containers.flatMap(({ env }) => env)) {
        if (entry.get('value').text === undefined || !entry.get('valueFrom').isSet) continue;
        yield entry.fault(`has both value and valueFrom, ${NO_POD}`, 'Keep one.');
      }
      for (const volume of spec.get('volumes').items) {
        const sources = volume.members.filter((member) => member.isSet && typeof member.value === 'object');
        if (sources.length > 1)
          yield volume.fault(`has ${sources.map(({ key }) => key).join(' and ')}, ${NO_POD}`, 'Keep one.');
      }
    }),
  },
  'sub-path-outside-volume': {
    summary: "A mount's `subPath` is absolute, or holds `..`.",
    check: each(pods, function* ({ containers }) {
      for (const mount of containers.flatMap(({ mounts }) => mounts)) {
        const subPath = mount.get('subPath');
        if (!leavesFolder(subPath.text ?? '')) continue;
        yield subPath.fault(
          `is ${subPath.shown}, which does not stay inside the volume, ${NO_POD}`,
          `Name a folder on the volume, without a leading slash. It appears at ${show(pathOf(mount))}.`,
        );
      }
    }),
  },
});
