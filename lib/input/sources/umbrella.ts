// A chart of the user's own that has ARC's charts among its dependencies.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Field } from '../../manifest/field';
import { readSources } from '../read';
import { arcChartIn, chartVersion, type Release } from '../../arc/release';
import { keysOf, layerUnder, mergeValues, writtenAt } from '../../arc/values';
import { type Gathered, gathered, type InputDocument, type ValuesFiles } from './files';

export interface Umbrella {
  /** Its Chart.yaml. */
  readonly document: InputDocument;
  /** Its own values.yaml. */
  readonly defaults: Gathered;
  /** The text of its own templates, which may read keys under a dependency's name. */
  readonly templates: string;
}

const dependenciesOf = ({ value }: InputDocument) => new Field(value).get('dependencies').items;

export async function umbrellaAt(folder: string, files: ValuesFiles): Promise<Umbrella | undefined> {
  const [document] = (await files.documentsOf(join(folder, 'Chart.yaml'))) ?? [];
  if (!document || !dependenciesOf(document).some((dependency) => arcChartIn(dependency.get('name').text)))
    return undefined;
  let templates = '';
  for await (const source of readSources([join(folder, 'templates')])) if ('text' in source) templates += source.text;
  const defaults = existsSync(join(folder, 'values.yaml')) ? await files.valuesIn(folder, 'values.yaml') : gathered([]);
  return { document, defaults, templates };
}

/** The releases of ARC's charts that the umbrella installs with these values over its own. */
export function umbrellaReleases({ document, defaults, templates }: Umbrella, overrides: Gathered): Release[] {
  const all = gathered([defaults, overrides]);
  const values = new Field(mergeValues(all.layers.map(({ value }) => value)));
  return dependenciesOf(document).flatMap((dependency): Release[] => {
    const chart = arcChartIn(dependency.get('name').text);
    if (!chart) return [];
    const key = dependency.get('alias').text ?? chart;
    const conditions = (dependency.get('condition').text?.split(',') ?? []).map((path) =>
      values.get(...keysOf(path.trim())),
    );
    if (conditions.find(({ value }) => typeof value === 'boolean')?.value === false) return [];

    const ownKeys = values.get(key).members.map((member) => String(member.key));
    const isCondition = (name: string) => conditions.some(({ path }) => path[0] === key && path[1] === name);
    const isRead = (name: string) => templates.includes(`.${name}`) || templates.includes(`"${name}"`);
    const layers = all.layers.map((layer) => layerUnder(layer, key));
    return [
      {
        chart,
        version: chartVersion(dependency.get('version').text),
        versionAt: writtenAt(document, dependency.get('version').path),
        at: layers.findLast(({ value }) => value !== undefined)?.locate([]) ?? writtenAt(document, dependency.path),
        layers,
        unseen: all.unseen,
        bare: true,
        umbrellaKeys: ownKeys.filter((name) => isCondition(name) || isRead(name)),
      },
    ];
  });
}
