import { isDeepStrictEqual } from 'node:util';

/** Objects with this in their name are not the controller's to touch. */
export const FOREIGN = 'foreign';

/** The stand-in for ARC changes this annotation as it unbinds, because ARC does not keep our rules. */
export const UNBOUND_BY_ARC = 'test.warmfleet.dev/unbound-by-arc';

/** Helper claims and snapshots are here, and only this pool may be snapshotted. */
const OWN = 'warmfleet/';
const TRUSTED = 'main';

const poolOf = ({ spec }) => spec.storageClassName.replace(/\.work$/, '');
const PENDING = 'PipelineRunPending';

const isLive = (pod) => pod !== undefined && !['Succeeded', 'Failed'].includes(pod.status?.phase);
const isOver = (run) => ['True', 'False'].includes(run?.status?.conditions?.[0]?.status) || !run;

/** Only the kubelet writes these. A pod on a lost node is marked Failed with its containers still running. */
function hasExited({ spec, status }) {
  const statuses = ['initContainerStatuses', 'containerStatuses', 'ephemeralContainerStatuses'].flatMap(
    (list) => status?.[list] ?? [],
  );
  const containers = [spec.initContainers, spec.containers, spec.ephemeralContainers].flatMap((list) => list ?? []);
  const exits = containers.map(({ name }) => statuses.find((each) => each.name === name)?.state.terminated);
  return exits.every((exit) => exit && exit.reason !== 'ContainerStatusUnknown');
}

function lineFor(volume) {
  if (!volume) return 'deleted';
  const { storageClassName, persistentVolumeReclaimPolicy: policy, claimRef } = volume.spec;
  const claim = claimRef ? `${claimRef.namespace}/${claimRef.name}` : 'no claim';
  const { labels = {}, annotations = {} } = volume.metadata;
  const marks = [...Object.keys(labels), annotations['warmfleet.dev/retired'] ?? ''];
  return [new Date().toISOString(), volume.status.phase, storageClassName, policy, claim, ...marks].join(' ');
}

/** Judges each write by what must always hold, from the state just before it. It shares no code with the controller. */
export class Checker {
  readonly violations: string[] = [];
  readonly seen = { offers: 0, offersWhileAttached: 0, retirements: 0, starts: 0, snapshots: 0, clones: 0 };

  private readonly state = Object.fromEntries(
    [
      'volumesnapshots',
      'persistentvolumes',
      'persistentvolumeclaims',
      'pods',
      'volumeattachments',
      'pipelineruns',
      'taskruns',
    ].map((plural) => [plural, new Map()]),
  );
  /** The volume that each claim was bound to, by the claim's uid, and of the last claim of each name. */
  private readonly boundTo = new Map<string, string>();
  /** The volumes of each live pod that has a node. */
  private readonly mounted = new Map<string, string[]>();
  /** By volume: the last pod that had it, if that was not seen to exit. Only a detach then shows that it has stopped. */
  private readonly mayWrite = new Map<string, string>();
  /** The group of each live pod of a run. */
  private readonly working = new Map<string, { run: string; group: string }>();

  /** One line for each write to each volume. It is kept when the volume goes. */
  private readonly writes = new Map<string, string[]>();

  /** `groupOf(run)` gives a run's `{ group, limit }`. */
  constructor(private readonly groupOf) {}

  write(plural: string, key: string, after) {
    const before = this.state[plural].get(key);
    if (plural === 'persistentvolumes') this.writes.set(key, [...(this.writes.get(key) ?? []), lineFor(after)]);
    if (key.includes(FOREIGN)) this.foreign(key, after);
    else if (plural === 'persistentvolumes' && before) this.volume(key, before, after);
    else if (plural === 'persistentvolumeclaims') this.claim(key, after);
    else if (plural === 'volumesnapshots' && !before) this.snapshot(key, after);
    else if (plural === 'pods') this.pod(key, before, after);
    else if (plural === 'pipelineruns' && before && after) this.run(key, before, after);
    if (after) this.state[plural].set(key, after);
    else this.state[plural].delete(key);
  }

  /** The last writes to each volume that a text names. */
  historyOf(text: string) {
    const named = [...this.writes].filter(([name]) => text.includes(name));
    return named.map(([name, lines]) => [name, ...lines.slice(-20)].join('\n  ')).join('\n');
  }

  private require(holds: boolean, otherwise: string) {
    if (!holds) this.violations.push(otherwise);
  }

  private foreign(key: string, after) {
    const written = after?.metadata.managedFields?.some(({ manager }) => manager === 'warmfleet');
    this.require(after && !after.metadata.deletionTimestamp && !written, `${key} is not ours, and was touched`);
  }

  private userOf(volume: string) {
    return [...this.mounted].find(([, volumes]) => volumes.includes(volume))?.[0];
  }

  private isAttached(volume: string) {
    return [...this.state.volumeattachments.values()].some(({ spec }) => spec.source.persistentVolumeName === volume);
  }

  private volume(name: string, before, after) {
    const retained = (volume) => volume.spec.persistentVolumeReclaimPolicy === 'Retain';
    if (!after || after.metadata.deletionTimestamp) {
      return this.require(!retained(before), `${name} was deleted with policy Retain, which orphans its disk`);
    }
    if (before.metadata.annotations?.[UNBOUND_BY_ARC] !== after.metadata.annotations?.[UNBOUND_BY_ARC]) return;

    this.require(poolOf(before) === poolOf(after), `${name} passed from pool ${poolOf(before)} to ${poolOf(after)}`);
    if (before.spec.storageClassName !== poolOf(before)) return this.workVolume(name, before, after);

    const old = before.spec.claimRef;
    const retired = retained(before) && !retained(after);
    const unbound = old?.uid && old.uid !== after.spec.claimRef?.uid;
    if (retired) this.seen.retirements++;
    if (unbound) this.require(retained(before), `${name} lost its claimRef with policy Delete`);
    if (retired || unbound)
      this.require(!this.userOf(name), `${name} was taken from the live pod ${this.userOf(name)}`);
    // No job uses a helper claim, and the binder gives a clone back to its helper when it undoes a hand-over.
    if (`${old?.namespace}/` === OWN) return;
    // Otherwise this is the binder, undoing a choice that never took effect.
    if (!(retired || unbound) || this.boundTo.get(old?.uid) !== name) return;

    if (unbound) this.seen.offers++;
    const attached = this.isAttached(name);
    if (unbound && attached) this.seen.offersWhileAttached++;
    this.require(before.status.phase === 'Released', `${name} was taken from its claim while ${before.status.phase}`);
    const writer = attached && this.mayWrite.get(name);
    this.require(!writer, `${name} was taken while attached, and ${writer} may still write to it`);
    const parked = after.spec.storageClassName !== poolOf(after);
    this.require(!(parked && attached), `${name} was parked for a snapshot while attached`);
    this.mayWrite.delete(name);
  }

  /** A driver deletes what is Released with policy Delete, and nothing else. */
  private workVolume(name: string, before, after) {
    const { claimRef, storageClassName, persistentVolumeReclaimPolicy: policy } = after.spec;
    const was = before.spec.persistentVolumeReclaimPolicy;
    if (storageClassName === poolOf(after)) {
      this.seen.clones++;
      this.require(policy === 'Retain', `${name} joined its pool with policy Delete`);
      this.require(
        was === 'Retain' || before.status.phase === 'Bound',
        `${name} was handed over while its driver may delete it`,
      );
    } else if (policy === 'Delete') {
      this.require(Boolean(claimRef), `${name} lost its claimRef with policy Delete`);
      this.require(
        was === 'Delete' || before.status.phase === 'Bound',
        `${name} got policy Delete before it was parked`,
      );
    }
  }

  private snapshot(key: string, { spec }) {
    const name = this.boundTo.get(`${OWN}${spec.source.persistentVolumeClaimName}`);
    const volume = this.state.persistentvolumes.get(name);
    this.seen.snapshots++;
    this.require(!volume || poolOf(volume) === TRUSTED, `${key} is of a disk of pool ${volume && poolOf(volume)}`);
    this.require(!this.userOf(name), `${key} is of a disk that ${this.userOf(name)} uses`);
  }

  private claim(key: string, after) {
    if (after?.spec.volumeName) for (const id of [after.metadata.uid, key]) this.boundTo.set(id, after.spec.volumeName);
    this.require(after?.status?.phase !== 'Lost' || key.startsWith(OWN), `${key} lost its volume`);
  }

  private pod(key: string, before, after) {
    if (!isLive(after)) {
      if (!hasExited(after ?? before)) for (const volume of this.mounted.get(key) ?? []) this.mayWrite.set(volume, key);
      this.mounted.delete(key);
      this.working.delete(key);
      return;
    }
    const { namespace, name, labels } = after.metadata;
    const runKey = `${namespace}/${labels?.['tekton.dev/pipelineRun']}`;
    const run = this.state.pipelineruns.get(runKey);
    // Nobody can foresee a pod that Tekton makes for a run that is already over.
    if (!before && !isOver(run)) this.working.set(key, { run: runKey, group: this.groupOf(run).group });
    if (!after.spec.nodeName || this.mounted.has(key)) return;

    const claims = (after.spec.volumes ?? []).map(
      (volume) => volume.persistentVolumeClaim?.claimName ?? `${name}-${volume.name}`,
    );
    const volumes = claims.flatMap((claim) => this.boundTo.get(`${namespace}/${claim}`) ?? []);
    for (const volume of volumes)
      this.require(!this.userOf(volume), `${key} shares ${volume} with ${this.userOf(volume)}`);
    this.mounted.set(key, volumes);
  }

  private run(key: string, before, after) {
    const [was, is] = [before.spec.status, after.spec.status];
    this.require(
      isDeepStrictEqual({ ...before.spec, status: is }, { ...after.spec, status: is }),
      `${key} had its spec changed`,
    );
    if (was === is) return;
    this.require(was !== 'Cancelled', `${key} had its cancel softened to "${is}"`);
    if (was !== PENDING) return;
    if (is) return this.require(is === 'Cancelled', `${key} was waiting, and ${is} runs its finally tasks`);

    this.seen.starts++;
    const { group, limit } = this.groupOf(after);
    const holders = new Set([...this.working.values()].filter((pod) => pod.group === group).map(({ run }) => run));
    for (const [other, run] of this.state.pipelineruns) {
      const unfinished = !run.spec.status && !isOver(run) && !run.metadata.deletionTimestamp;
      if (unfinished && this.groupOf(run).group === group) holders.add(other);
    }
    for (const { metadata, status } of this.state.taskruns.values()) {
      const other = `${metadata.namespace}/${metadata.labels['tekton.dev/pipelineRun']}`;
      const run = this.state.pipelineruns.get(other);
      // A TaskRun that has not ended will start a pod, even if its run is deleted and only a finalizer holds it.
      if (!isOver({ status }) && !isOver(run) && this.groupOf(run).group === group) holders.add(other);
    }
    this.require(holders.size < limit, `${key} started beside ${[...holders].join(', ')}, with a limit of ${limit}`);
  }
}
