// The record of a job, as the controller logs it and keeps it on the job's volume.
import { isMap } from '../manifest/field';
import { COLD_REASONS, type ColdReason, isKeyOf } from './cold-reasons';
import { asCount, asName, type JobReport, parseJson, readJob } from './job-report';
import { JOB_ANNOTATION_PREFIX } from './labels';

/** A volume keeps this many, in a ring of annotations, so that the controller need hold none in memory. */
const KEPT = 10;

export interface JobRecord extends Omit<JobReport, 'why' | 'folders'> {
  readonly why?: ColdReason;
  readonly pod?: string;
  /** When the runner ended, in seconds since 1970. */
  readonly ended?: number;
  /** The seconds from the pod's creation to the start of its runner. */
  readonly waited?: number;
}

/** The annotation for a volume's nth job. */
export const jobAnnotationOf = (count: number) => `${JOB_ANNOTATION_PREFIX}${count % KEPT}`;

export function parseJobRecord(json = ''): JobRecord | undefined {
  const value = parseJson(json);
  const job = readJob(value);
  if (!job || !isMap(value)) return undefined;
  const why = isKeyOf(COLD_REASONS, value.why) ? value.why : undefined;
  return { ...job, why, pod: asName(value.pod), ended: asCount(value.ended), waited: asCount(value.waited) };
}
