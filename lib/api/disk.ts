// The format of a cache disk, where a pod's containers see its parts, and the plan that tells the pod what to keep.
//
//   .warmfleet/live/FOLDER          All that the job's containers mount. It is empty until the job has named its scope.
//   .warmfleet/live/.notes          What those containers tell ours. The job can write here.
//   .warmfleet/scopes/SCOPE/FOLDER  A scope's files between its jobs.
//   .scope.json, in either place    The scope's record. It moves last, so files without one are thrown away.
//   .warmfleet/history.json         The count of jobs, and what was dropped.
//   .trash-*                        What is being deleted.
//   FOLDER, warmfleet               The folders and notes of releases 0.1 and 0.2, which any job may have written.
//
// Disks outlive releases, so none of these names ever changes.
import { isMap } from '../manifest/field';
import { asCount, asName, parseJson } from './job-report';

export const ROOT = '.warmfleet';
export const LIVE = `${ROOT}/live`;
export const NOTES = `${LIVE}/.notes`;
export const SCOPES = `${ROOT}/scopes`;
export const HISTORY = `${ROOT}/history.json`;
export const RECORD = '.scope.json';
export const TRASH_PREFIX = '.trash-';
export const OLD_NOTES = 'warmfleet';

/** A note that is removed once the job's files have all reached the disk. */
export const UNSYNCED = 'unsynced';

/** In every container: the program and its launchers. */
export const SCRIPTS_PATH = '/warmfleet/scripts';
/** In the job's containers: the notes, and a read-only folder of what serve-cache has decided. */
export const STATE_PATH = '/warmfleet/state';
export const JOB_PATH = '/warmfleet/job';
/** In prepare-cache and serve-cache alone: the whole disk, and an emptyDir whose folder `job` is the one above. */
export const DISK_PATH = '/warmfleet/disk';
export const POD_PATH = '/warmfleet/pod';

/** In prepare-cache alone, beside a scale set's dockerd: the volume from which a job's container gets Node. */
export const EXTERNALS_PATH = '/warmfleet/externals';

/** In serve-cache alone: the pool's two ConfigMaps, as the kubelet refreshes them. The first has the key below. */
export const PROGRAM_PATH = '/warmfleet/program';
export const PURGES_PATH = '/warmfleet/purges';
export const EPOCHS_KEY = 'epochs.json';

export interface PlannedFolder {
  readonly name: string;
  readonly uid: number;
  readonly gid: number;
  /** The container whose daemon has it as its store. That daemon is stopped while the files move. */
  readonly daemon?: string;
}

/** The first argument of prepare-cache, as JSON. A pod template can outlive a release, so a field keeps its meaning. */
export interface Plan {
  /** How full the disk may be, in percent. */
  readonly limit: number;
  /** All repositories share their scopes. */
  readonly shared: boolean;
  /** No job gets this disk after this one. */
  readonly discards: boolean;
  /** The container that runs dockerd, whether or not its store is kept. */
  readonly dockerd?: string;
  readonly dockerForForks: boolean;
  readonly folders: readonly PlannedFolder[];
}

export function parsePlan(json = ''): Plan | undefined {
  const plan = parseJson(json);
  if (!isMap(plan) || typeof plan.limit !== 'number' || !Array.isArray(plan.folders)) return undefined;
  return {
    limit: plan.limit,
    shared: plan.shared === true,
    discards: plan.discards === true,
    dockerd: asName(plan.dockerd),
    dockerForForks: plan.dockerForForks === true,
    folders: plan.folders.filter(isMap).flatMap((folder) => {
      const [name, uid = 0, gid = 0] = [asName(folder.name), asCount(folder.uid), asCount(folder.gid)];
      return name === undefined ? [] : { name, uid, gid, daemon: asName(folder.daemon) };
    }),
  };
}

/** The kept folder that a mount's `subPath` names, in a pod of any release. The empty name is the whole disk. */
export function folderAt(subPath = ''): string {
  const [folder = ''] = (subPath.startsWith(`${LIVE}/`) ? subPath.slice(LIVE.length + 1) : subPath).split('/');
  return folder;
}

/** In the job's containers, as JSON: the paths at which they see each kept folder. Without it no step is changed. */
export const FOLDERS_VARIABLE = 'WARMFLEET_FOLDERS';

export type KeptPaths = Readonly<Record<string, readonly string[]>>;

export function parseKeptPaths(json = ''): KeptPaths {
  const paths = parseJson(json);
  const entries = Object.entries(isMap(paths) ? paths : {});
  return Object.fromEntries(entries.map(([name, list]) => [name, Array.isArray(list) ? list.map(String) : []]));
}

/** A workflow sets this to `false` in the `env` of a job or a step that warmfleet is to leave as it is. */
export const SWITCH = 'WARMFLEET_ADAPT';

export function isSwitchedOff(variables: Readonly<Record<string, string | undefined>>): boolean {
  return /^(false|off|no|0)$/i.test(variables[SWITCH]?.trim() ?? '');
}
