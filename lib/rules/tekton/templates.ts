// The runs that a set of manifests will make.
import { PIPELINE_RUN } from '../../api/kinds';
import { CONTROL_LABEL, NO_CONTROL } from '../../api/labels';
import { PIPELINE_KIND } from '../../api/tekton';
import type { Field } from '../../manifest/field';
import { type Manifests, memoize } from '../../manifest/manifests';
import type { ManifestObject } from '../../manifest/object';

export const TRIGGERS = 'triggers.tekton.dev/v1beta1';

/** A PipelineRun, on its own or inside a Trigger's template. */
export interface RunTemplate {
  readonly run: Field;
  readonly object: ManifestObject;
  readonly namespace: string | undefined;
  /** The params that its template declares, if it is in one. */
  readonly templateParams?: Field;
  /** The Pipeline that it names, if that is in the input. */
  readonly pipeline?: ManifestObject;
}

export const runsIn = memoize((manifests: Manifests): RunTemplate[] => {
  const of = (kind: string) => manifests.ofKind({ apiVersion: TRIGGERS, kind });
  const templates = [
    ...of('TriggerTemplate').map((object) => ({ object, spec: object.spec })),
    ...of('Trigger').map((object) => ({ object, spec: object.spec.get('template', 'spec') })),
    ...of('EventListener').flatMap((object) =>
      object.spec.get('triggers').items.map((trigger) => ({ object, spec: trigger.get('template', 'spec') })),
    ),
  ];
  const templated = templates.flatMap(({ object, spec }) =>
    spec
      .get('resourcetemplates')
      .items.filter((run) => run.get('kind').text === PIPELINE_RUN.kind)
      .map((run) => ({ run, object, templateParams: spec.get('params') })),
  );
  // A PipelineRun that was read back from a cluster has already been admitted.
  const plain = manifests.ofKind(PIPELINE_RUN).flatMap((object) => (object.isLive ? [] : { run: object, object }));
  return [...plain, ...templated].flatMap((template) => {
    const { run, object } = template;
    const namespace = run.get('metadata', 'namespace').text ?? object.namespace;
    if (isFilledInLater(namespace)) return [];
    const name = namespace === object.namespace ? pipelineNameOf(run) : undefined;
    return { ...template, namespace, pipeline: manifests.find(PIPELINE_KIND, name, object) };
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
