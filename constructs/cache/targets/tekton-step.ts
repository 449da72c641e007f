import type { SecurityContext } from 'kubernetes-types/core/v1';
import { PREPARE_CONTAINER } from '../../../lib/api/job-report';
import { checkProps, type KnownProps, NUMBER, optional, propError, required, TEXT, TEXT_LIST } from '../../core/props';
import { checkText } from '../../core/tokens';
import type { CachePool } from '../pool/cache-pool';
import { readScript, STATE_FOLDER } from '../pool/program';

export interface FileOwner {
  readonly uid: number;
  readonly gid: number;
}

export interface PrepareStepOptions {
  /** The name that the Task gives the workspace. */
  readonly workspace: string;

  /** An image with `sh`, `find`, and coreutils or BusyBox. The one that the next step runs is pulled anyway. */
  readonly image: string;

  /**
   * The folders to keep at the top of the workspace, such as `go` and `npm`. A full disk loses its largest first. One
   * called `maven`, `gradle-caches` or `tools` is tidied as that preset is.
   */
  readonly folders: readonly string[];

  /**
   * The uid of the steps that use the folders.
   *
   * @default 0, as in most build images
   */
  readonly runAsUser?: number;

  /**
   * Their gid.
   *
   * @default the same as `runAsUser`
   */
  readonly runAsGroup?: number;
}

/** An entry for a Tekton Task's `steps`. */
export interface PrepareStep {
  /** Always `prepare-cache`. */
  readonly name: string;
  /** The image that was given. */
  readonly image: string;
  /** The script that also prepares a runner's disk. */
  readonly script: string;
  /** The workspace's path, how full it may be, and the folders. */
  readonly args: string[];
  /** Root with three capabilities, or the steps' user in a `nonRoot` pool. */
  readonly securityContext: SecurityContext;
}

const PROPS: KnownProps<PrepareStepOptions> = {
  workspace: required(TEXT),
  image: required(TEXT),
  folders: required(TEXT_LIST),
  runAsUser: optional(NUMBER),
  runAsGroup: optional(NUMBER),
};

const PLAIN_NAME = /^\w[\w.-]{0,99}$/;

export function prepareStepFor(pool: CachePool, options: PrepareStepOptions): PrepareStep {
  checkProps(pool, options, PROPS, 'prepareStep()');
  const { workspace, image, folders, runAsUser: uid = 0, runAsGroup: gid = uid } = options;
  const refuse = (why: string) => propError(pool, `prepareStep() ${why}`);
  for (const name of [workspace, ...folders]) {
    checkText(pool, name, (text) =>
      PLAIN_NAME.test(text)
        ? undefined
        : `prepareStep() got ${JSON.stringify(text)}, which is no plain name. Use letters, digits, dots, dashes and underscores.`,
    );
  }
  if (folders.length === 0 || folders.includes(STATE_FOLDER)) {
    throw refuse(
      `got the folders ${JSON.stringify(folders)}. Name at least one, and none "${STATE_FOLDER}", which is taken.`,
    );
  }
  if (![uid, gid].every((id) => Number.isInteger(id) && id >= 0)) {
    throw refuse(`got the user ${uid} and the group ${gid}, which no file can have. Give whole numbers.`);
  }
  if (pool.nonRoot && uid === 0) {
    throw refuse('would run as root, but the pool is nonRoot. Set runAsUser, and give the run an fsGroup.');
  }
  const actions = folders.flatMap((folder) => ['folder', folder, uid, gid]);
  return {
    name: PREPARE_CONTAINER,
    image,
    // Inline, since each PipelineRun is new, and a change to it cancels nothing.
    script: readScript('prepare.sh'),
    args: [`$(workspaces.${workspace}.path)`, pool.emptyAbovePercent, ...actions].map(String),
    securityContext: prepareSecurityContext(pool, { uid, gid }),
  };
}

/** Within the "restricted" Pod Security level for a `nonRoot` pool, and within "baseline" for any other. */
export function prepareSecurityContext(pool: CachePool, { uid, gid }: FileOwner): SecurityContext {
  const lockedDown = {
    allowPrivilegeEscalation: false,
    readOnlyRootFilesystem: true,
    seccompProfile: { type: 'RuntimeDefault' },
  };
  if (pool.nonRoot)
    return { ...lockedDown, runAsUser: uid, runAsGroup: gid, runAsNonRoot: true, capabilities: { drop: ['ALL'] } };
  const capabilities = { drop: ['ALL'], add: ['CHOWN', 'DAC_OVERRIDE', 'FOWNER'] };
  return { ...lockedDown, runAsUser: 0, runAsGroup: 0, runAsNonRoot: false, capabilities };
}
