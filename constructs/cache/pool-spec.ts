import { Duration, SizeRoundingBehavior } from 'cdk8s';
import type { Construct } from 'constructs';
import type { CachePoolSpec } from '../../lib/api/cache-pool';
import { formatDuration } from '../../lib/duration';
import { canonicalQuantity } from '../../lib/quantity';
import { namespaceOf } from '../core/naming';
import { propError } from '../core/props';
import { millisecondsOf } from '../core/values';
import { Placement } from './placement';
import type { CachePoolProps } from './pool-props';

/** The CachePool's spec, with every default written out. An absent field there would mean no limit. */
export function specOf(pool: Construct, name: string, props: CachePoolProps): CachePoolSpec & { size: string } {
  const { placement = Placement.SCHEDULER, maxIdle, epoch = '1', whenDeleted = 'Delete' } = props;
  return {
    storageClassName: name,
    namespaces: namespacesOf(pool, props),
    size: sizeOf(props),
    placement,
    ...waitsOf(pool, props),
    maxIdle,
    idleTimeout: goDuration(props.idleTimeout ?? Duration.days(4)),
    maxAge: goDuration(props.maxAge ?? Duration.days(30)),
    epoch,
    whenDeleted,
  };
}

function namespacesOf(pool: Construct, props: CachePoolProps): string[] {
  const { namespace, namespaces = [namespaceOf(pool, props)] } = props;
  if (namespace !== undefined && !namespaces.includes(namespace)) {
    throw propError(
      pool,
      `namespaces is ${JSON.stringify(namespaces)}, which leaves out the pool's namespace "${namespace}". ` +
        'Add it, or do not set namespace.',
    );
  }
  return [...new Set(namespaces)];
}

function sizeOf({ size }: CachePoolProps): string {
  const quantity = `${Math.ceil(size.toKibibytes({ rounding: SizeRoundingBehavior.NONE }))}Ki`;
  return canonicalQuantity(quantity) ?? quantity;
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
    detachWait: goDuration(detachWait),
    scheduleTimeout: goDuration(scheduleTimeout),
  };
}

function goDuration(duration: Duration): string {
  return formatDuration(millisecondsOf(duration));
}
