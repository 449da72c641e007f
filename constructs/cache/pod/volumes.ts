// The pod's volumes, and the mounts of them that several features need.
import type { VolumeMount } from 'kubernetes-types/core/v1';
import { JOB_PATH, NOTES, SCRIPTS_PATH, STATE_PATH } from '../../../lib/api/disk';

export const DISK_VOLUME = 'cache';
export const PROGRAM_VOLUME = 'cache-program';
export const PURGES_VOLUME = 'cache-purges';

/** An emptyDir that prepare-cache fills. */
export const POD_VOLUME = 'cache-pod';

/** For each of the job's containers in which something of ours runs. */
export const PROGRAM_MOUNTS: readonly VolumeMount[] = [
  { name: DISK_VOLUME, mountPath: STATE_PATH, subPath: NOTES },
  { name: POD_VOLUME, mountPath: JOB_PATH, subPath: 'job', readOnly: true },
  // prepare-cache copies the program, so that no upgrade changes it under a running pod.
  { name: POD_VOLUME, mountPath: SCRIPTS_PATH, subPath: 'scripts', readOnly: true },
];

/** Kubernetes expands `$(NAME)` in arguments and variables, and reads `$$` as one dollar sign. */
export function literal(text: string): string {
  return text.split('$').join('$$');
}
