// What the API server refuses in one container.
import type { Fault, Field } from '../../manifest/field';
import { type Container, isPrivileged } from '../../arc/fleet';
import { repeats } from '../../manifest/manifests';
import type { PodView } from '../../arc/pod';
import { DEFAULT_GRACE_SECONDS } from '../../duration';
import { didYouMean } from '../../manifest/spelling';
import { isDnsSubdomain } from '../../syntax';
import { exactlyOne, inRange, leavesFolder, matches, NO_POD, refused, emptyOr } from './refusal';

const PROBES = ['startupProbe', 'livenessProbe', 'readinessProbe'];
const PROBE_COUNTS = ['initialDelaySeconds', 'periodSeconds', 'timeoutSeconds', 'failureThreshold', 'successThreshold'];
const RESOURCES = ['cpu', 'memory', 'ephemeral-storage'];

const POD_FIELD =
  /^(metadata\.(name|namespace|uid|(labels|annotations)\['.+'\])|spec\.(nodeName|host|serviceAccountName)|status\.(host|pod)IPs?)$/;
const RESOURCE_FIELD = /^(limits|requests)\.(cpu|memory|ephemeral-storage|hugepages-.+)$/;
const isPortName = (name: string) => name.length <= 15 && /^(?=.*[a-z])[a-z0-9]+(-[a-z0-9]+)*$/.test(name);
const PORT_NAME = 'a port name of at most 15 lowercase letters, digits and inner dashes';

function* inHandler(handler: Field, kinds: readonly string[]): Iterable<Fault> {
  yield* exactlyOne(handler, ['exec', 'httpGet', 'tcpSocket', ...kinds]);
  const command = handler.get('exec', 'command');
  if (handler.get('exec').isSet && command.isEmpty) yield command.fault(`is empty, ${NO_POD}`, 'Give the command.');
  for (const port of ['httpGet', 'tcpSocket', 'grpc'].map((kind) => handler.get(kind, 'port'))) {
    yield* inRange(port, 1, 65535);
    if (port.text !== undefined) yield* matches(port, isPortName, `a number without quotes, or ${PORT_NAME}`);
  }
  yield* matches(handler.get('httpGet', 'scheme'), (text) => /^(HTTPS?)?$/.test(text), 'HTTP or HTTPS');
}

function* inProbesAndHooks(container: Field, { prepares }: Container, { spec, isListener }: PodView): Iterable<Fault> {
  for (const field of [...PROBES, 'lifecycle'].map((key) => container.get(key)).filter(({ isSet }) => isSet)) {
    if (prepares) {
      const remedy = 'Set restartPolicy: Always if it is a sidecar, or else remove this.';
      yield refused(field, 'which an init container may have only with restartPolicy: Always', remedy);
    } else if (field.key === 'lifecycle') {
      const grace = spec.get('terminationGracePeriodSeconds').number ?? DEFAULT_GRACE_SECONDS;
      for (const hook of [field.get('postStart'), field.get('preStop')]) {
        yield* inHandler(hook, ['sleep']);
        const seconds = hook.get('sleep', 'seconds');
        if ((seconds.number ?? 0) <= grace) continue;
        const whose = isListener ? "the listener's" : "the pod's";
        yield refused(seconds, `above ${whose} terminationGracePeriodSeconds of ${grace}`, 'Lower it, or raise that.');
      }
    } else {
      yield* inHandler(field, ['grpc']);
      for (const key of PROBE_COUNTS) yield* inRange(field.get(key), 0);
      const [successes, grace] = [field.get('successThreshold'), field.get('terminationGracePeriodSeconds')];
      if (field.key !== 'readinessProbe') {
        if ((successes.number ?? 1) > 1) yield refused(successes, 'but must be 1 on this probe', 'Remove it.');
        yield* inRange(grace, 1);
      } else if (grace.isSet) yield refused(grace, 'which a readinessProbe cannot have', 'Remove it.');
    }
  }
}

function* inPorts(container: Field, { spec }: PodView): Iterable<Fault> {
  const ports = container.get('ports').items;
  for (const port of ports) {
    const [inside, onHost] = [port.get('containerPort'), port.get('hostPort')];
    yield* inRange(inside, 1, 65535);
    yield* inRange(onHost, 0, 65535);
    yield* matches(port.get('name'), emptyOr(isPortName), PORT_NAME);
    if (spec.get('hostNetwork').value === true && onHost.number && onHost.number !== inside.number) {
      yield refused(onHost, 'but with hostNetwork must equal containerPort', 'Remove it.');
    }
  }
  for (const [port, first] of repeats(ports, (one) => one.get('name').text)) {
    yield refused(port.get('name'), `as in ${first.place}`, 'Rename one of them.');
  }
}

function* inResources({ requests, limits, declared }: Container, { spec }: PodView): Iterable<Fault> {
  const all = [...requests.members, ...limits.members];
  const hasCpuOrMemory = all.some(({ key }) => key === 'cpu' || key === 'memory');
  for (const amount of all) {
    const name = String(amount.key);
    if (RESOURCES.includes(name) || name.includes('kubernetes.io/')) continue;
    const isHugePages = name.startsWith('hugepages-');
    const limit = limits.get(name);
    if (!isHugePages && !name.includes('/')) {
      const remedy = didYouMean(
        name,
        RESOURCES,
        'Use cpu, memory, ephemeral-storage, or a name such as nvidia.com/gpu.',
      );
      yield refused(amount, 'but a container has no such resource', remedy);
    } else if (!limit.isSet || (amount.amount ?? 0) < (limit.amount ?? 0)) {
      yield refused(
        amount,
        'but this resource needs a limit that equals its request',
        `Set ${limit.place} to the same.`,
      );
    } else if (isHugePages && !hasCpuOrMemory) {
      // A LimitRange may add one.
      yield { ...refused(amount, 'but huge pages need cpu or memory too', 'Request one of them.'), warningOnly: true };
    } else if (!Number.isInteger(amount.amount ?? 0)) {
      yield refused(amount, 'but a device cannot be divided', 'Use a whole number.');
    }
  }
  for (const name of declared?.get('resources', 'claims').items.map((claim) => claim.get('name')) ?? []) {
    if (spec.get('resourceClaims').named(name.text ?? '')) continue;
    yield refused(name, "which is not among the pod's resourceClaims", 'Add it there.');
  }
}

function* inVariables({ env, declared }: Container): Iterable<Fault> {
  const NAME = 'the name of an object, in lowercase letters, digits, dashes and dots';
  for (const source of env.map((entry) => entry.get('valueFrom')).filter(({ isSet }) => isSet)) {
    yield* exactlyOne(source, ['fieldRef', 'resourceFieldRef', 'configMapKeyRef', 'secretKeyRef', 'fileKeyRef']);
    const [path, resource] = [source.get('fieldRef', 'fieldPath'), source.get('resourceFieldRef', 'resource')];
    yield* matches(path, (text) => POD_FIELD.test(text), 'a field that a pod can read, such as metadata.name');
    yield* matches(resource, (text) => RESOURCE_FIELD.test(text), 'a resource such as limits.cpu');
    for (const reference of [source.get('configMapKeyRef'), source.get('secretKeyRef')]) {
      yield* matches(reference.get('name'), isDnsSubdomain, NAME);
      yield* matches(
        reference.get('key'),
        (key) => /^[\w.-]+$/.test(key),
        'letters, digits, dashes, dots or underscores',
      );
    }
  }
  for (const source of declared?.get('envFrom').items ?? []) {
    yield* exactlyOne(source, ['configMapRef', 'secretRef']);
    for (const kind of ['configMapRef', 'secretRef']) yield* matches(source.get(kind, 'name'), isDnsSubdomain, NAME);
  }
}

function* inMounts(container: Container, { fleet, isListener }: PodView): Iterable<Fault> {
  // The legacy controller makes the container that runs dockerd privileged.
  const mayPropagate = isPrivileged(container) || (!fleet.isScaleSet && !isListener && container === fleet.dockerd);
  for (const mount of container.mounts) {
    const [expression, propagation] = [mount.get('subPathExpr'), mount.get('mountPropagation')];
    if (expression.text !== undefined && mount.get('subPath').text !== undefined) {
      yield mount.fault(`has subPath and subPathExpr, ${NO_POD}`, 'Keep one.');
    }
    if (leavesFolder(expression.text ?? '')) yield refused(expression, 'which leaves the volume', 'Make it relative.');
    if (propagation.text === 'Bidirectional' && !mayPropagate) {
      yield refused(propagation, 'which only a privileged container may have', 'Use HostToContainer.');
    }
    const recursive = mount.get('recursiveReadOnly');
    if ((recursive.text ?? 'Disabled') !== 'Disabled' && mount.get('readOnly').value !== true) {
      yield refused(recursive, 'but the mount is not readOnly', 'Set readOnly, or remove it.');
    }
  }
}

/** The fields that a pod's security context and a container's share. */
export function* inSecurityContext(context: Field): Iterable<Fault> {
  if (!context.isSet) return;
  const ids = ['runAsUser', 'runAsGroup', 'fsGroup'].map((key) => context.get(key));
  for (const id of [...ids, ...context.get('supplementalGroups').items]) yield* inRange(id, 0);
  for (const profile of [context.get('seccompProfile'), context.get('appArmorProfile')]) {
    const file = profile.get('localhostProfile');
    if ((profile.get('type').text === 'Localhost') === file.isSet) continue;
    yield refused(file, 'but goes with the type Localhost, and only with that', 'Set both, or neither.');
  }
}

function* inPrivileges(context: Field, { spec }: PodView): Iterable<Fault> {
  const [escalation, procMount] = [context.get('allowPrivilegeEscalation'), context.get('procMount')];
  if (escalation.value === false && context.get('capabilities', 'add').texts.includes('CAP_SYS_ADMIN')) {
    yield refused(escalation, 'but the container adds CAP_SYS_ADMIN', 'Remove one of them.');
  }
  if (procMount.text === 'Unmasked' && spec.get('hostUsers').value !== false) {
    // Before Kubernetes 1.33 the field is dropped.
    yield { ...refused(procMount, 'which needs hostUsers: false', 'Set that, or remove it.'), warningOnly: true };
  }
}

export function* containerRefusals(container: Container, pod: PodView): Iterable<Fault> {
  yield* inResources(container, pod);
  yield* inVariables(container);
  yield* inMounts(container, pod);
  const { declared } = container;
  if (!declared) return;
  yield* inProbesAndHooks(declared, container, pod);
  yield* inPorts(declared, pod);
  yield* inSecurityContext(declared.get('securityContext'));
  yield* inPrivileges(declared.get('securityContext'), pod);
  yield* matches(declared.get('image'), (image) => image === image.trim(), 'free of white space at its ends');
  const isMessagePolicy = (text: string) => /^(File|FallbackToLogsOnError)?$/.test(text);
  yield* matches(declared.get('terminationMessagePolicy'), isMessagePolicy, 'File or FallbackToLogsOnError');
  const policy = declared.get('restartPolicy');
  if (policy.isSet && pod.fleet.isScaleSet && (container.prepares || declared.parent?.key !== 'initContainers')) {
    const why = 'but before Kubernetes 1.35 only an init container may have one, and only Always';
    yield { ...refused(policy, why, 'Remove it, or make this a native sidecar.'), warningOnly: true };
  }
}
