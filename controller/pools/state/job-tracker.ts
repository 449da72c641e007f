import type { Clock } from '../../kube/clock';
import { keyOf } from '../../kube/resource';
import type { PoolInformers } from '../informers';
import type { ClaimOrigin } from '../model/claim';
import type { Pod } from '../model/pod';
import { isWarm, type JobResult, type Volume } from '../model/volume';

/** A pod that has had a node for this long, and whose volumes are still not mounted, has failed on its disk. */
const MOUNT_TIMEOUT = 2 * 60_000;

/** How long a driver may go on making a disk for a claim that is gone. */
const PROVISIONING_TIMEOUT = 30 * 60_000;

/** What is known of the job that one claim of a volume was for. */
export interface Job {
  readonly fleet?: string;
  /** Whether a job ran on the disk. It is unknown until the job has reported, or its pod is over. */
  readonly ran?: boolean;
  /** It was killed, or its pod was deleted by force. */
  readonly cutShort?: boolean;
  readonly result?: JobResult;
  /** The job is a PipelineRun that has not finished. */
  readonly running?: boolean;
  /** The last state that we saw of the pod. */
  readonly pod?: Pod;
}

interface Seen {
  readonly claim: string;
  /** `pods.listings` when we saw the claim get the disk. While that stands, no pod of the claim's has gone unseen. */
  readonly listings?: number;
  origin?: ClaimOrigin;
  pod?: Pod;
  /** When we saw the pod start to be deleted, or end. */
  stopped?: number;
  /** The pod is gone, and its deletion was the last that we heard of it. */
  gone?: boolean;
  /** The disk could not be attached, or prepare-cache failed on it. */
  failed?: boolean;
  /** One of the claim's pods was lost or killed in the middle of a Tekton step. */
  killed?: boolean;
  /** The claim was deleted before a pod could use it. */
  givenUp?: boolean;
}

/** Follows the pod on each claimed disk, because the pod is gone by the time that its disk is released. */
export class JobTracker {
  private readonly seen = new Map<string, Seen>();
  /** The uids of the claims that were deleted before they were bound. A disk may still come for one. */
  private readonly abandoned = new Set<string>();

  constructor(
    private readonly informers: PoolInformers,
    private readonly clock: Clock,
  ) {
    informers.volumes.onChange(({ name }, { before, after, listed }) => {
      const claim = after?.claim?.uid;
      if (claim !== this.seen.get(name)?.claim) this.seen.delete(name);
      if (claim && claim !== before?.claim?.uid && !listed)
        this.seen.set(name, { claim, listings: informers.pods.listings });
    });
    informers.claims.onChange(({ uid, heldBy, volumeName }) => {
      if (volumeName) this.abandoned.delete(uid);
      if (volumeName || !heldBy || this.abandoned.has(uid)) return;
      this.abandoned.add(uid);
      clock.after(PROVISIONING_TIMEOUT, () => this.abandoned.delete(uid));
    });
  }

  /** Looks at what is around a volume now, and returns all that is known of its job. */
  observe(volume: Volume): Job {
    const { claims, pods, attachments } = this.informers;
    const { key = '', uid } = volume.claim ?? {};
    if (!uid) return {};
    const seen = this.seen.get(volume.name) ?? { claim: uid };
    this.seen.set(volume.name, seen);
    const claim = claims.get(key);
    if (claim?.uid === uid) seen.origin = claim.origin;
    seen.givenUp ||= this.abandoned.has(uid);

    const { origin } = seen;
    const naming = pods.find('mount', key);
    // Many pods may use a claim that is not ephemeral, one after another. The first to start stands for them all.
    const pod =
      origin?.kind === 'Pod'
        ? naming.find((each) => each.uid === origin.uid)
        : naming.find((each) => (seen.pod?.progress.started ? each.uid === seen.pod.uid : claim?.uid === uid));
    if (pod && !seen.givenUp) {
      seen.pod = pod;
      if (pod.terminating || pod.ended) seen.stopped ??= this.clock.now();
      // A prepare-cache that is killed along with its pod says nothing of the disk.
      seen.failed ||= pod.progress.prepared === 'failed' && !pod.terminating;
    }
    seen.killed ||= naming.some(({ killed }) => killed);
    seen.gone = !pod && seen.stopped !== undefined;
    seen.failed ||= attachments.find('volume', volume.name).some(({ failed }) => failed);
    return this.jobOf(volume, seen);
  }

  noteGivenUp({ name }: Volume): void {
    const seen = this.seen.get(name);
    if (seen) seen.givenUp = true;
  }

  private jobOf(volume: Volume, seen: Seen): Job {
    const { origin, pod } = seen;
    const cutShort = pod?.progress.job ? pod.progress.job === 'started' : pod?.forced;
    const known = { fleet: pod?.fleet, pod, cutShort };
    // Whatever the run's result: Tekton may have run the task again, on what the lost pod left.
    if (origin?.kind === 'PipelineRun' && seen.killed) return { ...known, result: 'killed', ran: true };
    const result = volume.result ?? (origin?.kind === 'PipelineRun' ? undefined : resultOf(seen));
    if (result) return { ...known, result, ran: result === 'passed' || result === 'failed' };
    if (origin?.kind !== 'PipelineRun') {
      const { started = false, hooks = false } = pod?.progress ?? {};
      return { ...known, ran: started ? !hooks || undefined : seen.gone ? false : undefined };
    }
    const run = this.informers.runs?.get(keyOf({ namespace: volume.claim?.namespace, name: origin.name }));
    const ran = pod?.progress.started || undefined;
    if (!run || (origin.uid ?? run.uid) !== run.uid) return { ...known, ran };
    if (!run.outcome) return { ...known, ran, running: run.ended === undefined };
    if (run.outcome === 'succeeded') return { ...known, ran, result: 'passed' };
    // It may have failed because a pod was lost while we were not watching.
    return { ...known, ran, result: seen.listings === this.informers.pods.listings ? 'failed' : 'killed' };
  }
}

/** Whether a disk will be warm once this job is over. A job that we know nothing about counts as having run. */
export function leavesWarm({ ran, cutShort }: Job, volume: Volume): boolean {
  return ran === false || !volume.claim?.uid ? isWarm(volume) : !cutShort;
}

function resultOf({ origin, pod, stopped, gone, failed, givenUp }: Seen): JobResult | undefined {
  if (givenUp) return 'no-job';
  if (!pod || origin?.kind !== 'Pod') return undefined;
  const { job, started, mounted } = pod.progress;
  if (job) return job === 'passed' ? 'passed' : job === 'none' ? 'no-job' : 'failed';
  if (started || stopped === undefined) return undefined;
  if (pod.scheduledAt === undefined) return 'no-job';
  if (!gone && !pod.ended) return undefined;
  if (failed || (!mounted && stopped >= pod.scheduledAt + MOUNT_TIMEOUT)) return 'cannot-start';
  // Only the kubelet's last word proves that no container started. A pod that was forced away has none.
  return pod.ended ? 'no-job' : undefined;
}
