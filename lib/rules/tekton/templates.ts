// The runs that a set of manifests will make.
import { PIPELINE_RUN } from '../../api/kinds';
import { CONTROL_LABEL, NO_CONTROL } from '../../api/labels';
import { PIPELINE_KIND } from '../../api/tekton';
import type { Field, Subject } from '../field';
import { type Manifests, view } from '../manifests';

export const TRIGGERS = 'triggers.tekton.dev/v1beta1';

/** A PipelineRun, on its own or inside a Trigger's template. */
export interface RunTemplate {
  readonly run: Field;
  readonly subject: Subject;
  readonly namespace: string | undefined;
  /** The params that its template declares, if it is in one. */
  readonly templateParams?: Field;
  /** The Pipeline that it names, if that is in the input. */
  readonly pipeline?: Subject;
}

export const runsIn = view((manifests: Manifests): RunTemplate[] => {
  const of = (kind: string) => manifests.ofKind({ apiVersion: TRIGGERS, kind });
  const templates = [
    ...of('TriggerTemplate').map((subject) => ({ subject, spec: subject.spec })),
    ...of('Trigger').map((subject) => ({ subject, spec: subject.spec.get('template', 'spec') })),
    ...of('EventListener').flatMap((subject) =>
      subject.spec.get('triggers').items.map((trigger) => ({ subject, spec: trigger.get('template', 'spec') })),
    ),
  ];
  const templated = templates.flatMap(({ subject, spec }) =>
    spec
      .get('resourcetemplates')
      .items.filter((run) => run.get('kind').text === PIPELINE_RUN.kind)
      .map((run) => ({ run, subject, templateParams: spec.get('params') })),
  );
  // One that was read back from a cluster has already been dealt with.
  const plain = manifests.ofKind(PIPELINE_RUN).flatMap((subject) => (subject.isLive ? [] : { run: subject, subject }));
  return [...plain, ...templated].flatMap((template) => {
    const { run, subject } = template;
    const namespace = run.get('metadata', 'namespace').text ?? subject.namespace;
    if (isFilledInLater(namespace)) return [];
    const name = namespace === subject.namespace ? pipelineNameOf(run) : undefined;
    return { ...template, namespace, pipeline: manifests.find(PIPELINE_KIND, name, subject) };
  });
});

export function pipelineNameOf(run: Field): string | undefined {
  const reference = run.get('spec', 'pipelineRef');
  return reference.get('resolver').isSet ? undefined : reference.get('name').text;
}

export function isFilledInLater(text: string | undefined): boolean {
  return text?.includes('$(') ?? false;
}

/** The label by which a run or a Pipeline names a control, if it names one. */
export function controlLabelOf(object: Field | undefined): Field | undefined {
  const label = object?.get('metadata', 'labels', CONTROL_LABEL);
  return label?.text === undefined || label.text === NO_CONTROL || isFilledInLater(label.text) ? undefined : label;
}
