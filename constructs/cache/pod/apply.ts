import type { Construct } from 'constructs';
import type { Container, EnvVar, PodSpec, VolumeMount } from 'kubernetes-types/core/v1';
import { PREPARE_CONTAINER } from '../../../lib/api/job-report';
import { CACHE_GATE, CLONED_FROM_ANNOTATION } from '../../../lib/api/labels';
import { DISK_PATH, PARENTS_PATH, SCRIPTS_PATH, STATE_PATH } from '../../../lib/api/script-paths';
import { show } from '../../../lib/manifest/field';
import { checkProps, hasMember, LIST, propError, required } from '../../core/props';
import { fromTokens } from '../../core/tokens';
import { CacheFolder, RUNNER } from '../folders/cache-folder';
import type { CachePool } from '../pool/cache-pool';
import type { Dockerd } from './dockerd';
import { chainHooks, HOOK_ENV, legacyHookMounts } from './hooks';
import { KeptFolders } from './kept-folders';
import { type KeptMount, parentsOf, variablesOf } from '../folders/layout';
import { Placement } from '../pool/enums';
import { prepareSecurityContext } from '../targets/tekton-step';
import { scriptsIn, STATE_FOLDER } from '../pool/program';

export interface CacheOptions {
  /** The pool that gives each job one disk. */
  readonly pool: CachePool;

  /** What stays on that disk for later jobs. */
  readonly keep: readonly CacheFolder[];
}

function checkCacheOptions(owner: Construct, cache: CacheOptions): void {
  const known = { pool: required(hasMember('new CachePool(chart, id, props)', 'claimTemplate')), keep: required(LIST) };
  checkProps(owner, cache, known, 'cache');
  if (cache.keep.length === 0) {
    throw propError(owner, 'cache.keep is empty, so each job would get a disk and keep nothing. Name a CacheFolder.');
  }
  const stray = cache.keep.findIndex((folder) => !(folder instanceof CacheFolder));
  if (stray < 0) return;
  throw propError(
    owner,
    `cache.keep[${stray}] is ${show(cache.keep[stray])}, which is no CacheFolder, so nothing would be kept for it. ` +
      'Write it as in CacheFolder.NPM or CacheFolder.at(path).',
  );
}

/** What the cache needs to know of a fleet, beyond its pod. */
interface CacheUser {
  readonly namespace: string;
  /** Whether ARC's legacy controller runs it, whose images have hooks of their own. */
  readonly legacy: boolean;
  readonly dockerd?: Dockerd;
}

const DISK = 'cache';
const PARENTS = 'cache-parents';
const SCRIPTS = 'cache-scripts';
const SCRIPTS_MOUNT = { name: SCRIPTS, mountPath: SCRIPTS_PATH, readOnly: true };
const STATE_MOUNT = { name: DISK, mountPath: STATE_PATH, subPath: STATE_FOLDER };

/** The pod, which has a container named `runner`, with one of the pool's disks and all that keeps folders on it. */
export function withCache(owner: Construct, pod: PodSpec, cache: CacheOptions, user: CacheUser): PodSpec {
  checkCacheOptions(owner, cache);
  if (pod.securityContext?.fsGroupChangePolicy === 'Always') {
    throw propError(
      owner,
      'securityContext.fsGroupChangePolicy is "Always", so each job would re-own the whole cache, and change the ' +
        "files in Docker's images. Leave it out.",
    );
  }
  const { pool } = cache;
  const keep = fromTokens(owner, (read) => cache.keep.map((folder) => folder.resolved(read)));
  const folders = new KeptFolders(
    owner,
    { keep, nonRootPool: pool.nonRoot ? pool.node.path : undefined, dockerd: user.dockerd },
    pod,
  );
  const { runner, parents } = folders;

  const wired = (container: Container): Container => {
    const kept = keep.filter((folder) => folder.container === container.name);
    const variables = [...variablesOf(owner, kept)].map(([name, value]) => ({ name, value: literal(value) }));
    const guard = folders.guardOf(container);
    const isRunner = container === runner;
    const { env = [] } = container;
    return {
      ...container,
      ...guard,
      env: isRunner ? joinEnv(owner, [...variables, ...HOOK_ENV], chainHooks(env)) : joinEnv(owner, variables, env),
      volumeMounts: [
        ...(container.volumeMounts ?? []),
        ...volumeMounts(folders.seenBy(container), parents),
        ...(isRunner || guard ? [STATE_MOUNT, SCRIPTS_MOUNT] : []),
        ...(isRunner && user.legacy ? legacyHookMounts(runner, SCRIPTS) : []),
      ],
    };
  };
  // Without root, only fsGroup makes a new disk writable.
  const fsGroup = pod.securityContext?.fsGroup ?? (pool.nonRoot ? folders.userOf(runner).gid : undefined);
  const gates = pool.placement === Placement.WARMEST_FIRST ? [{ name: CACHE_GATE }] : [];
  return {
    ...pod,
    // Ours goes first: emptying the disk breaks the mounts of a sidecar that has started.
    initContainers: [prepareContainer(pool, folders), ...(pod.initContainers ?? []).map(wired)],
    containers: pod.containers.map(wired),
    volumes: [
      ...(pod.volumes ?? []),
      { name: DISK, ephemeral: { volumeClaimTemplate: pool.fleetClaim() } },
      ...(parents.length > 0 ? [{ name: PARENTS, emptyDir: {} }] : []),
      { name: SCRIPTS, configMap: { name: scriptsIn(pool, user.namespace) } },
    ],
    schedulingGates: [...(pod.schedulingGates ?? []), ...gates],
    // The policy is set even without an fsGroup, since admission may add one.
    securityContext: { ...pod.securityContext, fsGroup, fsGroupChangePolicy: 'OnRootMismatch' },
  };
}

/** The user's own variables come last, so that they can refer to ours as `$(NAME)`. */
function joinEnv(owner: Construct, ours: readonly EnvVar[], own: readonly EnvVar[]): EnvVar[] {
  const clash = own.find(({ name }) => ours.some((each) => each.name === name));
  if (clash) throw propError(owner, `cache and env both set ${clash.name}, so one would have no effect. Remove one.`);
  return [...ours, ...own];
}

/**
 * The init container that readies the disk. It has the runner's image, which the node pulls anyway, and the runner's
 * resources, which meet the namespace's LimitRange and ResourceQuota if the runner does, and add nothing to what the
 * pod asks for.
 */
function prepareContainer(pool: CachePool, folders: KeptFolders): Container {
  const { runner, parents } = folders;
  const { uid, gid } = folders.userOf(runner);
  const actions = [
    ...folders.actions(),
    ...parents.map((path) => ['parent', path, uid, gid]),
    ['hooks', RUNNER, uid, gid],
  ];
  const clonedFrom = { fieldRef: { fieldPath: `metadata.annotations['${CLONED_FROM_ANNOTATION}']` } };
  return {
    name: PREPARE_CONTAINER,
    image: runner.image,
    imagePullPolicy: runner.imagePullPolicy,
    resources: runner.resources,
    command: ['sh', `${SCRIPTS_PATH}/prepare.sh`],
    args: [DISK_PATH, pool.emptyAbovePercent, ...actions.flat()].map(literal),
    env: [{ name: 'WARMFLEET_CLONED_FROM', valueFrom: clonedFrom }],
    // They may name a hook of the user's.
    envFrom: runner.envFrom,
    securityContext: prepareSecurityContext(pool, { uid, gid }),
    volumeMounts: [
      { name: DISK, mountPath: DISK_PATH },
      ...(parents.length > 0 ? [{ name: PARENTS, mountPath: PARENTS_PATH }] : []),
      SCRIPTS_MOUNT,
    ],
  };
}

function volumeMounts(kept: readonly KeptMount[], parents: readonly string[]): VolumeMount[] {
  const outermost = new Set(
    kept.flatMap((mount) => parentsOf(mount).slice(0, 1)).filter((path) => parents.includes(path)),
  );
  return [
    ...[...outermost].map((path) => ({ name: PARENTS, mountPath: path, subPath: path.slice(1) })),
    ...kept.map(({ folder, path }) => ({ name: DISK, mountPath: path, subPath: folder })),
  ];
}

/** Kubernetes expands `$(NAME)` in arguments and variables, and reads `$$` as one dollar sign. */
function literal(value: string | number): string {
  return String(value).split('$').join('$$');
}
