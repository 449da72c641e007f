import type { ApiObject } from 'cdk8s';
import { Construct } from 'constructs';
import { TRACKING_LABELS } from '../../lib/api/labels';
import { Field } from '../../lib/manifest/field';
import { checkProps, type KnownProps, MAP, optional, PLAIN_TEXT, propError } from '../core/props';
import { Wave } from '../core/wave';
import { application, APPLICATION_PROPS, type ApplicationProps } from './application';

export interface ArcApplicationProps extends ApplicationProps {
  /**
   * The registry path that holds the chart `gha-runner-scale-set-controller`, for a mirror.
   *
   * @default "ghcr.io/actions/actions-runner-controller-charts"
   */
  readonly registry?: string;

  /**
   * More of the chart's values, merged with warmfleet's.
   *
   * @default the chart's defaults
   */
  readonly values?: ArcChartValues;
}

const PROPS: KnownProps<ArcApplicationProps> = {
  ...APPLICATION_PROPS,
  registry: optional(PLAIN_TEXT),
  values: optional(MAP),
};

/** The values of ARC's chart. Those that warmfleet also sets are spelled out. */
export interface ArcChartValues {
  /**
   * The controller's flags. Prefixes are added to the two that keep Argo CD from pruning listeners.
   *
   * @default the chart's defaults
   */
  readonly flags?: { readonly excludeLabelPropagationPrefixes?: readonly string[]; readonly [flag: string]: unknown };

  /**
   * The controller's account, whose name comes from the ArcController.
   *
   * @default the chart creates it
   */
  readonly serviceAccount?: { readonly [value: string]: unknown };

  readonly [value: string]: unknown;
}

/** What scale sets are told about their controller, and so what the install must match. */
interface Install {
  readonly version: string;
  readonly namespace: string;
  readonly releaseName: string;
  readonly serviceAccountName: string;
}

/** The Argo CD Application that installs ARC's scale set controller from its Helm chart. */
export function arcApplication(
  scope: Construct,
  id: string,
  install: Install,
  props: ArcApplicationProps = {},
): ApiObject {
  const owner = new Construct(scope, id);
  checkProps(owner, props, PROPS, 'argoCdApplication()');
  const { registry = 'ghcr.io/actions/actions-runner-controller-charts', values = {} } = props;
  // With a scheme, Argo CD would look for an artifact at this path and ignore `chart`.
  const repoURL = registry.replace(/^oci:\/\//, '');
  if (!/^\S+$/.test(repoURL) || repoURL.includes('://')) {
    throw propError(
      owner,
      `registry is ${JSON.stringify(registry)}, which is not the path of an OCI registry, so Argo CD would find no ` +
        'chart. Give a host and a path, such as "registry.example/charts".',
    );
  }
  refuseAnotherInstall(owner, install, new Field(values));

  const prefixes = new Set([...TRACKING_LABELS, ...(values.flags?.excludeLabelPropagationPrefixes ?? [])]);
  const valuesObject = {
    ...values,
    serviceAccount: { ...values.serviceAccount, name: install.serviceAccountName },
    flags: { ...values.flags, excludeLabelPropagationPrefixes: [...prefixes] },
  };
  return application(owner, props, {
    source: {
      repoURL,
      chart: 'gha-runner-scale-set-controller',
      targetRevision: install.version,
      helm: { releaseName: install.releaseName, valuesObject },
    },
    destinationNamespace: install.namespace,
    applicationOptions: ['CreateNamespace=true'],
    cascade: true,
    // ARC outlives the scale sets, whose finalizers only it removes.
    wave: Wave.CONTROLLER,
  });
}

/** Refuses values that would install another controller than the one that the scale sets are written for. */
function refuseAnotherInstall(owner: Construct, install: Install, values: Field): void {
  for (const [value, prop] of [
    [values.get('serviceAccount', 'name'), 'serviceAccountName'],
    [values.get('namespaceOverride'), 'namespace'],
  ] as const) {
    if (value.text === undefined || value.text === install[prop]) continue;
    throw propError(
      owner,
      `values.${value.place} is ${value.shown}, but scale sets grant their rights to "${install[prop]}", so ARC ` +
        `could start no runner. Leave it out, and set ${prop} on the ArcController.`,
    );
  }
  const tag = values.get('image', 'tag');
  const minor = /^\d+\.\d+\./.exec(tag.text ?? '')?.[0];
  if (minor !== undefined && !install.version.startsWith(minor)) {
    throw propError(
      owner,
      `values.image.tag is ${tag.shown}, but scale sets are stamped with ${install.version}, so that controller ` +
        'would delete every scale set. Leave it out, and set version on the ArcController.',
    );
  }
}
