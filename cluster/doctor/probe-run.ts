// The objects of one probe: it makes them, waits for them, and removes them whatever has happened.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Field } from '../../lib/manifest/field';
import type { Labels } from '../../lib/selector';
import { failedWith, type Kubectl, KubectlError } from '../kubectl';
import type { ProbeObject } from './probe-objects';
import { fail, ok, type Verdict, warn } from './result';
import { KINDS, pathOf } from './survey';

const POLL = 1000;

const PROVISIONING_WAIT = 30_000;

/** The errors after which a driver's call may still be running. */
const UNFINISHED = /code = (DeadlineExceeded|Canceled|Unavailable|Aborted|ResourceExhausted)/;

/** Whether Kubernetes has asked the driver for a claim's disk. */
export const isAskedFor = (claim: Field) =>
  claim.get('metadata', 'annotations', 'volume.kubernetes.io/storage-provisioner').isSet;

const pathTo = ({ kind, namespace, name }: ProbeObject) => pathOf(kind, namespace, name);

export class ProbeRun {
  private readonly made: ProbeObject[] = [];
  /** The first object. It owns the others, so that one `kubectl delete` removes a probe that was killed. */
  private owner: object | undefined;

  /** @param timeout of each wait, in milliseconds */
  constructor(
    private readonly kubectl: Kubectl,
    private readonly labels: Labels,
    private readonly timeout: number,
    private readonly signal: AbortSignal,
  ) {}

  async create(object: ProbeObject): Promise<void> {
    this.signal.throwIfAborted();
    const { kind, namespace, name, body } = object;
    const type = { apiVersion: kind.apiVersion, kind: kind.kind };
    const metadata = { name, labels: this.labels, ownerReferences: this.owner && [this.owner] };
    // Before the request, since Ctrl-C also ends a kubectl whose request has landed.
    this.made.push(object);
    const created = await this.kubectl.create(pathOf(kind, namespace), { ...type, metadata, ...body });
    this.owner ??= { ...type, name, uid: created.get('metadata', 'uid').text };
  }

  read(object: ProbeObject): Promise<Field | undefined> {
    return this.kubectl.get(pathTo(object));
  }

  /** The latest Warning event about an object. */
  async warningOn({ kind, namespace, name }: ProbeObject): Promise<{ reason?: string; message?: string }> {
    const selector = `type=Warning,involvedObject.kind=${kind.kind},involvedObject.name=${name}`;
    const list = await this.kubectl.get(
      `${pathOf(KINDS.event, namespace)}?fieldSelector=${encodeURIComponent(selector)}`,
    );
    const events = (list?.get('items').items ?? []).map(({ textMap }) => textMap);
    const timeOf = ({ lastTimestamp, eventTime = '' }: Labels) => lastTimestamp ?? eventTime;
    return events.toSorted((a, b) => timeOf(a).localeCompare(timeOf(b))).at(-1) ?? {};
  }

  /** Asks until there is a verdict. `late` tells `judge` that this is the last time. */
  async until(judge: (late: boolean) => Promise<Verdict | undefined>): Promise<Verdict> {
    const deadline = Date.now() + this.timeout;
    for (;;) {
      const verdict = await judge(Date.now() >= deadline);
      if (verdict) return verdict;
      await sleep(POLL, undefined, { signal: this.signal });
    }
  }

  /**
   * Deletes in the reverse order, and waits for each object. A restore that is under way needs its snapshot, and a
   * driver may need the StorageClass to finish or delete a disk.
   */
  async cleanUp(): Promise<Verdict> {
    const unfinished = await this.letDriverFinish();
    const deadline = Date.now() + this.timeout;
    const left: string[] = [];
    const waitFor = async (what: string, isDone: () => Promise<boolean>) => {
      // A second Ctrl-C ends the kubectl of the moment, and must not end this.
      const tried = () =>
        isDone().catch((error: unknown) => (error instanceof KubectlError ? false : Promise.reject(error)));
      // Past the deadline, whatever nothing holds still gets a moment to go.
      const last = Math.max(deadline, Date.now() + 3 * POLL);
      while (!(await tried())) {
        if (Date.now() >= last) return void left.push(what);
        await sleep(POLL);
      }
    };
    for (const object of this.made.toReversed()) {
      const { kind, name } = object;
      await waitFor(`${kind.kind} ${name}`, () => this.remove(object));
      if (kind === KINDS.claim) await waitFor(`the disk of ${name}`, async () => !(await this.hasVolume(name)));
    }
    if (left.length === 0 && unfinished !== undefined) {
      return warn(
        `The probe's objects are deleted, but the driver had not finished with a disk. If your storage lists one named ${unfinished}, delete it.`,
      );
    }
    return left.length === 0
      ? ok('Everything that the probe made is deleted.')
      : fail(
          `Not deleted in time: ${left.join(', ')}. They go once the driver works and may delete disks and snapshots. Then see that \`kubectl get pv\` lists none of the probe's.`,
        );
  }

  /**
   * A disk that the driver has begun would get its volume only after the clean-up had looked for it, or never.
   * Resolves to that disk's name if it may still come.
   */
  private async letDriverFinish(): Promise<string | undefined> {
    const claim = this.made.findLast(({ kind }) => kind === KINDS.claim);
    if (!claim) return undefined;
    const { aborted } = this.signal;
    const deadline = Date.now() + (aborted ? Math.min(this.timeout, PROVISIONING_WAIT) : 0);
    for (;;) {
      const live = await this.read(claim).catch(() => undefined);
      if (!live || !isAskedFor(live) || live.get('spec', 'volumeName').isSet) return undefined;
      if (Date.now() >= deadline) {
        const warning = await this.warningOn(claim).catch(() => undefined);
        return aborted || UNFINISHED.test(warning?.message ?? '')
          ? `pvc-${live.get('metadata', 'uid').text}`
          : undefined;
      }
      await sleep(POLL);
    }
  }

  /** Whether it is gone. */
  private async remove(object: ProbeObject): Promise<boolean> {
    try {
      await this.kubectl.run(['delete', '--raw', pathTo(object)]);
    } catch (error) {
      if (!failedWith(error, 'NotFound')) throw error;
    }
    return (await this.read(object)) === undefined;
  }

  private async hasVolume(className: string): Promise<boolean> {
    const volumes = await this.kubectl.list(pathOf(KINDS.volume));
    return volumes.some((volume) => volume.get('spec', 'storageClassName').text === className);
  }
}
