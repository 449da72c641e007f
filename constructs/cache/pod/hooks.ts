// The runner's job hooks. Ours must run first, since the first request decides the job's scope. So wherever a user can
// name a hook, ours takes that place, and runs theirs in turn.
import type { VolumeMount } from 'kubernetes-types/core/v1';
import { SCRIPTS_PATH } from '../../../lib/api/disk';
import { HOME } from '../folders/cache-folder';
import { isWithin } from '../folders/layout';
import type { CachePlan, PodPart } from './plan';
import { POD_VOLUME, PROGRAM_MOUNTS } from './volumes';

const HOOKS = [
  { file: 'job-started.sh', variable: 'ACTIONS_RUNNER_HOOK_JOB_STARTED', next: 'WARMFLEET_HOOK_JOB_STARTED' },
  { file: 'job-completed.sh', variable: 'ACTIONS_RUNNER_HOOK_JOB_COMPLETED', next: 'WARMFLEET_HOOK_JOB_COMPLETED' },
];

/** Where ARC's legacy images point the hook variables as they start, whatever the pod has set them to. */
const ARC_HOOKS = '/etc/arc/hooks';

/** Where the user's mounts over those two files are shown again. */
const OWN = '/warmfleet/own';

/** The runner lays this file over its variables. ARC's legacy images copy theirs into place as they start. */
const envFileOf = ({ fleet }: CachePlan) => `${fleet.legacy ? '/runnertmp' : HOME}/.env`;

/** The user's mount of that file. It goes to prepare-cache, which copies it without its hooks. */
export function ownEnvFile(plan: CachePlan): VolumeMount[] {
  return plan.folders.runner.volumeMounts?.filter(({ mountPath }) => mountPath === envFileOf(plan)) ?? [];
}

export function hooks(plan: CachePlan): PodPart {
  const { name, volumeMounts = [] } = plan.folders.runner;
  const envFile = envFileOf(plan);
  const arcHooks = (plan.fleet.legacy ? HOOKS : []).map(({ file }) => ({
    name: POD_VOLUME,
    mountPath: `${ARC_HOOKS}/${file}`,
    subPath: `scripts/${file}`,
    readOnly: true,
  }));
  // A volume above the file is filled after prepare-cache has run, so our copy would hide what it gets.
  const isFilledLater = volumeMounts.some(({ mountPath }) => mountPath !== envFile && isWithin(envFile, mountPath));
  const ours = [...arcHooks, ...(isFilledLater ? [] : [{ name: POD_VOLUME, mountPath: envFile, subPath: 'env' }])];
  const hidden = volumeMounts.filter((own) => arcHooks.some(({ mountPath }) => isWithin(mountPath, own.mountPath)));
  const change = {
    name,
    env: HOOKS.map(({ file, variable }) => ({ name: variable, value: `${SCRIPTS_PATH}/${file}` })),
    volumeMounts: [...PROGRAM_MOUNTS, ...ours, ...hidden.map((own) => ({ ...own, mountPath: OWN + own.mountPath }))],
    renames: Object.fromEntries(HOOKS.map(({ variable, next }) => [variable, next])),
    replaces: {
      volumeMounts: volumeMounts.filter((own) => !ours.some(({ mountPath }) => mountPath === own.mountPath)),
    },
  };
  return { changes: [change] };
}
