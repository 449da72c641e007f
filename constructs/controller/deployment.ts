import type { ApiObject } from 'cdk8s';
import type { ISecret } from 'cdk8s-plus-27';
import type { Construct } from 'constructs';
import type { PodSpec, Probe, ResourceRequirements, Toleration } from 'kubernetes-types/core/v1';
import { notPrunedBeforePools } from '../core/deletion-order';
import { Manifest } from '../core/manifest';
import { propError } from '../core/props';
import { canonicalResources } from '../core/values';
import { Wave } from '../core/wave';
import type { ControllerArgs } from './args';
import type { Program } from './program';
import type { IWarmfleetController } from './reference';

export const PORT_NAME = 'http';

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

  /**
   * Whether the cluster is OpenShift, whose `restricted-v2` SCC gives the pods a uid and refuses one that they name.
   *
   * @default false: they run as 65532
   */
  readonly openShift?: boolean;
}

export function podLabelsOf({ name }: IWarmfleetController): Record<string, string> {
  return { 'app.kubernetes.io/name': 'warmfleet', 'app.kubernetes.io/component': name };
}

/** The controller's Deployment, whose pods pass the "restricted" Pod Security level, and its disruption budget. */
export function deploy(
  controller: Construct & IWarmfleetController,
  program: Program,
  { flags, port }: ControllerArgs,
  options: ControllerDeploymentOptions,
): ApiObject {
  const { name, namespace } = controller;
  const { replicas = 2, resources = RESOURCES, tolerations = [], imagePullSecrets = [] } = options;
  if (!Number.isInteger(replicas) || replicas < 0) {
    throw propError(controller, `replicas is ${replicas}, which the API server would refuse. Use a whole number.`);
  }
  const labels = podLabelsOf(controller);
  const probe = (path: string, failureThreshold: number): Probe => ({
    httpGet: { path, port, scheme: 'HTTP' },
    periodSeconds: 5,
    timeoutSeconds: 4,
    failureThreshold,
  });

  const pod: PodSpec = {
    serviceAccountName: name,
    automountServiceAccountToken: true,
    securityContext: {
      runAsNonRoot: true,
      ...(!options.openShift && { runAsUser: USER, runAsGroup: USER }),
      fsGroupChangePolicy: 'Always',
      seccompProfile: { type: 'RuntimeDefault' },
    },
    containers: [
      {
        name: 'controller',
        image: program.image,
        imagePullPolicy: 'IfNotPresent',
        args: [...program.args, ...flags],
        // V8's young generation would otherwise grow to a third of the process.
        env: [{ name: 'NODE_OPTIONS', value: '--max-semi-space-size=2' }],
        ports: [{ name: PORT_NAME, containerPort: port }],
        livenessProbe: probe('/healthz', 12),
        readinessProbe: probe('/readyz', 3),
        resources: canonicalResources(controller, resources),
        securityContext: {
          allowPrivilegeEscalation: false,
          privileged: false,
          readOnlyRootFilesystem: true,
          runAsNonRoot: true,
          capabilities: { drop: ['ALL'] },
        },
        volumeMounts: program.volumeMounts,
      },
    ],
    volumes: program.volumes,
    imagePullSecrets: imagePullSecrets.length > 0 ? imagePullSecrets.map((each) => ({ name: each.name })) : undefined,
    nodeSelector: { 'kubernetes.io/os': 'linux', ...options.nodeSelector },
    tolerations: tolerations.length > 0 ? [...tolerations] : undefined,
    topologySpreadConstraints: [
      {
        topologyKey: 'kubernetes.io/hostname',
        maxSkew: 1,
        whenUnsatisfiable: 'ScheduleAnyway',
        labelSelector: { matchLabels: labels },
      },
    ],
    priorityClassName: options.priorityClassName || undefined,
    dnsPolicy: 'ClusterFirst',
    restartPolicy: 'Always',
    setHostnameAsFQDN: false,
    terminationGracePeriodSeconds: 30,
  };
  const apiObject = new Manifest(
    controller,
    'deployment',
    {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name, namespace, labels, annotations: notPrunedBeforePools(controller) },
      spec: {
        replicas,
        selector: { matchLabels: labels },
        strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: '25%', maxUnavailable: '25%' } },
        progressDeadlineSeconds: 600,
        template: { metadata: { labels }, spec: pod },
      },
    },
    { wave: Wave.CONTROLLER },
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
