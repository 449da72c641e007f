// Whether a disk whose job has passed is good enough to be the next snapshot.
import type { Contents } from '../model/contents';

/** A cache shrinks and grows by itself, so a repository with this share of a rival's bytes is as warm. */
const FULL_ENOUGH = 0.5;

/** A disk is as good as a rival if it would warm this share of the jobs that the rival would. */
const AS_GOOD = 0.9;

/** After so many jobs and so long with no disk as good, it is the snapshot that no longer shows what jobs need. */
const OUTDATED = { jobs: 20, after: 24 * 3_600_000 };

export interface WorthInput {
  readonly contents: Contents;
  /** Its job began on a disk that was blank, or had just been emptied. */
  readonly fromNothing: boolean;
  /** Of the snapshot that new disks start from, if there is one. */
  readonly snapshot: Contents | undefined;
  /** Of the pool's other disks. */
  readonly others: readonly Contents[];
  /** How many of the recent jobs were each repository's. */
  readonly jobs: ReadonlyMap<number, number>;
  /** The jobs whose disks have been turned down since a snapshot fell due, and when the first was. */
  readonly turnedDown: { readonly jobs: number; readonly since: number };
  /** How long a snapshot that is due waits for the pool's best disk to come back from a job. */
  readonly patience: number;
}

export function isWorthSnapshot(input: WorthInput, now: number): boolean {
  const { contents, fromNothing, snapshot, others, jobs, turnedDown, patience } = input;
  if (!snapshot) return true;
  if (turnedDown.jobs >= OUTDATED.jobs && now >= turnedDown.since + OUTDATED.after) return true;
  if (snapshot.size === 0 && fromNothing) return false;
  const rivals = now < turnedDown.since + patience ? [snapshot, ...others] : [snapshot];
  return rivals.every((rival) => jobsWarmed(contents, rival, jobs) >= AS_GOOD * jobsWarmed(rival, contents, jobs));
}

/** A repository counts for less where the rival has far more of it, and for one job even if it has had none lately. */
function jobsWarmed(contents: Contents, rival: Contents, jobs: WorthInput['jobs']): number {
  return [...contents].reduce((sum, [id, bytes]) => {
    const fullness = Math.min(1, bytes / (FULL_ENOUGH * (rival.get(id) ?? 0)));
    return sum + fullness * (1 + (jobs.get(id) ?? 0));
  }, 0);
}
