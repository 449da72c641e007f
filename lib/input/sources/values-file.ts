// A values file that nothing in the input refers to. Only its keys tell which chart it is for.
import { Field } from '../../manifest/field';
import { likeliest } from '../../manifest/spelling';
import { type ArcChart, arcChartIn, CONTROLLER_CHART, type Release, SCALE_SET_CHART } from '../../arc/release';
import { layerAt, writtenAt } from '../../arc/values';
import type { InputDocument } from './files';

const SCALE_SET_KEYS = [
  'githubConfigUrl',
  'githubConfigSecret',
  'runnerScaleSetName',
  'minRunners',
  'maxRunners',
  'listenerTemplate',
];
const CONTROLLER_FLAGS = [
  'updateStrategy',
  'watchSingleNamespace',
  'runnerMaxConcurrentReconciles',
  'excludeLabelPropagationPrefixes',
];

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
  const isController =
    CONTROLLER_FLAGS.some((flag) => values.get('flags', flag).isSet) ||
    values.get('metrics', 'listenerAddr').isSet ||
    arcChartIn(values.get('image', 'repository').text) === CONTROLLER_CHART;
  return isController ? CONTROLLER_CHART : undefined;
}

/** The values for ARC's charts in a document: all of it, or what stands under a key, as in an umbrella chart's values. */
export function bareReleases(document: InputDocument): Release[] {
  if (document.value.kind !== undefined || document.value.apiVersion !== undefined) return [];
  const root = new Field(document.value);
  const whole = chartOf(root);
  const nested = (field: Field) =>
    arcChartIn(String(field.key)) ??
    (field.get('githubConfigUrl').isSet && field.get('githubConfigSecret').isSet ? SCALE_SET_CHART : undefined);
  return (whole ? [root] : root.members).flatMap((field): Release[] => {
    const chart = whole ?? nested(field);
    if (!chart || field.members.length === 0 || (!whole && field.get('enabled').value === false)) return [];
    const [layers, at] = [[layerAt(document, field.path)], writtenAt(document, field.path)];
    return [{ chart, layers, at, unseen: document.unseen, bare: true, umbrellaKeys: whole ? [] : ['enabled'] }];
  });
}
