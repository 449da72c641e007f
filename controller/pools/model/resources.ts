import type { V1PodSpec } from '@kubernetes/client-node';
import { parseQuantity } from '../../../lib/quantity';
import type { Wire } from '../../kube/resource';

/** Amounts by the name of the resource, in thousandths so that CPUs add up exactly. */
export type Resources = Readonly<Record<string, number>>;

export function toResources(quantities: Readonly<Record<string, string>> = {}): Resources {
  const thousandths = (quantity: string) => Math.round(1000 * (parseQuantity(quantity) ?? 0));
  return Object.fromEntries(Object.entries(quantities).map(([name, quantity]) => [name, thousandths(quantity)]));
}

function combine(a: Resources, b: Resources, by: (a: number, b: number) => number): Resources {
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((name) => [name, by(a[name] ?? 0, b[name] ?? 0)]));
}

export const plus = (a: Resources, b: Resources) => combine(a, b, (x, y) => x + y);
export const minus = (a: Resources, b: Resources) => combine(a, b, (x, y) => x - y);

/** What the scheduler sets aside for a pod, if anything. An init container runs beside the sidecars before it. */
export function requestsOf(spec: Wire<V1PodSpec> | undefined): Resources | undefined {
  let running: Resources = {};
  let starting: Resources = {};
  for (const { resources, restartPolicy } of spec?.initContainers ?? []) {
    const needed = plus(running, toResources(resources?.requests));
    if (restartPolicy === 'Always') running = needed;
    else starting = combine(starting, needed, Math.max);
  }
  for (const { resources } of spec?.containers ?? []) running = plus(running, toResources(resources?.requests));
  const ofPod = { ...combine(starting, running, Math.max), ...toResources(spec?.resources?.requests) };
  const total = plus(ofPod, toResources(spec?.overhead));
  return Object.values(total).some(Boolean) ? total : undefined;
}
