// A purge is a number. Each scope notes the last one that it has been checked against, so no clock is compared, and it
// does not matter where its copies are. Neither record is in Git, so no sync can undo a purge.
import { isMap } from '../manifest/field';
import { asCount, parseJson } from './job-report';

/** The ConfigMap that `warmfleet purge` writes in each of a pool's namespaces, and its one key. Pods mount it. */
export const purgesNameOf = (pool: string) => `warmfleet-purges-${pool}`;
export const PURGES_KEY = 'purges.json';

/** The subject of a purge of every repository. */
export const EVERYTHING = '*';

/** The number of the last purge of each subject: a repository's id, its name in lower case, or everything. */
export type Purges = Readonly<Record<string, number>>;

export function parsePurges(json = ''): Purges {
  const purges = parseJson(json);
  return Object.fromEntries(
    Object.entries(isMap(purges) ? purges : {}).map(([subject, number]) => [subject, asCount(number) ?? 0]),
  );
}

export const lastOf = (purges: Purges) => Object.values(purges).reduce((last, number) => Math.max(last, number), 0);

/** What serve-cache logs once no job can get the purged files from it. The command waits for this line. */
export const appliedLine = (number: number) => `purges up to ${number} are applied`;
export const appliedIn = (log: string) =>
  Number([...log.matchAll(/purges up to (\d+) are applied$/gm)].at(-1)?.[1] ?? 0);

/** The annotation on a pool, by which the controller knows of its last purge. */
export interface PoolPurge {
  readonly number: number;
  /** In milliseconds since 1970. It decides only for a disk whose pods make no report. */
  readonly at: number;
  /** Those that have the ConfigMap. */
  readonly namespaces: readonly string[];
}

export function parsePoolPurge(json = ''): PoolPurge | undefined {
  const purge = parseJson(json);
  if (!isMap(purge) || !Array.isArray(purge.namespaces)) return undefined;
  return { number: asCount(purge.number) ?? 0, at: asCount(purge.at) ?? 0, namespaces: purge.namespaces.map(String) };
}

/** Whether a disk may still hold purged files. `applied` is what its last report said, if it has had one. */
export function lagsBehind(
  purge: PoolPurge | undefined,
  disk: { applied: number | undefined; created: number },
): boolean {
  return purge !== undefined && (disk.applied === undefined ? disk.created <= purge.at : disk.applied < purge.number);
}
