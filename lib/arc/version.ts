// The versions of ARC's scale-set controller and of its charts.
import { coerce, inc, intersects, lt, maxSatisfying, minVersion, validRange } from 'semver';

/** The last release of each minor version that had more than one. Any other has only its first. */
const LAST_PATCHES = '0.6.1 0.8.3 0.9.3 0.10.1 0.12.1 0.13.1 0.14.2'.split(' ');

/** The major and minor version, read as the controller reads them. */
function minorOf(version = ''): string | undefined {
  const match = /^(0|[1-9]\d*)(?:\.(0|[1-9]\d*)(?:\.(?:0(?!\d)|[1-9]).*)?)?$/.exec(version);
  return match ? `${match[1]}.${match[2] ?? 0}` : undefined;
}

const isUnreleased = (version: string) => version === 'dev' || version.startsWith('canary-');

/** Whether a scale-set controller can have this version. */
export const isArcVersion = (version: string) => isUnreleased(version) || minorOf(version) !== undefined;

/** Whether a version is older than a release. One that is unknown or unreleased counts as the newest. */
export function isOlder(version: string | undefined, release: string): boolean {
  const parsed = minorOf(version) && coerce(version);
  return parsed ? lt(parsed, release) : false;
}

/** Whether a controller leaves a scale set with this version label alone. Before 0.12 the patch number had to match too. */
export function keeps(controller: string, label = ''): boolean {
  if (isUnreleased(controller) || label === controller) return true;
  if (isOlder(controller, '0.12.0') && controller.split('.').length > 2) return false;
  return minorOf(controller) !== undefined && minorOf(controller) === minorOf(label);
}

/** What a chart's version, range or Git tag installs: its newest release. That is unknown if it spans minor versions. */
export function chartVersion(reference = ''): string | undefined {
  const range = reference.replaceAll(/^gha-runner-scale-set-|@.*$/g, '');
  if (/^\d+\.\d+\.\d+$/.test(range)) return range;
  const [oldest, known] = validRange(range) ? [minVersion(range)?.version, maxSatisfying(LAST_PATCHES, range)] : [];
  const newest = known ?? oldest;
  return newest && !intersects(range, `>=${inc(newest.replace(/-.*/, ''), 'minor')}`) ? newest : undefined;
}
