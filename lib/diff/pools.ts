// What warmfleet's controller does when a CachePool changes.
import { parseDuration } from '../duration';
import { demandOn } from '../arc/claim';
import type { Field } from '../manifest/field';
import { groupBy } from '../manifest/manifests';
import { changedFields, type Effect, effect, fromTo, type Impact, keysOfBoth, type KindEffects } from './effect';

type Verdict = readonly [Impact, string] | undefined;

const limitOf = ({ text = '' }: Field) => parseDuration(text) ?? Infinity;

/** By field of the spec. A field that is not here, or that gives no verdict, costs no disk. */
const FIELDS: Readonly<Record<string, (old: Field, next: Field, demand: number) => Verdict>> = {
  storageClassName: () => ['not-in-place', 'The API server refuses this change. Make a pool of another name.'],
  epoch: (old, next) =>
    old.text === next.text
      ? undefined
      : ['caches-lost', 'Every disk is deleted. One that is in use goes when its job ends.'],
  size: (old, next) =>
    (next.amount ?? 0) > (old.amount ?? 0)
      ? ['caches-lost', 'Every smaller disk is deleted. One that is in use goes when its job ends.']
      : undefined,
  namespaces: (old, next) =>
    old.texts.every((name) => next.texts.includes(name))
      ? undefined
      : ['caches-lost', 'Disks that were last used in the namespaces that are left out are deleted.'],
  maxIdle({ number: old = Infinity }, { number: next = Infinity }, demand) {
    if (next >= old) return undefined;
    if (next > 0 && next >= demand)
      return ['harmless', 'Idle disks beyond the limit are deleted. Enough stay for every runner.'];
    return ['caches-lost', 'Idle disks beyond the limit are deleted, so some jobs of a burst start cold.'];
  },
  maxAge: (old, next) =>
    limitOf(next) < limitOf(old) ? ['caches-lost', 'Disks that are older than this are deleted.'] : undefined,
  idleTimeout: (old, next) =>
    limitOf(next) < limitOf(old) ? ['caches-lost', 'Disks that were not needed for this long are deleted.'] : undefined,
  afterJob(_, { text }) {
    if (text === 'Discard') return ['caches-lost', 'Each disk is deleted after its next job.'];
    return text === 'ReuseIfPassed' ? ['harmless', 'From now on a disk is kept only if its job passed.'] : undefined;
  },
  snapshots(old, next) {
    if (!next.isSet) return ['caches-lost', 'New disks, also in pools that clone from this one, start blank.'];
    const isAllowed = (pool: string) => next.get('allowedPools').texts.includes(pool);
    return old.get('allowedPools').texts.every(isAllowed)
      ? undefined
      : ['caches-lost', 'New disks of the pools that are left out start blank.'];
  },
  cloneFrom: (old) =>
    old.isSet ? ['caches-lost', 'New disks no longer start from the snapshots of the pool that it named.'] : undefined,
  whenDeleted: (_, { text }) =>
    text === 'Delete' ? ['harmless', 'If the pool is removed later, its disks go with it.'] : undefined,
};

export const POOL_EFFECTS: KindEffects = {
  removed: ({ spec }) => [
    spec.get('whenDeleted').text === 'Delete'
      ? effect('caches-lost', [], 'It is removed, and every disk is deleted with it.')
      : effect(
          'harmless',
          [],
          'It is removed. Its disks stay, and are billed, until a pool of this name takes them again or you delete them.',
        ),
  ],
  changed(old, next, sides) {
    const demand = demandOn(next.spec.get('storageClassName').text, sides.new) ?? Infinity;
    const effects = keysOfBoth(old.spec, next.spec).flatMap((key): Effect[] => {
      const [before, after] = [old.spec.get(key), next.spec.get(key)];
      const changes = changedFields(before, after);
      if (changes.length === 0) return [];
      const verdict = Object.hasOwn(FIELDS, key) ? FIELDS[key]?.(before, after, demand) : undefined;
      const [impact, text] = verdict ?? ['harmless', 'Its disks stay.'];
      const isScalar = typeof (before.value ?? after.value) !== 'object';
      return [effect(impact, isScalar ? [fromTo(before, after)] : changes, text)];
    });
    // Fields that have the same effect are listed under it together.
    return [...groupBy(effects, ({ text }) => text).values()].map((same) =>
      same.reduce((all, { fields }) => ({ ...all, fields: [...all.fields, ...fields] })),
    );
  },
};
