import type { Fleet } from '../../lib/arc/fleet';
import type { Field } from '../../lib/manifest/field';
import type { ManifestObject } from '../../lib/manifest/object';
import { type Labels, selects } from '../../lib/selector';
import { KINDS, type PoolView, type Survey } from './survey';

export interface RunnerNode {
  readonly node: ManifestObject;
  readonly labels: Labels;
  /** The pool's fleets that may run on it. */
  readonly fleets: readonly Fleet[];
  /** The pool's driver in its CSINode, if that runs there. */
  readonly registration: Field | undefined;
}

/** The nodes on which a pool's jobs may run, by its fleets' node selectors and tolerations. */
export async function runnerNodes(survey: Survey, view: PoolView): Promise<RunnerNode[]> {
  const [nodes, csiNodes, all] = await Promise.all([
    survey.live(KINDS.node),
    survey.live(KINDS.csiNode),
    survey.fleetsOn(view),
  ]);
  const drivers = new Map(csiNodes.map(({ name, spec }) => [name, spec.get('drivers')]));
  return nodes.flatMap((node) => {
    const labels = node.metadata.get('labels').textMap;
    const fleets = all.filter(({ pod }) => fits(node, labels, pod));
    // A pool with no fleet serves Tekton, whose pods may go anywhere.
    if (fleets.length === 0 && (all.length > 0 || !fits(node, labels))) return [];
    return { node, labels, fleets, registration: drivers.get(node.name)?.named(view.driver) };
  });
}

function fits({ spec }: ManifestObject, labels: Labels, pod?: Field): boolean {
  const tolerated = pod?.get('tolerations').items.map((each) => each.get('key').text) ?? [];
  const repels = (taint: Field) =>
    taint.get('effect').text !== 'PreferNoSchedule' &&
    !tolerated.some((key) => key === undefined || key === taint.get('key').text);
  return selects({ matchLabels: pod?.get('nodeSelector').textMap }, labels) && !spec.get('taints').items.some(repels);
}
