// What warmfleet's controller does when a CachePool or a ConcurrencyControl changes.
import { bindingNameOf, WORK_CLASS_SUFFIX } from '../api/pool-defaults';
import { DEFAULT_STRATEGY } from '../api/tekton';
import { demandOn } from '../arc/claim';
import { parseDuration } from '../duration';
import type { Field } from '../manifest/field';
import { ROLE_BINDING, STORAGE_CLASS, VOLUME_SNAPSHOT_CLASS } from '../manifest/kinds';
import type { ManifestObject } from '../manifest/object';
import type { KindEffects, Outcome, Row } from './effect';

const STAY: Outcome = 'harmless: Its disks stay.';
const lostIf = (isLost: boolean, text: string): Outcome => (isLost ? `caches-lost: ${text}` : STAY);

/** A count or a duration. Without one there is no limit. */
const limitOf = ({ number, text = '' }: Field) => number ?? parseDuration(text) ?? Infinity;
const isLower = (old: Field, next: Field) => limitOf(next) < limitOf(old);
const dropsOne = (old: Field, next: Field) => old.texts.some((name) => !next.texts.includes(name));

const needs: KindEffects['needs'] = ({ name, spec }, setup) => {
  const className = spec.get('storageClassName').text ?? '';
  const namespaces = spec.get('namespaces').texts;
  return [
    ...[className, className + WORK_CLASS_SUFFIX].flatMap((each) => setup.named(STORAGE_CLASS, each)),
    ...setup.named(VOLUME_SNAPSHOT_CLASS, spec.get('snapshots', 'className').text ?? ''),
    ...setup.named(ROLE_BINDING, bindingNameOf(name)).filter(({ namespace = '' }) => namespaces.includes(namespace)),
  ];
};

export const POOL_EFFECTS: KindEffects = {
  showsValues: true,
  needs,
  removed: ({ spec }) =>
    spec.get('whenDeleted').text === 'Delete'
      ? 'caches-lost: It is removed, and every disk is deleted with it.'
      : 'harmless: It is removed. Its disks stay, and are billed, until a pool of this name takes them again or you delete them.',
  rows: {
    'spec.storageClassName': 'not-in-place: The API server refuses this change. Make a pool of another name.',
    'spec.epoch': (old, next) =>
      lostIf(old.text !== next.text, 'Every disk is deleted. One that is in use goes when its job ends.'),
    'spec.size': (old, next) =>
      lostIf(
        (next.amount ?? 0) > (old.amount ?? 0),
        'Every smaller disk is deleted. One that is in use goes when its job ends.',
      ),
    'spec.namespaces': (old, next) =>
      lostIf(dropsOne(old, next), 'Disks that were last used in the namespaces that are left out are deleted.'),
    'spec.maxIdle': (old, next, { next: pool, after }) => {
      const isEnough = limitOf(next) >= (demandOn(pool.spec.get('storageClassName').text, after) ?? Infinity);
      if (isLower(old, next) && isEnough)
        return 'harmless: Idle disks beyond the limit are deleted. Enough stay for every runner.';
      return lostIf(isLower(old, next), 'Idle disks beyond the limit are deleted, so some jobs of a burst start cold.');
    },
    'spec.maxAge': (old, next) => lostIf(isLower(old, next), 'Disks that are older than this are deleted.'),
    'spec.idleTimeout': (old, next) =>
      lostIf(isLower(old, next), 'Disks that were not needed for this long are deleted.'),
    'spec.afterJob': (_, { text }) =>
      text === 'ReuseIfPassed'
        ? 'harmless: From now on a disk is kept only if its job passed.'
        : lostIf(text === 'Discard', 'Each disk is deleted after its next job.'),
    'spec.snapshots': (_, next) =>
      lostIf(!next.isSet, 'New disks, also in pools that clone from this one, start blank.'),
    'spec.snapshots.allowedPools': (old, next) =>
      lostIf(dropsOne(old, next), 'New disks of the pools that are left out start blank.'),
    'spec.cloneFrom': (old) =>
      lostIf(old.isSet, 'New disks no longer start from the snapshots of the pool that it named.'),
    'spec.whenDeleted': (_, { text }) =>
      text === 'Delete' ? 'harmless: If the pool is removed later, its disks go with it.' : STAY,
    'spec.placement spec.detachWait spec.scheduleTimeout spec.spares spec.cloneTimeout': STAY,
    'spec.snapshots.className spec.snapshots.every spec.snapshots.keep': STAY,
  },
};

const isQueue = ({ spec }: ManifestObject) => spec.get('strategy').text === 'Queue';
const OVER_THE_LIMIT: Outcome =
  'jobs-lost: Where a group has more running PipelineRuns than it now allows, the older ones are cancelled.';
const RUNS_GO_ON: Outcome = 'harmless: Every run goes on, or goes on waiting.';

const REGROUPED: Row = (_, __, { next }) =>
  isQueue(next)
    ? 'unclassified: Waiting runs change groups. One that no longer fits any, or that overfills its queue, is cancelled.'
    : OVER_THE_LIMIT;

export const CONTROL_EFFECTS: KindEffects = {
  showsValues: true,
  added: (control) => !isQueue(control) && OVER_THE_LIMIT,
  removed: (control) => isQueue(control) && 'jobs-lost: It is removed, and every run that waits in it is cancelled.',
  rows: {
    'spec.params spec.key spec.selector spec.groupBy': REGROUPED,
    'spec.strategy': ({ text: old = DEFAULT_STRATEGY }, { text: next = DEFAULT_STRATEGY }) =>
      old === next ? undefined : old === 'Queue' ? OVER_THE_LIMIT : RUNS_GO_ON,
    'spec.limit': ({ number: old = 1 }, { number: next = 1 }, pair) =>
      old === next ? undefined : next < old && !isQueue(pair.next) ? OVER_THE_LIMIT : RUNS_GO_ON,
    'spec.maxWaiting spec.maxWait': (old, next) =>
      isLower(old, next) ? 'jobs-lost: Waiting runs beyond the new limit are cancelled.' : RUNS_GO_ON,
  },
};
