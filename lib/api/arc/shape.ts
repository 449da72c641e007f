/** The part of a CRD's schema language that says what may stand where. Our own kinds' schemas fit it too. */
export interface Shape {
  readonly type?: string;
  readonly description?: string;
  /** An object with neither this nor `additionalProperties` may hold anything. */
  readonly properties?: Readonly<Record<string, Shape>>;
  readonly required?: readonly string[];
  readonly additionalProperties?: Shape | boolean;
  readonly items?: Shape;
  readonly enum?: readonly unknown[];
  readonly pattern?: string;
  readonly format?: string;
  readonly minimum?: number;
  readonly maximum?: number;
  readonly minLength?: number;
  readonly maxLength?: number;
  readonly minItems?: number;
  readonly maxItems?: number;
  readonly maxProperties?: number;
  readonly 'x-kubernetes-int-or-string'?: boolean;
  readonly 'x-kubernetes-list-type'?: string;
  readonly 'x-kubernetes-list-map-keys'?: readonly string[];
}

export const text: Shape = { type: 'string' };
export const flag: Shape = { type: 'boolean' };
export const integer: Shape = { type: 'integer' };
export const count: Shape = { type: 'integer', minimum: 0 };
export const anything: Shape = { type: 'object' };
export const intOrText: Shape = { 'x-kubernetes-int-or-string': true };
export const quantity: Shape = { ...intOrText, format: 'quantity', minimum: 0 };
export const formatted = (format: string): Shape => ({ type: 'string', format });
export const time = formatted('date-time');
export const listOf = (items: Shape): Shape => ({ type: 'array', items });
export const mapOf = (values: Shape): Shape => ({ type: 'object', additionalProperties: values });
export const texts = listOf(text);
export const textMap = mapOf(text);
export const labels: Shape = { ...mapOf(formatted('label-value')), format: 'labels' };
export const annotations: Shape = { ...textMap, format: 'annotations' };
export const dnsLabel: Shape = { ...formatted('dns-label'), minLength: 1 };

/** One of some words, which are separated by spaces. Go reads an empty string as the default. */
export const choice = (words: string): Shape => ({ type: 'string', enum: ['', ...words.split(' ')] });

/** Each key names the fields that have its shape, separated by spaces. `!` marks a required one. */
export function object(fields: Readonly<Record<string, Shape>>): Shape {
  const entries = Object.entries(fields).flatMap(([names, shape]) =>
    names.split(' ').map((marked) => ({ name: marked.replace('!', ''), required: marked.endsWith('!'), shape })),
  );
  return {
    type: 'object',
    properties: Object.fromEntries(entries.map(({ name, shape }) => [name, shape])),
    required: entries.filter(({ required }) => required).map(({ name }) => name),
  };
}

export const objects = (fields: Readonly<Record<string, Shape>>): Shape => listOf(object(fields));
