// The Pod Security Standards. A privileged container is left to `privilege-forbidden`, which knows what ARC adds.
import type { Field } from '../../manifest/field';
import { NAMESPACE } from '../../manifest/kinds';
import { pods, type PodView, securityOf } from '../../arc/pod';
import { NO_POD } from '../pod/refusal';
import { each, type Rule } from '../rule';

export const POD_SECURITY_LABEL = 'pod-security.kubernetes.io/enforce';

const words = (text: string) => new Set(text.split(/\s+/));
const CAPABILITIES = words(
  'AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT',
);
const SELINUX_TYPES = words('container_t container_init_t container_kvm_t container_engine_t');
const VOLUMES = words('name configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret');
const SYSCTLS =
  /^(kernel\.shm_rmid_forced|net\.ipv4\.(ip_local_(port_range|reserved_ports)|ip_unprivileged_port_start|ping_group_range|tcp_(syncookies|keepalive_(time|intvl|probes)|fin_timeout|rmem|wmem|slow_start_after_idle|notsent_lowat)))$/;

/** A field that a level forbids, with the remedy. */
type Violation = readonly [field: Field, remedy: string];

const removing = (fields: readonly Field[]) => fields.map((field): Violation => [field, 'Remove it']);

function baseline({ spec, containers }: PodView): Violation[] {
  const declared = containers.flatMap((container) => container.declared ?? []);
  const contexts = [spec, ...declared].map((owner) => owner.get('securityContext'));
  const inContexts = (...path: string[]) => contexts.map((context) => context.get(...path));
  return removing([
    ...['hostNetwork', 'hostPID', 'hostIPC'].map((key) => spec.get(key)).filter(({ value }) => value === true),
    ...spec
      .get('volumes')
      .items.map((volume) => volume.get('hostPath'))
      .filter(({ isSet }) => isSet),
    ...declared
      .flatMap((one) => one.get('ports').items.map((port) => port.get('hostPort')))
      .filter(({ number }) => number),
    ...inContexts('windowsOptions', 'hostProcess').filter(({ value }) => value === true),
    ...inContexts('capabilities', 'add')
      .flatMap(({ items }) => items)
      .filter(({ text = '' }) => !CAPABILITIES.has(text)),
    ...[...inContexts('seccompProfile', 'type'), ...inContexts('appArmorProfile', 'type')].filter(
      ({ text }) => text === 'Unconfined',
    ),
    ...(spec.parent?.get('metadata', 'annotations').members ?? []).filter(
      ({ key, text }) => String(key).startsWith('container.apparmor.') && text === 'unconfined',
    ),
    ...inContexts('seLinuxOptions', 'type').filter(({ text }) => text && !SELINUX_TYPES.has(text)),
    ...[...inContexts('seLinuxOptions', 'user'), ...inContexts('seLinuxOptions', 'role')].filter(({ text }) => text),
    ...inContexts('sysctls')
      .flatMap(({ items }) => items.map((item) => item.get('name')))
      .filter(({ text = '' }) => !SYSCTLS.test(text)),
  ]);
}

function* restricted({ spec, containers }: PodView): Iterable<Violation> {
  const sources = spec.get('volumes').items.flatMap(({ members }) => members);
  yield* removing(sources.filter(({ key, isSet }) => isSet && key !== 'hostPath' && !VOLUMES.has(String(key))));
  for (const container of containers) {
    const own = (...path: string[]) => container.declared?.get('securityContext', ...path) ?? spec.get('containers');
    const set = (what: string) => `Set ${what} in the securityContext of the container ${container.name}`;
    // From Kubernetes 1.35, a pod with a user namespace may run as root.
    if (spec.get('hostUsers').value !== false) {
      const nonRoot = securityOf(spec, container, 'runAsNonRoot');
      if (nonRoot.value !== true) yield [nonRoot, set('runAsNonRoot: true')];
      yield* removing(
        [own('runAsUser'), spec.get('securityContext', 'runAsUser')].filter(({ number }) => number === 0),
      );
    }
    if (spec.get('os', 'name').text === 'windows') continue;
    const seccomp = securityOf(spec, container, 'seccompProfile');
    if (!seccomp.isSet) yield [seccomp, set('seccompProfile.type: RuntimeDefault')];
    if (own('allowPrivilegeEscalation').value !== false)
      yield [own('allowPrivilegeEscalation'), set('allowPrivilegeEscalation: false')];
    if (!own('capabilities', 'drop').texts.includes('ALL'))
      yield [own('capabilities', 'drop'), set('capabilities.drop: [ALL]')];
    yield* removing(
      own('capabilities', 'add').items.filter(({ text = '' }) => CAPABILITIES.has(text) && text !== 'NET_BIND_SERVICE'),
    );
  }
}

export const POD_SECURITY_RULE: Rule = {
  id: 'pod-security-violated',
  severity: 'error',
  summary:
    'A runner or listener pod breaks the Pod Security level that its Namespace enforces. A warning if that is in another folder.',
  check: each(pods, function* (pod, manifests) {
    const { object } = pod.fleet;
    const namespace = manifests.find(NAMESPACE, pod.namespace, object);
    const level = namespace?.metadata.get('labels', POD_SECURITY_LABEL).text;
    if (level !== 'baseline' && level !== 'restricted') return;
    const privileged = pod.isListener
      ? pod.containers.flatMap(({ declared }) => declared?.get('securityContext', 'privileged') ?? [])
      : [];
    const violations = [
      ...removing(privileged.filter(({ value }) => value === true)),
      ...baseline(pod),
      ...(level === 'restricted' ? restricted(pod) : []),
    ];
    for (const [field, remedy] of violations) {
      const value = field.isSet && typeof field.value === 'object' ? 'set' : field.shown;
      yield field.fault(
        `${field.key === 'containers' ? 'leaves a container to ARC, with no securityContext' : `is ${value}`}, but the namespace ${pod.namespace} enforces the level ${level}, ${NO_POD}`,
        `${remedy}, or relax the namespace's label ${POD_SECURITY_LABEL}.`,
        { warningOnly: namespace?.origin !== object.origin },
      );
    }
  }),
};
