import { Duration, SizeRoundingBehavior } from 'cdk8s';
import type { Construct } from 'constructs';
import type { CachePoolSpec } from '../../lib/api/cache-pool';
import { formatDuration } from '../../lib/duration';
import { canonicalQuantity } from '../../lib/quantity';
import { isDnsLabel } from '../../lib/syntax';
import { namespaceOf } from '../core/naming';
import { propError } from '../core/props';
import { millisecondsOf } from '../core/values';
import { Placement } from './placement';
import type { CachePoolProps } from './pool-props';

/** A hundred years. Go's durations, which the API server checks, overflow before three hundred. */
const LONGEST = 100 * 365 * 24 * 3.6e6;

/** The CachePool's spec, with every default written out. An absent field there would mean no limit. */
export function specOf(pool: Construct, name: string, props: CachePoolProps): CachePoolSpec & { size: string } {
  const { placement = Placement.SCHEDULER, maxIdle, epoch = '1', whenDeleted = 'Delete' } = props;
  if (maxIdle !== undefined && !(Number.isSafeInteger(maxIdle) && maxIdle >= 0)) {
    throw propError(pool, `maxIdle is ${maxIdle}, which is no number of disks. Set it to a whole number, 0 or more.`);
  }
  return {
    storageClassName: name,
    namespaces: namespacesOf(pool, props),
    size: sizeOf(pool, props),
    placement,
    ...waitsOf(pool, props),
    maxIdle,
    idleTimeout: timeoutOf(pool, 'idleTimeout', props.idleTimeout ?? Duration.days(4)),
    maxAge: timeoutOf(pool, 'maxAge', props.maxAge ?? Duration.days(30)),
    epoch,
    whenDeleted,
  };
}

function namespacesOf(pool: Construct, props: CachePoolProps): string[] {
  const { namespace, namespaces = [namespaceOf(pool, props)] } = props;
  const refuse = (why: string) => propError(pool, `namespaces is ${JSON.stringify(namespaces)}, ${why}`);
  if (namespaces.length === 0) throw refuse('so no job could use the pool. Name a namespace, or leave it out.');
  const invalid = namespaces.find((each) => !isDnsLabel(each));
  if (invalid !== undefined) throw refuse(`but no namespace can be called "${invalid}". Name each one in full.`);
  if (namespace !== undefined && !namespaces.includes(namespace)) {
    throw refuse(`which leaves out the pool's namespace "${namespace}". Add it, or do not set namespace.`);
  }
  return [...new Set(namespaces)];
}

function sizeOf(pool: Construct, { size }: CachePoolProps): string {
  const kibibytes = Math.ceil(size.toKibibytes({ rounding: SizeRoundingBehavior.NONE }));
  const quantity = kibibytes > 0 ? canonicalQuantity(`${kibibytes}Ki`) : undefined;
  if (quantity !== undefined) return quantity;
  throw propError(pool, `size is ${kibibytes} KiB, so no disk could be made. Give one such as Size.gibibytes(100).`);
}

function waitsOf(pool: Construct, props: CachePoolProps): Pick<CachePoolSpec, 'detachWait' | 'scheduleTimeout'> {
  const {
    placement,
    volumeBindingMode,
    detachWait = Duration.seconds(5),
    scheduleTimeout = Duration.minutes(2),
  } = props;
  if (placement !== Placement.WARMEST_FIRST) {
    const given = (['detachWait', 'scheduleTimeout'] as const).find((prop) => props[prop] !== undefined);
    if (given === undefined) return {};
    throw propError(
      pool,
      `${given} is set, but no disk is reserved when the scheduler places jobs, so it would be ignored. ` +
        'Set placement to Placement.WARMEST_FIRST, or leave it out.',
    );
  }
  if (volumeBindingMode === 'Immediate') {
    throw propError(
      pool,
      'volumeBindingMode is Immediate, so each claim would get a disk before Placement.WARMEST_FIRST could choose ' +
        'one. Leave one of them out.',
    );
  }
  return {
    detachWait: formatDuration(millisecondsOf(detachWait)),
    scheduleTimeout: timeoutOf(pool, 'scheduleTimeout', scheduleTimeout),
  };
}

function timeoutOf(pool: Construct, prop: string, duration: Duration): string {
  const milliseconds = millisecondsOf(duration);
  if (milliseconds > 0 && milliseconds <= LONGEST) return formatDuration(milliseconds);
  throw propError(
    pool,
    `${prop} is ${milliseconds} ms, so the API server would refuse the pool. ` +
      'Set it above 0 and to at most 100 years.',
  );
}
