import { ApiObject, App, Chart, Size } from 'cdk8s';
import { ConfigMap, Secret, ServiceAccount } from 'cdk8s-plus-27';
import {
  ArcController,
  CachePool,
  ContainerMode,
  DiskType,
  GitHub,
  RunnerDeployment,
  RunnerScaleSet,
  RunnerSet,
  WarmfleetController,
} from '../../constructs';
import { plainJson } from '../../constructs/core/validation';

export const LEGACY_KINDS = [RunnerSet, RunnerDeployment];
export const KINDS = [...LEGACY_KINDS, RunnerScaleSet];
export const arc = new ArcController({ version: '0.14.2' });

/** Every container mode of a kind, with its defaults. */
export function modesOf(Kind) {
  return [
    ContainerMode.none(),
    ContainerMode.dockerSidecar(),
    ContainerMode.kubernetes({ storageClassName: 'scratch' }),
    Kind === RunnerScaleSet ? ContainerMode.kubernetesNoVolume() : ContainerMode.dockerInRunner(),
  ];
}

/** A chart, and makers of the things that props refer to. */
export function newChart(namespace = 'ci') {
  const chart = new Chart(new App(), 'ci', { namespace });
  const once = (make) => (name: string) => chart.node.tryFindChild(name) ?? make(chart, name, name);
  const secret = once(Secret.fromSecretName.bind(Secret));
  const controller = WarmfleetController.existing({ admissionPolicies: false });
  return {
    chart,
    secret,
    configMap: once(ConfigMap.fromConfigMapName.bind(ConfigMap)),
    account: once(ServiceAccount.fromServiceAccountName.bind(ServiceAccount)),
    github: (options = {}) => GitHub.organization('example-org', { credentials: secret('github-app'), ...options }),
    pool: (props = {}) =>
      new CachePool(chart, 'builds', { controller, disk: DiskType.ebs(), size: Size.gibibytes(10), ...props }),
  };
}

export const manifestsOf = (construct) =>
  construct.node
    .findAll()
    .filter((each) => each instanceof ApiObject)
    .map(plainJson);

/** One fleet called `builder`, before any rule has seen it. `props` may be a function of `newChart()`. */
export function build(Kind, props: object | ((tools: ReturnType<typeof newChart>) => object) = {}, namespace = 'ci') {
  const tools = newChart(namespace);
  const given = typeof props === 'function' ? props(tools) : props;
  const construct = new Kind(tools.chart, 'builder', {
    ...(Kind === RunnerScaleSet && { arc }),
    github: tools.github(),
    ...given,
  });
  const own = manifestsOf(construct);
  const object = own.find(({ kind }) => kind === construct.apiObject.kind);
  const pod = object.spec.template.spec;
  const container = (name: string) => [...pod.containers, ...(pod.initContainers ?? [])].find((c) => c.name === name);
  return {
    construct,
    /** The fleet's objects. */
    own,
    /** Those, and its pool's. */
    all: manifestsOf(tools.chart),
    object,
    /** Where a legacy kind has its GitHub and Docker settings. */
    config: Kind === RunnerDeployment ? pod : object.spec,
    autoscaler: own.find(({ kind }) => kind === 'HorizontalRunnerAutoscaler'),
    find: (kind: string, name: string) => own.find((each) => each.kind === kind && each.metadata.name === name),
    pod,
    runner: container('runner'),
    dockerd: container('docker') ?? container('dind'),
  };
}

export const namesOf = (list = []) => list.map(({ name }) => name);
export const envOf = ({ env = [] }) => Object.fromEntries(env.map((each) => [each.name, each.value ?? each.valueFrom]));
export const mountsOf = ({ volumeMounts = [] }) =>
  Object.fromEntries(volumeMounts.map(({ mountPath, name }) => [mountPath, name]));
