import type { PipelineSpec } from '../api/tekton';

/** Values by param name. Tekton allows a string, a list or a map. */
export type Params = ReadonlyMap<string, unknown>;

export function defaultsOf({ params = [] }: PipelineSpec): Params {
  return new Map(params.map((param) => [param.name, param.default]));
}

/** A param's value from the first source that has one: the run, then its Pipeline, then the control. */
export function valueOf(name: string, ...sources: readonly (Params | undefined)[]): unknown {
  return sources.reduce<unknown>((value, source) => value ?? source?.get(name), undefined);
}

/** Why a value cannot be part of a key, to follow the param's name. Tekton turns numbers and booleans into strings. */
export function unfit(value: unknown): string | undefined {
  if (value === undefined || value === null) return 'has no value';
  return typeof value === 'object' ? `is ${Array.isArray(value) ? 'an array' : 'an object'}, not a string` : undefined;
}
