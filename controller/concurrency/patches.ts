import { FULL_KEY_ANNOTATION, KEY_LABEL, REASON_ANNOTATION, RECORD_ANNOTATION } from '../../lib/api/labels';
import { keyLabel } from '../../lib/concurrency/key';
import { formatDuration } from '../../lib/duration';
import type { Patch } from '../kube/client';
import { titleOf, type Write } from './decide';
import type { Obstacle } from './line';
import type { Member } from './member';
import { comparePlaces, formatRecord, type Place } from './record';

/** All of an object's annotations share 256 KiB, and Tekton copies a run's to its pods. */
const LONGEST_KEY = 16_384;

/** A patch holds `spec.status`, labels and annotations. Anything more would override Tekton's defaults. */
export function patchFor(write: Write, now: number): Patch {
  const { member } = write;
  switch (write.action) {
    case 'record':
      return { metadata: metadataFor(member, write.place, write.obstacle && waitingBehind(write.obstacle)) };
    case 'start': {
      // Not a removal, which Tekton can undo when it writes back its own copy of the annotations.
      const waited = formatDuration(1000 * Math.max(0, Math.floor((now - member.run.created) / 1000)));
      return {
        metadata: { annotations: { [REASON_ANNOTATION]: `Started after waiting ${waited}.` } },
        spec: { status: null },
      };
    }
    case 'cancel': {
      const dropped = member.phase === 'waiting' || member.phase === 'aside' || undefined;
      return { metadata: metadataFor(member, member.place, write.message, dropped), spec: { status: write.status } };
    }
  }
}

export function waitingBehind({ seat, ahead }: Obstacle): string {
  return `Waiting for a slot in ${titleOf(seat)}, behind ${ahead.run.name}.`;
}

/** Sets or removes everything of ours, since a rerun arrives with its predecessor's. */
function metadataFor({ run, seats, arrival }: Member, place: Place, reason: string | undefined, dropped?: true) {
  const groups = new Map(seats.map(({ control, group }) => [control.name, group]));
  const moved = comparePlaces(place, arrival) === 0 ? undefined : place;
  const record = formatRecord({ uid: run.uid, arrival, place: moved, groups, dropped });
  // A run that is on record keeps what it says, unless there is something new to say.
  const annotations = { [RECORD_ANNOTATION]: record, [REASON_ANNOTATION]: reason ?? (run.record ? undefined : null) };
  const key = seats.find(({ control, title }) => control.key !== undefined && title !== undefined)?.title;
  if (key === undefined && run.record) return { annotations };
  const label = key === undefined ? null : keyLabel(key);
  const full = key === undefined || key === label ? null : key.slice(0, LONGEST_KEY);
  return { labels: { [KEY_LABEL]: label }, annotations: { ...annotations, [FULL_KEY_ANNOTATION]: full } };
}
