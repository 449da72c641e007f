import type { Construct } from 'constructs';
import type {
  Container,
  EnvVar,
  PodSchedulingGate,
  PodSecurityContext,
  SecurityContext,
  Volume,
  VolumeMount,
} from 'kubernetes-types/core/v1';
import { CACHE_GATE } from '../../lib/api/labels';
import { show } from '../../lib/manifest/field';
import { checkProps, hasMember, LIST, propError, required } from '../core/props';
import { CacheFolder } from './cache-folder';
import type { CachePool } from './cache-pool';
import { DOCKER_START, type DockerGuard, RUNNER_GUARD, SIDECAR_GUARD } from './docker-guard';
import { type KeptMount, mountsOf, parentsOf, variablesOf } from './layout';
import { Placement } from './placement';
import { DISK_ROOT, PARENTS_ROOT, PREPARE_SCRIPT } from './prepare-script';

export interface CacheOptions {
  /** The pool that gives each job one disk. */
  readonly pool: CachePool;

  /** What stays on that disk for later jobs. */
  readonly keep: readonly CacheFolder[];
}

/** Before anything reads the prop. */
export function checkCacheOptions(runner: Construct, cache: CacheOptions): void {
  const known = { pool: required(hasMember('new CachePool(chart, id, props)', 'claimTemplate')), keep: required(LIST) };
  checkProps(runner, cache, known, 'cache');
  const stray = cache.keep.findIndex((folder) => !(folder instanceof CacheFolder));
  if (stray < 0) return;
  throw propError(
    runner,
    `cache.keep[${stray}] is ${show(cache.keep[stray])}, which is no CacheFolder, so nothing would be kept for it. ` +
      'Write it as in CacheFolder.NPM or CacheFolder.at(path).',
  );
}

/** What the cache needs to know of a runner. The init container runs its image, which the node pulls anyway. */
export interface CacheUser extends Pick<Container, 'imagePullPolicy' | 'resources'> {
  readonly image: string;
  readonly uid: number;
  readonly gid: number;
  readonly fsGroup?: number;
  /** The most runners that there can be at once. */
  readonly max: number;
  /** The container that runs dockerd, if any does. */
  readonly dockerd?: { readonly container: string; readonly rootless?: boolean };
}

/** The pieces of a runner's pod that give it a cache. */
export interface CacheWiring {
  readonly volumes: Volume[];
  /** Goes before every other init container: emptying the disk breaks the mounts of a sidecar that has started. */
  readonly initContainer: Container;
  readonly env: EnvVar[];
  /** For the runner's container. They include Docker's folder when dockerd runs there. */
  readonly runnerMounts: VolumeMount[];
  /** For a dockerd in a container of its own. */
  readonly dockerMounts: VolumeMount[];
  /** Goes over the container that runs dockerd, so that a corrupt store does not keep it from starting for ever. */
  readonly dockerGuard: DockerGuard;
  readonly schedulingGates: PodSchedulingGate[];
  /** Goes over the pod's own. */
  readonly securityContext: PodSecurityContext;
}

const RUNNER = 'runner';
const PREPARE = 'prepare-cache';
const DISK = 'cache';
const PARENTS = 'cache-parents';

/** Makes the runner one of the pool's users, and returns what its pod needs. */
export function wireCache(runner: Construct, { pool, keep }: CacheOptions, user: CacheUser): CacheWiring {
  const { dockerd } = user;
  const layers = keep.includes(CacheFolder.DOCKER);
  if (layers) checkDocker(runner, pool, user);
  const kept = mountsOf(runner, keep, dockerd?.rootless ?? false);
  const variables = variablesOf(runner, keep);
  // Without root, only fsGroup makes a new disk writable.
  const fsGroup = user.fsGroup ?? (pool.nonRoot ? user.gid : undefined);
  const claim = pool.addRunner(user.max);

  const parents = kept.some((mount) => parentsOf(mount).length > 0);
  const without = (folder: CacheFolder) => kept.filter(({ of }) => of !== folder);
  const sidecar = dockerd !== undefined && dockerd.container !== RUNNER;
  const guard = sidecar ? SIDECAR_GUARD : RUNNER_GUARD;
  return {
    volumes: [
      { name: DISK, ephemeral: { volumeClaimTemplate: claim } },
      ...(parents ? [{ name: PARENTS, emptyDir: {} }] : []),
    ],
    initContainer: {
      name: PREPARE,
      image: user.image,
      imagePullPolicy: user.imagePullPolicy,
      resources: user.resources,
      command: ['sh', '-c', PREPARE_SCRIPT, PREPARE],
      args: [pool.emptyAbovePercent, ...stepsFor(kept, user)].map(literal),
      securityContext: pool.nonRoot ? asUser(user) : AS_ROOT,
      volumeMounts: [
        { name: DISK, mountPath: DISK_ROOT },
        ...(parents ? [{ name: PARENTS, mountPath: PARENTS_ROOT }] : []),
      ],
    },
    env: [...variables].map(([name, value]) => ({ name, value: literal(value) })),
    runnerMounts: volumeMounts(sidecar ? without(CacheFolder.DOCKER) : kept),
    // `docker run -v` names paths in dockerd's container. The runner passes the tool cache to every `container:` job
    // unasked, and what root installed there would break the jobs that follow.
    dockerMounts: sidecar ? volumeMounts(without(CacheFolder.TOOLS)) : [],
    dockerGuard: layers ? guard : {},
    schedulingGates: pool.placement === Placement.WARMEST_FIRST ? [{ name: CACHE_GATE }] : [],
    // Also without an fsGroup of ours, since admission may add one.
    securityContext: { ...(fsGroup !== undefined && { fsGroup }), fsGroupChangePolicy: 'OnRootMismatch' },
  };
}

function checkDocker(runner: Construct, pool: CachePool, { dockerd }: CacheUser): void {
  const refuse = (why: string) => propError(runner, `cache.keep has CacheFolder.DOCKER, but ${why}`);
  if (!dockerd) throw refuse('this pod runs no dockerd, so nothing would be kept. Turn Docker on, or leave it out.');
  if (pool.nonRoot) {
    throw refuse(
      `${pool.node.path} is nonRoot, and only root can empty a disk that holds images. Use a pool without nonRoot.`,
    );
  }
}

function stepsFor(kept: readonly KeptMount[], { uid, gid, dockerd }: CacheUser): (string | number)[] {
  const daemon = dockerd?.rootless ? [uid, gid] : [0, 0];
  const isStore = ({ of, folder }: KeptMount) => of === CacheFolder.DOCKER && folder !== DOCKER_START.folder;
  return [
    ...kept.flatMap((mount) =>
      isStore(mount) ? ['layers', mount.folder, ...daemon] : ['folder', mount.folder, uid, gid],
    ),
    ...[...new Set(kept.flatMap(parentsOf))].flatMap((path) => ['parent', path, uid, gid]),
  ];
}

function volumeMounts(kept: readonly KeptMount[]): VolumeMount[] {
  const outermost = new Set(kept.flatMap((mount) => parentsOf(mount).slice(0, 1)));
  return [
    ...[...outermost].map((path) => ({ name: PARENTS, mountPath: path, subPath: path.slice(1) })),
    ...kept.map(({ folder, path }) => ({ name: DISK, mountPath: path, subPath: folder })),
  ];
}

/** Kubernetes expands `$(NAME)` in arguments and variables, and reads `$$` as one dollar sign. */
function literal(value: string | number): string {
  return String(value).split('$').join('$$');
}

const LOCKED_DOWN: SecurityContext = {
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  seccompProfile: { type: 'RuntimeDefault' },
};

/** Within the "baseline" Pod Security level. */
const AS_ROOT: SecurityContext = {
  ...LOCKED_DOWN,
  runAsUser: 0,
  runAsGroup: 0,
  runAsNonRoot: false,
  capabilities: { drop: ['ALL'], add: ['CHOWN', 'DAC_OVERRIDE', 'FOWNER'] },
};

/** Within the "restricted" level. */
function asUser({ uid, gid }: CacheUser): SecurityContext {
  return { ...LOCKED_DOWN, runAsUser: uid, runAsGroup: gid, runAsNonRoot: true, capabilities: { drop: ['ALL'] } };
}
