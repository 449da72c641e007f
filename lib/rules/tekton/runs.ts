import { CONTROL_LABEL, OK_TO_START_LABEL, QUEUED_LABEL } from '../../api/labels';
import { PENDING, PIPELINE_KIND } from '../../api/tekton';
import { paramsIn } from '../../concurrency/key';
import { defaultsOf, type Params, unfit, valueOf } from '../../concurrency/params';
import { policyName } from '../../concurrency/spec';
import type { Fault, Field } from '../../manifest/field';
import { groupBy, type Manifests, memoize } from '../../manifest/manifests';
import { didYouMean, likeliest } from '../../manifest/spelling';
import { selects } from '../../selector';
import { each, rules } from '../rule';
import { type DeclaredControl, controlsIn } from './controls';
import { controlLabelOf, isFilledInLater, pipelineNameOf, runsIn, type RunTemplate } from './templates';
import { hasPlaceholder } from '../../manifest/placeholders';

export const POLICIES = 'admissionregistration.k8s.io/v1';

const byNamespace = memoize((manifests) => groupBy(controlsIn(manifests), ({ object }) => object.namespace ?? ''));
const pipelinesIn = (manifests: Manifests) => manifests.ofKind(PIPELINE_KIND);

/** An object without a namespace may be applied to any. */
export function controlsFor(manifests: Manifests, namespace: string | undefined): readonly DeclaredControl[] {
  if (namespace === undefined) return controlsIn(manifests);
  return [namespace, ''].flatMap((each) => byNamespace(manifests).get(each) ?? []);
}

export function controlNamed(
  manifests: Manifests,
  namespace: string | undefined,
  label: Field | undefined,
): DeclaredControl | undefined {
  return label && controlsFor(manifests, namespace).find(({ object }) => object.name === label.text);
}

function paramsOf(list: Field, field: 'value' | 'default'): Params {
  return new Map(list.items.map((item) => [item.get('name').text ?? '', item.get(field).value]));
}

function* checkControlName(object: Field, namespace: string | undefined, manifests: Manifests): Generator<Fault> {
  const label = controlLabelOf(object);
  // With no control in the input at all, they are evidently kept elsewhere.
  if (!label?.text || controlsIn(manifests).length === 0) return;
  const selector = controlNamed(manifests, namespace, label)?.spec.selector;
  const outcome = 'so runs are not limited by it, and Pending ones never start';
  const labels = object.get('metadata', 'labels').textMap;
  if (selector && !selects(selector, labels) && !Object.values(labels).some(hasPlaceholder)) {
    const remedy = 'Set the labels that it selects instead.';
    yield label.fault(`is ${label.shown}, a control whose selector does not match, ${outcome}.`, remedy);
  }
  if (controlNamed(manifests, namespace, label)) return;
  const names = controlsFor(manifests, namespace).map(({ object }) => object.name);
  yield label.fault(
    `is ${label.shown}, but this namespace has no ConcurrencyControl of that name, ${outcome}.`,
    didYouMean(label.text, names, 'Create that control in this namespace, or name one that is there.'),
    { warningOnly: likeliest(label.text, names) === undefined },
  );
}

function* checkRunParams(template: RunTemplate, manifests: Manifests): Generator<Fault> {
  const { run, namespace, pipeline, templateParams } = template;
  const control = controlNamed(manifests, namespace, controlLabelOf(run) ?? controlLabelOf(pipeline));
  if (!control) return;
  const list = run.get('spec', 'params');
  const given = paramsOf(list, 'value');
  const defaults = paramsOf((pipeline?.spec ?? run.get('spec', 'pipelineSpec')).get('params'), 'default');
  const outcome = `so ConcurrencyControl ${control.object.name} would cancel the run`;
  for (const name of paramsIn(control.spec.key ?? '')) {
    const value = valueOf(name, given, defaults, defaultsOf(control.spec));
    const at = list.named(name)?.get('value') ?? list;
    const near = value === undefined ? likeliest(name, given.keys()) : undefined;
    if (unfit(value)) {
      const unseenDefault = value === undefined && !near && !pipeline && pipelineNameOf(run) !== undefined;
      const remedy = near ? `Rename ${near} to ${name}.` : `Give ${name} a string value.`;
      yield at.fault(`does not fit the key: ${name} ${unfit(value)}, ${outcome}.`, remedy, {
        warningOnly: unseenDefault,
      });
    }
    for (const [variable, param = ''] of at.text?.matchAll(/\$\(tt\.params\.([^)]*)\)/g) ?? []) {
      if (!templateParams || templateParams.named(param)) continue;
      yield at.fault(
        `uses ${variable}, which the template does not declare, so it cannot tell one run's group from another's.`,
        didYouMean(param, paramsOf(templateParams, 'default').keys(), `Add ${param} to the template's params.`),
      );
    }
  }
}

/** The queues that cover a run as it is created. */
function queuesOf({ run, namespace }: RunTemplate, manifests: Manifests): DeclaredControl[] {
  const labels = run.get('metadata', 'labels').textMap;
  return controlsFor(manifests, namespace).filter(
    ({ object, spec: { strategy, selector } }) =>
      strategy === 'Queue' && (selector ? selects(selector, labels) : object.name === labels[CONTROL_LABEL]),
  );
}

export const RUN_RULES = rules({
  'run-unknown-control': {
    summary:
      'A PipelineRun, TriggerTemplate or Pipeline names a ConcurrencyControl that is not there. A warning if no control has a similar name.',
    *check(manifests) {
      for (const { run, namespace } of runsIn(manifests)) yield* checkControlName(run, namespace, manifests);
      for (const pipeline of pipelinesIn(manifests)) yield* checkControlName(pipeline, pipeline.namespace, manifests);
    },
  },
  'run-params-mismatch': {
    summary:
      "A PipelineRun or TriggerTemplate gives no string for a param of its control's key. A warning if a Pipeline outside the input may have a default.",
    check: each(runsIn, checkRunParams),
  },
  'pipeline-params-mismatch': {
    summary: "A Pipeline names a ConcurrencyControl, but does not declare a param of that control's key as a string.",
    check: each(pipelinesIn, function* (pipeline, manifests) {
      const control = controlNamed(manifests, pipeline.namespace, controlLabelOf(pipeline));
      if (!control) return;
      const list = pipeline.spec.get('params');
      for (const name of paramsIn(control.spec.key ?? '')) {
        const param = list.named(name);
        const isText =
          param && (param.get('type').text ?? 'string') === 'string' && !unfit(param.get('default').value ?? '');
        if (param ? isText : defaultsOf(control.spec).get(name) !== undefined) continue;
        yield (param ?? list).fault(
          `has no string param ${name}, so ConcurrencyControl ${control.object.name} would cancel this Pipeline's runs.`,
          `Declare ${name} with the type string.`,
        );
      }
    }),
  },
  'run-not-queued': {
    summary:
      "A run of a queue is not created Pending, or gets the queue's label only from its Pipeline. A warning if something outside the input may hold it.",
    *check(manifests) {
      for (const template of runsIn(manifests)) {
        const status = template.run.get('spec', 'status');
        const labels = template.run.get('metadata', 'labels');
        const marked =
          [QUEUED_LABEL, OK_TO_START_LABEL].some((key) => labels.get(key).text === 'true') ||
          controlLabelOf(template.run);
        if (status.text === 'Cancelled' || isFilledInLater(status.text) || (status.text === PENDING && marked))
          continue;
        for (const { object, spec } of queuesOf(template, manifests)) {
          const has = (kind: string, role: 'hold' | 'pending') =>
            manifests.named({ apiVersion: POLICIES, kind }, policyName(object.namespace ?? '', object.name, role))
              .length > 0;
          if (has('MutatingAdmissionPolicy', 'hold')) continue;
          yield status.fault(
            `is ${status.shown}${status.text === PENDING ? ` without the label ${QUEUED_LABEL}` : ''}, so the run cannot ` +
              `take its turn in ConcurrencyControl ${object.name}.`,
            `Create it with status: ${PENDING}${spec.selector ? ` and the label ${QUEUED_LABEL}: "true"` : ''}.`,
            { warningOnly: !has('ValidatingAdmissionPolicy', 'pending') },
          );
        }
      }
      for (const pipeline of pipelinesIn(manifests)) {
        const label = controlLabelOf(pipeline);
        if (!label || controlNamed(manifests, pipeline.namespace, label)?.spec.strategy !== 'Queue') continue;
        const problem = `is ${label.shown}, a queue, but a run gets its Pipeline's labels only once it has started.`;
        yield label.warning(problem, 'Put the label on the runs instead.');
      }
    },
  },
});
