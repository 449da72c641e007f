// How a pod tells the controller about its disk and its job: by the termination messages of its containers.

/** The init container that readies the disk. */
export const PREPARE_CONTAINER = 'prepare-cache';

/** What that container found: an earlier job's files, none, or files that it had to drop. */
export const DISK_REPORTS = ['warm', 'blank', 'emptied'] as const;

/** What the runner's job hooks write. A runner that never got a job writes nothing. */
export const JOB_REPORTS = ['started', 'passed', 'failed'] as const;

/** The word in a termination message such as `warmfleet: passed`. */
export function reportIn<Word extends string>(message: string | undefined, words: readonly Word[]): Word | undefined {
  return words.find((word) => message?.trim() === `warmfleet: ${word}`);
}
