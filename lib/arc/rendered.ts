import type { Field, Key } from '../manifest/field';
import type { Written } from '../manifest/notice';
import { ManifestObject } from '../manifest/object';
import { readBy } from './chart/keys';
import { type RenderedObject, renderScaleSet } from './chart/render';
import type { Controller } from './controller';
import { ARC_VERSION, VERSION_LABEL } from './names';
import { type Release, SCALE_SET_CHART } from './release';
import { layerOf } from './values';

/** What stands for a release of a chart that we do not render. Its values are under `values`. */
export const HELM_VALUES = { apiVersion: 'helm.sh/v3', kind: 'HelmValues' };

/** A release with its merged values, and the objects that its chart makes of them. */
export class RenderedRelease {
  /** Its own, or else its controller's, without which it would not last. */
  readonly version: string | undefined;
  /** The AutoscalingRunnerSet is first. */
  readonly objects: readonly ChartObject[];

  /** @param controller what is known of the one that watches its namespace */
  constructor(
    readonly release: Release,
    readonly values: Field,
    name: string,
    readonly controller: Controller,
  ) {
    const { chart, namespace } = release;
    const version = (this.version = release.version ?? controller.version);
    const options = { name, namespace, version: version ?? ARC_VERSION, controller: controller.account };
    const value = { ...HELM_VALUES, metadata: { name, namespace }, chart, version, values: values.value };
    const objects = chart === SCALE_SET_CHART ? renderScaleSet(readBy(version, values), options) : undefined;
    this.objects = (objects ?? [{ value, sourceOf: () => undefined }]).map((object) => new ChartObject(object, this));
  }

  /** Where one of the values is written, or would be. */
  locate(path: readonly Key[]): Written {
    const { layers, at } = this.release;
    return layerOf(layers, path)?.locate(path) ?? { ...at, path: [...at.path, ...path] };
  }
}

export class ChartObject extends ManifestObject {
  constructor(
    private readonly object: RenderedObject,
    readonly rendered: RenderedRelease,
  ) {
    super(object.value, rendered.release.origin);
  }

  /** The value that a field comes from, as the user gave it. One that the chart makes up has none. */
  sourceOf(path: readonly Key[]): Field | undefined {
    const source = this.object.sourceOf(path);
    return source && this.rendered.values.get(...source.path);
  }

  /** In a container mode, the chart adds an empty runner to containers that have none. */
  get madeUpRunner(): boolean {
    const runner = this.spec.get('template', 'spec', 'containers').named('runner');
    return Array.isArray(runner && this.sourceOf(runner.path)?.value);
  }

  /** What the user wrote that gave it this field. */
  locate(path: readonly Key[]): Written | undefined {
    const [source, { versionAt, nameAt }] = [this.sourceOf(path), this.rendered.release];
    if (source) return this.rendered.locate(source.path);
    if (path.at(-1) === VERSION_LABEL) return versionAt;
    return path.join('.') === 'metadata.name' ? nameAt : undefined;
  }
}
