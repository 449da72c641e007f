import { failedWith } from '../../kube/errors';
import { REQUEUE, REQUEUE_AFTER, wait, type Wait } from '../../kube/requeue';
import { keyOf } from '../../kube/resource';
import type { PoolDeps, PoolReconciler } from '../deps';
import { volumeOf } from '../informers';
import { type Claim, CLAIMS } from '../model/claim';
import { type Helper, helperClaim, helperName, SELECTED_NODE_ANNOTATION } from '../model/helper';
import type { Pool } from '../model/pool';
import type { Snapshot } from '../model/snapshot';
import { ownerOf } from '../state/ownership';
import { canProvision, cloneSourceOf } from '../state/snapshots';
import { handOverPatch } from '../volume/patches';
import { decideHelper, decideWaitingClaim } from './decide';

interface Waited {
  readonly since: number;
  late?: boolean;
}

/** Gives each claim that waits for a clone a disk: an idle one, a clone of the newest snapshot, or a blank one. */
export function cloneReconciler(deps: PoolDeps): PoolReconciler {
  const { runtime, informers, index, live, reservations, starts, access, metrics, leads } = deps;
  const { clock, namespace } = runtime;
  const { claims, volumes, pods, nodes, classes, snapshots } = informers;
  /** By the uid of the claim. */
  const waits = new Map<string, Waited>();
  const isOurs = ({ wantsClone, helper }: Claim) => wantsClone || (helper !== undefined && helper.role !== 'snapshot');
  const queue = runtime.queue('clones', reconcile, () => claims.all().filter(isOurs).map(keyOf));
  const add = (found: readonly (Claim | undefined)[]) => {
    for (const claim of found) if (claim && isOurs(claim)) queue.add(keyOf(claim));
  };
  claims.onChange((claim, { after }) => {
    if (!after?.wantsClone) waits.delete(claim.uid);
    add([claim, claims.get(claim.helper?.forClaim ?? ''), ...claims.find('helperFor', keyOf(claim))]);
  });
  index.onChange((volume, pool) => {
    if (!leads(pool)) return;
    add(claims.find('helperOn', volume.name));
    if (index.of(pool).disks.entry(volume)?.state === 'idle') add(claims.find('wantsClone', pool.className));
  });
  // A claim waits again if the volume that was meant for it is deleted, or goes to another claim.
  volumes.onChange((_, { before }) => add([claims.get(before?.claim?.key ?? '')]));
  snapshots.onChange(({ name }, { after }) => (!after || after.refused) && add(claims.find('restores', name)));
  nodes.onChange((_, { after }) => after ?? add(claims.all()));

  async function reconcile(key: string): Promise<Wait> {
    const claim = claims.get(key);
    const pool = claim && ownerOf(informers, claim.className)?.pool;
    if (claim?.wantsClone && claim.selectedNode && !pool?.namespaces.includes(claim.namespace)) {
      const why = `no CachePool serves StorageClass ${claim.className} in namespace ${claim.namespace}. Create the pool, or see why it is not Ready.`;
      explainWait(claim, 'NoPool', why);
    }
    if (!pool || !leads(pool)) return wait();
    try {
      if (claim.helper)
        return claim.helper.pool === pool.name ? await reconcileHelper(claim, claim.helper, pool) : wait();
      return isWaiting(claim, pool) ? await reconcileWaiting(claim, pool) : wait();
    } catch (error) {
      const target = claim.helper ? claims.get(claim.helper.forClaim ?? '') : claim;
      // As by a ResourceQuota in the controller's namespace, which nothing else would show to the job's owner.
      if (target?.wantsClone && failedWith(error, 403, 422))
        explainWait(target, 'CloneRefused', `the API server refuses the controller's request: ${error.message}`);
      throw error;
    }
  }

  function explainWait(claim: Claim, reason: 'NoPool' | 'CloneRefused', why: string): void {
    const message = `This claim waits for a disk from a pool, and ${why}`;
    runtime.events.record(CLAIMS, claim, { type: 'Warning', reason, message });
  }

  function isWaiting(claim: Claim, pool: Pool): boolean {
    const hasVolume = volumeOf(informers, claim) !== undefined;
    const allowed = claim.className === pool.className && pool.namespaces.includes(claim.namespace);
    return claim.wantsClone && allowed && claim.selectedNode !== undefined && !claim.heldBy && !hasVolume;
  }

  /** A claim that went back to the scheduler and got another node has other helpers. */
  function helperRef(role: Helper['role'], pool: Pool, { uid, selectedNode }: Claim) {
    return { namespace, name: helperName(role, pool, uid, selectedNode) };
  }

  async function reconcileWaiting(claim: Claim, pool: Pool): Promise<Wait> {
    const { wants: traits, selectedNode: node = '' } = claim;
    const waited = waits.get(claim.uid) ?? { since: clock.now() };
    waits.set(claim.uid, waited);
    const loading = snapshots.state === 'loading';
    const input = {
      node: nodes.get(node),
      clone: claims.get(keyOf(helperRef('clone', pool, claim))),
      blank: claims.get(keyOf(helperRef('blank', pool, claim))),
      idle: index.of(pool).disks.idle.filter((disk) => !reservations.isTaken(disk)),
      snapshots: loading ? undefined : (cloneSourceOf(informers, pool, namespace)?.snapshots ?? []),
      since: waited.since,
    };
    const workClass = classes.get(pool.workClassName);
    const create = (role: Helper['role'], snapshot?: Snapshot) =>
      traits &&
      claims.create(
        helperClaim(helperRef(role, pool, claim), pool, { traits, workClass, node, snapshot, forClaim: keyOf(claim) }),
      );
    const decision = decideWaitingClaim(claim, pool, input, clock.now());
    switch (decision.action) {
      case 'wait':
        return loading ? wait(clock.now() + REQUEUE_AFTER) : decision;
      case 'reserve':
        await reservations.reserve(decision.volume, pool, claim);
        return wait();
      case 'clone':
        await access.using(namespace, create('clone', decision.snapshot));
        return wait();
      case 'make-blank':
        waited.late = decision.late;
        if (decision.late)
          for (const pod of pods.find('claim', keyOf(claim))) starts.note(pod, { reason: 'CloneLate' });
        await access.using(namespace, create('blank'));
        return wait();
      case 'reschedule': {
        // The scheduler may know of a new node before we do.
        if (!input.node && (await live.nodeExists(node, clock.monotonic()))) return wait(clock.now() + REQUEUE_AFTER);
        const annotations = { [SELECTED_NODE_ANNOTATION]: null };
        if (leads(pool)) await access.using(claim.namespace, claims.patch(claim, { metadata: { annotations } }));
        return wait();
      }
    }
  }

  async function reconcileHelper(claim: Claim, helper: Helper, pool: Pool): Promise<Wait> {
    const target = claims.get(helper.forClaim ?? '');
    const isItsHelper = target && helperRef(helper.role, pool, target).name === claim.name;
    const input = {
      volume: volumes.get(claim.volumeName ?? ''),
      waiting: isItsHelper && isWaiting(target, pool) ? target : undefined,
      source: cloneSourceOf(informers, pool, namespace)?.pool,
      provisionable: canProvision(informers, claim),
    };
    const decision = decideHelper(claim, pool, input, clock.now());
    if (decision.action === 'wait') return decision;
    if (decision.action === 'delete') {
      await access.using(namespace, claims.delete(claim));
      return wait();
    }
    const waited = waits.get(decision.claim?.uid ?? '');
    await volumes.patch(decision.volume, handOverPatch(decision.volume, pool, helper, decision.claim));
    const outcome = helper.clone ? (decision.claim ? 'job' : 'spare') : waited?.late && 'fallback';
    if (outcome) count(pool, outcome, waited);
    return REQUEUE;
  }

  function count(pool: Pool, outcome: 'job' | 'spare' | 'fallback', waited: Waited | undefined): void {
    const state = index.of(pool);
    state.add(outcome === 'fallback' ? 'cloneFallbacks' : 'clones');
    metrics.clones.labels(pool.name, outcome).inc();
    if (!waited) return;
    const seconds = (clock.now() - waited.since) / 1000;
    state.add('cloneWaits');
    state.add('cloneWaitSeconds', seconds);
    metrics.cloneWaitSeconds.labels(pool.name).observe(seconds);
  }

  return { revisit: () => add(claims.all()) };
}
