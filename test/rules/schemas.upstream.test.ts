import assert from 'node:assert/strict';
import { test } from 'node:test';
import { KIND_SCHEMAS } from '../../lib/arc/schema/kinds';
import { ARC_KINDS, upstreamCrd } from '../support/upstream-crds';

/** One line for each field, with its type and whether it is required. */
function fieldsOf(schema, place = 'spec', required = false) {
  const type = schema['x-kubernetes-int-or-string'] ? 'int-or-string' : schema.type;
  // The status of a claim template is never applied, so we accept anything there.
  const properties = place.endsWith('[].status') ? {} : (schema.properties ?? {});
  return [
    `${place}: ${type}${required ? ', required' : ''}`,
    ...Object.entries(properties).flatMap(([name, child]) =>
      fieldsOf(child, `${place}.${name}`, schema.required?.includes(name)),
    ),
    ...(schema.items ? fieldsOf(schema.items, `${place}[]`) : []),
    ...(schema.additionalProperties ? fieldsOf(schema.additionalProperties, `${place}.*`) : []),
  ];
}

function* enumsOf(theirs, ours) {
  if (theirs.enum) yield [theirs.enum, ours.enum];
  if (theirs.items) yield* enumsOf(theirs.items, ours.items);
  for (const [name, child] of Object.entries(ours.properties ?? {}))
    if (name !== 'workloadRef') yield* enumsOf(theirs.properties[name], child);
}

for (const kind of ARC_KINDS) {
  test(`our ${kind} has the fields, types and choices of the upstream CRD`, () => {
    const [version] = upstreamCrd(kind).spec.versions;
    const theirs = version.schema.openAPIV3Schema.properties.spec;
    const { schema, apiVersion } = KIND_SCHEMAS.find((known) => known.kind === kind);
    assert.ok(apiVersion.endsWith(`/${version.name}`));
    // ARC 0.14 has workloadRef, and later CRDs do not.
    const lasting = (each) => fieldsOf(each).filter((line) => !line.includes('.workloadRef'));
    assert.deepEqual(lasting(schema.properties.spec).sort(), lasting(theirs).sort());
    for (const [expected, actual] of enumsOf(theirs, schema.properties.spec)) assert.deepEqual(actual, expected);
  });
}
