import { RUNNER_DEPLOYMENT } from '../../arc/names';
import type { Schema } from '../../arc/schema/schema';
import { type Fault, type Field, isMap, show } from '../../manifest/field';
import { repeats } from '../../manifest/manifests';
import { didYouMean, listed } from '../../manifest/spelling';
import { isLabelKey } from '../../syntax';
import { TEXT_FORMATS } from './formats';
import { hintFor } from './hints';
import type { KindSchema } from '../../arc/schema/kinds';

export type ViolationKind = 'unknown' | 'missing' | 'type' | 'value';

const REFUSED = 'Kubernetes refuses it';

const TYPES: Readonly<Record<string, { readonly name: string; fits(value: unknown): boolean }>> = {
  string: { name: 'a string', fits: (value) => typeof value === 'string' },
  boolean: { name: 'true or false', fits: (value) => typeof value === 'boolean' },
  integer: { name: 'a whole number', fits: Number.isInteger },
  number: { name: 'a number', fits: Number.isFinite },
  array: { name: 'a list', fits: Array.isArray },
  object: { name: 'a map', fits: isMap },
  intOrString: {
    name: 'a whole number or a string',
    fits: (value) => typeof value === 'string' || Number.isInteger(value),
  },
};

/** Validates objects against their kinds' schemas, and groups the faults by the kind of violation. */
export class Conformance {
  readonly faults: Record<ViolationKind, Fault[]> = { unknown: [], missing: [], type: [], value: [] };

  visit(field: Field, schema: Schema, kind: KindSchema): void {
    const { value } = field;
    const type = TYPES[schema['x-kubernetes-int-or-string'] ? 'intOrString' : (schema.type ?? '')];
    if (kind.kind === RUNNER_DEPLOYMENT.kind && schema.format === 'quantity' && isFraction(value)) {
      // The released controller's mutating webhook writes it as text before the API server validates it.
      const problem = `is ${field.shown}, which the CRD takes only in quotes, so it is refused once ARC is newer than v0.27.6.`;
      this.faults.type.push(field.warning(problem, retyped(field, schema, '')));
    } else if (type && !type.fits(value)) {
      const problem = `is ${field.shown}, but must be ${type.name}, so the API server refuses the object.`;
      this.faults.type.push(field.fault(problem, retyped(field, schema, type.name)));
    } else if (typeof value === 'string') this.visitText(field, value, schema);
    else if (typeof value === 'number') this.bound(field, value, schema.minimum, schema.maximum, '');
    else if (Array.isArray(value)) this.visitList(field, schema, kind);
    else this.visitMap(field, schema, kind);
  }

  private visitMap(field: Field, schema: Schema, kind: KindSchema): void {
    const { properties, additionalProperties: values, required = [] } = schema;
    const { members } = field;
    this.bound(field, members.length, undefined, schema.maxProperties, ' entries');
    for (const member of members) {
      const name = String(member.key);
      const known = properties && Object.hasOwn(properties, name) ? properties[name] : values;
      if (typeof known === 'object') {
        if (member.isSet) this.visit(member, known, kind);
      } else if (properties && !(name === 'creationTimestamp' && !member.isSet)) {
        // Go's tools write that one null into every template, and the API server drops it.
        const problem = `is not a field of ${kind.kind}, so the API server refuses the object or drops the setting.`;
        this.faults.unknown.push(member.fault(problem, hintFor(member, Object.keys(properties), kind)));
      }
      if (!isValidKey(name, schema)) {
        const remedy =
          'Use at most 63 letters, digits and inner dashes, dots or underscores, after an optional domain and slash.';
        this.faults.value.push(member.fault(`is not a valid key, so ${REFUSED}.`, remedy));
      }
    }
    for (const name of required) {
      const member = field.get(name);
      if (!member.isSet)
        this.faults.missing.push(member.fault('is not set, but is required, so the object cannot be used.', 'Set it.'));
    }
  }

  private visitList(field: Field, schema: Schema, kind: KindSchema): void {
    const { items } = field;
    this.bound(field, items.length, schema.minItems, schema.maxItems, ' entries');
    for (const item of items) this.visit(item, schema.items ?? {}, kind);
    const listType = schema['x-kubernetes-list-type'];
    if (listType !== 'set' && listType !== 'map') return;
    const keys = schema['x-kubernetes-list-map-keys'];
    for (const [item, first] of repeats(items, (entry) =>
      keys ? keys.map((key) => entry.get(key).text).join() : entry.text,
    )) {
      this.faults.value.push(item.fault(`repeats ${first.place}, so ${REFUSED}.`, 'Remove one of them.'));
    }
  }

  private visitText(field: Field, text: string, schema: Schema): void {
    const refuse = (what: string, remedy: string, consequence = REFUSED) =>
      this.faults.value.push(field.fault(`is ${field.shown}, which is not ${what}, so ${consequence}.`, remedy));
    const format = TEXT_FORMATS.get(schema.format ?? schema.pattern ?? '');
    if (schema.enum && !schema.enum.includes(text)) {
      const words = schema.enum.map(String).filter((word) => word !== '');
      refuse('one of its values', didYouMean(text, words, `Use ${listed(words, 'or')}.`));
    } else if (format && !format.accepts(text)) refuse(format.name, format.remedy, format.consequence);
    else if (schema.pattern !== undefined && !new RegExp(schema.pattern).test(text)) {
      refuse('of the right form', `Make it match ${schema.pattern}.`);
    } else this.bound(field, text.length, schema.minLength, schema.maxLength, ' characters');
  }

  private bound(field: Field, size: number, least = -Infinity, most = Infinity, unit = ''): void {
    if (size >= least && size <= most) return;
    const range = size < least ? `at least ${least}` : `at most ${most}`;
    const problem = `${unit === '' ? 'is' : 'has'} ${size}${unit}, which is out of range, so the object cannot be used.`;
    this.faults.value.push(field.fault(problem, `Make it ${range}.`));
  }
}

const isFraction = (value: unknown) => typeof value === 'number' && value > 0 && value % 1 > 0;

function isValidKey(key: string, { format }: Schema): boolean {
  if (format === 'annotations') return isLabelKey(key.toLowerCase());
  return format !== 'labels' || isLabelKey(key);
}

/** How to write a value so that it has the type of its field. */
function retyped({ value, shown }: Field, schema: Schema, wanted: string): string {
  const takesText = schema.type === 'string' || schema['x-kubernetes-int-or-string'];
  if (takesText && shown !== show(value)) return 'Put it in quotes.';
  if (takesText && typeof value === 'number') {
    const format = TEXT_FORMATS.get(schema.format ?? schema.pattern ?? '');
    return format && !format.accepts(String(value)) ? format.remedy : `Did you mean "${value}", in quotes?`;
  }
  if (takesText && typeof value === 'boolean') {
    return `Did you mean "${value}", in quotes? YAML also reads a bare yes, no, y, n, on or off as true or false.`;
  }
  if (schema.type === 'boolean') return 'Did you mean true or false, without quotes?';
  if (schema.type === 'integer' && typeof value === 'string' && /^-?\d{1,18}$/.test(value)) {
    return `Did you mean ${value}, without quotes?`;
  }
  if (schema.type === 'array') return `Did you mean a list, such as [${isMap(value) ? '{…}' : show(value)}]?`;
  return `Write ${wanted}.`;
}
