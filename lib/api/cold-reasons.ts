// Why a job was cold, and why files left a disk. Each reason is a label of a metric.

/** What the pod knows. */
export const SCOPE_COLD_REASONS = {
  NewScope: 'no job of its scope had left files on this disk',
  Evicted: "its scope's files were dropped when this disk was full",
  CutShort: 'the last job of its scope on this disk was cut short',
  Purged: "its scope's files were purged",
  FolderLost: 'one of its folders had to be dropped',
  Throwaway: 'its event gets an empty scope that is thrown away',
  NoScope: 'serve-cache did not give it a scope',
} as const;

/** With what the controller knows. Each is also a key in the pool's status. */
export const COLD_REASONS = {
  NoIdleDisk: 'no disk was idle',
  WrongZone: "the idle disks were out of its node's reach, or did not fit its claim",
  DiskReturning: 'it did not wait for a disk that was coming back from another job',
  GaveUpWaiting: 'the disk that it waited for did not come back in time',
  NodeFull: 'no node beside the warm disk had room',
  CloneLate: 'its clone was not ready within cloneTimeout',
  UnusedDisk: 'no job had left files on the idle disk that it got',
  Emptied: 'prepare-cache had to empty its disk',
  ...SCOPE_COLD_REASONS,
  Unknown: 'the controller did not see how it got its disk',
} as const;

export const DROP_REASONS = {
  Full: 'the disk was full',
  CutShort: 'its last job was cut short, so its files may be incomplete',
  Purged: 'it was purged, or is of an old epoch',
  Damaged: 'it was damaged',
  OtherUser: 'it belongs to another user, or a new fsGroup has changed its files',
  OtherMachine: 'it was filled on another CPU architecture',
} as const;

export type ScopeColdReason = keyof typeof SCOPE_COLD_REASONS;
export type ColdReason = keyof typeof COLD_REASONS;
export type DropReason = keyof typeof DROP_REASONS;

export function isKeyOf<Table extends object>(table: Table, key: unknown): key is keyof Table {
  return typeof key === 'string' && Object.hasOwn(table, key);
}
