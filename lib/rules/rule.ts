import type { Fault, Key } from '../manifest/field';
import type { Manifests } from '../manifest/manifests';

/** An error will not work. A warning works badly, or depends on something that the input does not show. */
export type Severity = 'error' | 'warning';

export interface Rule {
  /** People write this in annotations, so it never changes. */
  readonly id: string;
  /** The worst that it reports. */
  readonly severity: Severity;
  /** What trips it, as one Markdown sentence for the list of rules. */
  readonly summary: string;
  check(manifests: Manifests): Iterable<Fault>;
}

export interface Finding {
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
  select: (manifests: Manifests) => Iterable<Item>,
  check: (item: Item, manifests: Manifests) => Iterable<Fault>,
): Rule['check'] {
  return function* (manifests) {
    for (const item of select(manifests)) yield* check(item, manifests);
  };
}

/** A finding in full, to follow the name of its file or construct. */
export function explain({ message, remedy, rule }: Finding): string {
  return `${message} ${remedy} [${rule}]`;
}
