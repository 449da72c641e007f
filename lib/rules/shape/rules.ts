import { isDeepStrictEqual } from 'node:util';
import { RUNNER_SET, SCALE_SET } from '../../api/arc';
import { CACHE_POOL, groupOf } from '../../api/kinds';
import { isDnsLabel, isDnsSubdomain } from '../../syntax';
import type { KindName, Subject } from '../field';
import { type Manifests, repeats, view } from '../manifests';
import { each, type Rule } from '../rule';
import { didYouMean, likeliest, listed } from '../spelling';
import { Conformance } from './conformance';
import { SHAPED_KINDS } from './kinds';

const conformance = view((manifests) => {
  const result = new Conformance();
  for (const kind of SHAPED_KINDS)
    for (const subject of manifests.ofKind(kind)) result.visit(subject, kind.shape, kind);
  return result;
});

const shapedObjects = (manifests: Manifests) => SHAPED_KINDS.flatMap((kind) => manifests.ofKind(kind));

/** With the kinds that ARC makes for itself. */
const KINDS: readonly KindName[] = [
  ...SHAPED_KINDS,
  ...['Runner', 'RunnerReplicaSet'].map((kind) => ({ ...RUNNER_SET, kind })),
  ...['AutoscalingListener', 'EphemeralRunner', 'EphemeralRunnerSet'].map((kind) => ({ ...SCALE_SET, kind })),
];

/** The groups whose every kind we know. */
const GROUPS = [RUNNER_SET, SCALE_SET, CACHE_POOL].map(({ apiVersion }) => groupOf(apiVersion));

/** Whether an object is of one of ARC's kinds or ours, or is meant to be. */
export function isJudged({ kind, group }: Subject): boolean {
  if (GROUPS.includes(group)) return true;
  const known = SHAPED_KINDS.find((shaped) => shaped.kind === kind);
  return known !== undefined && (group === '' || likeliest(group, [groupOf(known.apiVersion)]) !== undefined);
}

export const SHAPE_RULES: readonly Rule[] = [
  {
    id: 'unknown-kind',
    severity: 'error',
    summary: "The `kind` or `apiVersion` of one of ARC's objects, or of warmfleet's, is misspelt.",
    check: each(
      ({ all }) => all.filter(isJudged),
      function* (subject) {
        const known = KINDS.find(({ kind }) => kind === subject.kind);
        const [kind, version] = [subject.get('kind'), subject.get('apiVersion')];
        if (!known) {
          const kinds = KINDS.filter(({ apiVersion }) => groupOf(apiVersion) === subject.group).map((k) => k.kind);
          yield kind.fault(
            `is ${kind.shown}, which ${subject.group} does not have, so the API server refuses the object.`,
            didYouMean(subject.kind, kinds, `Use ${listed(kinds, 'or')}.`),
          );
        } else if (known.apiVersion !== subject.apiVersion) {
          yield version.fault(
            `is ${version.shown}, which has no ${known.kind}, so the API server refuses the object.`,
            `Did you mean ${known.apiVersion}?`,
          );
        }
      },
    ),
  },
  {
    id: 'unknown-field',
    severity: 'error',
    summary: 'A field is misspelt, is at the wrong depth, or belongs to another kind.',
    check: (manifests) => conformance(manifests).faults.unknown,
  },
  {
    id: 'missing-field',
    severity: 'error',
    summary: 'A required field is not set.',
    check: (manifests) => conformance(manifests).faults.missing,
  },
  {
    id: 'wrong-type',
    severity: 'error',
    summary: 'A value has the wrong type, such as a threshold without quotes or a boolean with them.',
    check: (manifests) => conformance(manifests).faults.type,
  },
  {
    id: 'invalid-value',
    severity: 'error',
    summary:
      'A value is out of range, or is not the duration, time, quantity, number, name or choice that its field takes.',
    check: (manifests) => conformance(manifests).faults.value,
  },
  {
    id: 'invalid-name',
    severity: 'error',
    summary: 'An object has no name, or a name or namespace that Kubernetes does not accept.',
    check: each(shapedObjects, function* (subject) {
      const [name, namespace] = [subject.metadata.get('name'), subject.metadata.get('namespace')];
      const generated = !name.isSet && subject.metadata.get('generateName').isSet;
      if (!generated && !isDnsSubdomain(subject.name)) {
        const elsewhere = subject.is(SCALE_SET)
          ? ' The name in runs-on can differ: it is spec.runnerScaleSetName.'
          : '';
        yield name.fault(
          `is ${name.shown}, so the API server refuses the object.`,
          `Name it with lowercase letters, digits and inner dashes.${elsewhere}`,
        );
      }
      if (subject.namespace !== undefined && !isDnsLabel(subject.namespace)) {
        yield namespace.fault(
          `is ${namespace.shown}, which no namespace can be called, so the API server refuses the object.`,
          'Use at most 63 lowercase letters, digits and inner dashes.',
        );
      }
    }),
  },
  {
    id: 'duplicate-object',
    severity: 'error',
    summary:
      'Two objects have the same kind, namespace and name. A warning if they are in different folders, or are exact copies of a built-in kind.',
    *check({ all }) {
      const identity = ({ group, name, title }: Subject) => (name === '' ? undefined : `${group} ${title}`);
      const copies = [...repeats(all, identity)];
      const local = new Set<Subject>();
      for (const [subject] of repeats(new Set(copies.flatMap((pair) => pair.toReversed())), (one) =>
        identity(one)?.concat(' ', one.origin),
      ))
        local.add(subject);
      for (const [subject, first] of copies) {
        const apart = !local.has(subject);
        const doubtful = apart || (!isJudged(subject) && isDeepStrictEqual(subject.value, first.value));
        const name = subject.metadata.get('name');
        const where = apart
          ? `another ${subject.kind} in ${first.origin}, so on one cluster`
          : `an earlier ${subject.kind}, so`;
        yield name.fault(
          `is ${name.shown}, like that of ${where} whichever is applied last replaces the other.`,
          'Rename or remove one of them.',
          { doubtful },
        );
      }
    },
  },
];
