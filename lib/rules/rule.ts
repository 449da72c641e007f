import type { Fault, Key } from '../manifest/field';
import type { Position } from '../manifest/notice';
import type { Setup } from '../arc/setup';

/** An error will not work. A warning works badly, or depends on something that the input does not show. */
export type Severity = 'error' | 'warning';

export interface Rule {
  /** People write this in annotations, so it never changes. */
  readonly id: string;
  /** The worst that it reports. */
  readonly severity: Severity;
  /** What trips it, as one Markdown sentence for the list of rules. */
  readonly summary: string;
  check(setup: Setup): Iterable<Fault>;
}

/** Rules by their ids. Each is an error unless it says otherwise. */
export function rules(table: Record<string, Pick<Rule, 'summary' | 'check'> & { severity?: 'warning' }>): Rule[] {
  return Object.entries(table).map(([id, rule]) => ({ id, severity: 'error', ...rule }));
}

/** It has a position if its object was read from a file. */
export interface Finding extends Partial<Position> {
  readonly rule: string;
  readonly severity: Severity;
  readonly object: {
    /** Its position in the input. */
    readonly index: number;
    readonly kind: string;
    readonly name: string;
    readonly namespace?: string;
  };
  readonly path: readonly Key[];
  /** The path as people write it. */
  readonly field: string;
  /** The field, its value and the consequence. */
  readonly message: string;
  readonly remedy: string;
}

/** Makes a rule's `check` from a function that checks one item, such as one fleet, and one that lists the items. */
export function each<Item>(
  select: (setup: Setup) => Iterable<Item>,
  check: (item: Item, setup: Setup) => Iterable<Fault>,
): Rule['check'] {
  return function* (setup) {
    for (const item of select(setup)) yield* check(item, setup);
  };
}

/** A finding in full, to follow the name of its file or construct. */
export function explain({ message, remedy, rule }: Finding): string {
  return `${message} ${remedy} [${rule}]`;
}
