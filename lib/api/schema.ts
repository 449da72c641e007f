import { type SchemaOptions, type Static, type TObject, Type } from '@sinclair/typebox';
import { GO_DURATION } from '../duration';
import { groupOf, isClusterScoped, type Kind } from './kinds';

// A CRD's schema must be structural, which rules out TypeBox's own unions and records.

export function stringEnum<const Values extends readonly string[]>(values: Values, options: SchemaOptions = {}) {
  return Type.Unsafe<Values[number]>({ type: 'string', enum: values, ...options });
}

export function stringMap(options: SchemaOptions = {}) {
  return Type.Unsafe<Record<string, string>>({ type: 'object', additionalProperties: { type: 'string' }, ...options });
}

export function duration(options: SchemaOptions = {}) {
  return Type.String({ pattern: GO_DURATION.source, maxLength: 32, ...options });
}

/** CEL rules, to be spread into a schema's options. */
export function validations(...rules: { rule: string; message: string }[]): SchemaOptions {
  return { 'x-kubernetes-validations': rules };
}

const Condition = Type.Object({
  type: Type.String({ description: 'The aspect that this condition reports on.' }),
  status: stringEnum(['True', 'False', 'Unknown'], { description: 'Whether it holds.' }),
  reason: Type.String({ description: 'The cause, as one word for programs.' }),
  message: Type.String({ description: 'The cause and its remedy, for people.' }),
  lastTransitionTime: Type.String({ format: 'date-time', description: 'When the status last changed.' }),
});

export type Condition = Static<typeof Condition>;

/** The fields that every status of ours has. */
export const commonStatus = {
  observedGeneration: Type.Optional(Type.Integer({ description: 'The generation that this status describes.' })),
  lastHeartbeatTime: Type.Optional(
    Type.String({ format: 'date-time', description: 'When a controller last confirmed this status.' }),
  ),
  conditions: Type.Optional(
    Type.Array(Condition, {
      description: 'Ready says whether the controller is acting on this object, and if not, why.',
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['type'],
    }),
  ),
};

export interface PrinterColumn {
  readonly name: string;
  readonly type: 'string' | 'integer' | 'date';
  readonly jsonPath: string;
  /** 1 shows the column only with `-o wide`. */
  readonly priority?: 1;
}

export const READY_COLUMN: PrinterColumn = {
  name: 'Ready',
  type: 'string',
  jsonPath: '.status.conditions[?(@.type=="Ready")].status',
};

export interface CustomResource extends Kind {
  readonly shortNames?: readonly string[];
  readonly categories?: readonly string[];
  /** The whole object: `spec`, `status` and any rules across them. */
  readonly schema: TObject;
  /** Age is added after these. */
  readonly columns: readonly PrinterColumn[];
}

export function definitionOf(resource: CustomResource) {
  const { apiVersion, kind, plural, shortNames, categories, schema, columns } = resource;
  const group = groupOf(apiVersion);
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: isClusterScoped(kind) ? 'Cluster' : 'Namespaced',
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames, categories },
      versions: [
        {
          name: apiVersion.slice(group.length + 1),
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: [
            ...columns,
            { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
          ],
          schema: { openAPIV3Schema: schema },
        },
      ],
    },
  };
}
