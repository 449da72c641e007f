// What the API server refuses in a pod's own fields and in its volumes.
import { isIP } from 'node:net';
import type { Fault, Field } from '../../manifest/field';
import { repeats } from '../../manifest/manifests';
import { isInit, peakOf, type PodView } from '../../arc/pod';
import { isDnsLabel, isDnsSubdomain, isLabelKey, isLabelValue } from '../../syntax';
import { inSecurityContext } from './containers';
import { inRange, isPresent, leavesFolder, matches, NO_POD, refused, emptyOr } from './refusal';

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';
const LABEL_KEY = "a label's key";
const LINUX_ONLY = `appArmorProfile seLinuxOptions seccompProfile fsGroup fsGroupChangePolicy runAsUser runAsGroup
  supplementalGroups capabilities readOnlyRootFilesystem privileged allowPrivilegeEscalation procMount`.split(/\s+/);

const isAddress = (text: string) => isIP(text.replaceAll(/\b0+(?=\d)/g, '')) !== 0;

function* inExpressions(term: Field): Iterable<Fault> {
  for (const expression of term.get('matchExpressions').items) {
    const [operator = '', values] = [expression.get('operator').text, expression.get('values')];
    const { length } = values.items;
    yield* matches(expression.get('key'), isLabelKey, LABEL_KEY);
    const [fits, wanted] = operator.endsWith('In')
      ? [length > 0, 'at least one']
      : /^[GL]t$/.test(operator)
        ? [length === 1, 'exactly one']
        : [length === 0, 'none'];
    if (!fits) yield values.fault(`has ${length} entries for ${operator}, ${NO_POD}`, `Give it ${wanted}.`);
  }
}

function* inAffinity(affinity: Field): Iterable<Fault> {
  const nodeTerms = affinity.get('nodeAffinity', REQUIRED, 'nodeSelectorTerms');
  if (nodeTerms.isSet && nodeTerms.isEmpty) yield nodeTerms.fault(`is empty, ${NO_POD}`, 'Add a term.');
  for (const term of nodeTerms.items) yield* inExpressions(term);
  for (const kind of affinity.members) {
    const preferred = kind.get(PREFERRED).items;
    for (const entry of preferred) {
      yield* inRange(entry.get('weight'), 1, 100);
      yield* inExpressions(entry.get('preference'));
    }
    for (const term of [...kind.get(REQUIRED).items, ...preferred.map((entry) => entry.get('podAffinityTerm'))]) {
      yield* matches(term.get('topologyKey'), isLabelKey, LABEL_KEY);
      yield* inExpressions(term.get('labelSelector'));
    }
  }
}

function* inScheduling(spec: Field): Iterable<Fault> {
  yield* inAffinity(spec.get('affinity'));
  for (const toleration of spec.get('tolerations').items) {
    const [key, value, seconds] = [toleration.get('key'), toleration.get('value'), toleration.get('tolerationSeconds')];
    const exists = toleration.get('operator').text === 'Exists';
    yield* matches(key, exists ? emptyOr(isLabelKey) : isLabelKey, `${LABEL_KEY}, or empty with Exists`);
    yield* exists
      ? matches(value, (text) => text === '', 'empty with Exists')
      : matches(value, isLabelValue, "a label's value");
    if (seconds.isSet && toleration.get('effect').text !== 'NoExecute') {
      yield refused(seconds, 'but the effect is not NoExecute', 'Remove it.');
    }
  }
  const constraints = spec.get('topologySpreadConstraints').items;
  for (const constraint of constraints) {
    const domains = constraint.get('minDomains');
    for (const count of [constraint.get('maxSkew'), domains]) yield* inRange(count, 1);
    yield* matches(constraint.get('topologyKey'), isPresent, LABEL_KEY);
    if (domains.isSet && constraint.get('whenUnsatisfiable').text !== 'DoNotSchedule') {
      yield refused(domains, 'which needs whenUnsatisfiable: DoNotSchedule', 'Remove it.');
    }
  }
  const topologyOf = (one: Field) => `${one.get('topologyKey').text} ${one.get('whenUnsatisfiable').text}`;
  for (const [constraint, first] of repeats(constraints, topologyOf)) {
    yield constraint.fault(`has the topologyKey and whenUnsatisfiable of ${first.place}, ${NO_POD}`, 'Keep one.');
  }
  if (spec.get('nodeName').text !== undefined && !spec.get('schedulingGates').isEmpty) {
    yield refused(spec.get('nodeName'), 'but the pod has a scheduling gate', 'Use a nodeSelector.');
  }
}

function* inNetwork({ spec, containers }: PodView): Iterable<Fault> {
  const servers = spec.get('dnsConfig', 'nameservers');
  if (spec.get('dnsPolicy').text === 'None' && servers.isEmpty) {
    yield refused(spec.get('dnsPolicy'), 'but dnsConfig has no nameservers', 'Add one.');
  }
  if (servers.items.length > 3) yield servers.fault(`has more than 3 entries, ${NO_POD}`, 'Keep three.');
  const aliases = spec.get('hostAliases').items;
  for (const ip of [...servers.items, ...aliases.map((alias) => alias.get('ip'))])
    yield* matches(ip, isAddress, 'an IP address');
  for (const name of aliases.flatMap((alias) => alias.get('hostnames').items))
    yield* matches(name, isDnsSubdomain, 'a host name in lowercase');
  for (const key of ['hostname', 'subdomain']) yield* matches(spec.get(key), emptyOr(isDnsLabel), 'a DNS label');

  const ports = containers.filter((one) => !isInit(one)).flatMap(({ declared }) => declared?.get('ports').items ?? []);
  const onHost = (port: Field) => {
    const number = port.get('hostPort').number || (spec.get('hostNetwork').value && port.get('containerPort').number);
    return typeof number === 'number'
      ? `${port.get('hostIP').text} ${port.get('protocol').text ?? 'TCP'} ${number}`
      : undefined;
  };
  for (const [port, first] of repeats(ports, onHost)) {
    yield port.fault(`takes the same port of the node as ${first.place}, ${NO_POD}`, 'Change one of them.');
  }
}

function* inIsolation({ spec, containers }: PodView): Iterable<Fault> {
  const context = spec.get('securityContext');
  yield* inSecurityContext(context);
  if (spec.get('hostPID').value === true && spec.get('shareProcessNamespace').value === true) {
    yield refused(spec.get('hostPID'), 'and so is shareProcessNamespace', 'Keep one.');
  }
  for (const shared of ['hostNetwork', 'hostPID', 'hostIPC'].map((key) => spec.get(key))) {
    if (shared.value === true && spec.get('hostUsers').value === false)
      yield refused(shared, 'but hostUsers is false', 'Keep one.');
  }
  const os = spec.get('os', 'name').text;
  if (os === undefined) return;
  yield* matches(spec.get('os', 'name'), (text) => text === 'linux' || text === 'windows', 'linux or windows');
  for (const one of [context, ...containers.flatMap(({ declared }) => declared?.get('securityContext') ?? [])]) {
    for (const field of (os === 'windows' ? LINUX_ONLY : ['windowsOptions']).map((key) => one.get(key))) {
      if (field.isSet) yield refused(field, `but os.name is ${os}`, 'Remove it.');
    }
  }
}

function* inVolume(volume: Field): Iterable<Fault> {
  yield* matches(volume.get('configMap', 'name'), isPresent, "a ConfigMap's name");
  yield* matches(volume.get('secret', 'secretName'), isPresent, "a Secret's name");
  yield* matches(volume.get('persistentVolumeClaim', 'claimName'), isPresent, "a claim's name");
  yield* matches(
    volume.get('hostPath', 'path'),
    (path) => path !== '' && !path.split('/').includes('..'),
    'a path without ..',
  );
  yield* matches(volume.get('nfs', 'path'), (path) => path.startsWith('/'), 'an absolute path');

  const projections = volume.get('projected', 'sources').items.flatMap(({ members }) => members);
  for (const source of [...volume.members, ...projections]) {
    const files = source.get('items').items;
    for (const mode of [source.get('defaultMode'), ...files.map((file) => file.get('mode'))]) {
      if ((mode.number ?? 0) < 0 || (mode.number ?? 0) > 0o777) {
        yield refused(mode, 'which is no file mode', 'Write it in octal, as in 0755 in YAML or 0o755 in TypeScript.');
      }
    }
    for (const file of source.key === 'serviceAccountToken' ? [source] : files) {
      yield* matches(file.get('path'), (path) => path !== '' && !leavesFolder(path), 'a relative path without ..');
    }
    yield* inRange(source.get('expirationSeconds'), 600, 2 ** 32);
  }

  const template = volume.get('ephemeral', 'volumeClaimTemplate');
  if (volume.get('ephemeral').isSet && !template.isSet) yield refused(template, 'but is required', 'Set it.');
  for (const field of ['name', 'namespace'].map((key) => template.get('metadata', key))) {
    if (field.text !== undefined)
      yield refused(field, "but an ephemeral volume's claim is named after its pod", 'Remove it.');
  }
  const modes = template.get('spec', 'accessModes');
  if (modes.texts.includes('ReadWriteOncePod') && new Set(modes.texts).size > 1) {
    yield modes.fault(`has ReadWriteOncePod beside another mode, ${NO_POD}`, 'Keep one.');
  }
}

/** Before Kubernetes 1.34 a pod's own `resources` are dropped, so this only warns. */
function* inPodResources({ spec, containers }: PodView): Iterable<Fault> {
  for (const bound of ['requests', 'limits'].flatMap((side) => spec.get('resources', side).members)) {
    const resource = String(bound.key);
    const requested = peakOf(
      containers,
      ({ requests, limits }) => requests.get(resource).amount ?? limits.get(resource).amount,
    );
    const limits = containers.map(
      (one) => (bound.parent?.key === 'limits' && !isInit(one) && one.limits.get(resource).amount) || 0,
    );
    const why = !/^(cpu|memory|hugepages-.+)$/.test(resource)
      ? 'but a pod has only cpu, memory and huge pages'
      : Math.max(requested, ...limits) - (bound.amount ?? Infinity) > 1e-6 &&
        'which is less than its containers ask for';
    if (why) yield { ...refused(bound, why, "Change it, or the containers' resources."), warningOnly: true };
  }
}

export function* specRefusals(pod: PodView): Iterable<Fault> {
  const { spec } = pod;
  if (!spec.isSet) return;
  yield* inScheduling(spec);
  yield* inNetwork(pod);
  yield* inIsolation(pod);
  // A RunnerDeployment's `resources` are those of its runner container.
  if (!pod.fleet.isDeployment) yield* inPodResources(pod);
  for (const volume of spec.get('volumes').items) yield* inVolume(volume);
  yield* inRange(spec.get('activeDeadlineSeconds'), 1);
  const debuggers = spec.get('ephemeralContainers');
  // A RunnerDeployment has the field, and ARC does not pass it on.
  if (!debuggers.isEmpty && pod.fleet.isScaleSet) yield refused(debuggers, 'which a new pod cannot have', 'Remove it.');
}
