// What an object needs so that Argo CD, Pulumi, Flux and kubectl can each delete it with nothing stuck.
import { ApiObject } from 'cdk8s';
import type { IConstruct } from 'constructs';
import { CACHE_POOL } from '../../lib/api/kinds';
import { SYNC_OPTIONS } from '../../lib/api/labels';
import { atSynthesis } from './tokens';

/** For each app, what waits to hear that it is deleted in order, or true once it has heard. */
const apps = new WeakMap<IConstruct, true | (() => void)[]>();

/** Says that Argo CD or Pulumi deploys the construct's app, and so deletes its waves one after another. */
export function declareOrderedDeletion({ node: { root } }: IConstruct): void {
  const waiting = apps.get(root) ?? true;
  apps.set(root, true);
  if (waiting !== true) for (const callback of waiting) callback();
}

/** Calls back now, later or never: an app may get its ArgoCdApplication last. */
export function onOrderedDeletion({ node: { root } }: IConstruct, callback: () => void): void {
  const waiting = apps.get(root) ?? [];
  if (waiting === true) callback();
  else apps.set(root, [...waiting, callback]);
}

/**
 * The sync option for each of a pool's objects. Argo CD prunes between its waves, and would wait for the pool's
 * finalizer before it had updated the runners that hold the pool's disks.
 */
export const PRUNE_LAST = 'PruneLast=true';

/**
 * Annotations for what the controller cannot run without. Pools are pruned last, so a commit that removed the controller
 * with them would leave nobody to delete their disks. Once the app has no pool, the controller can be pruned.
 */
export function notPrunedBeforePools({ node }: IConstruct): Record<string, string> {
  const hasPools = () =>
    node.root.node.findAll().some((each) => each instanceof ApiObject && each.kind === CACHE_POOL.kind);
  const annotations: Record<string, string> = {};
  return Object.assign(annotations, { [SYNC_OPTIONS]: atSynthesis(() => (hasPools() ? 'Prune=false' : undefined)) });
}
