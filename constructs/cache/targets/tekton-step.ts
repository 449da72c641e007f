import type { EnvVar, SecurityContext } from 'kubernetes-types/core/v1';
import { EPOCHS_KEY, OLD_NOTES, type Plan } from '../../../lib/api/disk';
import { asName, PREPARE_CONTAINER } from '../../../lib/api/job-report';
import { sourceVariables } from '../../../lib/api/run-source';
import { PURGES_KEY, purgesNameOf } from '../../../lib/api/purges';
import { NODE_IMAGE } from '../../controller/program';
import { checkProps, type KnownProps, NUMBER, optional, propError, required, TEXT, TEXT_LIST } from '../../core/props';
import { checkText } from '../../core/tokens';
import { diskSecurityContext } from '../pod/containers';
import type { PoolFacts } from '../pod/plan';

export interface PrepareStepOptions {
  /** The name that the Task gives the workspace. */
  readonly workspace: string;

  /**
   * The repository that the run builds, such as `$(params.repo)`. Each repository and branch has folders of its own.
   *
   * @default all runs share their folders, which only a pool with `CacheScope.POOL` allows
   */
  readonly repository?: string;

  /**
   * The branch that the run builds, such as `$(params.branch)`. It goes with `repository`.
   *
   * @default none
   */
  readonly branch?: string;

  /**
   * The repository's default branch, such as `main` or a param. Another branch starts from a copy of its folders.
   *
   * @default a new branch starts with empty folders
   */
  readonly defaultBranch?: string;

  /**
   * An image whose entrypoint is Node.js 20 or later, as for the controller.
   *
   * @default "gcr.io/distroless/nodejs24-debian13:nonroot"
   */
  readonly nodeImage?: string;

  /**
   * The folders to keep at the top of the workspace, such as `go` and `npm`. One called `npm`,
   * `maven`, `gradle-caches` or `tools` is tidied as that preset is.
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
  /** The Node.js image. */
  readonly image: string;
  /** Node.js, unless that is left to the image's entrypoint. */
  readonly command?: string[];
  /** The workspace's path, and what to keep. */
  readonly args: string[];
  /** The run's repository and branch, and the program that also prepares a runner's disk, from the pool's ConfigMap. */
  readonly env: EnvVar[];
  /** Root with three capabilities, or the steps' user in a `nonRoot` pool. */
  readonly securityContext: SecurityContext;
}

const PROPS: KnownProps<PrepareStepOptions> = {
  workspace: required(TEXT),
  repository: optional(TEXT),
  branch: optional(TEXT),
  defaultBranch: optional(TEXT),
  nodeImage: optional(TEXT),
  folders: required(TEXT_LIST),
  runAsUser: optional(NUMBER),
  runAsGroup: optional(NUMBER),
};

export function prepareStepFor(facts: PoolFacts, options: PrepareStepOptions): PrepareStep {
  const { construct: pool, nonRoot, limit, discards } = facts;
  checkProps(pool, options, PROPS, 'prepareStep()');
  const { workspace, nodeImage, folders, runAsUser: uid = 0, runAsGroup: gid = uid } = options;
  const refuse = (why: string) => propError(pool, `prepareStep() ${why}`);
  for (const name of [workspace, ...folders]) {
    checkText(pool, name, (text) =>
      asName(text)
        ? undefined
        : `prepareStep() got ${JSON.stringify(text)}, which is no plain name. Use letters, digits, dots, dashes and underscores.`,
    );
  }
  if (folders.length === 0 || folders.includes(OLD_NOTES)) {
    throw refuse(
      `got the folders ${JSON.stringify(folders)}. Name at least one, and none "${OLD_NOTES}", which is taken.`,
    );
  }
  if (![uid, gid].every((id) => Number.isInteger(id) && id >= 0)) {
    throw refuse(`got the user ${uid} and the group ${gid}, which no file can have. Give whole numbers.`);
  }
  if (nonRoot && uid === 0) {
    throw refuse('would run as root, but the pool is nonRoot. Set runAsUser, and give the run an fsGroup.');
  }
  const { repository, branch, defaultBranch } = options;
  const shared = [repository, branch, defaultBranch].every((each) => each === undefined);
  if (!shared && !(repository && branch)) {
    throw refuse(
      `got the repository ${JSON.stringify(repository)} and the branch ${JSON.stringify(branch)}, so no run's files ` +
        'would be kept. Give both, such as "$(params.repo)" and "$(params.branch)".',
    );
  }
  if (shared && !facts.shared) {
    throw refuse(
      "has no repository and branch, so each run would get every other's files. Give both, such as " +
        '"$(params.repo)" and "$(params.branch)", or set scope to CacheScope.POOL on the pool.',
    );
  }
  const planned = folders.map((name) => ({ name, uid, gid }));
  const plan: Plan = { limit, shared, discards, dockerForForks: false, folders: planned };
  const [name = ''] = facts.namespaces.map(facts.programIn);
  return {
    name: PREPARE_CONTAINER,
    image: nodeImage ?? NODE_IMAGE,
    // Without a command, Tekton asks the registry for the image's entrypoint.
    ...(nodeImage === undefined && { command: ['/nodejs/bin/node'] }),
    args: [
      '-e',
      'eval(process.env.WARMFLEET_PROGRAM)',
      'warmfleet',
      'workspace',
      `$(workspaces.${workspace}.path)`,
      JSON.stringify(plan),
    ],
    env: [
      ...sourceVariables({ repository, branch, defaultBranch }),
      // A step cannot bring a volume, and Flux would rewrite the program's text if it were in the Task.
      { name: 'WARMFLEET_PROGRAM', valueFrom: { configMapKeyRef: { name, key: 'disk.cjs' } } },
      { name: 'WARMFLEET_EPOCHS', valueFrom: { configMapKeyRef: { name, key: EPOCHS_KEY } } },
      {
        name: 'WARMFLEET_PURGES',
        valueFrom: { configMapKeyRef: { name: purgesNameOf(facts.name), key: PURGES_KEY, optional: true } },
      },
    ],
    securityContext: diskSecurityContext(nonRoot, { uid, gid }),
  };
}
