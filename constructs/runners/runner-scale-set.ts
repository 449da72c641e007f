import type { ApiObject } from 'cdk8s';
import type { Construct } from 'constructs';
import { SCALE_SET, VERSION_LABEL } from '../../lib/arc/names';
import { hasMember, type KnownProps, MAP, optional, PLAIN_TEXT, required } from '../core/props';
import { declareArcController } from '../core/validation';
import { Wave } from '../core/wave';
import type { ArcController } from './options/arc-controller';
import { addArcObject } from './arc-object';
import type { ContainerMode } from './options/container-mode';
import { RunnerBase, localName, requireMode } from './base';
import type { GitHub, HttpProxy } from './options/github';
import { certificateRef, originOf, scopeName } from './pod/github-access';
import { containerModeOf, distinctLabels } from './pod/platform';
import { runnerPod } from './pod/template';
import { RUNNER_PROPS, type RunnerProps } from './props';
import { listenerFields, type ListenerOptions } from './scale-set/listener';
import { scaleSetLayout } from './scale-set/pod';
import { addScaleSetRbac } from './scale-set/rbac';
import { Scaling } from './options/scaling';

export interface RunnerScaleSetProps extends RunnerProps {
  /** The controller that runs it. */
  readonly arc: ArcController;

  /**
   * How many runners there are.
   *
   * @default Scaling.fixed(1)
   */
  readonly scaling?: Scaling<'fixed' | 'onAssignedJobs'>;

  /**
   * How jobs run containers.
   *
   * @default ContainerMode.dockerSidecar(), or ContainerMode.none() on Windows
   */
  readonly containerMode?: ContainerMode<'none' | 'dockerSidecar' | 'kubernetes' | 'kubernetesNoVolume'>;

  /**
   * Its name on GitHub and in `runs-on`, for one that Kubernetes does not allow, such as `build_large`.
   *
   * @default the object's name
   */
  readonly scaleSetName?: string;

  /**
   * The listener's pod and metrics.
   *
   * @default ARC's own
   */
  readonly listener?: ListenerOptions;
}

const PROPS: KnownProps<RunnerScaleSetProps> = {
  ...RUNNER_PROPS,
  arc: required(hasMember('new ArcController({ version })', 'serviceAccountName')),
  scaleSetName: optional(PLAIN_TEXT),
  listener: optional(MAP),
};

/** Runners of ARC's scale-set controller: an AutoscalingRunnerSet with its roles and account, and no Helm. */
export class RunnerScaleSet extends RunnerBase {
  /** The AutoscalingRunnerSet. */
  readonly apiObject: ApiObject;

  constructor(scope: Construct, id: string, props: RunnerScaleSetProps) {
    super(scope, id, props, PROPS);

    const { arc, github, labels = [], scaleSetName = this.name, ignoreRules } = props;
    const { scaling = Scaling.fixed(1) } = props;
    const mode = containerModeOf(this, props);
    requireMode(this, 'scaling', scaling, ['fixed', 'onAssignedJobs']);
    requireMode(this, 'containerMode', mode, ['none', 'dockerSidecar', 'kubernetes', 'kubernetesNoVolume']);
    declareArcController(this, arc.version, { name: arc.serviceAccountName, namespace: arc.namespace });

    const { serviceAccountName, annotations } = addScaleSetRbac(this, arc, props, mode);
    const layout = scaleSetLayout(this, props, mode);
    const spec = {
      ...connection(this, github),
      // Left out, the name is filled in by ARC, and a GitOps tool would report that as drift.
      runnerScaleSetName: scaleSetName,
      runnerScaleSetLabels: distinctLabels([scaleSetName, ...labels]).slice(1),
      minRunners: scaling.min,
      maxRunners: scaling.max === Infinity ? undefined : scaling.max,
      ...listenerFields(this, props.listener),
      template: runnerPod(this, props, { ...layout, spec: { ...layout.spec, serviceAccountName } }),
    };
    this.apiObject = addArcObject(this, 'Resource', SCALE_SET, {
      // ARC deletes a scale set whose version label differs from its own.
      metadata: { labels: { [VERSION_LABEL]: arc.version }, annotations },
      spec,
      wave: Wave.RUNNERS,
      // Its CRD may come from ARC's own Application, in the same sync.
      syncOptions: ['SkipDryRunOnMissingResource=true'],
      ignoreRules,
    });
  }
}

function connection(fleet: RunnerBase, github: GitHub) {
  const { url = 'https://github.com', credentials, runnerGroup, caCertificate, proxy } = github.options;
  const path = `${github.scope === 'enterprise' ? 'enterprises/' : ''}${scopeName(fleet, github)}`;
  return {
    githubConfigUrl: `${originOf(fleet, 'github.url', url)}/${path}`,
    githubConfigSecret: credentials && localName(fleet, 'credentials', credentials),
    githubServerTLS: caCertificate && { certificateFrom: { configMapKeyRef: certificateRef(fleet, caCertificate) } },
    proxy: proxy && proxyConfig(fleet, proxy),
    runnerGroup,
  };
}

function proxyConfig(fleet: RunnerBase, { url, credentials, noProxy }: HttpProxy) {
  const server = {
    url: originOf(fleet, 'proxy.url', url),
    credentialSecretRef: credentials && localName(fleet, 'proxy.credentials', credentials),
  };
  return { http: server, https: server, noProxy };
}
