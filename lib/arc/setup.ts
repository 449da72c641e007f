// The one model under `check`, `import`, `diff` and synthesis.
import { Field } from '../manifest/field';
import { groupBy, Manifests } from '../manifest/manifests';
import type { ManifestObject } from '../manifest/object';
import { type Controller, controllerOfRelease, controllersOfObject, known } from './controller';
import { CONTROLLER_CHART, type Release } from './release';
import { RenderedRelease } from './rendered';
import { mergeValues } from './values';

export interface SetupParts {
  readonly objects: readonly ManifestObject[];
  readonly releases?: readonly Release[];
  /** The controllers that an app names. They count only where the input installs none. */
  readonly named?: readonly Controller[];
  /** The version of every controller, whatever the input says. */
  readonly arcVersion?: string;
  /** The text of kustomize's files and patches, which are not applied. */
  readonly patches?: readonly string[];
}

type Place = Pick<ManifestObject, 'namespace' | 'origin'>;

/** Objects as they are written, those that releases of ARC's charts make, and the controllers that will see them. */
export class Setup extends Manifests {
  readonly releases: readonly RenderedRelease[];
  readonly installed: readonly Controller[];
  /** The controllers that may see a scale set. Those of its own origin hide any others. */
  readonly controllersOf: (scaleSet: Place) => readonly Controller[];

  constructor(readonly parts: SetupParts) {
    const { objects, arcVersion, named = arcVersion ? [{ version: arcVersion, account: {} }] : [] } = parts;
    const merged = (parts.releases ?? []).map((release) => ({
      release,
      values: new Field(mergeValues(release.layers.map(({ value }) => value))),
    }));
    const installed = [
      ...merged.flatMap(({ release, values }) =>
        release.chart.startsWith(CONTROLLER_CHART) ? controllerOfRelease(release, values) : [],
      ),
      ...objects.flatMap(controllersOfObject),
    ].map((controller) => ({ ...controller, version: arcVersion ?? controller.version }));
    const byOrigin = groupBy(installed, ({ origin }) => origin);
    const controllersOf = ({ namespace, origin }: Place) => {
      const sees = ({ watches }: Controller) => watches === undefined || watches === (known(namespace) ?? watches);
      const local = byOrigin.get(origin)?.filter(sees) ?? [];
      const watching = local.length > 0 ? local : installed.filter(sees);
      return watching.length > 0 ? watching : named;
    };

    const taken = new Map<string, number>();
    const releases = merged.map(({ release, values }) => {
      const namespace = values.get('namespaceOverride').text ?? release.namespace;
      const controller = agreedBy(controllersOf({ namespace, origin: release.origin }));
      return new RenderedRelease(release, values, release.name ?? standInName(release, taken), controller);
    });
    super([...objects, ...releases.flatMap((release) => release.objects)]);
    [this.releases, this.installed, this.controllersOf] = [releases, installed, controllersOf];
  }
}

/** What all of some controllers have in common. */
function agreedBy([first, ...rest]: readonly Controller[]): Controller {
  const agreed = (read: (controller: Controller) => string | undefined) =>
    first && rest.every((other) => read(other) === read(first)) ? read(first) : undefined;
  const account = { name: agreed((one) => one.account.name), namespace: agreed((one) => one.account.namespace) };
  return { version: agreed(({ version }) => version), account };
}

/** A release's name may be unknown. One that ends as a file's does is nobody's real name, so nothing clashes with it. */
function standInName({ bare = '' }: Release, taken: Map<string, number>): string {
  const words = bare.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  const stem =
    words
      .join('-')
      .slice(-24)
      .replace(/^[^a-z]+/, '') || 'values';
  taken.set(stem, (taken.get(stem) ?? 0) + 1);
  return `${stem}${taken.get(stem) === 1 ? '' : `.${taken.get(stem)}`}.yaml`;
}
