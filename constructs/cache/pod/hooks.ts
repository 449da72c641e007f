import type { Container, EnvVar, VolumeMount } from 'kubernetes-types/core/v1';
import { SCRIPTS_PATH } from '../../../lib/api/script-paths';
import { isWithin } from '../folders/layout';

const HOOKS = [
  { file: 'job-started.sh', variable: 'ACTIONS_RUNNER_HOOK_JOB_STARTED', next: 'WARMFLEET_HOOK_JOB_STARTED' },
  { file: 'job-completed.sh', variable: 'ACTIONS_RUNNER_HOOK_JOB_COMPLETED', next: 'WARMFLEET_HOOK_JOB_COMPLETED' },
];

/** Where ARC's legacy images point the hook variables as they start, whatever the pod has set them to. */
const ARC_HOOKS = '/etc/arc/hooks';

export const HOOK_ENV: readonly EnvVar[] = HOOKS.map(({ file, variable }) => ({
  name: variable,
  value: `${SCRIPTS_PATH}/${file}`,
}));

/** The user's own hooks go into other variables, from which ours run them. */
export function chainHooks(env: readonly EnvVar[]): EnvVar[] {
  return env.map((entry) => ({
    ...entry,
    name: HOOKS.find(({ variable }) => variable === entry.name)?.next ?? entry.name,
  }));
}

/** Puts our hooks over those of ARC's legacy images, unless the user has mounted something else there. */
export function legacyHookMounts({ volumeMounts = [] }: Container, volume: string): VolumeMount[] {
  return HOOKS.map(({ file }) => ({
    name: volume,
    mountPath: `${ARC_HOOKS}/${file}`,
    subPath: file,
    readOnly: true,
  })).filter((ours) => !volumeMounts.some(({ mountPath }) => isWithin(ours.mountPath, mountPath)));
}
