import { basename } from 'node:path';
import { ARC_VERSION, VERSION_LABEL } from './names';
import { Field, type Key } from '../manifest/field';
import { readBy } from './chart/keys';
import { DEFAULT_CONTROLLER, type RenderedObject, renderScaleSet } from './chart/render';
import { hasPlaceholder } from '../manifest/placeholders';
import { CONTROLLER_CHART, type Release, SCALE_SET_CHART } from './release';
import { layerOf, mergeValues, type Written } from './values';

/** A release with its merged values, and the objects that its chart makes of them. */
export class RenderedRelease {
  readonly values: Field;
  /** Only the scale-set chart is rendered. Its AutoscalingRunnerSet is first. */
  readonly objects: readonly RenderedObject[];

  /** @param fallback what is assumed where the release does not say */
  constructor(
    readonly release: Release,
    fallback: { readonly name: string; readonly version?: string; readonly controller?: typeof DEFAULT_CONTROLLER },
  ) {
    const { chart, name = fallback.name, namespace, version = fallback.version ?? ARC_VERSION, layers } = release;
    this.values = new Field(mergeValues(layers.map(({ value }) => value)));
    this.objects =
      chart === SCALE_SET_CHART
        ? renderScaleSet(readBy(release.version, this.values), {
            name,
            namespace,
            version,
            controller: fallback.controller,
          })
        : [];
  }

  /** Where one of the values is written, or would be. */
  locateValue(path: readonly Key[]): Written {
    const { layers, at } = this.release;
    return layerOf(layers, path)?.locate(path) ?? { ...at, path: [...at.path, ...path] };
  }

  /** What the user wrote that gave a rendered object this field. */
  locateField(object: RenderedObject, path: readonly Key[]): Written | undefined {
    const source = object.sourceOf(path);
    if (source) return this.locateValue(source.path);
    if (path.at(-1) === VERSION_LABEL) return this.release.versionAt;
    return path.join('.') === 'metadata.name' ? this.release.nameAt : undefined;
  }
}

/** What the releases of the controller's chart say of the controllers. */
export function controllersIn(releases: readonly Release[]) {
  return releases
    .filter(({ chart }) => chart === CONTROLLER_CHART)
    .map((release) => {
      const values = new Field(mergeValues(release.layers.map(({ value }) => value)));
      const chartName = values.get('nameOverride').text ?? 'gha-rs-controller';
      const { name = 'arc' } = release;
      const fullName =
        values.get('fullnameOverride').text ?? (name.includes(chartName) ? name : `${name}-${chartName}`);
      const account = {
        name: values.get('serviceAccount', 'name').text ?? fullName.slice(0, 63).replace(/-$/, ''),
        namespace: values.get('namespaceOverride').text ?? release.namespace ?? DEFAULT_CONTROLLER.namespace,
      };
      return { release, values, account };
    });
}

/**
 * Renders each release. One without a name gets its file's, made distinct, and one without a version gets the
 * controller's.
 */
export function renderReleases(releases: readonly Release[], arcVersion?: string): RenderedRelease[] {
  const controllers = controllersIn(releases);
  const version = arcVersion ?? controllers.find(({ release }) => release.version)?.release.version;
  const taken = new Map<string, number>();
  return releases.map((release) => {
    const stem = /[a-z]([a-z0-9-]{0,20}[a-z0-9])?/.exec(basename(release.at.file).toLowerCase())?.[0] ?? 'values';
    const count = (taken.get(stem) ?? 0) + 1;
    if (release.name === undefined) taken.set(stem, count);
    return new RenderedRelease(release, {
      name: count === 1 ? stem : `${stem}-${count}`,
      version,
      controller: controllers[0]?.account,
    });
  });
}

/** The fields below this one that hold a placeholder. A command may use the same signs for variables of its own. */
export function placeholdersIn(field: Field): Field[] {
  if (typeof field.value === 'string') return hasPlaceholder(field.value) ? [field] : [];
  if ((field.key === 'command' || field.key === 'args') && Array.isArray(field.value)) return [];
  return [...field.members, ...field.items].flatMap(placeholdersIn);
}
