import { createHash } from 'node:crypto';
import { KEY_VARIABLE } from '../api/tekton';
import { isLabelValue } from '../syntax';
import type { Params } from './params';

const PARAM = /^\$\(params\.(.+)\)$/;

export function variableFor(param: string): string {
  return `$(params.${param})`;
}

export function variablesIn(key: string): string[] {
  return [...new Set(key.match(KEY_VARIABLE))];
}

/** The params that a key uses, sorted, so that rewording a key regroups nothing. */
export function paramsIn(key: string): string[] {
  return variablesIn(key)
    .flatMap((variable) => PARAM.exec(variable)?.[1] ?? [])
    .sort();
}

export function fillKey(key: string, values: Params): string {
  return key.replace(KEY_VARIABLE, (variable) => String(values.get(PARAM.exec(variable)?.[1] ?? '')));
}

/** The key itself if a label can hold it, and otherwise a readable prefix and a hash. */
export function keyLabel(key: string): string {
  if (isLabelValue(key)) return key;
  const words = key.slice(0, 200).match(/[A-Za-z0-9]+/g) ?? [];
  return [words.join('-').slice(0, 52).replace(/-$/, ''), digest(key, 10)].filter(Boolean).join('-');
}

export function digest(text: string, digits: number): string {
  return createHash('sha256').update(text).digest('hex').slice(0, digits);
}
