import { FULL_KEY_ANNOTATION, KEY_LABEL, REASON_ANNOTATION, RECORD_ANNOTATION } from '../../lib/api/labels';
import { keyLabel } from '../../lib/concurrency/key';
import { formatDuration } from '../../lib/duration';
import type { Patch } from '../kube/client';
import { titleOf, type RunWrite } from './decide';
import type { BlockedBy } from './queue-order';
import type { TrackedRun } from './state/tracked-run';
import { comparePositions, formatRecord, type QueuePosition } from './model/record';
import type { Run } from './model/run';

/** All of an object's annotations share 256 KiB, and Tekton copies a run's to its pods. */
const LONGEST_KEY = 16_384;

/** A patch holds `spec.status`, labels and annotations. Anything more would override Tekton's defaults. */
export function patchFor(write: RunWrite, now: number): Patch {
  const { tracked } = write;
  switch (write.action) {
    case 'record':
      return { metadata: metadataFor(tracked, write.place, write.blockedBy && waitingBehind(write.blockedBy)) };
    case 'start': {
      // Not a removal, which Tekton can undo when it writes back its own copy of the annotations.
      const waited = formatDuration(1000 * Math.max(0, Math.floor((now - tracked.run.created) / 1000)));
      return {
        metadata: { annotations: { [REASON_ANNOTATION]: `Started after waiting ${waited}.` } },
        spec: { status: null },
      };
    }
    case 'cancel': {
      const dropped = tracked.phase === 'waiting' || tracked.phase === 'held' || undefined;
      return { metadata: metadataFor(tracked, tracked.place, write.message, dropped), spec: { status: write.status } };
    }
  }
}

/** What a mutating webhook took out of a write, judging by the run that the API server answered with. */
export function undoneIn(write: RunWrite, result: Run): string | undefined {
  if (write.action !== 'record') {
    return result.status === (write.action === 'start' ? '' : write.status) ? undefined : 'spec.status';
  }
  const kept = write.tracked.memberships.every(
    ({ control, group }) => result.record?.groups.get(control.name) === group,
  );
  return kept ? undefined : `the annotation ${RECORD_ANNOTATION}`;
}

export function waitingBehind({ membership, ahead }: BlockedBy): string {
  return `Waiting for a slot in ${titleOf(membership)}, behind ${ahead.run.name}.`;
}

/** Sets or removes everything of ours, since a rerun arrives with its predecessor's. */
function metadataFor(
  { run, memberships, arrival }: TrackedRun,
  place: QueuePosition,
  reason: string | undefined,
  dropped?: true,
) {
  const groups = new Map(memberships.map(({ control, group }) => [control.name, group]));
  const moved = comparePositions(place, arrival) === 0 ? undefined : place;
  const record = formatRecord({ uid: run.uid, arrival, place: moved, groups, dropped });
  // A run that has a record keeps its reason annotation, unless there is a new reason.
  const annotations = { [RECORD_ANNOTATION]: record, [REASON_ANNOTATION]: reason ?? (run.record ? undefined : null) };
  const key = memberships.find(({ control, title }) => control.key !== undefined && title !== undefined)?.title;
  if (key === undefined && run.record) return { annotations };
  const label = key === undefined ? null : keyLabel(key);
  const full = key === undefined || key === label ? null : key.slice(0, LONGEST_KEY);
  return { labels: { [KEY_LABEL]: label }, annotations: { ...annotations, [FULL_KEY_ANNOTATION]: full } };
}
