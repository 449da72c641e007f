// How a pod tells the controller about its disk and its job: by the termination messages of its containers.
//
// A message is a list of lines, each `warmfleet: KIND JSON`, with the most important first. The kubelet cuts off the
// end of a long message, which then costs only its last lines. A reader skips the kinds and fields that it does not know.
import { isMap } from '../manifest/field';
import { DROP_REASONS, type DropReason, isKeyOf, SCOPE_COLD_REASONS, type ScopeColdReason } from './cold-reasons';

/** The init container that readies the disk. It reports the disk as the job will find it. */
export const PREPARE_CONTAINER = 'prepare-cache';

/** The sidecar that hands the job its scope. It reports the disk as the job left it. */
export const SERVE_CONTAINER = 'serve-cache';

/** A pod's containers share 12 KiB for their messages, so with six of them each keeps this much. */
const MOST_REPORT_BYTES = 2048;

/** `started` is a job that was cut short, and `unknown` one whose result is not in the runner's log. */
const JOB_OUTCOMES = ['started', 'passed', 'failed', 'unknown'] as const;

/** What the job hooks write, in the runner's container. It is the job's own word, so it decides no trust. */
export interface JobReport {
  readonly result: (typeof JOB_OUTCOMES)[number];
  /** Whether it found an earlier job's files in its scope, and had lost none of its folders. */
  readonly warm?: boolean;
  readonly why?: ScopeColdReason;
  /** As `owner/name`. */
  readonly repository?: string;
  /** Its level of trust, such as `default` or `fork-901`. */
  readonly scope?: string;
  /** GitHub's id of its run, the run's attempt, and the job's key in its workflow. */
  readonly run?: number;
  readonly attempt?: number;
  readonly job?: string;
  /** From one hook to the other. */
  readonly seconds?: number;
  /** About how large its scope was, before and after. */
  readonly bytesBefore?: number;
  readonly bytes?: number;
  /** The folders that held an earlier job's files. */
  readonly folders?: readonly string[];
}

/** No job can write this, or the two records below. */
export interface DiskReport {
  readonly usedBytes: number;
  readonly freeBytes: number;
  /** How many scopes hold a job's files, and about how large they are together. */
  readonly scopes: number;
  readonly keptBytes: number;
  /** It has files that cannot be deleted. */
  readonly stuck?: boolean;
  /** The last purge whose files are gone from it. */
  readonly purge?: number;
}

/** A volume that is a folder on its node reports the node's whole filesystem, of which only the scopes are its own. */
export function usedBytesOf(disk: DiskReport | undefined, capacity: number): number {
  if (!disk) return 0;
  return disk.usedBytes + disk.freeBytes > 2 * capacity ? disk.keptBytes : disk.usedBytes;
}

/** The scopes of one repository that hold a job's files. In a pool whose repositories share them, the id is 0. */
export interface RepositoryReport {
  readonly id: number;
  readonly name: string;
  readonly bytes: number;
  /** In seconds since 1970. */
  readonly lastUsed: number;
  /** Whether the default branch's scope is among them, from which the repository's other branches start. */
  readonly hasDefault: boolean;
}

/** Scopes or folders that this container took off the disk. */
export interface DropReport {
  readonly reason: DropReason;
  readonly count: number;
  /** Absent if they were several repositories', or of unknown origin. */
  readonly repository?: string;
}

export interface Report {
  readonly job?: JobReport;
  readonly disk?: DiskReport;
  readonly drops?: readonly DropReport[];
  /** Largest first. Those that do not fit are left out. */
  readonly repositories?: readonly RepositoryReport[];
}

export function formatReport({ job, disk, drops = [], repositories = [] }: Report): string {
  const rows: (readonly [string, unknown])[] = [
    ['job', job],
    ['disk', disk],
    ...drops.map((drop) => ['drop', drop] as const),
    ...repositories.map((each) => ['repo', [each.id, each.name, each.bytes, each.lastUsed, +each.hasDefault]] as const),
  ];
  const lines = rows.flatMap(([kind, value]) => (value ? `warmfleet: ${kind} ${JSON.stringify(value)}\n` : []));
  let bytes = 0;
  return lines.filter((line) => (bytes += Buffer.byteLength(line)) <= MOST_REPORT_BYTES).join('');
}

export function parseReport(message = ''): Report {
  const lines = [...message.matchAll(/^warmfleet: (\w+) (.*)$/gm)];
  const all = <T>(kind: string, read: (value: unknown) => T | undefined) =>
    lines.flatMap(([, its, json = '']) => (its === kind ? (read(parseJson(json)) ?? []) : []));
  return {
    job: all('job', readJob)[0] ?? readJob({ result: wordIn(message) }),
    disk: all('disk', readDisk)[0],
    drops: all('drop', readDrop),
    repositories: all('repo', readRepository),
  };
}

/** A user's own pod may report one word, as in `warmfleet: passed`. So do the pods of release 0.2. */
export function wordIn(message = ''): string | undefined {
  return /^warmfleet: (\w+)$/.exec(message.trim())?.[1];
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const asCount = (value: unknown) =>
  typeof value === 'number' && Number.isSafeInteger(value) && value >= 0 ? value : undefined;

const matching = (pattern: RegExp) => (value: unknown) =>
  typeof value === 'string' && pattern.test(value) ? value : undefined;

/** These hold nothing that a terminal, Markdown or a metric's label would read as more than text. */
export const asRepository = matching(/^[\w.-]{1,39}\/[\w.-]{1,100}$/);
export const asName = matching(/^\w[\w.-]{0,99}$/);

export function readJob(value: unknown): JobReport | undefined {
  if (!isMap(value)) return undefined;
  const { warm, why, folders } = value;
  const result = JOB_OUTCOMES.find((each) => each === value.result);
  return (
    result && {
      result,
      warm: typeof warm === 'boolean' ? warm : undefined,
      why: isKeyOf(SCOPE_COLD_REASONS, why) ? why : undefined,
      repository: asRepository(value.repository),
      scope: asName(value.scope),
      run: asCount(value.run),
      attempt: asCount(value.attempt),
      job: asName(value.job),
      seconds: asCount(value.seconds),
      bytesBefore: asCount(value.bytesBefore),
      bytes: asCount(value.bytes),
      folders: Array.isArray(folders) ? folders.flatMap((folder) => asName(folder) ?? []) : undefined,
    }
  );
}

function readDisk(value: unknown): DiskReport | undefined {
  if (!isMap(value)) return undefined;
  const count = (field: keyof DiskReport) => asCount(value[field]) ?? 0;
  return {
    usedBytes: count('usedBytes'),
    freeBytes: count('freeBytes'),
    scopes: count('scopes'),
    keptBytes: count('keptBytes'),
    stuck: value.stuck === true,
    purge: count('purge'),
  };
}

function readDrop(value: unknown): DropReport | undefined {
  if (!isMap(value) || !isKeyOf(DROP_REASONS, value.reason)) return undefined;
  return { reason: value.reason, count: asCount(value.count) ?? 1, repository: asRepository(value.repository) };
}

function readRepository(value: unknown): RepositoryReport | undefined {
  if (!Array.isArray(value)) return undefined;
  const [id, , bytes = 0, lastUsed = 0] = value.map(asCount);
  return id === undefined
    ? undefined
    : { id, name: asRepository(value[1]) ?? '', bytes, lastUsed, hasDefault: value[4] === 1 };
}
