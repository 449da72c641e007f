import type { PodTemplateSpec } from 'kubernetes-types/core/v1';
import { checkProps, ENVIRONMENT, type KnownProps, LIST, MAP, optional, TEXT, TEXT_MAP } from '../../core/props';
import { canonicalResources } from '../../core/values';
import type { RunnerBase } from '../base';
import { envList } from '../pod/parts';
import type { RunnerProps } from '../props';

/** One of the listener's Prometheus metrics. */
export interface ListenerMetric {
  /** The labels that it is exported with, such as `repository` and `job_result`. */
  readonly labels: readonly string[];
}

export interface ListenerHistogram extends ListenerMetric {
  /**
   * The upper bounds of its buckets, in rising order.
   *
   * @default ARC's
   */
  readonly buckets?: readonly number[];
}

/** The metrics that a listener exports, by ARC's names for them. */
export interface ListenerMetrics {
  /**
   * Such as `gha_started_jobs_total`.
   *
   * @default none
   */
  readonly counters?: Readonly<Record<string, ListenerMetric>>;

  /**
   * Such as `gha_busy_runners`.
   *
   * @default none
   */
  readonly gauges?: Readonly<Record<string, ListenerMetric>>;

  /**
   * Such as `gha_job_startup_duration_seconds`.
   *
   * @default none
   */
  readonly histograms?: Readonly<Record<string, ListenerHistogram>>;
}

/**
 * The pod that takes a scale set's jobs from GitHub. It runs in the controller's namespace. It also takes the runner's
 * props `affinity`, `containerSecurityContext`, `env`, `imagePullPolicy`, `nodeSelector`, `podAnnotations`,
 * `podLabels`, `priorityClassName`, `resources`, `securityContext`, `sidecars`, `tolerations` and `volumes`.
 */
export interface ListenerOptions extends Pick<RunnerProps, keyof typeof POD_PROPS> {
  /**
   * What it exports, once the controller's chart has `metrics` set.
   *
   * @default ARC's own choice
   */
  readonly metrics?: ListenerMetrics;
}

const POD_PROPS = {
  affinity: optional(MAP),
  containerSecurityContext: optional(MAP),
  env: optional(ENVIRONMENT),
  imagePullPolicy: optional(TEXT),
  nodeSelector: optional(TEXT_MAP),
  podAnnotations: optional(TEXT_MAP),
  podLabels: optional(TEXT_MAP),
  priorityClassName: optional(TEXT),
  resources: optional(MAP),
  securityContext: optional(MAP),
  sidecars: optional(LIST),
  tolerations: optional(LIST),
  volumes: optional(LIST),
};

const PROPS: KnownProps<ListenerOptions> = { ...POD_PROPS, metrics: optional(MAP) };

/** The fields of a scale set's spec that describe its listener. */
export function listenerFields(fleet: RunnerBase, listener: ListenerOptions = {}) {
  checkProps(fleet, listener, PROPS, 'listener');
  const { metrics, ...pod } = listener;
  const hasPod = Object.values(pod).some((value) => value !== undefined);
  return { listenerTemplate: hasPod ? listenerTemplate(fleet, pod) : undefined, listenerMetrics: metrics };
}

function listenerTemplate(fleet: RunnerBase, options: Omit<ListenerOptions, 'metrics'>): PodTemplateSpec {
  const { podLabels, podAnnotations, env, imagePullPolicy, resources, containerSecurityContext, ...rest } = options;
  const { sidecars = [], tolerations, volumes, ...spec } = rest;
  // ARC merges the container of this name into its own, and refuses a template without containers.
  const container = {
    name: 'listener',
    env: envList(env),
    imagePullPolicy,
    resources: resources && canonicalResources(fleet, resources, fleet),
    securityContext: containerSecurityContext,
  };
  return {
    metadata: { labels: podLabels, annotations: podAnnotations },
    spec: {
      ...spec,
      containers: [container, ...sidecars],
      tolerations: tolerations?.slice(),
      volumes: volumes?.slice(),
    },
  };
}
