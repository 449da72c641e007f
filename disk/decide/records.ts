// The two kinds of record on a disk. Either may be garbled, so each is checked as it is read.
import { DROP_REASONS, type DropReason, isKeyOf } from '../../lib/api/cold-reasons';
import { asCount, asName, asRepository, type RepositoryReport } from '../../lib/api/job-report';
import { isMap } from '../../lib/manifest/field';
import { isDefaultScope, SCOPE_ID } from './scope';

/** What can run out on a disk. */
export const RESOURCES = ['bytes', 'inodes'] as const;

export type Amount = Readonly<Record<(typeof RESOURCES)[number], number>>;

export function less(whole: Amount, part: Amount = { bytes: 0, inodes: 0 }): Amount {
  return { bytes: Math.max(0, whole.bytes - part.bytes), inodes: Math.max(0, whole.inodes - part.inodes) };
}

/** Its size is an estimate: the sum of what the disk's use grew by during each of its jobs. */
export interface ScopeRecord extends Amount {
  readonly id: string;
  /** As `owner/name`, unless repositories share it. */
  readonly repository?: string;
  readonly lastUsed: number;
  /** The folders that are known to hold a job's files. */
  readonly folders: readonly string[];
  /** The folders that a daemon fills, whose files must keep their owners. */
  readonly stores: readonly string[];
  /** The default branch's folders that took too long to copy, for which no later job waits. */
  readonly uncopied?: readonly string[];
  /** The CPU architecture on which its stores were filled. */
  readonly machine?: string;
  /** The last purge before its last job began. */
  readonly purge?: number;
  /** What has changed since this time is still to be tidied. */
  readonly untidySince?: number;
}

/** Folders that a scope has lost since its last job. */
export interface Loss {
  readonly scope: string;
  readonly folders: readonly string[];
  readonly reason: DropReason;
  readonly at: number;
}

export interface History {
  readonly jobs: number;
  /** The folders of release 0.2 have been given to a scope. Later ones come from a rollout, and are not. */
  readonly adopted: boolean;
  readonly losses: readonly Loss[];
  /** The last purge and the epoch that a pod has applied to the disk. */
  readonly purge?: number;
  readonly epoch?: string;
}

const namesIn = (value: unknown) => (Array.isArray(value) ? value.flatMap((each) => asName(each) ?? []) : []);

export function readRecord(value: unknown): ScopeRecord | undefined {
  if (!isMap(value) || typeof value.id !== 'string' || !SCOPE_ID.test(value.id)) return undefined;
  return {
    id: value.id,
    repository: asRepository(value.repository),
    lastUsed: asCount(value.lastUsed) ?? 0,
    bytes: asCount(value.bytes) ?? 0,
    inodes: asCount(value.inodes) ?? 0,
    folders: namesIn(value.folders),
    stores: namesIn(value.stores),
    uncopied: namesIn(value.uncopied),
    machine: asName(value.machine),
    purge: asCount(value.purge),
    untidySince: asCount(value.untidySince),
  };
}

export function readHistory(value: unknown): History {
  const { jobs, adopted, losses, purge, epoch } = isMap(value) ? value : {};
  return {
    jobs: asCount(jobs) ?? 0,
    adopted: adopted === true,
    purge: asCount(purge),
    epoch: typeof epoch === 'string' ? epoch : undefined,
    losses: (Array.isArray(losses) ? losses : [])
      .filter(isMap)
      .flatMap(({ scope, folders, reason, at }) =>
        typeof scope === 'string' && isKeyOf(DROP_REASONS, reason)
          ? { scope, folders: namesIn(folders), reason, at: asCount(at) ?? 0 }
          : [],
      ),
  };
}

/** A scope's id begins with its repository's. It is 0 for a scope that repositories share. */
export const repositoryIdOf = (scope: string) => parseInt(scope, 10) || 0;

/** The scopes summed up by repository, largest first. */
export function byRepository(scopes: readonly ScopeRecord[]): RepositoryReport[] {
  const sums = new Map<number, RepositoryReport>();
  for (const scope of scopes.toSorted((a, b) => a.lastUsed - b.lastUsed)) {
    const id = repositoryIdOf(scope.id);
    const { bytes = 0, hasDefault = false } = sums.get(id) ?? {};
    sums.set(id, {
      id,
      name: scope.repository ?? '',
      bytes: bytes + scope.bytes,
      lastUsed: Math.floor(scope.lastUsed / 1000),
      hasDefault: hasDefault || isDefaultScope(scope.id),
    });
  }
  return [...sums.values()].sort((a, b) => b.bytes - a.bytes);
}
