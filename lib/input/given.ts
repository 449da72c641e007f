// What a command line adds to its files. It is the same for every command.
import { basename, relative } from 'node:path';
import { CHART_KEYS } from '../arc/chart/keys';
import { known } from '../arc/controller';
import { type Release, SCALE_SET_CHART } from '../arc/release';
import { keysOf, layerUnder, mergeValues, setValue, withSet } from '../arc/values';
import { Field, type Key } from '../manifest/field';
import { hasPlaceholder } from '../manifest/placeholders';
import type { Gathered } from './files';

export interface Given {
  /** The name of a release that has none. */
  readonly name?: string;
  /** The namespace of whatever has none. */
  readonly namespace?: string;
  readonly arcVersion?: string;
  /** Values files that are laid over each scale set's values. Without any other input, the first is those values. */
  readonly values?: readonly string[];
  /** Each as `key=value`. */
  readonly set?: readonly string[];
}

const isChartKey = (key: Key = '') => key !== 'global' && Object.hasOwn(CHART_KEYS[SCALE_SET_CHART] ?? {}, key);

/** @param paths what the command named, below which a file's path tells one unnamed release from another */
export function withGiven(release: Release, given: Given, overlays: Gathered, paths: readonly string[]): Release {
  const { at, umbrella, chart } = release;
  const folder = release.bare === undefined ? undefined : paths.find((path) => /^[^.]/.test(relative(path, at.file)));
  const file = folder === undefined ? basename(at.file) : relative(folder, at.file);
  const bare = release.bare === undefined ? undefined : `${file.replace(/\.[^/]*$/, '')} ${at.path.join(' ')}`;
  if (chart !== SCALE_SET_CHART) return { ...release, bare };

  // What is given for an umbrella chart has the dependency's key before the chart's own.
  let layers = release.layers.concat(
    overlays.layers.map((layer) =>
      umbrella && new Field(layer.value).members.every(({ key }) => !isChartKey(key))
        ? layerUnder(layer, umbrella.key)
        : layer,
    ),
  );
  for (const [name = '', text = ''] of (given.set ?? []).map((pair) => pair.split(/=([^]*)/))) {
    const keys = keysOf(name);
    if (!umbrella || isChartKey(keys[0])) layers = withSet(layers, keys, setValue(text), at);
    else if (keys[0] === umbrella.key) layers = withSet(layers, keys.slice(1), setValue(text), at);
  }
  for (const [key, flag] of Object.entries({ runnerScaleSetName: given.name, namespaceOverride: given.namespace })) {
    if (flag !== undefined && hasPlaceholder(mergeValues(layers.map(({ value }) => value))[key]))
      layers = withSet(layers, [key], null, at);
  }
  const filled = (key: 'name' | 'namespace') => known(release[key]) ?? given[key] ?? release[key];
  const unseen = [...release.unseen, ...overlays.unseen];
  return { ...release, bare, layers, unseen, name: filled('name'), namespace: filled('namespace') };
}
