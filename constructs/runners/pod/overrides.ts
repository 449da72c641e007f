import type { Container, PodSpec, Volume } from 'kubernetes-types/core/v1';
import { isMap } from '../../../lib/manifest/field';
import { listed } from '../../../lib/manifest/spelling';
import { checkProps, type KnownProps, MAP, optional, propError } from '../../core/props';
import type { RunnerBase } from '../base';

/** Fields to change. Maps are merged, lists are replaced, and `null` removes a field. */
export type Override<Fields> = {
  readonly [Name in keyof Fields]?: null | (Fields[Name] extends infer Value ? OverrideOf<Value> : never);
};

type OverrideOf<Value> = Value extends readonly unknown[] ? Value : Value extends object ? Override<Value> : Value;

/** Changes to the finished pod. They go by name, so they stay in place when a prop adds a container or a volume. */
export interface PodOverrides {
  /**
   * Changes to containers and init containers, warmfleet's own included. An entry of `env` replaces the one with its
   * name, and one of `volumeMounts` the one with its path. Other entries are added.
   *
   * @default none
   */
  readonly containers?: Readonly<Record<string, Override<Omit<Container, 'name'>>>>;

  /**
   * A new source for a volume, in place of the one that it has.
   *
   * @default none
   */
  readonly volumes?: Readonly<Record<string, Omit<Volume, 'name'>>>;

  /**
   * Changes to the other fields of the pod's spec.
   *
   * @default none
   */
  readonly pod?: Override<Omit<PodSpec, 'containers' | 'initContainers' | 'volumes'>>;
}

const PROPS: KnownProps<PodOverrides> = { containers: optional(MAP), volumes: optional(MAP), pod: optional(MAP) };

/** The lists of a container that are merged, and the field that tells their entries apart. */
const MERGE_KEYS = new Map([
  ['env', 'name'],
  ['volumeMounts', 'mountPath'],
]);

/** The spec with the overrides applied. The rules judge the result. */
export function withOverrides(fleet: RunnerBase, spec: PodSpec, overrides: PodOverrides = {}): PodSpec {
  checkProps(fleet, overrides, PROPS, 'overrides');
  const { containers = {}, volumes = {}, pod = {} } = overrides;
  checkNames(fleet, 'containers', containers, [...(spec.initContainers ?? []), ...spec.containers]);
  checkNames(fleet, 'volumes', volumes, spec.volumes ?? []);

  const [byContainer, byVolume] = [new Map(Object.entries(containers)), new Map(Object.entries(volumes))];
  const changed = (container: Container) => merged(container, byContainer.get(container.name));
  const named = {
    ...spec,
    initContainers: spec.initContainers?.map(changed),
    containers: spec.containers.map(changed),
    volumes: spec.volumes?.map((volume) => ({ ...(byVolume.get(volume.name) ?? volume), name: volume.name })),
  };
  return merged(named, pod);
}

function checkNames(fleet: RunnerBase, prop: string, given: object, present: readonly { name: string }[]): void {
  const names = present.map(({ name }) => name);
  for (const [name, value] of Object.entries(given)) {
    if (!names.includes(name)) {
      const known = names.length > 0 ? `Its ${prop} are ${listed(names, 'and')}.` : 'Remove it.';
      throw propError(
        fleet,
        `overrides.${prop} names "${name}", which the pod lacks, so it would do nothing. ${known}`,
      );
    }
    if (value !== undefined && !isMap(value)) {
      throw propError(fleet, `overrides.${prop}.${name} cannot be used there. Write it as ${MAP.example}.`);
    }
  }
}

function merged<Base extends object>(base: Base, changes: object = {}): Base {
  const result = { ...base };
  for (const [key, change] of Object.entries(changes)) {
    if (change !== undefined) Reflect.set(result, key, mergedField(key, Reflect.get(base, key), change));
  }
  return result;
}

function mergedField(key: string, old: unknown, change: unknown): unknown {
  if (isMap(change) && change.constructor === Object) return merged(isMap(old) ? old : {}, change);
  const mergeKey = MERGE_KEYS.get(key);
  if (mergeKey === undefined || !Array.isArray(old) || !Array.isArray(change)) return change ?? undefined;
  const idOf = (entry: unknown) => (isMap(entry) ? entry[mergeKey] : entry);
  // A Map keeps a replaced entry in its place, where later variables can still refer to it.
  return [...new Map([old, change].flat().map((entry: unknown) => [idOf(entry), entry])).values()];
}
