import { failedWith } from '../../kube/errors';
import { REQUEUE, REQUEUE_AFTER, wait, type Wait } from '../../kube/requeue';
import { keyOf } from '../../kube/resource';
import type { PoolDeps, PoolReconciler } from '../deps';
import { volumeOf } from '../informers';
import { type Claim, CLAIMS } from '../model/claim';
import { type Helper, helperClaim, helperName, ownersOfHelper, SELECTED_NODE_ANNOTATION } from '../model/helper';
import { type Pool, POOLS } from '../model/pool';
import type { Snapshot } from '../model/snapshot';
import { ownerOf } from '../state/ownership';
import { classForHelper, cloneSourceOf } from '../state/snapshots';
import { handOverPatch } from '../volume/patches';
import { setAside } from './blame';
import { decideHelper, decideWaitingClaim } from './decide';
import { restoreDeadline } from './restores';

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
  snapshots.onChange(({ name }, { after }) => (!after || after.refusedSince) && add(claims.find('restores', name)));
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
      helpers: claims.find('helperOf', pool.name),
      idle: index.of(pool).disks.idle.filter((disk) => !reservations.isTaken(disk)),
      snapshots: loading ? undefined : (cloneSourceOf(deps, pool)?.snapshots ?? []),
      since: waited.since,
    };
    const create = (role: Helper['role'], snapshot?: Snapshot) => {
      const options = { workClass: classForHelper(informers, pool, snapshot), node, snapshot, forClaim: keyOf(claim) };
      return traits && claims.create(helperClaim(helperRef(role, pool, claim), pool, { ...options, traits }));
    };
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
    // Whether its snapshot has been discarded is not known yet.
    if (helper.clone && snapshots.state === 'loading') return wait(clock.now() + REQUEUE_AFTER);
    const workClass = classes.get(claim.className);
    const input = {
      volume: volumes.get(claim.volumeName ?? ''),
      waiting: isItsHelper && isWaiting(target, pool) ? target : undefined,
      withdrawn: isWithdrawn(helper, pool),
      deadline: restoreDeadline(informers, claim, pool),
      workClass: workClass?.uid,
    };
    const decision = decideHelper(claim, pool, input, clock.now());
    switch (decision.action) {
      case 'wait':
        return decision;
      case 'set-owners': {
        const metadata = { ownerReferences: ownersOfHelper(pool, workClass) };
        await access.using(namespace, claims.patch(claim, { metadata }));
        return wait();
      }
      case 'delete':
      case 'give-up':
        await access.using(namespace, claims.delete(claim));
        if (decision.action === 'give-up') reportGivenUp(claim, pool);
        return wait();
    }
    const waited = waits.get(decision.claim?.uid ?? '');
    await volumes.patch(decision.volume, handOverPatch(decision.volume, pool, helper, decision.claim));
    const outcome = helper.clone ? (decision.claim ? 'job' : 'spare') : waited?.late && 'fallback';
    if (outcome) count(pool, outcome, waited);
    return REQUEUE;
  }

  /** A snapshot that someone merely deletes during a restore still serves that job. */
  function isWithdrawn({ clone, epoch }: Helper, pool: Pool): boolean {
    if (!clone) return false;
    const source = cloneSourceOf(deps, pool)?.pool;
    const discarded = snapshots.get(keyOf({ namespace, name: clone.snapshot }))?.discarded === true;
    const aside = setAside(index.of(pool).failedStarts).includes(clone.snapshot);
    return !source || epoch !== source.epoch || discarded || aside;
  }

  function reportGivenUp({ name, uid }: Claim, pool: Pool): void {
    const message = `Pool ${pool.name} gave up on the disk of helper claim ${name}. If the driver had begun it, it may have no PersistentVolume: look for a disk named pvc-${uid} at the provider, and delete it.`;
    runtime.events.record(POOLS, pool, { type: 'Warning', reason: 'RestoreGivenUp', message });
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
