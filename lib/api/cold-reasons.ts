/** Each reason is a label of a metric, and a key in the pool's status. */
export const COLD_REASONS = {
  NoIdleDisk: 'no disk was idle',
  WrongZone: "the idle disks were out of its node's reach, or did not fit its claim",
  DiskReturning: 'it did not wait for a disk that was coming back from another job',
  GaveUpWaiting: 'the disk that it waited for did not come back in time',
  NodeFull: 'no node beside the warm disk had room',
  CloneLate: 'its clone was not ready within cloneTimeout',
  UnusedDisk: 'no job had left files on the idle disk that it got',
  Emptied: 'prepare-cache had to empty its disk',
  Unknown: 'the controller did not see how it got its disk',
} as const;

export type ColdReason = keyof typeof COLD_REASONS;
