/** The part of a CRD's schema language that says what may stand where. Our own kinds' schemas fit it too. */
export interface Schema {
  readonly type?: string;
  readonly description?: string;
  /** An object with neither this nor `additionalProperties` may hold anything. */
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly required?: readonly string[];
  readonly additionalProperties?: Schema | boolean;
  readonly items?: Schema;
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

export const text: Schema = { type: 'string' };
export const flag: Schema = { type: 'boolean' };
export const integer: Schema = { type: 'integer' };
export const count: Schema = { type: 'integer', minimum: 0 };
export const anything: Schema = { type: 'object' };
export const intOrText: Schema = { 'x-kubernetes-int-or-string': true };
export const quantity: Schema = { ...intOrText, format: 'quantity', minimum: 0 };
export const formatted = (format: string): Schema => ({ type: 'string', format });
export const time = formatted('date-time');
export const listOf = (items: Schema): Schema => ({ type: 'array', items });
export const mapOf = (values: Schema): Schema => ({ type: 'object', additionalProperties: values });
export const texts = listOf(text);
export const textMap = mapOf(text);
export const labels: Schema = { ...mapOf(formatted('label-value')), format: 'labels' };
export const annotations: Schema = { ...textMap, format: 'annotations' };
export const dnsLabel: Schema = { ...formatted('dns-label'), minLength: 1 };

/** One of some words, which are separated by spaces. Go reads an empty string as the default. */
export const choice = (words: string): Schema => ({ type: 'string', enum: ['', ...words.split(' ')] });

/** Each key names the fields that have its shape, separated by spaces. `!` marks a required one. */
export function object(fields: Readonly<Record<string, Schema>>): Schema {
  const entries = Object.entries(fields).flatMap(([names, shape]) =>
    names.split(' ').map((marked) => ({ name: marked.replace('!', ''), required: marked.endsWith('!'), shape })),
  );
  return {
    type: 'object',
    properties: Object.fromEntries(entries.map(({ name, shape }) => [name, shape])),
    required: entries.filter(({ required }) => required).map(({ name }) => name),
  };
}

export const objects = (fields: Readonly<Record<string, Schema>>): Schema => listOf(object(fields));
