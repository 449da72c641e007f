import type { ApiObject } from 'cdk8s';
import type { Construct } from 'constructs';
import { accountNameOf } from '../../../lib/arc/controller';
import { isDnsLabel, isDnsSubdomain, isLabelValue } from '../../../lib/syntax';
import { checkProps, type KnownProps, optional, PLAIN_TEXT, propError, required, TEXT } from '../../core/props';
import { looksLikeToken } from '../../core/tokens';
import { arcApplication, type ArcApplicationProps } from '../../gitops/arc-application';

export interface ArcControllerProps {
  /**
   * The version of the `gha-runner-scale-set-controller` chart, such as `0.14.2`. It has no default, because the
   * controller deletes every scale set that is stamped with another minor version than its own.
   */
  readonly version: string;

  /**
   * The controller's namespace.
   *
   * @default "arc-systems"
   */
  readonly namespace?: string;

  /**
   * The name of its Helm release.
   *
   * @default "arc"
   */
  readonly releaseName?: string;

  /**
   * The name of its service account.
   *
   * @default the chart's, which is `<releaseName>-gha-rs-controller`
   */
  readonly serviceAccountName?: string;
}

const PROPS: KnownProps<ArcControllerProps> = {
  version: required(PLAIN_TEXT),
  namespace: optional(TEXT),
  releaseName: optional(PLAIN_TEXT),
  serviceAccountName: optional(TEXT),
};

/** ARC's scale-set controller. Pass the same value to every RunnerScaleSet in the cluster. */
export class ArcController {
  /** The version that is stamped on each scale set. */
  readonly version: string;
  /** The controller's namespace, where the listeners also run. */
  readonly namespace: string;
  /** The name of its Helm release. */
  readonly releaseName: string;
  /** The account that each scale set grants its manager Role to. */
  readonly serviceAccountName: string;

  constructor(props: ArcControllerProps) {
    checkProps('ArcController', props, PROPS);
    const { version, namespace = 'arc-systems', releaseName = 'arc', serviceAccountName } = props;
    this.version = version;
    this.namespace = namespace;
    this.releaseName = releaseName;
    this.serviceAccountName = serviceAccountName ?? accountNameOf(releaseName);

    if (!looksLikeToken(version) && !(/^\d+\.\d+\.\d+(?:-|$)/.test(version) && isLabelValue(version))) {
      throw propError(
        'ArcController',
        `version is ${JSON.stringify(version)}, which no controller would take for its own, so it ` +
          'would delete every scale set. Give the chart\'s version with no "v", as in "0.14.2".',
      );
    }
    requireName('namespace', namespace, isDnsLabel);
    requireName('releaseName', releaseName, isDnsSubdomain);
    requireName('serviceAccountName', this.serviceAccountName, isDnsSubdomain);
  }

  /** Adds the Argo CD Application that installs this controller from its Helm chart, at this version. */
  argoCdApplication(scope: Construct, id: string, props?: ArcApplicationProps): ApiObject {
    return arcApplication(scope, id, this, props);
  }
}

function requireName(prop: string, name: string, isValid: (name: string) => boolean): void {
  if (isValid(name) || looksLikeToken(name)) return;
  throw propError(
    'ArcController',
    `${prop} is ${JSON.stringify(name)}, which is not valid in Kubernetes, so the controller ` +
      'would get no rights to any scale set. Use lowercase letters, digits and inner dashes.',
  );
}
