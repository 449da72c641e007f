// The pod's volumes, and the mounts of them that several features need.
import type { Container, VolumeMount } from 'kubernetes-types/core/v1';
import { JOB_PATH, NOTES, SCRIPTS_PATH, STATE_PATH } from '../../../lib/api/disk';
import { overlap } from '../folders/layout';

export const DISK_VOLUME = 'cache';
export const PROGRAM_VOLUME = 'cache-program';
export const PURGES_VOLUME = 'cache-purges';

/** An emptyDir that prepare-cache fills. */
export const POD_VOLUME = 'cache-pod';

/** prepare-cache copies the program, so that no upgrade changes it under a running pod. */
export const SCRIPTS_MOUNT: VolumeMount = {
  name: POD_VOLUME,
  mountPath: SCRIPTS_PATH,
  subPath: 'scripts',
  readOnly: true,
};

/** For each of the job's containers in which something of ours runs. */
export const PROGRAM_MOUNTS: readonly VolumeMount[] = [
  { name: DISK_VOLUME, mountPath: STATE_PATH, subPath: NOTES },
  { name: POD_VOLUME, mountPath: JOB_PATH, subPath: 'job', readOnly: true },
  SCRIPTS_MOUNT,
];

/** Kubernetes expands `$(NAME)` in arguments and variables, and reads `$$` as one dollar sign. */
export function literal(text: string): string {
  return text.split('$').join('$$');
}

/**
 * Puts our wrapper of a program first on the usual PATH, which is also before the shim of docker in ARC's legacy images.
 * It is left out if the user mounts something there.
 */
export function wrapperIn({ volumeMounts = [] }: Container, program: 'docker' | 'rm'): VolumeMount[] {
  const mountPath = `/usr/local/sbin/${program}`;
  if (volumeMounts.some((own) => overlap(own.mountPath, mountPath))) return [];
  return [{ name: POD_VOLUME, mountPath, subPath: `scripts/${program}-wrapper.sh`, readOnly: true }];
}
