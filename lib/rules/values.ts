// Mistakes that show only in the values: what the chart drops in silence, and what it fails on.
import { type Fault, type Field, isMap, show } from '../manifest/field';
import { didYouMean, likeliest, listed } from '../manifest/spelling';
import type { Rule } from './rule';
import { CHART_KEYS, type ChartKeys, KEY_VERSIONS, MEANT_KEYS } from '../arc/chart/keys';
import { CHART_MODES, modeOf } from '../arc/chart/pod';
import { isChartLabel } from '../arc/chart/render';
import { truthy } from '../arc/chart/spec';
import { hasPlaceholder } from '../manifest/placeholders';
import { goText, misprinted } from '../arc/chart/printing';
import { type Release, SCALE_SET_CHART } from '../arc/release';
import { isOlder } from '../arc/version';
import type { Written } from '../manifest/notice';

type Chart = Pick<Release, 'chart' | 'version' | 'umbrella'>;

/** It has `written` if it is about something outside the release's own values. */
type ValuesFault = Fault & { readonly written?: Written };

export interface ValuesRule extends Omit<Rule, 'check'> {
  check(values: Field, release: Chart): Iterable<ValuesFault>;
}

/** Every place in the chart's values that has this key. */
function placesOf(key: string, known: ChartKeys, above = ''): string[] {
  return Object.entries(known).flatMap(([name, below]) => [
    ...(name === key ? [above + name] : []),
    ...(below === true ? [] : placesOf(key, below, `${above}${name}.`)),
  ]);
}

function remedyFor(key: string, siblings: ChartKeys, { chart }: Chart): string {
  const places = placesOf(key, CHART_KEYS[chart] ?? {});
  const meant =
    (chart === SCALE_SET_CHART ? MEANT_KEYS.get(key) : undefined) ??
    likeliest(key, Object.keys(siblings)) ??
    (places.length <= 2 ? places[0] : undefined);
  return meant === undefined ? 'Remove it.' : `Did you mean ${meant}?`;
}

function* unknownKeys(map: Field, known: ChartKeys, release: Chart): Iterable<Fault> {
  const { chart, version, umbrella } = release;
  for (const member of map.members) {
    const key = String(member.key);
    // An empty key loses nothing. One that starts with `x-`, `_` or a dot is there to hold an anchor.
    if (member.isEmpty || member.value === '' || hasPlaceholder(key)) continue;
    if (!map.parent && (umbrella?.ownKeys.includes(key) || /^(x-|[_.])/.test(key))) continue;
    const below = Object.hasOwn(known, key) ? known[key] : undefined;
    const { since, before } = (chart === SCALE_SET_CHART && KEY_VERSIONS.get(member.path.join('.'))) || {};
    if (below === undefined || (before !== undefined && !isOlder(version, before))) {
      yield member.fault(`is not read by the ${chart} chart, so it does nothing.`, remedyFor(key, known, release));
    } else if (since !== undefined && isOlder(version, since)) {
      yield member.fault(
        `is not read by version ${version} of the chart, so it does nothing.`,
        `Upgrade to ${since}, or remove it.`,
      );
    } else if (below !== true) yield* unknownKeys(member, below, release);
  }
}

/** A value that is there, and is not a placeholder for one. */
const isGiven = (field: Field) => field.isSet && field.value !== '' && !hasPlaceholder(field.value);

const QUOTE_TWICE = `Give it a second pair of quotes, as in "'text'".`;

function* droppedValues(values: Field, { version }: Chart): Iterable<Fault> {
  for (const [key, consequence] of Object.entries({
    minRunners: 'no runner waits idle',
    maxRunners: 'there is no maximum',
  })) {
    const count = values.get(key);
    if (!isGiven(count) || count.number !== undefined) continue;
    yield count.fault(
      `is ${count.shown}, which is not a number, so the chart drops it and ${consequence}.`,
      'Write a number, without quotes.',
    );
  }
  for (const list of [values.get('scaleSetLabels'), values.get('proxy', 'noProxy')]) {
    if (!isGiven(list) || Array.isArray(list.value)) continue;
    yield list.fault(
      `is ${list.shown}, which is not a list, so the chart drops it.`,
      'Write it in brackets, as in [a, b].',
    );
  }
  for (const label of values.get('labels').members.filter(({ key }) => isChartLabel(String(key)))) {
    yield label.fault('is a label that the chart keeps for itself, so it drops this value.', 'Use another label.');
  }

  for (const { field, becomes } of misprinted(values)) {
    // Inner quotes are how people keep text whole.
    if (typeof becomes !== 'string' || /^["']/.test(field.text ?? '')) continue;
    yield field.fault(
      `is ${field.shown}, which the chart prints without quotes, so ARC gets ${show(becomes)}.`,
      QUOTE_TWICE,
    );
  }
  for (const number of ['labels', 'annotations'].flatMap((key) => values.get(key).members)) {
    if (number.number === undefined || goText(number) === String(number.number)) continue;
    yield number.fault(`is a number, which Helm writes as ${goText(number)}.`, 'Put it in quotes.');
  }

  const type = values.get('containerMode', 'type');
  if (hasPlaceholder(type.value)) return;
  const modes = CHART_MODES.filter((mode) => mode !== 'kubernetes-novolume' || !isOlder(version, '0.13.0'));
  if (isGiven(type) && !modes.includes(type.text ?? '')) {
    yield type.fault(
      `is ${type.shown}, which the chart takes for no mode at all, so jobs cannot run containers.`,
      didYouMean(type.text ?? '', modes, `Use ${listed(modes, 'or')}, or leave it out.`),
    );
    return;
  }
  const mode = modeOf(values);
  const pod = values.get('template', 'spec');
  const dind = pod.get('containers').named('dind');
  if (dind && mode === 'dind') {
    yield dind.fault(
      'is named dind, so with containerMode dind the chart drops it, with all its settings, and runs its own.',
      "Remove containerMode, and write out the runner's Docker settings too, as the chart's values.yaml shows.",
    );
  }
  const claim = truthy(values.get('containerMode', 'kubernetesModeWorkVolumeClaim'));
  if (claim && mode !== 'kubernetes') {
    yield claim.fault(
      'is used only when containerMode.type is kubernetes, so the chart drops it.',
      'Remove it, or set that type.',
    );
  }
  const rules = truthy(values.get('containerMode', 'kubernetesModeAdditionalRoleRules'));
  if (rules && (!mode?.startsWith('kubernetes') || truthy(pod.get('serviceAccountName')))) {
    yield rules.fault(
      'is dropped, since the chart makes a Role only in a Kubernetes mode, and only for its own ServiceAccount.',
      'Put the rules in a Role of your own.',
    );
  }
}

const MAPS = 'containerMode template githubServerTLS proxy keyVault controllerServiceAccount resourceMeta'.split(' ');

function* refusedValues(values: Field): Iterable<Fault> {
  const fails = 'so the chart does not render.';
  for (const field of [...MAPS.map((key) => values.get(key)), values.get('template', 'spec')]) {
    if (isGiven(field) && truthy(field) && !isMap(field.value)) {
      const mode = CHART_MODES.findLast((each) => field.text?.includes(each)) ?? 'dind';
      const example = field.key === 'containerMode' ? `, as in containerMode: { type: ${mode} }` : '';
      yield field.fault(`is ${field.shown}, where a map is expected, ${fails}`, `Write a map${example}.`);
    } else if (field.value === null && field.path[0] === 'template') {
      yield field.fault(`is empty, which removes the chart's default, ${fails}`, 'Remove the key, or fill it in.');
    }
  }
  for (const { field } of misprinted(values).filter(({ becomes }) => typeof becomes !== 'string')) {
    yield field.fault(
      `is ${field.shown}, which the chart prints without quotes, so it is no longer text, and the release fails.`,
      QUOTE_TWICE,
    );
  }
  const vault = values.get('keyVault', 'type');
  if (isGiven(vault) && vault.text !== 'azure_key_vault') {
    yield vault.fault(`is ${vault.shown}, ${fails}`, 'Use azure_key_vault, which is the only type.');
  }
  const credentials = values.get('githubConfigSecret');
  if (
    credentials.text === undefined &&
    !['github_token', 'github_app_id'].some((key) => truthy(credentials.get(key)))
  ) {
    yield credentials.fault(
      `is not the name of a Secret, and has no github_token or github_app_id, ${fails}`,
      'Set it to the name of a Secret.',
    );
  }
}

function onScaleSets(check: ValuesRule['check']): ValuesRule['check'] {
  return (values, release) => (release.chart === SCALE_SET_CHART ? check(values, release) : []);
}

export const VALUES_RULES: readonly ValuesRule[] = [
  {
    id: 'values-unknown-key',
    severity: 'warning',
    summary: "A key is misspelt, is at the wrong depth, or is not read by the release's version of the chart.",
    *check(values, release) {
      const { chart, umbrella } = release;
      const known = CHART_KEYS[chart];
      if (known) yield* unknownKeys(values, known, release);
      for (const written of umbrella?.strays ?? []) {
        const problem = `is not under ${umbrella?.key}, and Helm gives a dependency only what is, so it does nothing.`;
        yield { ...values.get(...written.path).fault(problem, `Move it under ${umbrella?.key}.`), written };
      }
    },
  },
  {
    id: 'values-unchecked',
    severity: 'warning',
    summary: "A release is of one of ARC's experimental charts, whose values are not read.",
    *check(values, { chart }) {
      if (CHART_KEYS[chart]) return;
      yield values.fault(
        `is of the chart ${chart}, so its values were not checked.`,
        'Check what it renders: helm template … | warmfleet check -',
      );
    },
  },
  {
    id: 'values-dropped',
    severity: 'warning',
    summary:
      'The chart drops or alters a value, such as a number in quotes, a misspelt mode, or a `dind` container in `dind` mode.',
    check: onScaleSets(droppedValues),
  },
  {
    id: 'values-refused',
    severity: 'error',
    summary: 'The chart fails on a value, such as a `containerMode` that is not a map, or on missing credentials.',
    check: onScaleSets(refusedValues),
  },
];
