import { isDeepStrictEqual } from 'node:util';
import { RUNNER_SET, SCALE_SET } from '../../arc/names';
import { groupOf } from '../../api/kinds';
import { type Manifests, memoize, repeats } from '../../manifest/manifests';
import type { KindName } from '../../manifest/object';
import { didYouMean, listed } from '../../manifest/spelling';
import { isDnsLabel, isDnsSubdomain } from '../../syntax';
import { each, rules } from '../rule';
import { Conformance } from './conformance';
import { installerMeantBy, isChecked, KIND_SCHEMAS } from '../../arc/schema/kinds';

const conformance = memoize((manifests) => {
  const result = new Conformance();
  for (const kind of KIND_SCHEMAS) for (const object of manifests.ofKind(kind)) result.visit(object, kind.schema, kind);
  return result;
});

const objectsWithSchema = (manifests: Manifests) => KIND_SCHEMAS.flatMap((kind) => manifests.ofKind(kind));

/** With the kinds that ARC makes for itself. */
const KINDS: readonly KindName[] = [
  ...KIND_SCHEMAS,
  ...['Runner', 'RunnerReplicaSet'].map((kind) => ({ ...RUNNER_SET, kind })),
  ...['AutoscalingListener', 'EphemeralRunner', 'EphemeralRunnerSet'].map((kind) => ({ ...SCALE_SET, kind })),
];

export const SCHEMA_RULES = rules({
  'unknown-kind': {
    summary:
      "The `kind` or `apiVersion` of one of ARC's objects or warmfleet's, or of what installs ARC's charts, is misspelt.",
    check: each(
      ({ all }) => all.filter((object) => isChecked(object) || installerMeantBy(object)),
      function* (object) {
        const installer = installerMeantBy(object);
        const known = installer ?? KINDS.find(({ kind }) => kind === object.kind);
        const [kind, version] = [object.get('kind'), object.get('apiVersion')];
        if (installer && installer.kind !== object.kind) {
          yield kind.fault(
            `is ${kind.shown}, so the API server refuses the object, and its chart is not installed.`,
            `Did you mean ${installer.kind}?`,
          );
        } else if (!known) {
          const kinds = KINDS.filter(({ apiVersion }) => groupOf(apiVersion) === object.group).map((k) => k.kind);
          yield kind.fault(
            `is ${kind.shown}, which ${object.group} does not have, so the API server refuses the object.`,
            didYouMean(object.kind, kinds, `Use ${listed(kinds, 'or')}.`),
          );
        } else if (known.apiVersion !== object.apiVersion) {
          yield version.fault(
            `is ${version.shown}, which has no ${known.kind}, so the API server refuses the object.`,
            `Did you mean ${known.apiVersion}?`,
          );
        }
      },
    ),
  },
  'unknown-field': {
    summary: 'A field is misspelt, is at the wrong depth, or belongs to another kind.',
    check: (manifests) => conformance(manifests).faults.unknown,
  },
  'missing-field': {
    summary: 'A required field is not set.',
    check: (manifests) => conformance(manifests).faults.missing,
  },
  'wrong-type': {
    summary:
      'A value has the wrong type, such as a threshold without quotes or a boolean with them. A warning for a fraction such as `cpu: 3.5` on a RunnerDeployment.',
    check: (manifests) => conformance(manifests).faults.type,
  },
  'invalid-value': {
    summary:
      'A value is out of range, or is not the duration, time, quantity, number, name or choice that its field takes.',
    check: (manifests) => conformance(manifests).faults.value,
  },
  'invalid-name': {
    summary: 'An object has no name, or a name or namespace that Kubernetes does not accept.',
    check: each(objectsWithSchema, function* (object) {
      const [name, namespace] = [object.metadata.get('name'), object.metadata.get('namespace')];
      const generated = !name.isSet && object.metadata.get('generateName').isSet;
      if (!generated && !isDnsSubdomain(object.name)) {
        const elsewhere = object.is(SCALE_SET) ? ' The name in runs-on can differ: it is spec.runnerScaleSetName.' : '';
        yield name.fault(
          `is ${name.shown}, so the API server refuses the object.`,
          `Name it with lowercase letters, digits and inner dashes.${elsewhere}`,
        );
      }
      if (object.namespace !== undefined && !isDnsLabel(object.namespace)) {
        yield namespace.fault(
          `is ${namespace.shown}, which no namespace can be called, so the API server refuses the object.`,
          'Use at most 63 lowercase letters, digits and inner dashes.',
        );
      }
    }),
  },
  'duplicate-object': {
    summary:
      'Two objects have the same kind, namespace and name. A warning if they are in different folders, or are exact copies of a built-in kind. `warmfleet check` reports only the kinds that it checks.',
    *check({ all }) {
      const copies = [...repeats(all, ({ identity }) => identity)];
      const involved = new Set(copies.flatMap((pair) => pair.toReversed()));
      const local = new Map(repeats(involved, ({ identity, origin }) => `${identity} ${origin}`));
      for (const [object, first] of copies) {
        const apart = !local.has(object);
        const warningOnly = apart || (!isChecked(object) && isDeepStrictEqual(object.value, first.value));
        const name = object.metadata.get('name');
        const where = apart
          ? `another ${object.kind} in ${first.origin}, so on one cluster`
          : `an earlier ${object.kind}, so`;
        yield name.fault(
          `is ${name.shown}, like that of ${where} whichever is applied last replaces the other.`,
          'Rename or remove one of them.',
          { warningOnly },
        );
      }
    },
  },
});
