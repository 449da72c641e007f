import { compareVersions } from '../../kube/resource';

/** A creation time, which has whole seconds, and then the resource version at which a run was first seen. */
export type QueuePosition = readonly [time: number, version: string];

/** What the controller writes on a run, so that whoever leads next decides as it would have. */
export interface RunRecord {
  /** A rerun copies every annotation, so a record counts only on the run that it was written for. */
  readonly uid: string;
  readonly arrival: QueuePosition;
  /** Its place among the waiting runs, when it had to line up behind one that arrived later. */
  readonly place?: QueuePosition;
  /** Its group in each control. It stays there whatever happens to its labels. */
  readonly groups: ReadonlyMap<string, string>;
  /** We cancelled it while it waited, so it has no pods to wait for. */
  readonly dropped?: boolean;
}

export function comparePositions(a: QueuePosition, b: QueuePosition): number {
  return a[0] - b[0] || compareVersions(a[1], b[1]);
}

export function behind([time, version]: QueuePosition): QueuePosition {
  return [time, String(BigInt(version) + 1n)];
}

export function formatRecord(record: RunRecord): string {
  return JSON.stringify({ ...record, groups: Object.fromEntries(record.groups) });
}

/** Undefined for anything but a record that was written for this uid, if one is given. */
export function parseRecord(text: string | undefined, owner: string | undefined): RunRecord | undefined {
  const { uid, arrival, place, groups, dropped } = Object.fromEntries(entriesOf(parse(text)));
  if (typeof uid !== 'string' || uid !== (owner ?? uid) || !isPosition(arrival)) return undefined;
  return {
    uid,
    arrival,
    place: isPosition(place) ? place : undefined,
    groups: new Map(entriesOf(groups).flatMap(([name, group]) => (typeof group === 'string' ? [[name, group]] : []))),
    dropped: dropped === true || undefined,
  };
}

function parse(text: string | undefined): unknown {
  try {
    return text && JSON.parse(text);
  } catch {
    return undefined;
  }
}

function entriesOf(value: unknown): [string, unknown][] {
  return typeof value === 'object' && value !== null ? Object.entries(value) : [];
}

function isPosition(value: unknown): value is QueuePosition {
  if (!Array.isArray(value) || value.length !== 2) return false;
  return Number.isFinite(value[0]) && typeof value[1] === 'string' && /^\d{1,40}$/.test(value[1]);
}
