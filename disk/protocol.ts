// How the job hooks talk to serve-cache: one line of JSON each way, over a socket in a folder that the job cannot write.
import { isKeyOf, SCOPE_COLD_REASONS } from '../lib/api/cold-reasons';
import { asCount, asName, asRepository, type JobReport } from '../lib/api/job-report';
import { isMap } from '../lib/manifest/field';

export const SOCKET = 'serve.sock';

/**
 * A secret that prepare-cache leaves among the notes, and the job-started hook takes away before any step runs. Only a
 * request with it is served, and only once. So no step can name a scope, even if the hook's own request was lost.
 */
export const TICKET = 'ticket';

/** Beside the socket, from the pod's start. */
export const PLAN = 'plan.json';

/** Beside the socket, once the job has its scope. */
export const GRANT = 'grant.json';

export const MOST_REQUEST_BYTES = 64 * 1024;

/** What serve-cache has given the job. */
export interface Grant extends Omit<JobReport, 'result'> {
  /** Whether what the job writes is kept. */
  readonly isKept: boolean;
  /** For the job's log. */
  readonly lines: readonly string[];
}

export function readGrant(value: unknown): Grant | undefined {
  if (!isMap(value) || !Array.isArray(value.lines) || !Array.isArray(value.folders)) return undefined;
  return {
    warm: value.warm === true,
    why: isKeyOf(SCOPE_COLD_REASONS, value.why) ? value.why : undefined,
    repository: asRepository(value.repository),
    scope: asName(value.scope),
    bytesBefore: asCount(value.bytesBefore),
    bytes: asCount(value.bytes),
    folders: value.folders.map(String),
    isKept: value.isKept === true,
    lines: value.lines.map(String),
  };
}
