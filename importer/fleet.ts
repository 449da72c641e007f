// One fleet as code. The construct is run on what was recognised, and what then still differs becomes overrides, and
// after that patches. So nothing is lost, whatever the readers of each kind leave out.
import { ApiObject } from 'cdk8s';
import { Construct } from 'constructs';
import { AUTOSCALER, SCALE_SET } from '../lib/arc/names';
import { Field } from '../lib/manifest/field';
import { ManifestObject } from '../lib/manifest/object';
import { type Call, call, Interpreter } from './code';
import { type Data, differences, normalSpec, without } from './data';
import { legacyReadings } from './legacy';
import { overridesFor, podProps } from './pod-props';
import { type Made, type Remainder, remainderOf } from './remainder';
import { scaleSetReadings } from './scale-set';
import type { InputFleet, Reading } from './reading';

export interface FleetCode extends Remainder {
  /** The call that makes the construct, with these rules switched off. */
  construction(ignoreRules: readonly string[]): Call;
}

/** The objects below a construct. */
export function objectsOf(construct: unknown): Made[] {
  const objects = Construct.isConstruct(construct)
    ? construct.node.findAll().filter((each) => each instanceof ApiObject)
    : [];
  return objects.map((each) => ({
    id: each.node.id,
    path: each.node.path,
    object: new ManifestObject(JSON.parse(JSON.stringify(each.toJson()))),
  }));
}

const REQUIRED = ['arc', 'github', 'name'];

/** The props that come last, since they are long and are read least. */
const LAST = ['listener', 'overrides'];

export function fleetCode(fleet: InputFleet, id: string): FleetCode {
  const readings = fleet.object.is(SCALE_SET) ? scaleSetReadings(fleet) : legacyReadings(fleet);
  const codes = readings.map((reading) => codeOf(fleet, id, reading));
  return codes.reduce((best, code) => (code.patches < best.patches ? code : best));
}

function codeOf(fleet: InputFleet, id: string, reading: Reading): FleetCode {
  const { object, scope, namespace } = fleet;
  const construction = (props: Data) => call(`new ${reading.construct}`, scope.chart(namespace), id, props);
  const make = (props: Data) => objectsOf(new Interpreter().run(construction(props)));
  const specOf = (made: readonly Made[]) =>
    normalSpec(made.find((each) => each.object.kind === object.kind)?.object.spec.value);
  const accepts = (props: Data) => {
    try {
      return make(props).length > 0;
    } catch {
      return false;
    }
  };
  /** A prop that the construct refuses is left out, and so falls to the overrides or the patches. */
  const adding = (props: Data, more: Data): Data => {
    if (accepts({ ...props, ...more })) return { ...props, ...more };
    return Object.entries(without(more)).reduce(
      (kept, [key, value]) => (accepts({ ...kept, [key]: value }) ? { ...kept, [key]: value } : kept),
      props,
    );
  };

  const given: Data = { name: id === object.name ? undefined : object.name, ...reading.props };
  let props = adding(Object.fromEntries(Object.entries(given).filter(([key]) => REQUIRED.includes(key))), given);
  // The image goes first, since a container mode repeats it.
  const describe = (base: Data) =>
    podProps(reading.spec.get('template'), specOf(make(base)).get('template'), scope, namespace);
  const { image } = describe(props);
  props = adding(props, { image });
  props = adding(props, without({ ...describe(props), image }));
  const wanted = (note: (text: string) => void) => reading.accept(reading.spec, specOf(make(props)), note);
  props = adding(props, {
    overrides: overridesFor(specOf(make(props)).get('template'), wanted(() => {}).get('template')),
  });

  const made = make(props);
  const notes = [...reading.notes];
  const own = made.find((each) => each.object.kind === object.kind)?.object.spec.value;
  const autoscaler = made.find((each) => each.object.is(AUTOSCALER))?.object.spec.value;
  const inSpec = (actual: unknown, spec: unknown) =>
    differences(new Field({ spec: normalSpec(actual).value }), new Field({ spec }));
  const remainder = remainderOf(fleet, made, {
    fleet: inSpec(own, wanted((text) => notes.push(text)).value),
    autoscaler: reading.autoscalerSpec ? inSpec(autoscaler, reading.autoscalerSpec.value) : [],
  });
  const ordered = { ...without(props, ...LAST), ...Object.fromEntries(LAST.map((key) => [key, props[key]])) };
  return {
    ...remainder,
    notes: [...notes, ...remainder.notes],
    construction: (ignoreRules) =>
      construction({ ...ordered, ignoreRules: ignoreRules.length > 0 ? ignoreRules : undefined }),
  };
}
