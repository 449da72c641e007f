// A chart of the user's own that has ARC's charts among its dependencies.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { CHART_KEYS } from '../../arc/chart/keys';
import { arcChartIn, type Release } from '../../arc/release';
import { keysOf, layerOf, layerUnder, mergeValues } from '../../arc/values';
import { chartVersion } from '../../arc/version';
import { Field } from '../../manifest/field';
import { type Gathered, gathered, type InputDocument, type ValuesFiles } from '../files';
import { textIn } from '../read';
import { bareAt, nestedChartOf } from './values-file';

export interface Umbrella {
  /** Its Chart.yaml. */
  readonly document: InputDocument;
  /** Its own values.yaml. */
  readonly defaults: Gathered;
  /** The text of its own templates, which may read any key. */
  readonly templates: string;
}

export function umbrellaAt(folder: string, files: ValuesFiles): Umbrella | undefined {
  const [document] = files.documentsOf(join(folder, 'Chart.yaml')) ?? [];
  if (!document?.get('dependencies').items.some((dependency) => arcChartIn(dependency.get('name').text)))
    return undefined;
  const own = join(folder, 'templates');
  const entries = existsSync(`${own}/`) ? readdirSync(own, { recursive: true, withFileTypes: true }) : [];
  const templates = entries.map((entry) => (entry.isFile() ? textIn(join(entry.parentPath, entry.name)) : '')).join('');
  const defaults = existsSync(join(folder, 'values.yaml')) ? files.valuesIn(folder, 'values.yaml') : gathered([]);
  return { document, defaults, templates };
}

/** The releases of ARC's charts that the umbrella installs with these values over its own. */
export function umbrellaReleases({ document, defaults, templates }: Umbrella, overrides: Gathered): Release[] {
  const all = gathered([defaults, overrides]);
  const values = new Field(mergeValues(all.layers.map(({ value }) => value)));
  const dependencies = document.get('dependencies').items;
  const keyOf = (dependency: Field) => dependency.get('alias').text ?? dependency.get('name').text ?? '';
  const keys = dependencies.map(keyOf);
  const isRead = (name: string) => templates.includes(`.${name}`) || templates.includes(`"${name}"`);
  // What a dependency has too may stand elsewhere only to hold an anchor.
  const isLost = ({ key = '' }: Field) => !keys.some((own) => values.get(own, key).isSet);
  const outside = values.members.filter(
    ({ key }) => ![...keys, 'global'].includes(String(key)) && !isRead(String(key)),
  );

  return dependencies.flatMap((dependency) => {
    const [chart, key] = [arcChartIn(dependency.get('name').text), keyOf(dependency)];
    const conditions = (dependency.get('condition').text?.split(',') ?? []).map((path) =>
      values.get(...keysOf(path.trim())),
    );
    if (!chart || conditions.find(({ value }) => typeof value === 'boolean')?.value === false) return [];

    const isCondition = (name: string) => conditions.some(({ path }) => path[0] === key && path[1] === name);
    const ownKeys = values.get(key).members.map((member) => String(member.key));
    const isStray = (field: Field) =>
      Object.hasOwn(CHART_KEYS[chart] ?? {}, field.key ?? '')
        ? !field.isEmpty && isLost(field)
        : nestedChartOf(field) === chart && field.members.some(isLost);
    const strays = outside.filter(isStray).flatMap(({ path }) => layerOf(all.layers, path)?.locate(path) ?? []);
    const layers = all.layers.map((layer) => layerUnder(layer, key));
    const at = layers.findLast(({ value }) => value !== undefined)?.locate([]) ?? document.locate(dependency.path);
    return {
      chart,
      version: chartVersion(dependency.get('version').text),
      versionAt: document.locate(dependency.get('version').path),
      ...bareAt(at),
      layers,
      unseen: all.unseen,
      umbrella: { key, ownKeys: ownKeys.filter((name) => isCondition(name) || isRead(name)), strays },
    };
  });
}
