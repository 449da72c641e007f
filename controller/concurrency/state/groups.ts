import { CONTROL_LABEL, NO_CONTROL, PIPELINE_LABEL } from '../../../lib/api/labels';
import { digest, fillKey } from '../../../lib/concurrency/key';
import { type Params, unfit, valueOf } from '../../../lib/concurrency/params';
import { labelsReadBy } from '../../../lib/concurrency/spec';
import { selects } from '../../../lib/selector';
import { keyOf } from '../../kube/resource';
import type { Control } from '../model/control';
import type { Run } from '../model/run';

/** Stands for a group that is not known. A run that is in it counts against every group of its control. */
export const ANY_GROUP = '*';

/** A run's membership of one group of one control. */
export interface Membership {
  readonly control: Control;
  /** The same for two runs exactly when they agree on everything that the control groups by. */
  readonly group: string;
  /** The key or the labels of the group, where they are known. */
  readonly title?: string;
}

/** The groups that a run is in, and anything that keeps a control from assigning it one. */
export interface GroupAssignment {
  readonly memberships: Membership[];
  /** Its group depends on a default of the Pipeline that it names. */
  usesPipeline?: boolean;
  /** That Pipeline has not been read yet, or the run itself is gone and only its pods tell of it. */
  unread?: boolean;
  /** A selector reads a label that Tekton has yet to add. */
  awaitsLabel?: boolean;
  /** It fits no group of this control, because of these params. */
  badParams?: { readonly control: Control; readonly why: string };
  /** The name in its label, if no control of that name can take it. */
  unknownControl?: string;
  /** A control that it was in, and that is no longer there. */
  deletedControl?: string;
  /** A control that it was in, and that can no longer be enforced. */
  invalidControl?: string;
}

export interface AssignmentInput {
  readonly run: Run;
  readonly waiting: boolean;
  /** What was last read from the Pipeline that it names. */
  readonly pipelineDefaults?: Params;
}

export function groupKey({ control, group }: Membership): string {
  return `${keyOf(control)}/${group}`;
}

export function namedBy({ labels }: Run): string | undefined {
  return labels[CONTROL_LABEL] === NO_CONTROL ? undefined : labels[CONTROL_LABEL] || undefined;
}

/** @param controls all those of the run's namespace */
export function assignGroups(candidate: AssignmentInput, controls: readonly Control[]): GroupAssignment {
  const { run } = candidate;
  const assignment: GroupAssignment = { memberships: [] };
  if (run.child && !run.record) return assignment;
  const named = namedBy(run);
  for (const control of controls) {
    const recorded = run.record?.groups.get(control.name);
    if (control.invalidReason) assignment.invalidControl ??= recorded && control.name;
    else if (control.selector) assignByLabels(run, control, recorded, assignment);
    else if (recorded || named === control.name) assignByParams(candidate, control, recorded, assignment);
  }
  const taken = [...assignment.memberships, assignment.badParams].some((each) => each?.control.name === named);
  if (!taken) assignment.unknownControl = named;
  assignment.deletedControl = [...(run.record?.groups.keys() ?? [])].find(
    (name) => !controls.some((each) => each.name === name),
  );
  return assignment;
}

function assignByLabels(
  { labels }: Run,
  control: Control,
  recorded: string | undefined,
  assignment: GroupAssignment,
): void {
  const values = control.by.map((key) => (Object.hasOwn(labels, key) ? labels[key] : undefined));
  const group = groupOf(control, values);
  const title = control.by
    .map((key, at) => (values[at] === undefined ? `no ${key}` : `${key}=${values[at]}`))
    .join(', ');
  const readsPipeline = () =>
    labelsReadBy({ selector: control.selector, groupBy: control.by }).includes(PIPELINE_LABEL);
  if (recorded && stillMeans(recorded, control))
    assignment.memberships.push({ control, group: recorded, title: recorded === group ? title : '' });
  else if (!(PIPELINE_LABEL in labels) && readsPipeline()) assignment.awaitsLabel = true;
  else if (recorded || selects(control.selector ?? {}, labels)) assignment.memberships.push({ control, group, title });
}

function assignByParams(
  candidate: AssignmentInput,
  control: Control,
  recorded: string | undefined,
  assignment: GroupAssignment,
): void {
  const { run, waiting } = candidate;
  const defaults = run.defaults ?? candidate.pipelineDefaults;
  const usesPipeline = run.pipeline !== undefined && control.by.some((name) => !run.params?.has(name));
  const known = run.params !== undefined && (!usesPipeline || defaults !== undefined);
  assignment.usesPipeline ||= usesPipeline;

  const values = new Map(control.by.map((name) => [name, valueOf(name, run.params, defaults, control.defaults)]));
  const faults = [...values].flatMap(([name, value]) => (unfit(value) ? `the param ${name} ${unfit(value)}` : []));
  const group = known && faults.length === 0 ? groupOf(control, [...values.values()]) : undefined;
  // A waiting run will get the defaults that its Pipeline has when it starts, so it moves if those change.
  const stays = recorded && recorded !== group && stillMeans(recorded, control) && !(waiting && known);

  if (stays) assignment.memberships.push({ control, group: recorded });
  else if (group) assignment.memberships.push({ control, group, title: fillKey(control.key ?? '', values) });
  else if (known && (waiting || !recorded)) assignment.badParams = { control, why: faults.join(' and ') };
  else {
    // Among these is a run that was under way when its control's key gained a param. That must not cut it short.
    assignment.memberships.push({ control, group: ANY_GROUP });
    assignment.unread ||= !known;
  }
}

/** What the control groups by, and then the values. An absent label differs from an empty one. */
function groupOf(control: Control, values: readonly unknown[]): string {
  return `${shapeOf(control)}${digest(JSON.stringify(values), 20)}`;
}

function shapeOf({ selector, by }: Control): string {
  return `${digest(JSON.stringify([selector !== undefined, by]), 6)}-`;
}

/** A recorded group means nothing once its control groups by something else. */
function stillMeans(recorded: string, control: Control): boolean {
  return recorded.startsWith(shapeOf(control));
}
