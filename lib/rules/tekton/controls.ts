import { CONCURRENCY_CONTROL } from '../../api/kinds';
import { CONTROL_LABEL, NO_CONTROL, PIPELINE_LABEL } from '../../api/labels';
import { paramsIn } from '../../concurrency/key';
import { type Flaw, flawsInForm, flawsInKey, labelsReadBy, type WrittenSpec } from '../../concurrency/spec';
import { type Fault, isMap, selectorIn } from '../../manifest/field';
import { type Manifests, memoize } from '../../manifest/manifests';
import type { ManifestObject } from '../../manifest/object';
import { each, rules } from '../rule';
import { bracedVariablesIn } from './braces';

export interface DeclaredControl {
  readonly object: ManifestObject;
  readonly spec: WrittenSpec;
}

export const controlsIn = memoize((manifests: Manifests): DeclaredControl[] =>
  manifests
    .ofKind(CONCURRENCY_CONTROL)
    .filter(({ spec }) => isMap(spec.value))
    .map((object) => ({ object, spec: specOf(object) })),
);

function specOf({ spec }: ManifestObject): WrittenSpec {
  const [params, selector, groupBy] = [spec.get('params'), spec.get('selector'), spec.get('groupBy')];
  const declared = params.items.map((item) => ({
    name: item.get('name').text ?? '',
    default: item.textMap['default'],
  }));
  return {
    key: spec.textMap['key'],
    params: params.isSet ? declared : undefined,
    selector: selector.isSet ? selectorIn(selector) : undefined,
    groupBy: groupBy.isSet ? groupBy.texts : undefined,
    strategy: spec.get('strategy').text,
    maxWaiting: spec.get('maxWaiting').number,
    maxWait: spec.get('maxWait').text,
  };
}

function faultsOf({ spec }: ManifestObject, flaws: Iterable<Flaw>): Fault[] {
  return [...flaws].map(({ path, problem, remedy }) =>
    spec.get(...path).fault(`${problem}, so the control would limit nothing.`, remedy),
  );
}

function bracesInKey({ key, params = [] }: WrittenSpec): string[] {
  const names = params.map(({ name }) => name);
  return bracedVariablesIn(key, names);
}

export const CONTROL_RULES = rules({
  'control-invalid': {
    summary:
      'A ConcurrencyControl has both forms or neither, a selector that no run can meet, a queue setting without `Queue`, or a name that no run can give.',
    check: each(controlsIn, function* ({ object, spec }) {
      yield* faultsOf(object, flawsInForm(spec));
      if (spec.key === undefined || (object.name !== NO_CONTROL && object.name.length <= 63)) return;
      const name = object.metadata.get('name');
      yield name.fault(
        `is ${name.shown}, which a run cannot name in the label ${CONTROL_LABEL}, so the API server refuses the control.`,
        `Use at most 63 characters, and not "${NO_CONTROL}".`,
      );
    }),
  },
  'key-undeclared-param': {
    summary:
      "A ConcurrencyControl's `key` uses a param that it does not declare. A warning for a variable in `{{ }}` or `${ }`.",
    check: each(controlsIn, function* ({ object, spec }) {
      yield* faultsOf(object, flawsInKey(spec));
      for (const variable of bracesInKey(spec)) {
        const at = object.spec.get('key');
        yield at.warning(
          `uses ${variable}, but only $( ) is filled in, so runs that differ only in it share a group.`,
          'Write $(params.NAME), with NAME declared in params.',
        );
      }
    }),
  },
  'key-unused-param': {
    severity: 'warning',
    summary: 'A ConcurrencyControl declares a param that its `key` does not use.',
    check: each(controlsIn, function* ({ object, spec }) {
      const [misspelt] = flawsInKey(spec);
      if (spec.key === undefined || misspelt || bracesInKey(spec).length > 0) return;
      const used = paramsIn(spec.key);
      for (const name of object.spec.get('params').items.map((item) => item.get('name'))) {
        if (name.text === undefined || used.includes(name.text)) continue;
        yield name.fault(
          `is ${name.shown}, which the key does not use, so runs that differ only in it share a group.`,
          `Add $(params.${name.text}) to the key, or remove the param.`,
        );
      }
    }),
  },
  'queue-selects-late-label': {
    severity: 'warning',
    summary: 'A queue selects on `tekton.dev/pipeline`, which Tekton adds only after admission.',
    check: each(controlsIn, function* ({ object, spec: { strategy, selector } }) {
      if (strategy !== 'Queue' || !labelsReadBy({ selector }).includes(PIPELINE_LABEL)) return;
      const at = object.spec.get('selector');
      yield at.fault(
        `reads ${PIPELINE_LABEL}, which no run has yet when it is created, so no policy can hold a run for this queue.`,
        'Select on a label that you set on the run.',
      );
    }),
  },
});
