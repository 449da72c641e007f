import { Chart } from 'cdk8s';
import type { IConstruct } from 'constructs';
import { groupBy } from '../../lib/manifest/manifests';
import { Wave } from '../core/wave';
import type { Member } from './member';

/** Each object, in an order in which they can be created, with the objects that it must follow. */
type Order = Map<Member, Set<Member>>;

/** Pulumi waits until these are ready, which may take another object of their wave: a Service needs its pods. */
const AWAITED = new Set([
  'DaemonSet',
  'Deployment',
  'Ingress',
  'Job',
  'PersistentVolume',
  'PersistentVolumeClaim',
  'Pod',
  'ReplicationController',
  'Secret',
  'Service',
  'StatefulSet',
]);

/**
 * Turns sync waves into dependencies. Making each object depend on the whole wave before it would put the square of
 * their number into Pulumi's state. So one object of each wave waits for the wave before, and the rest wait for it.
 */
export function orderOf(members: readonly Member[]): Order {
  const needs = prerequisites(members);
  const relatives = relativesAmong(members);
  const order: Order = new Map();
  let before: Member[] = [];
  for (const stage of stagesOf(needs)) {
    const own = new Set(stage);
    const first = stage.find((each) => !AWAITED.has(each.kind) && !needs.get(each)?.some((need) => own.has(need)));
    for (const member of first ? new Set([first, ...stage]) : stage) {
      const earlier = relatives(member).filter((other) => order.has(other) && !own.has(other));
      const gate = first && member !== first ? [first] : before;
      order.set(member, new Set([...(needs.get(member) ?? []), ...earlier, ...gate]));
    }
    before = stage;
  }
  return order;
}

/** What an object cannot exist without: its namespace, its CRD, and whatever `addDependency` says. */
function prerequisites(members: readonly Member[]): Map<Member, Member[]> {
  const providers = groupBy(members, ({ kind, name, spec }) => {
    if (kind === 'Namespace') return name;
    if (kind !== 'CustomResourceDefinition') return undefined;
    return `${spec.get('group').text}/${spec.get('names', 'kind').text}`;
  });
  const byConstruct = new Map<IConstruct, Member>(members.map((member) => [member.construct, member]));
  return new Map(
    members.map((member) => {
      const { scopes } = member.construct.node;
      const declared = scopes
        .flatMap((scope) => scope.node.dependencies)
        .filter((target) => !scopes.includes(target))
        .flatMap((target) => target.node.findAll())
        .flatMap((construct) => byConstruct.get(construct) ?? []);
      const implied = [member.namespace, `${member.group}/${member.kind}`].flatMap(
        (key) => providers.get(key ?? '') ?? [],
      );
      return [member, [...implied, ...declared]];
    }),
  );
}

/** The objects by wave, namespaces and CRDs first. One whose prerequisite is in a later wave is put off until then. */
function stagesOf(needs: ReadonlyMap<Member, readonly Member[]>): Member[][] {
  const rank = ({ kind, wave }: Member) =>
    ['Namespace', 'CustomResourceDefinition'].includes(kind) ? -Infinity : wave;
  const pending = new Set(needs.keys());
  const stages: { rank: number; members: Member[] }[] = [];
  while (pending.size > 0) {
    const ready = [...pending].filter((member) => !needs.get(member)?.some((need) => pending.has(need)));
    if (ready.length === 0) {
      const paths = [...pending].map(({ construct }) => construct.node.path);
      throw new Error(`Dependencies go in a circle, so these can never be created: ${paths.join(', ')}. Remove one.`);
    }
    const lowest = ready.reduce((least, member) => Math.min(least, rank(member)), Infinity);
    const members = ready.filter((member) => rank(member) === lowest);
    const last = stages.at(-1);
    if (last?.rank === lowest) last.members.push(...members);
    else stages.push({ rank: lowest, members });
    for (const member of members) pending.delete(member);
  }
  return stages.map(({ members }) => members);
}

/**
 * When only some objects are deleted, Pulumi orders them by the dependencies among themselves, and does not see a
 * chain through one that stays. So an object also depends directly on what its deletion may need: the other objects
 * of its construct, those that it names, and for a pool, the controller.
 */
function relativesAmong(members: readonly Member[]): (member: Member) => Member[] {
  const byName = groupBy(members, ({ name }) => name);
  const byOwner = groupBy(members, ({ construct: { node } }) => (Chart.isChart(node.scope) ? undefined : node.scope));
  const controller = members.filter(({ wave }) => wave === Wave.CONTROLLER);
  return ({ construct: { node }, value, namespace, wave }) => [
    ...((node.scope && byOwner.get(node.scope)) ?? []),
    ...stringsIn(value)
      .flatMap((text) => byName.get(text) ?? [])
      .filter((named) => named.namespace === undefined || named.namespace === namespace),
    ...(wave === Wave.POOLS ? controller : []),
  ];
}

function stringsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}
