// A values file that nothing in the input refers to. Only its keys tell which chart it is for.
import { relative } from 'node:path';
import { type ArcChart, arcChartIn, CONTROLLER_CHART, type Release, SCALE_SET_CHART } from '../../arc/release';
import type { Field } from '../../manifest/field';
import type { Written } from '../../manifest/notice';
import { likeliest } from '../../manifest/spelling';
import type { InputDocument } from '../files';

const OWN_KEYS = ['githubConfigUrl', 'githubConfigSecret', 'runnerScaleSetName'];
const SCALE_SET_KEYS = [...OWN_KEYS, 'minRunners', 'maxRunners', 'listenerTemplate'];
const CONTROLLER_FLAGS =
  'updateStrategy watchSingleNamespace runnerMaxConcurrentReconciles excludeLabelPropagationPrefixes'.split(' ');

export function isScaleSetValues(values: Field): boolean {
  return (
    SCALE_SET_KEYS.some((key) => values.get(key).value !== undefined) ||
    values.get('containerMode', 'type').isSet ||
    values.get('template', 'spec', 'containers').named('runner') !== undefined ||
    values.members.some(({ key }) => String(key).startsWith('git') && likeliest(String(key), SCALE_SET_KEYS))
  );
}

function chartOf(values: Field): ArcChart | undefined {
  if (isScaleSetValues(values)) return SCALE_SET_CHART;
  if (values.get('scaleset').isSet && values.get('auth').isSet) return `${SCALE_SET_CHART}-experimental`;
  const isController =
    CONTROLLER_FLAGS.some((flag) => values.get('flags', flag).isSet) ||
    values.get('metrics', 'listenerAddr').isSet ||
    arcChartIn(values.get('image', 'repository').text) === CONTROLLER_CHART;
  return isController ? CONTROLLER_CHART : undefined;
}

/** The chart whose values stand under a key. One that starts with `x-`, `_` or a dot is there to hold an anchor. */
export function nestedChartOf(field: Field): ArcChart | undefined {
  if (/^(x-|[_.])/.test(String(field.key)) || field.members.length === 0) return undefined;
  return arcChartIn(String(field.key)) ?? (OWN_KEYS.some((key) => field.get(key).isSet) ? SCALE_SET_CHART : undefined);
}

export const holdsValues = (root: Field) => chartOf(root) !== undefined || root.members.some(nestedChartOf);

/** Each values file may be for another cluster. */
export const bareAt = (at: Written) => ({ at, bare: '', origin: relative('.', at.file) });

/** The values for ARC's charts in a document: all of it, or what stands under a key, as in an umbrella chart's values. */
export function bareReleases(document: InputDocument, assumed?: ArcChart): Release[] {
  if (document.get('kind').value !== undefined || document.get('apiVersion').value !== undefined) return [];
  const release = (chart: ArcChart, field: Field) => ({
    chart,
    ...document.valuesAt(field),
    ...bareAt(document.locate(field.path)),
  });
  const whole = chartOf(document);
  if (whole) return [release(whole, document)];
  const nested = document.members.flatMap((field) => {
    const chart = field.get('enabled').value === false ? undefined : nestedChartOf(field);
    return chart
      ? { ...release(chart, field), umbrella: { key: String(field.key), ownKeys: ['enabled'], strays: [] } }
      : [];
  });
  return nested.length === 0 && assumed ? [release(assumed, document)] : nested;
}
