import { CLEANUP, CLEANUP_FINALIZER, SCALE_SET } from '../../arc/names';
import { SYNC_WAVE } from '../../api/labels';
import type { Controller } from '../../arc/controller';
import { controllerAccountOf } from '../../arc/pod';
import type { Setup } from '../../arc/setup';
import type { Fault, Field } from '../../manifest/field';
import { scaleSets } from '../../arc/fleet';
import { CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING, SECRET, SERVICE_ACCOUNT } from '../../manifest/kinds';
import { groupBy, type Manifests, memoize, repeats } from '../../manifest/manifests';
import type { KindName, ManifestObject } from '../../manifest/object';
import { listed } from '../../manifest/spelling';
import { each, rules } from '../rule';

type Right = readonly [group: string, resource: string, verb: string];

const rights = (group: string, resources: string, verbs: string): Right[] =>
  resources.split(' ').flatMap((resource) => verbs.split(' ').map((verb): Right => [group, resource, verb]));

/** What the controller lacks in a scale set's namespace, until a manager Role grants it. */
const MANAGER_RIGHTS = [
  ...rights('', 'pods', 'create delete get'),
  ...rights('', 'secrets', 'create delete get'),
  ...rights('rbac.authorization.k8s.io', 'roles rolebindings', 'create delete get'),
];
const TLS_RIGHTS = [...MANAGER_RIGHTS, ...rights('', 'configmaps', 'get')];

function lacking(role: ManifestObject, needed: readonly Right[]): Right[] {
  const rules = role
    .get('rules')
    .items.map((rule) => ['apiGroups', 'resources', 'verbs'].map((key) => rule.get(key).texts));
  return needed.filter(
    (right) => !rules.some((lists) => right.every((word, at) => lists[at]?.some((one) => one === word || one === '*'))),
  );
}

const ANYWHERE = '*';

/** For each list of rights, the namespaces in which some binding grants it. */
const managed = memoize((manifests) => {
  const bindings = [ROLE_BINDING, CLUSTER_ROLE_BINDING].flatMap((kind) => manifests.ofKind(kind));
  const roleOf = (binding: ManifestObject) => {
    const reference = binding.get('roleRef');
    return manifests.find(
      reference.get('kind').text === ROLE.kind ? ROLE : CLUSTER_ROLE,
      reference.get('name').text,
      binding,
    );
  };
  const roles = [
    ...groupBy(
      bindings.filter((binding) => !binding.get('subjects').isEmpty),
      roleOf,
    ),
  ];
  const granting = (needed: readonly Right[]) =>
    new Set(
      roles.flatMap(([role, bound]) =>
        lacking(role, needed).length > 0 ? [] : bound.map(({ namespace }) => namespace ?? ANYWHERE),
      ),
    );
  return new Map([MANAGER_RIGHTS, TLS_RIGHTS].map((needed) => [needed, granting(needed)]));
});

/** Another controller, which the input does not show, may have the account. */
function* wrongAccount(scaleSet: ManifestObject, setup: Setup): Iterable<Fault> {
  const subject = controllerAccountOf(scaleSet, setup);
  const controllers = setup.controllersOf(scaleSet).filter(({ title }) => title);
  const differing = ({ account, isVague }: Controller) =>
    (['name', 'namespace'] as const).find((key) => !isVague && account[key] && account[key] !== subject?.get(key).text);
  const [first] = controllers;
  const key = first && differing(first);
  if (!key || subject?.parent?.items.length !== 1 || !controllers.every(differing)) return;
  yield subject
    .get(key)
    .warning(
      `is ${subject.get(key).shown}, but the account of ${first.title} has the ${key} ${first.account[key]}, so that controller gets no rights here, and no listener starts.`,
      `Set it to ${first.account[key]}.`,
    );
}

const PROTECTABLE: readonly KindName[] = [ROLE, ROLE_BINDING, SERVICE_ACCOUNT, SECRET];

function finalizerOf(object: ManifestObject): Field | undefined {
  return object.metadata.get('finalizers').items.find(({ text }) => text === CLEANUP_FINALIZER);
}

/** Each object in the input that a scale set's cleanup annotation names. */
const cleanups = memoize((manifests) =>
  manifests.ofKind(SCALE_SET).flatMap((scaleSet) =>
    Object.values(CLEANUP).flatMap(({ kind, annotation }) => {
      const at = scaleSet.metadata.get('annotations', annotation);
      const named = PROTECTABLE.filter((one) => one.kind === kind).flatMap(
        (one) => manifests.find(one, at.text, scaleSet) ?? [],
      );
      return named.map((object) => ({ scaleSet, at, object }));
    }),
  ),
);

/** Each protected object that no scale set names, with the scale set that seems to be its own. */
function* unnamed(manifests: Manifests): Iterable<[Field, ManifestObject, ManifestObject | undefined]> {
  const named = new Set(cleanups(manifests).map(({ object }) => object.title));
  const byNamespace = groupBy(manifests.ofKind(SCALE_SET), ({ namespace }) => namespace ?? '');
  for (const object of manifests.all) {
    const finalizer = finalizerOf(object);
    if (!finalizer || named.has(object.title)) continue;
    const [prefix, suffix] = object.name.split('-gha-rs-');
    const owner = object.metadata.get('labels', 'actions.github.com/scale-set-name').text ?? (suffix && prefix);
    yield [
      finalizer,
      object,
      owner ? manifests.find(SCALE_SET, owner, object) : byNamespace.get(object.namespace ?? '')?.[0],
    ];
  }
}

const waveOf = ({ metadata }: ManifestObject) => Number(metadata.get('annotations', SYNC_WAVE).text ?? 0);

export const SCALE_SET_ACCESS_RULES = rules({
  'manager-role-missing': {
    summary:
      "A scale set's manager Role lacks a right that the controller needs. A warning if the input has no such Role and binding, or binds it to another account than that of its controller.",
    check: each(scaleSets, function* ({ object, config }, manifests) {
      yield* wrongAccount(object, manifests);
      const needed = config.get('githubServerTLS').isSet ? TLS_RIGHTS : MANAGER_RIGHTS;
      const namespaces = managed(manifests).get(needed) ?? new Set();
      if (
        namespaces.has(ANYWHERE) ||
        (object.namespace === undefined ? namespaces.size > 0 : namespaces.has(object.namespace))
      )
        return;
      const name =
        object.metadata.get('annotations', CLEANUP.managerRole.annotation).text ?? `${object.name}-gha-rs-manager`;
      const role = manifests.find(ROLE, name, object);
      const missing = role ? lacking(role, needed).map(([, resource, verb]) => `${verb} ${resource}`) : [];
      if (role && missing.length > 0) {
        yield role
          .get('rules')
          .fault(
            `does not let the controller ${listed(missing, 'or')}, so ${object.title} starts no runner.`,
            'Add those rights.',
          );
      } else if (!object.isLive) {
        yield object.warning(
          "has no Role and RoleBinding here that give ARC's controller access to its namespace. Unless they are defined elsewhere, no listener starts.",
          "Bind the controller's service account to a Role that manages pods, secrets, serviceaccounts, roles and rolebindings.",
        );
      }
    }),
  },
  'finalizer-never-removed': {
    summary: `An object has the finalizer \`${CLEANUP_FINALIZER}\`, and no cleanup annotation names it. A warning if its scale set is not in the input.`,
    check: each(unnamed, function* ([finalizer, object, scaleSet]) {
      const annotations = Object.values(CLEANUP).flatMap(({ kind, annotation }) =>
        kind === object.kind ? [annotation] : [],
      );
      const remedy =
        annotations.length > 0
          ? `Name it in the annotation ${listed(annotations, 'or')} of its scale set, or remove`
          : 'Remove';
      yield finalizer.fault(
        `is ${CLEANUP_FINALIZER}, but ${scaleSet ? `no annotation of ${scaleSet.title}` : 'no scale set here'} names this ${object.kind}, so ARC never takes it off, and deleting hangs for ever.`,
        `${remedy} the finalizer.`,
        { warningOnly: !scaleSet && annotations.length > 0 },
      );
    }),
  },
  'protected-object-shared': {
    severity: 'warning',
    summary: 'Two scale sets name one protected object in their cleanup annotations.',
    *check(manifests) {
      const guarded = cleanups(manifests).filter(({ object }) => finalizerOf(object));
      for (const [{ scaleSet, at }, first] of repeats(guarded, ({ object }) => object.title)) {
        if (scaleSet.title === first.scaleSet.title) continue;
        yield at.fault(
          `is ${at.shown}, as on ${first.scaleSet.title}, so deleting either scale set leaves the other without protection, and its deletion can hang.`,
          `Give each its own ${first.object.kind}.`,
        );
      }
    },
  },
  'protected-object-deleted-first': {
    severity: 'warning',
    summary: 'A protected object is in a later Argo CD sync wave than its scale set.',
    check: each(cleanups, function* ({ scaleSet, object }) {
      if (!finalizerOf(object) || !(waveOf(object) > waveOf(scaleSet))) return;
      yield object.metadata
        .get('annotations', SYNC_WAVE)
        .fault(
          `puts it after ${scaleSet.title}, so Argo CD deletes it first and waits for ever, as ARC lets go of it only when the scale set is deleted.`,
          'Put the scale set in the later wave.',
        );
    }),
  },
});
