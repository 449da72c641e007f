import { ApiObject, App, Chart, Duration, JsonPatch } from 'cdk8s';
import {
  Deployment,
  EnvValue,
  ImagePullPolicy,
  type ISecret,
  type IServiceAccount,
  LabelSelector,
  Probe,
} from 'cdk8s-plus-27';
import type { Construct } from 'constructs';
import type { ResourceRequirements, Toleration } from 'kubernetes-types/core/v1';
import { Manifest } from '../core/manifest';
import { propError } from '../core/props';
import { canonicalResources } from '../core/values';
import { Wave } from '../core/wave';
import type { Program } from './program';
import type { IWarmfleetController } from './reference';

export const PORT = { name: 'http', number: 8080 };

/** Distroless images call this user "nonroot". The controller owns no file, so any image will do. */
const USER = 65532;

const RESOURCES = { requests: { cpu: '25m', memory: '96Mi' }, limits: { memory: '256Mi' } };

export interface ControllerDeploymentOptions {
  /**
   * How many replicas run. For each pool one of them leads, and the others stand by.
   *
   * @default 2
   */
  readonly replicas?: number;

  /**
   * More flags for the controller, such as `--workers=16`.
   *
   * @default none
   */
  readonly args?: readonly string[];

  /**
   * The container's requests and limits.
   *
   * @default requests of 25m CPU and 96Mi, and a limit of 256Mi, which holds 10,000 disks with their claims and pods
   */
  readonly resources?: ResourceRequirements;

  /**
   * Secrets for pulling the image.
   *
   * @default none
   */
  readonly imagePullSecrets?: readonly ISecret[];

  /**
   * Labels of the nodes that it may run on.
   *
   * @default any Linux node
   */
  readonly nodeSelector?: Readonly<Record<string, string>>;

  /**
   * Taints that it tolerates.
   *
   * @default none
   */
  readonly tolerations?: readonly Toleration[];

  /**
   * The pods' PriorityClass.
   *
   * @default the cluster's default
   */
  readonly priorityClassName?: string;
}

export function podLabelsOf({ name }: IWarmfleetController): Record<string, string> {
  return { 'app.kubernetes.io/name': 'warmfleet', 'app.kubernetes.io/component': name };
}

/** The controller's Deployment, whose pods pass the "restricted" Pod Security level, and its disruption budget. */
export function deploy(
  controller: Construct & IWarmfleetController,
  serviceAccount: IServiceAccount,
  program: Program,
  options: ControllerDeploymentOptions,
): ApiObject {
  const { name, namespace, concurrency } = controller;
  const { replicas = 2, args = [], resources = RESOURCES, tolerations = [], imagePullSecrets = [] } = options;
  if (!Number.isInteger(replicas) || replicas < 0) {
    throw propError(controller, `replicas is ${replicas}, which the API server would refuse. Use a whole number.`);
  }
  const labels = podLabelsOf(controller);
  const flags = [`--namespace=${namespace}`, `--listen=:${PORT.number}`, ...(concurrency ? [] : ['--no-concurrency'])];
  const probe = (path: string, failureThreshold: number) =>
    Probe.fromHttpGet(path, {
      port: PORT.number,
      periodSeconds: Duration.seconds(5),
      timeoutSeconds: Duration.seconds(4),
      failureThreshold,
    });

  // Drafted aside and emitted as a plain object, because cdk8s-plus drops from its own whatever Kubernetes 1.27 did
  // not know, users' patches included.
  const draft = new Deployment(new Chart(new App(), 'draft'), 'deployment', {
    metadata: { name, namespace, labels },
    replicas,
    // The default selector is a hash of the construct's path.
    select: false,
    podMetadata: { labels },
    serviceAccount,
    automountServiceAccountToken: true,
    securityContext: { user: USER, group: USER },
    containers: [
      {
        ...program,
        name: 'controller',
        args: [...program.args, ...flags, ...args],
        imagePullPolicy: ImagePullPolicy.IF_NOT_PRESENT,
        // V8's young generation would otherwise grow to a third of the process.
        envVariables: { NODE_OPTIONS: EnvValue.fromValue('--max-semi-space-size=2') },
        ports: [PORT],
        liveness: probe('/healthz', 12),
        readiness: probe('/readyz', 3),
      },
    ],
  });
  draft.select(LabelSelector.of({ labels }));
  const drafted: unknown = ApiObject.of(draft).toJson();
  const body = Object.assign({ apiVersion: 'apps/v1', kind: 'Deployment' }, drafted);
  const apiObject = new Manifest(controller, 'deployment', body, { wave: Wave.CONTROLLER });

  const pod = '/spec/template/spec';
  const beyondPlus = {
    '/containers/0/resources': canonicalResources(controller, resources),
    '/containers/0/securityContext/capabilities': { drop: ['ALL'] },
    '/securityContext/seccompProfile': { type: 'RuntimeDefault' },
    '/nodeSelector': { 'kubernetes.io/os': 'linux', ...options.nodeSelector },
    '/topologySpreadConstraints': [
      {
        topologyKey: 'kubernetes.io/hostname',
        maxSkew: 1,
        whenUnsatisfiable: 'ScheduleAnyway',
        labelSelector: { matchLabels: labels },
      },
    ],
    ...(imagePullSecrets.length > 0 && {
      '/imagePullSecrets': imagePullSecrets.map((secret) => ({ name: secret.name })),
    }),
    ...(tolerations.length > 0 && { '/tolerations': tolerations }),
    ...(options.priorityClassName && { '/priorityClassName': options.priorityClassName }),
  };
  apiObject.addJsonPatch(
    ...Object.entries(beyondPlus).map(([path, value]) => JsonPatch.add(pod + path, value)),
    JsonPatch.replace('/spec/template/metadata/labels', labels),
    // The server drops these zero values, and a diff would show that.
    ...['/spec/minReadySeconds', `${pod}/hostNetwork`].map((path) => JsonPatch.remove(path)),
  );

  new Manifest(
    controller,
    'disruption-budget',
    {
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata: { name, namespace },
      spec: { maxUnavailable: 1, selector: { matchLabels: labels }, unhealthyPodEvictionPolicy: 'AlwaysAllow' },
    },
    { wave: Wave.CONTROLLER },
  );
  return apiObject;
}
