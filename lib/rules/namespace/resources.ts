// What the LimitRanger and ResourceQuota admission plugins would say to a fleet's pods and claims.
import { claims } from '../../arc/claim';
import type { Fault, Field } from '../../manifest/field';
import type { Container } from '../../arc/fleet';
import { LIMIT_RANGE, RESOURCE_QUOTA } from '../../manifest/kinds';
import type { Manifests } from '../../manifest/manifests';
import type { ManifestObject } from '../../manifest/object';
import { peakOf, pods, type PodView } from '../../arc/pod';
import { meets } from '../../selector';
import { NO_POD } from '../pod/refusal';
import { each, rules } from '../rule';
import { beside } from './beside';

type Side = 'requests' | 'limits';

/** Sums of quantities are compared as floating-point numbers. */
const exceeds = (amount: number, bound = Infinity) => amount - bound > 1e-6;

const itemsOf = (range: ManifestObject, type: string) =>
  range.spec.get('limits').items.filter((item) => item.get('type').text === type);

/** A pod's amounts, after the API server and the namespace's LimitRanges have filled in their defaults. */
class Amounts {
  private readonly defaults: readonly Field[];

  constructor(
    private readonly pod: PodView,
    ranges: readonly ManifestObject[],
  ) {
    this.defaults = ranges.flatMap((range) => itemsOf(range, 'Container'));
  }

  /** The field that decides: the container's own, or a LimitRange's. */
  of(container: Container, side: Side, resource: string): Field | undefined {
    const own = side === 'limits' ? [container.limits] : [container.requests, container.limits];
    const keys = side === 'limits' ? ['default', 'max'] : ['defaultRequest', 'default', 'max', 'min'];
    const given = [...own, ...this.defaults.flatMap((item) => keys.map((key) => item.get(key)))];
    return given.map((amounts) => amounts.get(resource)).find(({ isSet }) => isSet);
  }

  /** The most that the pod needs at one time, or undefined if no container names the resource. */
  total(side: Side, resource: string): number | undefined {
    const shared = this.pod.fleet.isDeployment ? undefined : this.pod.spec.get('resources', side, resource).amount;
    const { containers } = this.pod;
    if (shared !== undefined || !containers.some((one) => this.of(one, side, resource))) return shared;
    return peakOf(containers, (container) => this.of(container, side, resource)?.amount);
  }
}

/** How some requests and limits break one item of a LimitRange. */
function* violations(item: Field, amountOf: (side: Side, resource: string) => number | undefined) {
  for (const kind of ['min', 'max', 'maxLimitRequestRatio']) {
    for (const bound of item.get(kind).members) {
      const resource = String(bound.key);
      const [request, limit, allowed] = [amountOf('requests', resource), amountOf('limits', resource), bound.amount];
      if (allowed === undefined) continue;
      const found = (side: Side, what: string) => ({ side, resource, what: `${what} of ${bound.shown}` });
      if (kind === 'min') {
        if (request === undefined || exceeds(allowed, Math.min(request, limit ?? Infinity)))
          yield found('requests', 'the minimum');
      } else if (kind === 'max') {
        if (limit === undefined || exceeds(limit, allowed)) yield found('limits', 'the maximum');
        else if (exceeds(request ?? 0, allowed)) yield found('requests', 'the maximum');
      } else if (!request || !limit || exceeds(limit / request, allowed))
        yield found('limits', 'the ratio of limit to request');
    }
  }
}

const podName = ({ isListener }: PodView) => (isListener ? "the listener's pod" : "a runner's pod");
const ownField = (container: Container, side: Side, resource: string, { spec }: PodView) =>
  container[side].parent ? container[side].get(resource) : spec;

function* limitRangeFaults(pod: PodView, manifests: Manifests): Iterable<Fault> {
  const ranges = beside(pod, LIMIT_RANGE, manifests);
  if (ranges.length === 0) return;
  const amounts = new Amounts(pod, ranges);
  for (const range of ranges) {
    const options = { warningOnly: range.origin !== pod.fleet.object.origin };
    const remedy = 'Change the resources, or the LimitRange.';
    for (const container of pod.containers) {
      for (const item of itemsOf(range, 'Container')) {
        for (const { side, resource, what } of violations(item, (...key) => amounts.of(container, ...key)?.amount)) {
          const value = amounts.of(container, side, resource)?.shown ?? 'none';
          yield ownField(container, side, resource, pod).fault(
            `gives the container ${container.name} ${side}.${resource} of ${value}, against ${what} in ${range.title}, ${NO_POD}`,
            remedy,
            options,
          );
        }
      }
      for (const request of container.requests.members) {
        const limit = amounts.of(container, 'limits', String(request.key));
        if (limit?.root !== range || !exceeds(request.amount ?? 0, limit.amount)) continue;
        yield request.fault(
          `is ${request.shown}, above the default limit of ${limit.shown} in ${range.title}, ${NO_POD}`,
          'Give the container a limit of its own.',
          options,
        );
      }
    }
    for (const item of itemsOf(range, 'Pod')) {
      for (const { side, resource, what } of violations(item, (...key) => amounts.total(...key))) {
        yield pod.spec.fault(
          `gives ${podName(pod)} a sum of ${side}.${resource} that does not meet ${what} in ${range.title}, ${NO_POD}`,
          remedy,
          options,
        );
      }
    }
  }
}

/** Whether a quota's scopes take in the pod. */
function covers({ spec: quota }: ManifestObject, { spec }: PodView, amounts: Amounts): boolean {
  const terminating = spec.get('activeDeadlineSeconds').isSet;
  const bestEffort = !['cpu', 'memory'].some(
    (resource) => amounts.total('requests', resource) || amounts.total('limits', resource),
  );
  const facts = {
    [terminating ? 'Terminating' : 'NotTerminating']: '',
    [bestEffort ? 'BestEffort' : 'NotBestEffort']: '',
    ...(spec.get('priorityClassName').text && { PriorityClass: spec.get('priorityClassName').text }),
  };
  const expressions = quota.get('scopeSelector', 'matchExpressions').items.map((one) => ({
    key: one.get('scopeName').text ?? '',
    operator: one.get('operator').text ?? '',
    values: one.get('values').texts,
  }));
  return [...quota.get('scopes').texts.map((key) => ({ key, operator: 'Exists' })), ...expressions].every((one) =>
    meets(one, facts),
  );
}

function* quotaFaults(pod: PodView, manifests: Manifests): Iterable<Fault> {
  const quotas = beside(pod, RESOURCE_QUOTA, manifests);
  if (quotas.length === 0) return;
  const amounts = new Amounts(pod, beside(pod, LIMIT_RANGE, manifests));
  const hasPodResources = !pod.fleet.isDeployment && !pod.spec.get('resources').isEmpty;
  for (const quota of quotas.filter((one) => covers(one, pod, amounts))) {
    const options = { warningOnly: quota.origin !== pod.fleet.object.origin };
    for (const hard of quota.spec.get('hard').members) {
      const name = String(hard.key);
      const side = name.startsWith('limits.') ? 'limits' : 'requests';
      const resource = name.replace(/^(requests|limits)\./, '');
      const needed = /^(count\/)?pods$/.test(name) ? 1 : (amounts.total(side, resource) ?? 0);
      // The quota plugin does not count the limits of extended resources.
      if (exceeds(needed, hard.amount) && !(side === 'limits' && resource.includes('/'))) {
        yield pod.spec.fault(
          `makes ${podName(pod)} need more ${name} than the ${hard.shown} that ${quota.title} allows in all, ${NO_POD}`,
          'Ask for less, or raise the quota.',
          options,
        );
      }
      if (hasPodResources || (resource !== 'cpu' && resource !== 'memory')) continue;
      for (const container of pod.containers.filter((one) => !amounts.of(one, side, resource))) {
        yield ownField(container, side, resource, pod).fault(
          `gives the container ${container.name} no ${side}.${resource}, which ${quota.title} demands of every container, ${NO_POD}`,
          `Set it${container === pod.fleet.dockerd ? ' (on a construct, in the resources of ContainerMode.dockerSidecar())' : ''}, or add a LimitRange with a default.`,
          options,
        );
      }
    }
  }
}

/** Each claim's size, with the pod whose namespace it is created in. */
const claimSizes = (manifests: Manifests) =>
  claims(manifests).map(({ fleet, spec, className }) => ({
    place: { fleet, namespace: fleet.object.namespace, isListener: false },
    size: spec.get('resources', 'requests', 'storage'),
    className: className.text,
  }));

const NO_CLAIM = 'so the claim is refused and no runner starts.';

export const RESOURCE_POLICY_RULES = rules({
  'outside-limit-range': {
    summary: 'A container, pod or claim breaks a LimitRange of its namespace. A warning if that is in another folder.',
    *check(manifests) {
      yield* each(pods, limitRangeFaults)(manifests);
      for (const { place, size } of claimSizes(manifests)) {
        for (const range of size.amount === undefined ? [] : beside(place, LIMIT_RANGE, manifests)) {
          for (const { what } of itemsOf(range, 'PersistentVolumeClaim').flatMap((item) => [
            ...violations(item, () => size.amount),
          ])) {
            yield size.fault(
              `is ${size.shown}, against ${what} in ${range.title}, ${NO_CLAIM}`,
              'Change the size, or the LimitRange.',
              { warningOnly: range.origin !== place.fleet.object.origin },
            );
          }
        }
      }
    },
  },
  'outside-resource-quota': {
    summary:
      'A container lacks a request or limit that a ResourceQuota of its namespace counts, or one pod or claim exceeds the whole quota. A warning if that is in another folder.',
    *check(manifests) {
      yield* each(pods, quotaFaults)(manifests);
      for (const { place, size, className } of claimSizes(manifests)) {
        for (const quota of beside(place, RESOURCE_QUOTA, manifests)) {
          const bounds = ['', `${className}.storageclass.storage.k8s.io/`].flatMap((prefix) => [
            { hard: quota.spec.get('hard', `${prefix}requests.storage`), needed: size.amount ?? 0 },
            { hard: quota.spec.get('hard', `${prefix}persistentvolumeclaims`), needed: 1 },
          ]);
          const { hard } = bounds.find((bound) => exceeds(bound.needed, bound.hard.amount)) ?? {};
          if (!hard || quota.spec.get('scopeSelector').isSet) continue;
          yield size.fault(
            `is ${size.shown}, but ${quota.title} allows ${hard.shown} of ${hard.key} in all, ${NO_CLAIM}`,
            'Ask for less, or raise the quota.',
            { warningOnly: quota.origin !== place.fleet.object.origin },
          );
        }
      }
    },
  },
});
