import type { Written } from '../manifest/notice';
import type { ManifestObject } from '../manifest/object';
import type { Layer } from './values';

export const SCALE_SET_CHART = 'gha-runner-scale-set';
export const CONTROLLER_CHART = 'gha-runner-scale-set-controller';

const CHARTS = [
  SCALE_SET_CHART,
  CONTROLLER_CHART,
  `${SCALE_SET_CHART}-experimental`,
  `${CONTROLLER_CHART}-experimental`,
] as const;

export type ArcChart = (typeof CHARTS)[number];

/** One of ARC's charts with its values, however they are kept. What the input does not say is absent. */
export interface Release {
  readonly chart: ArcChart;
  readonly name?: string;
  readonly namespace?: string;
  readonly version?: string;
  readonly layers: readonly Layer[];
  /** Where it is declared, or else where its values begin. */
  readonly at: Written;
  /** The HelmRelease or Application that installs it, and nothing else. */
  readonly declaredBy?: ManifestObject;
  readonly nameAt?: Written;
  readonly versionAt?: Written;
  /** Releases of different origins may be meant for different clusters. */
  readonly origin: string;
  /** Sources of values that could not be read, each as a noun, such as `the Secret runner-values`. */
  readonly unseen: readonly string[];
  /** For values that no object declares, to which a command line may add anything: the words of their file's path. */
  readonly bare?: string;
  /** Whether it is known that no other values file goes with these. */
  readonly whole?: boolean;
  /** Whether it is rendered without a cluster, as by `helm template`. */
  readonly offline?: boolean;
  readonly umbrella?: {
    /** The key that its values stand under. */
    readonly key: string;
    /** Keys there that the chart does not read, and that the umbrella does. */
    readonly ownKeys: readonly string[];
    /** Values for the chart that stand elsewhere, where Helm does not pass them on. */
    readonly strays: readonly Written[];
  };
}

/** The chart that a name, a path or an OCI address ends in. */
export function arcChartIn(reference = ''): ArcChart | undefined {
  const name = /([\w-]+?)(?:-\d[\w.]*\.tgz)?\/?$/.exec(reference.slice(-200))?.[1];
  return CHARTS.find((chart) => chart === name);
}
