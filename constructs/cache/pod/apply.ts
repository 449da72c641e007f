// The one place that edits a pod. Each feature says what it adds, and this merges them.
import type { Construct } from 'constructs';
import type { Container, PodSpec } from 'kubernetes-types/core/v1';
import { CACHE_GATE } from '../../../lib/api/labels';
import { show } from '../../../lib/manifest/field';
import { FLAG, type KnownProps, LIST, optional, propError } from '../../core/props';
import { fromTokens } from '../../core/tokens';
import { CacheFolder } from '../folders/cache-folder';
import { actions } from './actions';
import { ownContainers } from './containers';
import { daemons } from './daemons';
import { withDefaults } from './defaults';
import { hooks } from './hooks';
import { jobContainers } from './job-containers';
import { KeptFolders } from './kept-folders';
import { mounts } from './mounts';
import type { CachePlan, ContainerPart, Feature, FleetFacts, KeepOptions, PoolFacts } from './plan';

const FEATURES: readonly Feature[] = [ownContainers, mounts, hooks, actions, jobContainers, daemons];

export const KEEP_OPTIONS: KnownProps<KeepOptions> = {
  keep: optional(LIST),
  alsoKeep: optional(LIST),
  adaptActions: optional(FLAG),
  dockerForForks: optional(FLAG),
};

/** The pod, which has a container named `runner`, with one of the pool's disks and all that keeps folders on it. */
export function withCache(
  owner: Construct,
  pod: PodSpec,
  pool: PoolFacts,
  options: KeepOptions,
  fleet: FleetFacts,
): PodSpec {
  if (pod.securityContext?.fsGroupChangePolicy === 'Always') {
    throw propError(
      owner,
      'securityContext.fsGroupChangePolicy is "Always", so each job would re-own the whole cache, and change the ' +
        "files in Docker's images. Leave it out.",
    );
  }
  const plan = planOf(owner, pod, pool, options, fleet);
  const parts = FEATURES.map((feature) => feature(plan));
  const changes = parts.flatMap((part) => part.changes ?? []);
  const changed = (container: Container) =>
    withChanges(
      owner,
      container,
      changes.filter(({ name }) => name === container.name),
    );
  // Without root, only fsGroup makes a new disk writable.
  const fsGroup = pod.securityContext?.fsGroup ?? (pool.nonRoot ? plan.folders.user.gid : undefined);
  return {
    ...pod,
    initContainers: [...parts.flatMap((part) => part.initContainers ?? []), ...(pod.initContainers ?? []).map(changed)],
    containers: [...pod.containers.map(changed), ...parts.flatMap((part) => part.containers ?? [])],
    volumes: [...(pod.volumes ?? []), ...parts.flatMap((part) => part.volumes ?? [])],
    schedulingGates: [...(pod.schedulingGates ?? []), ...(pool.gated ? [{ name: CACHE_GATE }] : [])],
    // The policy is set even without an fsGroup, since admission may add one.
    securityContext: { ...pod.securityContext, fsGroup, fsGroupChangePolicy: 'OnRootMismatch' },
  };
}

function planOf(owner: Construct, pod: PodSpec, pool: PoolFacts, options: KeepOptions, fleet: FleetFacts): CachePlan {
  checkKeep(owner, options);
  const { dockerd } = fleet;
  const { adaptActions: adaptsActions = true } = options;
  if (options.dockerForForks !== undefined && !dockerd) {
    throw propError(owner, 'dockerForForks is set, but the pod has no dockerd, so it would be ignored. Leave it out.');
  }
  const given = options.keep ?? options.alsoKeep ?? [];
  const named = fromTokens(owner, (read) => given.map((folder) => folder.resolved(read)));
  const nonRootPool = pool.nonRoot ? pool.construct.node.path : undefined;
  const lay = (keep: readonly CacheFolder[]) => new KeptFolders(owner, { keep, nonRootPool, dockerd }, pod);
  const folders = options.keep ? lay(named) : withDefaults(owner, lay(named), lay, adaptsActions);
  const planned = folders.planned();
  const { limit, shared, discards } = pool;
  const { dockerForForks = discards } = options;
  const isStopped = !dockerForForks || planned.some(({ daemon }) => daemon === dockerd?.container);
  const program = {
    limit,
    shared,
    discards,
    dockerd: isStopped ? dockerd?.container : undefined,
    dockerForForks,
    folders: planned,
  };
  return { owner, pool, fleet, pod, folders, named, adaptsActions, program };
}

function checkKeep(owner: Construct, { keep, alsoKeep }: KeepOptions): void {
  if (keep && alsoKeep) {
    throw propError(owner, 'cache has both keep and alsoKeep, but keep leaves no defaults to add to. Use one list.');
  }
  if (keep?.length === 0) {
    throw propError(
      owner,
      'cache.keep is empty, so each job would get a disk and keep nothing. Name a CacheFolder, or leave keep out.',
    );
  }
  const [prop, list] = keep ? ['keep', keep] : ['alsoKeep', alsoKeep ?? []];
  const stray = list.findIndex((folder) => !(folder instanceof CacheFolder));
  if (stray < 0) return;
  throw propError(
    owner,
    `cache.${prop}[${stray}] is ${show(list[stray])}, which is no CacheFolder, so nothing would be kept for it. ` +
      'Write it as in CacheFolder.NPM or CacheFolder.at(path).',
  );
}

/** The user's own variables come last, so that they can refer to ours as `$(NAME)`. */
function withChanges(owner: Construct, given: Container, changes: readonly ContainerPart[]): Container {
  const container = changes.reduce((sum, { replaces }) => ({ ...sum, ...replaces }), given);
  const { volumeMounts = [] } = container;
  const renames = new Map(changes.flatMap((change) => Object.entries(change.renames ?? {})));
  const env = (container.env ?? []).map((entry) => ({ ...entry, name: renames.get(entry.name) ?? entry.name }));
  const ours = changes.flatMap((change) => change.env ?? []);
  const clash = env.find(({ name }) => ours.some((each) => each.name === name));
  if (clash) throw propError(owner, `cache and env both set ${clash.name}, so one would have no effect. Remove one.`);
  // Two features may ask for the same mount.
  const added = new Set(changes.flatMap((change) => change.volumeMounts ?? []));
  return { ...container, env: [...ours, ...env], volumeMounts: [...volumeMounts, ...added] };
}
