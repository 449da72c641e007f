import { distance } from 'fastest-levenshtein';
import type { Schema } from '../../arc/schema/schema';
import type { Field } from '../../manifest/field';
import { groupBy } from '../../manifest/manifests';
import { likeliest, listed } from '../../manifest/spelling';
import { KIND_SCHEMAS, type KindSchema } from '../../arc/schema/kinds';

/** Values of ARC's Helm charts that people expect to find on the objects too. */
const CHART_VALUES = new Map([
  [
    'containerMode',
    'It is a value of the Helm chart, which turns it into containers and volumes. Write those in spec.template.',
  ],
  ['controllerServiceAccount', 'It is a value of the Helm chart. Bind a manager Role to that account instead.'],
]);

const MOST_FIELDS_LISTED = 8;

interface FieldLocation {
  readonly kind: string;
  readonly name: string;
  /** Such as `spec.metrics[].type`. */
  readonly place: string;
}

function* locationsIn(kind: string, schema: Schema, prefix: string): Iterable<FieldLocation> {
  if (schema.items) yield* locationsIn(kind, schema.items, `${prefix}[]`);
  for (const [name, child] of Object.entries(schema.properties ?? {})) {
    const place = prefix === '' ? name : `${prefix}.${name}`;
    yield { kind, name, place };
    yield* locationsIn(kind, child, place);
  }
}

let locationsByName: ReadonlyMap<string, FieldLocation[]> | undefined;

/** Every location, in any kind, of a field with this name. Most checks never ask, so the index is made on demand. */
function locationsOf(name: string): readonly FieldLocation[] {
  locationsByName ??= groupBy(
    KIND_SCHEMAS.flatMap(({ kind, schema }) => [...locationsIn(kind, schema, '')]),
    (location) => location.name,
  );
  return locationsByName.get(name) ?? [];
}

/** How many levels a field would have to move, up and then down. */
function stepsBetween(from: string, to: string): number {
  const [here, there] = [from.split('.').slice(0, -1), to.split('.').slice(0, -1)];
  const fork = here.findIndex((step, level) => step !== there[level]);
  return here.length + there.length - 2 * (fork < 0 ? here.length : fork);
}

/** What was probably meant by a field that does not exist: another spelling, another place, or another kind. */
export function hintFor(field: Field, siblings: readonly string[], { kind }: KindSchema): string {
  const name = String(field.key);
  const from = field.place.replaceAll(/\[\d+\]/g, '[]');
  const locations = locationsOf(name)
    .map((location) => ({ ...location, steps: stepsBetween(from, location.place) }))
    .filter(({ steps }) => steps <= 3)
    .sort((a, b) => a.steps - b.steps);
  const moved = locations.find((location) => location.kind === kind)?.place;
  const respelt = likeliest(name, siblings);
  const [foreign] = locations;

  if (respelt !== undefined && distance(respelt.toLowerCase(), name.toLowerCase()) <= 1)
    return `Did you mean ${respelt}?`;
  if (moved !== undefined) return `Did you mean ${moved}?`;
  const chartValue = CHART_VALUES.get(name);
  if (chartValue !== undefined && from.startsWith('spec.') && kind === 'AutoscalingRunnerSet') return chartValue;
  if (foreign)
    return `Did you mean ${foreign.place} of the kind ${foreign.kind}${respelt === undefined ? '' : `, or ${respelt}`}?`;
  if (respelt !== undefined) return `Did you mean ${respelt}?`;
  const few = siblings.length > 0 && siblings.length <= MOST_FIELDS_LISTED;
  return few ? `Remove it, or use ${listed(siblings, 'or')}.` : 'Remove it.';
}
