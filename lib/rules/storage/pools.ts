import { CACHE_POOL } from '../../api/kinds';
import { CACHE_GATE, POOL_LABEL } from '../../api/labels';
import { POOL_LIMITS } from '../../api/pool-defaults';
import { parseDuration } from '../../duration';
import { claims, isPooled, poolLabelOf, poolsByClass, retains } from '../../arc/claim';
import { show } from '../../manifest/field';
import { fleets } from '../../arc/fleet';
import { STORAGE_CLASS } from '../../manifest/kinds';
import type { Manifests } from '../../manifest/manifests';
import { each, rules } from '../rule';

const LONGEST_NAME = 63;
/** Go counts a duration's nanoseconds in 63 bits, which is 292 years. */
const LONGEST_DURATION = 2 ** 63 / 1e6;
const IDLE = 'so the controller leaves its disks alone, and every job starts cold.';

const pools = (manifests: Manifests) => manifests.ofKind(CACHE_POOL);

export const POOL_RULES = rules({
  'pool-limits': {
    summary: `A CachePool's size or one of its timeouts is not above 0, \`detachWait\` is above ${POOL_LIMITS.detachWait}, \`cloneTimeout\` is above ${POOL_LIMITS.cloneTimeout}, or its name is longer than ${LONGEST_NAME} characters.`,
    check: each(pools, function* ({ name, metadata, spec }) {
      const refused = 'so the API server refuses the pool.';
      if (name.length > LONGEST_NAME) {
        const at = metadata.get('name');
        yield at.fault(
          `has ${name.length} characters, and must fit in a label, ${refused}`,
          `Shorten it to at most ${LONGEST_NAME}.`,
        );
      }
      const size = spec.get('size');
      if (typeof size.value === 'string' && (size.amount ?? 0) <= 0) {
        yield size.fault(
          `is ${size.shown}, which is not a quantity above 0, ${refused}`,
          'Write a size such as 100Gi.',
        );
      }
      for (const timeout of ['idleTimeout', 'maxAge', 'scheduleTimeout', 'snapshots.every'].map((path) =>
        spec.get(...path.split('.')),
      )) {
        const milliseconds = parseDuration(timeout.text ?? '');
        if (milliseconds === undefined || (milliseconds > 0 && milliseconds < LONGEST_DURATION)) continue;
        yield timeout.fault(`is ${timeout.shown}, ${refused}`, 'Make it above 0 and below 292 years, or leave it out.');
      }
      for (const [key, longest] of Object.entries(POOL_LIMITS)) {
        const wait = spec.get(key);
        if ((parseDuration(wait.text ?? '') ?? 0) <= (parseDuration(longest) ?? 0)) continue;
        yield wait.fault(`is ${wait.shown}, longer than a pod may be held, ${refused}`, `Make it at most ${longest}.`);
      }
    }),
  },
  'pool-class': {
    summary: `A CachePool's class is not Retain, lacks the label \`${POOL_LABEL}\` with the pool's name, or is another pool's too. A warning if the class is not in the input.`,
    check: each(pools, function* (pool, manifests) {
      const name = pool.spec.get('storageClassName');
      if (name.text === undefined) return;
      const storageClass = manifests.find(STORAGE_CLASS, name.text, pool);
      const [first = pool] = poolsByClass(manifests).get(name.text) ?? [];
      if (first.name !== pool.name) {
        const warningOnly = first.origin !== pool.origin;
        yield name.fault(
          `is ${name.shown}, which ${first.title} names too, ${IDLE}`,
          'Give each pool a class of its own.',
          { warningOnly },
        );
        return;
      }
      if (!storageClass) {
        if (pool.isLive) return;
        yield name.warning(
          `is ${name.shown}, which is not here. Unless it is defined elsewhere, with reclaimPolicy Retain and the label ${POOL_LABEL}: ${pool.name}, every job starts cold.`,
          'Add the class, or check both objects together.',
        );
        return;
      }
      const [label, policy] = [poolLabelOf(storageClass), storageClass.get('reclaimPolicy')];
      if (label.text !== pool.name) {
        yield label.fault(
          `is ${label.shown}, which does not hand this class to ${pool.title}, ${IDLE}`,
          `Set it to ${pool.name}.`,
        );
      }
      if (!retains(storageClass)) {
        yield policy.fault(
          `is ${policy.isSet ? policy.shown : 'not set, which means Delete'}, so each disk of ${pool.title} is deleted when its job ends.`,
          'Set it to Retain.',
        );
      }
    }),
  },
  'claim-outside-pool': {
    summary: "A fleet claims a pool's disks from a namespace that the pool does not list.",
    check: each(claims, function* ({ fleet: { object }, pool, className }) {
      if (!pool || object.namespace === undefined || pool.spec.get('namespaces').texts.includes(object.namespace))
        return;
      yield className.fault(
        `is ${className.shown}, but ${pool.title} does not serve the namespace ${object.namespace}, so the claim is refused, or its disk is never reused or deleted.`,
        `Add ${object.namespace} to the pool's namespaces, or use another pool.`,
      );
    }),
  },
  'claim-smaller-than-pool': {
    summary: "A claim asks for less than its pool's `size`.",
    check: each(claims, function* ({ spec, pool }) {
      const [request, size] = [spec.get('resources', 'requests', 'storage'), pool?.spec.get('size')];
      if (!pool || !size || (request.amount ?? Infinity) >= (size.amount ?? 0)) return;
      yield request.fault(
        `is ${request.shown}, but ${pool.title} deletes disks smaller than ${size.shown}, so no disk made for this claim is used twice.`,
        `Request ${size.text}.`,
      );
    }),
  },
  'claim-names-other-pool': {
    severity: 'warning',
    summary: `A claim's label \`${POOL_LABEL}\` names a pool that does not own the claim's class.`,
    check: each(claims, function* ({ labels, className, fleet }, manifests) {
      const label = labels.get(POOL_LABEL);
      const own = manifests.find(CACHE_POOL, label.text, fleet.object)?.spec.get('storageClassName').text;
      if (own === undefined || own === className.text) return;
      yield className.fault(
        `is ${className.shown}, but the claim is labelled for the pool ${label.shown}, whose class is ${show(own)}, so it gets none of that pool's disks.`,
        'Use that class, or remove the label.',
      );
    }),
  },
  'after-job-bypassed': {
    severity: 'warning',
    summary: "A RunnerSet's `volumeClaimTemplates` use a pool whose `afterJob` deletes disks.",
    check: each(claims, function* ({ recycledByArc, className, pool }) {
      const afterJob = pool?.spec.get('afterJob').text ?? 'Reuse';
      if (!pool || !recycledByArc || afterJob === 'Reuse') return;
      yield className.fault(
        `is ${className.shown}, and ${pool.title} has afterJob: ${afterJob}. But ARC itself offers the disks of volumeClaimTemplates to the next runner, so a job can get one that should have been deleted.`,
        'Use the cache prop or an ephemeral volume, which ARC leaves alone.',
      );
    }),
  },
  'gate-without-pool': {
    severity: 'warning',
    summary: `A pod has the scheduling gate \`${CACHE_GATE}\`, and no claim that is known to be on a pool.`,
    *check(manifests) {
      const served = new Set(
        claims(manifests)
          .filter(isPooled)
          .map(({ fleet }) => fleet),
      );
      for (const fleet of fleets(manifests)) {
        const gate = fleet.pod.get('schedulingGates').named(CACHE_GATE);
        if (!gate || served.has(fleet)) continue;
        yield gate.fault(
          "holds each pod until warmfleet's controller has picked a disk, but the pod claims none from a pool here, so it may wait for ever.",
          'Remove the gate, or claim a disk from a pool.',
        );
      }
    },
  },
});
