// Which of a scope's folders a job may have, whether that makes it warm, and what its log says of that.
import { type DropReason, SCOPE_COLD_REASONS, type ScopeColdReason } from '../../lib/api/cold-reasons';
import type { PlannedFolder } from '../../lib/api/disk';
import type { JobReport } from '../../lib/api/job-report';
import { readableAge, readableBytes } from '../../lib/readable';
import type { Loss } from './records';
import type { Scope } from './scope';

const SETGID = 0o2000;

/** Why a folder on the disk is of no use to this pod. */
export function whyUnfit(
  { uid, daemon }: PlannedFolder,
  found: { readonly uid: number; readonly mode: number; readonly isDirectory: () => boolean },
  isOtherMachine: boolean,
): DropReason | undefined {
  if (!found.isDirectory()) return 'Damaged';
  // To re-own it file by file can take longer than a cold build.
  if (found.uid !== uid) return 'OtherUser';
  if (daemon === undefined) return undefined;
  // For a new fsGroup the kubelet rewrites every mode and group on the disk, in images too, and makes each folder setgid.
  if (found.mode & SETGID) return 'OtherUser';
  return isOtherMachine ? 'OtherMachine' : undefined;
}

const COLD_FOR: Partial<Record<DropReason, ScopeColdReason>> = {
  Full: 'Evicted',
  CutShort: 'CutShort',
  Purged: 'Purged',
};

export interface Warmth {
  readonly warm: boolean;
  readonly why?: ScopeColdReason;
  /** The folders that hold an earlier job's files, and those that did until they were dropped. */
  readonly folders: readonly string[];
  readonly lost: readonly string[];
}

/** A job is warm only if it found an earlier job's files, and has lost none of the folders that it keeps. */
export function warmthOf(
  scope: Scope,
  kept: readonly string[],
  folders: readonly string[],
  losses: readonly Loss[],
): Warmth {
  const isMissed = (folder: string) => kept.includes(folder) && !folders.includes(folder);
  const lost = [...new Set(losses.flatMap((loss) => loss.folders.filter(isMissed)))];
  if (folders.length > 0 && lost.length === 0) return { warm: true, folders, lost };
  const { reason } = losses.findLast((loss) => loss.folders.some(isMissed)) ?? losses.at(-1) ?? {};
  const why = reason ? (COLD_FOR[reason] ?? 'FolderLost') : 'NewScope';
  return { warm: false, why: scope.id === undefined ? 'Throwaway' : why, folders, lost };
}

const LEVELS: Readonly<Record<string, string>> = {
  default: 'default branch',
  protected: 'protected branch',
  branches: 'other branches',
  queue: 'merge queue',
};

export interface Visit extends Warmth {
  readonly repository: string | undefined;
  readonly level: string;
  /** The folders that were copied from the default branch's scope. */
  readonly copied: readonly string[];
  /** How many jobs the disk has had, with this one. */
  readonly jobs: number;
  /** How old the snapshot is that the disk is a clone of, in milliseconds. */
  readonly cloneAge?: number;
}

/** The line in the job's log. It names no other repository, since a log can be public. */
export function lineOf({ warm, why, folders, lost, repository, level, copied, jobs, cloneAge }: Visit): string {
  const [kind = ''] = level.split('-');
  // A folder from CacheFolder.at() is called path-WORDS.HASH.
  const list = (label: string, names: readonly string[]) =>
    names.length > 0 ? ` ${label}: ${names.map((name) => name.replace(/^path-(.*)\.\w+$/, '$1')).join(', ')}.` : '';
  const own = folders.filter((folder) => !copied.includes(folder));
  return (
    `${warm ? 'warm' : 'cold'} cache for ${repository ?? 'this job'} (${LEVELS[kind] ?? kind})` +
    `${why ? `: ${SCOPE_COLD_REASONS[why]}` : ''}.` +
    `${list('Found', own)}${list('Copied from the default branch', copied)}${list('Lost', lost)}` +
    ` Job ${jobs} on this disk${cloneAge === undefined ? '' : `, cloned from a snapshot that is ${readableAge(cloneAge)} old`}.`
  );
}

/** The job's step summary, in Markdown. A repository's name has no backtick, so it stays text. */
export function summaryOf({
  warm,
  why,
  repository,
  bytes,
  isKept,
}: Omit<JobReport, 'result'> & { isKept: boolean }): string {
  const kept =
    bytes === undefined ? 'What this job wrote is kept.' : `Its scope now holds about ${readableBytes(bytes)}.`;
  return (
    `Cache: ${warm ? 'warm' : 'cold'}${repository ? ` for \`${repository}\`` : ''}${why ? `, as ${SCOPE_COLD_REASONS[why]}` : ''}. ` +
    `${isKept ? kept : 'Nothing that this job wrote is kept.'}\n`
  );
}

export const NO_DOCKER_LINE =
  "dockerd is stopped, as this job is a fork's, and a privileged dockerd could reach every repository's cache. Run " +
  "forks on a pool with AfterJob.DISCARD and no snapshots, or set dockerForForks in the fleet's cache.";
