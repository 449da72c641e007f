import { parseQuantity } from '../quantity';
import type { Selector } from '../selector';
import { redacted, SECRET_NAME } from './secrets';

export type Key = string | number;

/** A mistake that a rule found in one field. */
export interface Fault {
  readonly at: Field;
  readonly problem: string;
  readonly remedy: string;
  /** Makes the finding a warning, whatever the rule's severity. */
  readonly warningOnly?: boolean;
}

export function isMap(value: unknown): value is Readonly<Record<string, unknown>> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

const LONGEST_SHOWN = 80;

/** A value as a message quotes it: short, on one line, and without a credential. */
export function show(value: unknown): string {
  if (value === undefined) return 'not set';
  if (typeof value === 'string') {
    const text = redacted(value.slice(0, 10 * LONGEST_SHOWN));
    return JSON.stringify(text.length > LONGEST_SHOWN ? `${text.slice(0, LONGEST_SHOWN)}…` : text);
  }
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  if (value === null) return 'null';
  return Array.isArray(value) ? 'a list' : 'a map';
}

/** A path as people write it, such as `spec.metrics[0].type`. */
export function placeOf(path: readonly Key[]): string {
  const step = (key: Key) => (typeof key === 'string' && /^[\w-]+$/.test(key) ? `.${redacted(key)}` : `[${show(key)}]`);
  return path.map(step).join('').replace(/^\./, '');
}

/**
 * A place in a manifest, whether or not anything is there. A value of the wrong type reads as absent, so a rule
 * cannot throw on malformed input, and leaves reporting it to the rules about shape.
 */
export class Field {
  constructor(
    readonly value: unknown,
    readonly parent?: Field,
    readonly key?: Key,
  ) {}

  get(...keys: readonly Key[]): Field {
    let field: Field | undefined;
    for (const key of keys) field = new Field(childOf((field ?? this).value, key), field ?? this, key);
    return field ?? this;
  }

  /** The API server drops a null, so it counts as absent. */
  get isSet(): boolean {
    return this.value !== undefined && this.value !== null;
  }

  /** Go cannot tell an empty string from an absent one, so neither does this. */
  get text(): string | undefined {
    return typeof this.value === 'string' && this.value !== '' ? this.value : undefined;
  }

  get number(): number | undefined {
    return typeof this.value === 'number' ? this.value : undefined;
  }

  /** The amount in a quantity such as `100Gi`. */
  get amount(): number | undefined {
    return parseQuantity(this.text ?? this.number ?? '');
  }

  /** Whether it is absent, or is a list or map with nothing in it. */
  get isEmpty(): boolean {
    return typeof this.value === 'object' ? Object.keys(this.value ?? {}).length === 0 : !this.isSet;
  }

  /** The entries of a list. */
  get items(): Field[] {
    return Array.isArray(this.value) ? this.value.map((item, index) => new Field(item, this, index)) : [];
  }

  /** The entries of a map. */
  get members(): Field[] {
    const { value } = this;
    return isMap(value) ? Object.keys(value).map((key) => new Field(value[key], this, key)) : [];
  }

  /** The strings in a list. */
  get texts(): string[] {
    return Array.isArray(this.value) ? this.value.filter((item) => typeof item === 'string') : [];
  }

  /** The strings in a map, such as labels. */
  get textMap(): Record<string, string> {
    return Object.fromEntries(
      this.members.flatMap(({ key, value }) => (typeof value === 'string' ? [[String(key), value] as const] : [])),
    );
  }

  /** The first entry of a list that has this `name`. */
  named(name: string): Field | undefined {
    const index = Array.isArray(this.value) ? this.value.findIndex((item) => childOf(item, 'name') === name) : -1;
    return index < 0 ? undefined : this.get(index);
  }

  get root(): Field {
    return this.parent?.root ?? this;
  }

  get path(): Key[] {
    return this.parent && this.key !== undefined ? [...this.parent.path, this.key] : [];
  }

  get place(): string {
    return placeOf(this.path);
  }

  get shown(): string {
    const isSecret = this.key === 'value' && SECRET_NAME.test(this.parent?.get('name').text ?? '');
    return isSecret && this.isSet ? 'a credential' : show(this.value);
  }

  /**
   * @param problem completes a sentence that opens with this field's place: its value, then the consequence
   * @param remedy a sentence that says what to do
   * @param options `warningOnly` if it may work after all, because of something that the input does not show
   */
  fault(problem: string, remedy: string, options?: Pick<Fault, 'warningOnly'>): Fault {
    return { at: this, problem, remedy, ...options };
  }

  /** A fault that is only a warning, whatever its rule's severity. */
  warning(problem: string, remedy: string): Fault {
    return { at: this, problem, remedy, warningOnly: true };
  }
}

function childOf(value: unknown, key: Key): unknown {
  if (typeof key === 'number') return Array.isArray(value) ? value[key] : undefined;
  return isMap(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

/** The label selector in a field, with whatever is malformed left out. */
export function selectorIn(field: Field): Selector {
  return {
    matchLabels: field.get('matchLabels').textMap,
    matchExpressions: field.get('matchExpressions').items.map((expression) => ({
      key: expression.get('key').text ?? '',
      operator: expression.get('operator').text ?? '',
      values: expression.get('values').texts,
    })),
  };
}
