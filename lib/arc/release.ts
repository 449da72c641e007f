import type { Layer, Written } from './values';

export const SCALE_SET_CHART = 'gha-runner-scale-set';
export const CONTROLLER_CHART = 'gha-runner-scale-set-controller';

export type ArcChart = typeof SCALE_SET_CHART | typeof CONTROLLER_CHART;

/** One of ARC's charts with its values, however they are kept. What the input does not say is absent. */
export interface Release {
  readonly chart: ArcChart;
  readonly name?: string;
  readonly namespace?: string;
  readonly version?: string;
  readonly layers: readonly Layer[];
  /** Where it is declared, or else where its values begin. */
  readonly at: Written;
  readonly nameAt?: Written;
  readonly versionAt?: Written;
  /** Sources of values that could not be read, each as a noun, such as `the Secret runner-values`. */
  readonly unseen: readonly string[];
  /** Whether it is only a values file, to which a command line may add anything. */
  readonly bare?: boolean;
  /** Whether it is rendered without a cluster, as by `helm template`. */
  readonly offline?: boolean;
  /** Keys that the chart does not read, and that an umbrella chart does. */
  readonly umbrellaKeys?: readonly string[];
}

/** The chart that a name, a path or an OCI address ends in. */
export function arcChartIn(reference = ''): ArcChart | undefined {
  const name = /([\w-]+?)(?:-\d[\w.]*\.tgz)?\/?$/.exec(reference.slice(-200))?.[1];
  return name === SCALE_SET_CHART || name === CONTROLLER_CHART ? name : undefined;
}

/** The version of a chart or a Git tag of ARC's. A range counts only if it stays within one minor version. */
export function chartVersion(reference = ''): string | undefined {
  const [, minor, patch = '0'] =
    /^(?:gha-runner-scale-set-|[~^=v])?(0\.\d+)\.(?:(\d+)|[x*])(?:@.*)?$/.exec(reference) ?? [];
  return minor && `${minor}.${patch}`;
}

const BY_NUMBERS = new Intl.Collator('en', { numeric: true });

/** Whether a chart of this version is older than that one. An unknown version counts as the newest. */
export function isOlder(version: string | undefined, than: string): boolean {
  return version !== undefined && BY_NUMBERS.compare(version, than) < 0;
}
