import { CONTROL_LABEL, NO_CONTROL, PIPELINE_LABEL } from '../../lib/api/labels';
import { digest, fillKey } from '../../lib/concurrency/key';
import { type Params, unfit, valueOf } from '../../lib/concurrency/params';
import { labelsReadBy } from '../../lib/concurrency/spec';
import { selects } from '../../lib/selector';
import { keyOf } from '../kube/resource';
import type { Control, Run } from './observed';

/** Stands for a group that is not known. A run seated there counts against every group of its control. */
export const ANY_GROUP = '*';

/** A run's membership of one group of one control. */
export interface Seat {
  readonly control: Control;
  /** The same for two runs exactly when they agree on everything that the control groups by. */
  readonly group: string;
  /** The key or the labels of the group, where they are known. */
  readonly title?: string;
}

/** Where a run belongs, and what stands in the way of knowing. */
export interface Seating {
  readonly seats: Seat[];
  /** Its Pipeline, by name, has a say in its group. */
  usesPipeline?: boolean;
  /** That Pipeline has not been read yet, or the run itself is gone and only its pods tell of it. */
  unread?: boolean;
  /** A selector reads a label that Tekton has yet to add. */
  awaitsLabel?: boolean;
  /** It fits no group of this control, because of these params. */
  unfit?: { readonly control: Control; readonly why: string };
  /** The name in its label, if no control of that name can take it. */
  strayName?: string;
  /** A control that it was in, and that is no longer there. */
  deleted?: string;
  /** A control that it was in, and that can no longer be enforced. */
  flawed?: string;
}

export interface Candidate {
  readonly run: Run;
  readonly waiting: boolean;
  /** What was last read from the Pipeline that it names. */
  readonly pipelineDefaults?: Params;
}

export function groupKey({ control, group }: Seat): string {
  return `${keyOf(control)}/${group}`;
}

export function namedBy({ labels }: Run): string | undefined {
  return labels[CONTROL_LABEL] === NO_CONTROL ? undefined : labels[CONTROL_LABEL] || undefined;
}

/** @param controls all those of the run's namespace */
export function seat(candidate: Candidate, controls: readonly Control[]): Seating {
  const { run } = candidate;
  const seating: Seating = { seats: [] };
  if (run.child && !run.record) return seating;
  const named = namedBy(run);
  for (const control of controls) {
    const recorded = run.record?.groups.get(control.name);
    if (control.flaw) seating.flawed ??= recorded && control.name;
    else if (control.selector) seatByLabels(run, control, recorded, seating);
    else if (recorded || named === control.name) seatByParams(candidate, control, recorded, seating);
  }
  const taken = [...seating.seats, seating.unfit].some((each) => each?.control.name === named);
  if (!taken) seating.strayName = named;
  seating.deleted = [...(run.record?.groups.keys() ?? [])].find((name) => !controls.some((each) => each.name === name));
  return seating;
}

function seatByLabels({ labels }: Run, control: Control, recorded: string | undefined, seating: Seating): void {
  const values = control.by.map((key) => (Object.hasOwn(labels, key) ? labels[key] : undefined));
  const group = groupOf(control, values);
  const title = control.by
    .map((key, at) => (values[at] === undefined ? `no ${key}` : `${key}=${values[at]}`))
    .join(', ');
  const readsPipeline = () =>
    labelsReadBy({ selector: control.selector, groupBy: control.by }).includes(PIPELINE_LABEL);
  if (recorded && stillMeans(recorded, control))
    seating.seats.push({ control, group: recorded, title: recorded === group ? title : '' });
  else if (!(PIPELINE_LABEL in labels) && readsPipeline()) seating.awaitsLabel = true;
  else if (recorded || selects(control.selector ?? {}, labels)) seating.seats.push({ control, group, title });
}

function seatByParams(candidate: Candidate, control: Control, recorded: string | undefined, seating: Seating): void {
  const { run, waiting } = candidate;
  const defaults = run.defaults ?? candidate.pipelineDefaults;
  const usesPipeline = run.pipeline !== undefined && control.by.some((name) => !run.params?.has(name));
  const known = run.params !== undefined && (!usesPipeline || defaults !== undefined);
  seating.usesPipeline ||= usesPipeline;

  const values = new Map(control.by.map((name) => [name, valueOf(name, run.params, defaults, control.defaults)]));
  const faults = [...values].flatMap(([name, value]) => (unfit(value) ? `the param ${name} ${unfit(value)}` : []));
  const group = known && faults.length === 0 ? groupOf(control, [...values.values()]) : undefined;
  // A waiting run will get the defaults that its Pipeline has when it starts, so it moves if those change.
  const stays = recorded && recorded !== group && stillMeans(recorded, control) && !(waiting && known);

  if (stays) seating.seats.push({ control, group: recorded });
  else if (group) seating.seats.push({ control, group, title: fillKey(control.key ?? '', values) });
  else if (known && (waiting || !recorded)) seating.unfit = { control, why: faults.join(' and ') };
  else {
    // Among these is a run that was under way when its control's key gained a param. That must not cut it short.
    seating.seats.push({ control, group: ANY_GROUP });
    seating.unread ||= !known;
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
