// Runs that would all fall into one group, because what should tell them apart is the same on each.
import { paramsIn } from '../../concurrency/key';
import { type Fault, type Field, show } from '../../manifest/field';
import { type Manifests, memoize } from '../../manifest/manifests';
import { likeliest } from '../../manifest/spelling';
import { selects } from '../../selector';
import { each, rules } from '../rule';
import { bracedVariablesIn } from './braces';
import type { DeclaredControl } from './controls';
import { controlNamed, controlsFor } from './runs';
import { controlLabelOf, runsIn, type RunTemplate, TRIGGERS } from './templates';

/** The labels that Tekton, Triggers and Pipelines-as-Code put on a run themselves. */
const ADDED_LABEL = /(^|\.)tekton\.dev\//;

const labelsOf = ({ run, pipeline }: RunTemplate) => ({
  ...pipeline?.metadata.get('labels').textMap,
  ...run.get('metadata', 'labels').textMap,
});

function selecting(template: RunTemplate, manifests: Manifests): DeclaredControl[] {
  return controlsFor(manifests, template.namespace).filter(
    ({ spec }) => spec.selector && selects(spec.selector, labelsOf(template)),
  );
}

/** The fields of a run that decide its group, each with the control that reads it. */
function keyFieldsOf(template: RunTemplate, manifests: Manifests): [Field, DeclaredControl][] {
  const { run, namespace, pipeline } = template;
  const keyed = controlNamed(manifests, namespace, controlLabelOf(run) ?? controlLabelOf(pipeline));
  const params = paramsIn(keyed?.spec.key ?? '').flatMap(
    (name) => run.get('spec', 'params').named(name)?.get('value') ?? [],
  );
  return [
    ...(keyed ? params.map((field): [Field, DeclaredControl] => [field, keyed]) : []),
    ...selecting(template, manifests).flatMap((control) =>
      (control.spec.groupBy ?? []).map((label): [Field, DeclaredControl] => [
        run.get('metadata', 'labels', label),
        control,
      ]),
    ),
  ];
}

/** Each trigger whose bindings are all in the input, with its template's params and the entries that bind them. */
const triggers = memoize((manifests) => {
  const of = (kind: string) => ({ apiVersion: TRIGGERS, kind });
  const all = [
    ...manifests.ofKind(of('Trigger')).map((object) => ({ object, trigger: object.spec })),
    ...manifests
      .ofKind(of('EventListener'))
      .flatMap((object) => object.spec.get('triggers').items.map((trigger) => ({ object, trigger }))),
  ];
  return all.flatMap(({ object, trigger }) => {
    const template =
      manifests.find(of('TriggerTemplate'), trigger.get('template', 'ref').text, object)?.spec ??
      trigger.get('template', 'spec');
    const lists = trigger.get('bindings').items.map((binding) => {
      const reference = binding.get('ref').text;
      if (reference === undefined) return binding.get('value').isSet ? [binding] : undefined;
      return manifests.find(of(binding.get('kind').text ?? 'TriggerBinding'), reference, object)?.spec.get('params')
        .items;
    });
    if (lists.includes(undefined)) return [];
    return { object, params: template.get('params').value, bindings: lists.flatMap((list) => list ?? []) };
  });
});

function* inBraces(field: Field, params: readonly string[], outcome: string, form: string): Iterable<Fault> {
  for (const variable of bracedVariablesIn(field.text, params)) {
    yield field.warning(`uses ${variable}, but Triggers fills in only $( ), ${outcome}`, `Write it as ${form}.`);
  }
}

function* unfilled(template: RunTemplate, manifests: Manifests): Iterable<Fault> {
  const { templateParams } = template;
  if (!templateParams) return;
  const names = templateParams.items.flatMap((one) => one.get('name').text ?? []);
  const own = triggers(manifests).filter(({ params }) => params === templateParams.value);
  for (const [field, { object }] of keyFieldsOf(template, manifests)) {
    const outcome = `so ConcurrencyControl ${object.name} cannot tell one run's group from another's.`;
    yield* inBraces(field, names, outcome, '$(tt.params.NAME)');
    for (const [variable, name = ''] of field.text?.matchAll(/\$\(([^)]*)\)/g) ?? []) {
      if (name === 'uid') continue;
      const param = /^tt\.params\.(.*)/.exec(name)?.[1];
      const declared = templateParams.named(param ?? '');
      // `run-params-mismatch` reports a run's param that uses an undeclared one.
      if (param === undefined || (!declared && field.parent?.key === 'labels')) {
        const meant = likeliest(name.split('.').at(-1) ?? '', names);
        yield field.fault(
          `uses ${variable}, which Triggers does not fill in, ${outcome}`,
          meant === undefined
            ? 'Declare a param, bind it in a TriggerBinding, and write $(tt.params.NAME).'
            : `Did you mean $(tt.params.${meant})?`,
        );
      } else if (declared) {
        const bindsIt = (binding: Field) => binding.get('name').text === param;
        for (const binding of own.flatMap(({ bindings }) => bindings.filter(bindsIt)))
          yield* inBraces(binding.get('value'), [], outcome, '$(body.PATH) or $(header.NAME)');
        const trigger = own.find(({ bindings }) => !bindings.some(bindsIt));
        if (!trigger || declared.get('default').isSet) continue;
        yield field.fault(
          `uses ${variable}, which has no default, and no binding of ${trigger.object.title} sets, ${outcome}`,
          `Add ${param} to that trigger's bindings.`,
          { warningOnly: trigger.object.origin !== template.object.origin },
        );
      }
    }
  }
}

export const GROUP_RULES = rules({
  'group-key-unfilled': {
    summary:
      "In a TriggerTemplate, a param of a control's key or a `groupBy` label uses a variable that the trigger never fills in. A warning for one in `{{ }}` or `${ }`.",
    check: each(runsIn, unfilled),
  },
  'group-label-missing': {
    severity: 'warning',
    summary: 'A run that a ConcurrencyControl selects lacks one of its `groupBy` labels.',
    check: each(runsIn, function* (template, manifests) {
      for (const { object, spec } of selecting(template, manifests)) {
        const own = Object.keys(labelsOf(template));
        for (const label of (spec.groupBy ?? []).filter((one) => !own.includes(one) && !ADDED_LABEL.test(one))) {
          const near = likeliest(label, own);
          const at = template.run.get('metadata', 'labels');
          yield at.fault(
            `has no ${show(label)}, by which ConcurrencyControl ${object.name} groups runs, so all runs without it share one group.`,
            near === undefined ? 'Add that label.' : `Rename ${near} to ${label}.`,
          );
        }
      }
    }),
  },
});
