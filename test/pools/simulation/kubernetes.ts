import { parseQuantity } from '../../../lib/quantity';
import { DAMAGE } from '../../support/snapshotter';
import { type ModelApiServer, keyOf } from './api-server';

export const [VOLUMES, CLAIMS, PODS] = ['persistentvolumes', 'persistentvolumeclaims', 'pods'];
export const [ATTACHMENTS, SNAPSHOTS] = ['volumeattachments', 'volumesnapshots'];

/** It attaches its disks, unless a test makes a CSIDriver for it. */
export const DRIVER = 'disks.model.test';

const SELECTED_NODE = 'volume.kubernetes.io/selected-node';
const BOUND_BY_CONTROLLER = 'pv.kubernetes.io/bound-by-controller';
const HOLDS_SNAPSHOT = 'snapshot.storage.kubernetes.io/volumesnapshot-bound-protection';
const RESTORING = 'provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection';

/**
 * A model of what Kubernetes and a CSI driver do around a volume: the ephemeral volume controller, the scheduler, the
 * PV controller, the garbage collector, and the provisioner, attacher and snapshotter. The cluster tests run the real ones.
 */
export class ModelKubernetes {
  /** The files on each disk and in each snapshot that exists. */
  readonly disks = new Map<string, string[]>();
  readonly snapshots = new Map<string, string[]>();
  made = 0;
  /** The label that confines a disk, and how long the driver takes. A restore or a snapshot of Infinity never ends. */
  readonly driver = {
    topology: 'zone',
    make: 4000,
    restore: 8000,
    detach: 3000,
    snapshot: 20_000,
    error: undefined,
    restores: true,
    deletesSnapshots: true,
    /** Each snapshot gets DAMAGE. */
    damages: false,
    /** As the provisioner does from 6.2, with a finalizer. */
    guardsSnapshots: true,
  };
  /** How long an attach takes, and how often a kubelet reports the disks in use. It mounts none that it has not reported. */
  readonly node = { attach: 0, report: 0 };
  attaches = 0;
  /** The driver rounds the size of a disk up to a whole GiB. */
  roundsUp = false;
  readonly dead = new Set<string>();
  /** The uids of the objects that were deleted in the foreground. */
  readonly foreground = new Set<string>();
  readonly fullNodes = new Set<string>();
  /** The job whose containers can write to each disk. */
  readonly mounted = new Map<string, string>();
  private readonly begun = new Set<string>();
  /** By the uid of the pod: the node that the scheduler holds for it while its claim is bound. */
  private readonly assumed = new Map<string, string>();
  private due = false;
  /** By the uid of the claim: the disks that the driver has begun, and that have no volume yet. */
  private readonly making = new Map<string, { claim; node; done?: boolean; forgotten?: boolean }>();

  constructor(
    private readonly api: ModelApiServer,
    private readonly pick: <T>(items: T[]) => T,
  ) {
    api.listeners.push((plural) => ['leases', 'events'].includes(plural) || this.wake());
  }

  wake() {
    if (this.due) return;
    this.due = true;
    this.api.clock.after(20, () => {
      this.due = false;
      const each = (plural: string, step) => {
        for (const object of this.api.all(plural)) if (this.api.get(plural, keyOf(object)) === object) step(object);
      };
      each(PODS, (pod) => this.pod(pod));
      each(CLAIMS, (claim) => this.collect(CLAIMS, claim) || this.claim(claim));
      for (const [uid, disk] of this.making) if (this.mayFinish(disk)) this.finishDisk(uid);
      each(VOLUMES, (volume) => this.volume(volume));
      each(ATTACHMENTS, (attachment) => this.attachment(attachment));
      each(SNAPSHOTS, (snapshot) => this.snapshot(snapshot));
      each(SNAPSHOTS, (snapshot) => this.collect(SNAPSHOTS, snapshot));
    });
  }

  claimOf = (pod) => this.api.get(CLAIMS, `${keyOf(pod)}-cache`);

  /** The time until a node's kubelet next reports. */
  untilReport(nodeName: string) {
    const { report } = this.node;
    const offset = 3701 * Number(this.api.get('nodes', nodeName)?.metadata.uid.slice(4) ?? 0);
    return report && report - ((this.api.clock.now() + offset) % report);
  }

  /** Each pod asks for one CPU, and holds it until it has ended. */
  private hasRoom(node, pod) {
    const isOn = ({ metadata, spec, status }) =>
      (spec.nodeName ?? this.assumed.get(metadata.uid)) === keyOf(node) &&
      !['Succeeded', 'Failed'].includes(status.phase);
    const taken = this.api.all(PODS).filter((other) => other !== pod && isOn(other));
    return !this.fullNodes.has(keyOf(node)) && taken.length < Number(node.status.allocatable.cpu);
  }

  private once(id: string, delay: number, work: () => void) {
    if (this.begun.has(id) || delay === Infinity) return;
    this.begun.add(id);
    this.api.clock.after(delay, work);
  }

  /** An object goes when each of its owners is gone, or is being deleted in the foreground. */
  private collect(plural: string, object) {
    const holds = ({ kind, uid }) =>
      this.api
        .all(kind === 'StorageClass' ? 'storageclasses' : `${kind.toLowerCase()}s`)
        .some(({ metadata }) => metadata.uid === uid && !this.foreground.has(uid));
    const owners = object.metadata.ownerReferences ?? [];
    return owners.length > 0 && !owners.some(holds) && this.api.delete(plural, keyOf(object));
  }

  private pod(pod) {
    const { api } = this;
    const { name, namespace, uid } = pod.metadata;
    const claim = this.claimOf(pod);
    if (pod.metadata.deletionTimestamp) return;
    if (!claim) {
      const metadata = { name: `${name}-cache`, namespace, ownerReferences: [{ kind: 'Pod', uid, controller: true }] };
      return void api.create(CLAIMS, { metadata, spec: pod.spec.volumes[0].ephemeral.volumeClaimTemplate.spec });
    }
    if (claim.metadata.ownerReferences[0].uid !== uid || pod.spec.schedulingGates?.length || pod.spec.nodeName) return;
    const reaches = (node, { spec }) => {
      const [{ key, values }] = spec.nodeAffinity.required.nodeSelectorTerms[0].matchExpressions;
      return values.includes(node.metadata.labels[key]);
    };
    const own = api.all(VOLUMES).find(({ spec }) => spec.claimRef?.uid === claim.metadata.uid);
    const nodes = api.all('nodes').filter((node) => this.hasRoom(node, pod) && (!own || reaches(node, own)));
    const [term] = pod.spec.affinity?.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution ?? [];
    const wanted = this.assumed.get(uid) ?? term?.preference.matchFields[0].values[0];
    const node = nodes.find((each) => keyOf(each) === wanted) ?? this.pick(nodes);
    this.assumed.set(uid, node && keyOf(node));
    const condition = (more) => ({
      conditions: [{ type: 'PodScheduled', lastTransitionTime: api.timestamp, ...more }],
    });
    if (!node) {
      if (!pod.status.conditions) api.patch(PODS, keyOf(pod), { status: condition({ reason: 'Unschedulable' }) });
      return;
    }
    if (claim.status.phase === 'Bound')
      return void api.patch(PODS, keyOf(pod), { spec: { nodeName: keyOf(node) }, status: condition({}) });
    if (own || claim.metadata.annotations?.[SELECTED_NODE]) return;
    const isIdle = ({ spec, status }) =>
      spec.storageClassName === claim.spec.storageClassName && status.phase === 'Available' && !spec.claimRef;
    const idle = this.pick(api.all(VOLUMES).filter((volume) => isIdle(volume) && reaches(node, volume)));
    if (!idle)
      return void api.patch(CLAIMS, keyOf(claim), { metadata: { annotations: { [SELECTED_NODE]: keyOf(node) } } });
    const claimRef = { namespace, name: claim.metadata.name, uid: claim.metadata.uid };
    api.patch(VOLUMES, keyOf(idle), {
      metadata: { annotations: { [BOUND_BY_CONTROLLER]: 'yes' } },
      spec: { claimRef },
    });
  }

  private claim(claim) {
    const { api, driver } = this;
    const { name, namespace, uid, annotations } = claim.metadata;
    const { volumeName, dataSource, dataSourceRef } = claim.spec;
    const volume = api.get(VOLUMES, volumeName);
    // A claim that was bound takes its volume back whenever that has no claimRef, whatever its class is by then.
    if (['Bound', 'Lost'].includes(claim.status.phase) && volume && !volume.spec.claimRef) {
      return void api.patch(VOLUMES, volumeName, { spec: { claimRef: { namespace, name, uid } } });
    }
    if (claim.status.phase === 'Bound' && volume?.spec.claimRef?.uid !== uid) {
      return void api.patch(CLAIMS, keyOf(claim), { status: { phase: 'Lost' } });
    }
    const node = api.get('nodes', annotations?.[SELECTED_NODE]);
    const files = dataSource ? this.snapshots.get(dataSource.name) : [];
    if (volumeName || dataSourceRef || !node || !files || this.begun.has(uid) || !this.mayCall(claim)) return;
    const disk = { claim, node, done: false };
    this.begun.add(uid);
    this.making.set(uid, disk);
    this.made++;
    this.disks.set(`pvc-${uid}`, [...files]);
    this.once(`${uid} made`, dataSource ? driver.restore : driver.make, () => {
      disk.done = true;
      this.wake();
    });
  }

  /** Disks that have no volume. One that is still being made counts too. */
  orphans = () => [...this.disks.keys()].filter((name) => !this.api.get(VOLUMES, name));

  /** It then finishes only the disks whose claims still exist. */
  restartProvisioner() {
    for (const disk of this.making.values()) disk.forgotten = true;
  }

  private mayFinish({ claim, done = false, forgotten = false }) {
    const exists = this.api.get(CLAIMS, keyOf(claim))?.metadata.uid === claim.metadata.uid;
    return done && (exists || !forgotten) && this.mayCall(claim);
  }

  private finishDisk(uid: string) {
    const { api, driver } = this;
    const { claim, node } = this.making.get(uid);
    const { name, namespace } = claim.metadata;
    const { storageClassName, accessModes, resources } = claim.spec;
    const { reclaimPolicy } = api.get('storageclasses', storageClassName);
    const { storage } = resources.requests;
    this.making.delete(uid);
    const matchExpressions = [
      { key: driver.topology, operator: 'In', values: [node.metadata.labels[driver.topology]] },
    ];
    const spec = {
      storageClassName,
      accessModes,
      capacity: { storage: this.roundsUp ? `${Math.ceil(parseQuantity(storage) / 2 ** 30)}Gi` : storage },
      persistentVolumeReclaimPolicy: reclaimPolicy,
      csi: { driver: DRIVER },
      claimRef: { namespace, name, uid, resourceVersion: '1' },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } },
    };
    api.create(VOLUMES, { metadata: { name: `pvc-${uid}` }, spec });
  }

  /**
   * The provisioner reads the class and the snapshot for each call, also one that only asks whether a disk is finished.
   * It refuses a snapshot that is too large, or that is being deleted and lacks its finalizer.
   */
  private mayCall({ metadata: { namespace }, spec }) {
    if (!this.api.get('storageclasses', spec.storageClassName)) return false;
    if (!spec.dataSource) return true;
    const key = `${namespace}/${spec.dataSource.name}`;
    const { metadata, status } = this.api.get(SNAPSHOTS, key) ?? {};
    if (!metadata || !this.driver.restores) return false;
    if (parseQuantity(status.restoreSize) > parseQuantity(spec.resources.requests.storage)) return false;
    if (metadata.finalizers.includes(RESTORING)) return true;
    if (!this.driver.guardsSnapshots) return !metadata.deletionTimestamp;
    const finalizers = [HOLDS_SNAPSHOT, RESTORING];
    return !metadata.deletionTimestamp && this.api.patch(SNAPSHOTS, key, { metadata: { finalizers } });
  }

  private volume(volume) {
    const { api } = this;
    const { claimRef, persistentVolumeReclaimPolicy: policy } = volume.spec;
    const name = keyOf(volume);
    const enter = (phase: string) =>
      volume.status.phase !== phase &&
      api.patch(VOLUMES, name, { status: { phase, lastPhaseTransitionTime: api.timestamp } });
    const claim = claimRef && api.get(CLAIMS, keyOf({ metadata: claimRef }));
    if (claimRef && !claimRef.uid && claim?.spec.volumeName === name) {
      return void api.patch(VOLUMES, name, { spec: { claimRef: { uid: claim.metadata.uid } } });
    }
    if (!claimRef?.uid) return void enter('Available');
    if (claim?.metadata.uid !== claimRef.uid) {
      if (enter('Released') || policy !== 'Delete' || api.get(ATTACHMENTS, name)) return;
      this.disks.delete(name);
      return void api.delete(VOLUMES, name);
    }
    if ((claim.spec.volumeName ?? name) !== name) {
      const chosen = volume.metadata.annotations?.[BOUND_BY_CONTROLLER];
      const metadata = { annotations: { [BOUND_BY_CONTROLLER]: null } };
      return void api.patch(VOLUMES, name, { metadata, spec: { claimRef: chosen ? null : { uid: null } } });
    }
    enter('Bound');
    if (claim.status.phase !== 'Bound')
      api.patch(CLAIMS, keyOf(claim), { spec: { volumeName: name }, status: { phase: 'Bound' } });
    const nodeName = api.all(PODS).find((pod) => pod.metadata.uid === claim.metadata.ownerReferences?.[0].uid)
      ?.spec.nodeName;
    if (!nodeName || api.get(ATTACHMENTS, name) || api.all('csidrivers').length > 0) return;
    const metadata = { name, finalizers: ['attacher'] };
    const made = api.create(ATTACHMENTS, { metadata, spec: { nodeName, source: { persistentVolumeName: name } } });
    const status = this.dead.has(name) ? { attachError: {} } : { attached: true };
    this.attaches++;
    api.clock.after(this.node.attach, () => {
      if (api.get(ATTACHMENTS, name)?.metadata.uid === made.metadata.uid) api.patch(ATTACHMENTS, name, { status });
    });
  }

  /** A disk is detached once its kubelet has reported it unmounted, unless a pod on that node has come to use it. */
  private attachment({ metadata: { name, uid, deletionTimestamp }, spec: { nodeName } }) {
    const { api } = this;
    if (deletionTimestamp)
      return this.once(uid, this.driver.detach, () => api.patch(ATTACHMENTS, name, { metadata: { finalizers: null } }));
    const isNeeded = () =>
      this.mounted.has(name) ||
      api.all(PODS).some((pod) => pod.spec.nodeName === nodeName && this.claimOf(pod)?.spec.volumeName === name);
    if (isNeeded()) return;
    this.once(`${uid} unmounted`, this.untilReport(nodeName), () => {
      this.begun.delete(`${uid} unmounted`);
      if (!isNeeded()) api.delete(ATTACHMENTS, name);
    });
  }

  private snapshot(snapshot) {
    const { api, driver } = this;
    const { name, namespace, uid, deletionTimestamp, finalizers = [] } = snapshot.metadata;
    // Any Pending claim that names a snapshot delays its deletion, even one that will never get a disk.
    if (!api.all(CLAIMS).some(({ spec }) => spec.dataSource?.name === name && !spec.volumeName)) {
      const wanted = deletionTimestamp && driver.deletesSnapshots ? [] : [HOLDS_SNAPSHOT];
      if (wanted.length !== finalizers.length)
        api.patch(SNAPSHOTS, keyOf(snapshot), { metadata: { finalizers: wanted } });
    }
    const volume = api.get(VOLUMES, api.get(CLAIMS, `${namespace}/${name}`)?.spec.volumeName);
    const report = (status) => api.get(SNAPSHOTS, keyOf(snapshot)) && api.patch(SNAPSHOTS, keyOf(snapshot), { status });
    if (!volume) return;
    if (snapshot.status.readyToUse === undefined) report({ readyToUse: false });
    this.once(uid, driver.snapshot, () => {
      if (driver.error) return void report({ error: { message: driver.error } });
      if (report({ readyToUse: true, restoreSize: volume.spec.capacity.storage }))
        this.snapshots.set(name, [...this.disks.get(keyOf(volume)), ...(driver.damages ? [DAMAGE] : [])]);
    });
  }
}
