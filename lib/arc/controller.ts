// ARC's scale-set controller, however the input installs it.
import type { Field } from '../manifest/field';
import type { ManifestObject } from '../manifest/object';
import { hasPlaceholder } from '../manifest/placeholders';
import { CONTROLLER_CHART, type Release } from './release';
import { isArcVersion } from './version';

/** What the input does not show is absent. */
export interface Controller {
  /** What installs it. A controller that is only named, as by an ArcController, has none. */
  readonly title?: string;
  readonly origin?: string;
  readonly version?: string;
  /** The one namespace that it watches, if it does not watch all. */
  readonly watches?: string;
  readonly account: { readonly name?: string; readonly namespace?: string };
  /** The labels that it does not copy from a scale set, by their prefixes. */
  readonly excludedLabels?: readonly string[];
  /** Whether values that are not shown may change any of this. */
  readonly isVague?: boolean;
}

const DEPLOYMENT = { apiVersion: 'apps/v1', kind: 'Deployment' };

export const known = (text: string | undefined) => (hasPlaceholder(text) ? undefined : text);

/** ARC compares a scale set's version with the one that is built into its image, so a tag beats the chart's version. */
function versionOf(tag: string | undefined): string | undefined {
  const [version = ''] = tag?.split('@') ?? [];
  return isArcVersion(version) ? version : undefined;
}

/** The name that the controller's chart gives its ServiceAccount. */
export function accountNameOf(release: string, chartName = 'gha-rs-controller'): string {
  return (release.includes(chartName) ? release : `${release}-${chartName}`).slice(0, 63).replace(/-$/, '');
}

export function controllerOfRelease(release: Release, values: Field): Controller {
  const { chart, name, namespace, origin, unseen, at } = release;
  const isStable = chart === CONTROLLER_CHART;
  const flags = isStable ? values.get('flags') : values.get('controller', 'manager', 'config');
  const [tag, watches] = [values.get('image', 'tag'), flags.get('watchSingleNamespace').text];
  const ownAccount = values.get('serviceAccount', 'name').text ?? values.get('fullnameOverride').text;
  const account = ownAccount ?? (name && accountNameOf(name, values.get('nameOverride').text));
  return {
    title: name === undefined ? at.file : `the release ${name}`,
    origin,
    // The experimental chart runs the tag `latest`, whatever its own version.
    version: isStable ? (tag.value ? versionOf(tag.text) : release.version) : undefined,
    watches: known(watches),
    account: isStable
      ? { name: known(account), namespace: known(values.get('namespaceOverride').text ?? namespace) }
      : {},
    excludedLabels: flags.get('excludeLabelPropagationPrefixes').texts,
    isVague: unseen.length > 0 || hasPlaceholder(watches),
  };
}

export function controllersOfObject(object: ManifestObject): Controller[] {
  const pod = object.spec.get('template', 'spec');
  return (object.is(DEPLOYMENT) ? pod.get('containers').items : []).flatMap((container) => {
    const tag = container.get('image').text?.split(`/${CONTROLLER_CHART}:`)[1];
    if (tag === undefined) return [];
    const flag = (name: string) => container.get('args').texts.flatMap((arg) => arg.split(`--${name}=`).slice(1));
    const [watches] = flag('watch-single-namespace');
    return {
      title: object.title,
      origin: object.origin,
      version: versionOf(tag),
      watches: known(watches),
      account: { name: known(pod.get('serviceAccountName').text), namespace: known(object.namespace) },
      excludedLabels: flag('exclude-label-propagation-prefix'),
      isVague: hasPlaceholder(watches),
    };
  });
}
