import { Duration, SizeRoundingBehavior } from 'cdk8s';
import type { Construct } from 'constructs';
import type { CachePoolSpec } from '../../../lib/api/cache-pool';
import { POOL_DEFAULTS } from '../../../lib/api/pool-defaults';
import { formatDuration } from '../../../lib/duration';
import { canonicalQuantity } from '../../../lib/quantity';
import { namespaceOf } from '../../core/naming';
import { propError } from '../../core/props';
import { fromTokens } from '../../core/tokens';
import { millisecondsOf } from '../../core/values';
import { AfterJob, Placement } from './enums';
import type { CachePoolProps } from './props';

const FIRST_EPOCH = '1';

/** The CachePool's spec, with every default that applies written out. An absent limit there would mean none. */
export function specOf(pool: Construct, name: string, props: CachePoolProps): CachePoolSpec & { size: string } {
  const { placement = Placement.SCHEDULER, maxIdle, epoch = FIRST_EPOCH, whenDeleted = 'Delete' } = props;
  const { afterJob, snapshots, cloneFrom, spares, cloneTimeout } = props;
  return {
    storageClassName: name,
    namespaces: namespacesOf(pool, props),
    size: sizeOf(props),
    placement,
    ...waitsOf(pool, props),
    maxIdle,
    idleTimeout: goDuration(props.idleTimeout ?? Duration.days(4)),
    maxAge: goDuration(props.maxAge ?? Duration.days(30)),
    // Its disks hold copies of the source's files, so they go with the source's epoch too.
    epoch: cloneFrom && cloneFrom.epoch !== FIRST_EPOCH ? `${epoch}+${cloneFrom.epoch}` : epoch,
    whenDeleted,
    afterJob,
    snapshots: snapshots && {
      className: snapshots.className ?? name,
      every: goDuration(snapshots.every) ?? POOL_DEFAULTS.snapshotEvery,
      keep: snapshots.keep ?? POOL_DEFAULTS.snapshotsKept,
    },
    cloneFrom: cloneFrom?.name,
    spares,
    cloneTimeout: goDuration(cloneTimeout) ?? ((snapshots ?? cloneFrom) && POOL_DEFAULTS.cloneTimeout),
  };
}

function namespacesOf(pool: Construct, props: CachePoolProps): string[] {
  const { namespace, namespaces = [namespaceOf(pool, props)] } = props;
  const isListed = (one: string) => fromTokens(pool, (read) => namespaces.map(read).includes(read(one)));
  if (namespace !== undefined && !namespaces.includes(namespace) && !isListed(namespace)) {
    throw propError(
      pool,
      `namespaces is ${JSON.stringify(namespaces)}, which leaves out the pool's namespace "${namespace}". ` +
        'Add it, or do not set namespace.',
    );
  }
  return fromTokens(pool, (read) => {
    const resolved = namespaces.map(read);
    return namespaces.filter((each, index) => resolved.indexOf(read(each)) === index);
  });
}

function sizeOf({ size }: CachePoolProps): string {
  const quantity = `${Math.ceil(size.toKibibytes({ rounding: SizeRoundingBehavior.NONE }))}Ki`;
  return canonicalQuantity(quantity) ?? quantity;
}

function waitsOf(pool: Construct, props: CachePoolProps): Pick<CachePoolSpec, 'detachWait' | 'scheduleTimeout'> {
  const { placement, volumeBindingMode, afterJob, detachWait, scheduleTimeout } = props;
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
  const discards = afterJob === AfterJob.DISCARD;
  if (discards && detachWait) {
    throw propError(
      pool,
      'detachWait is set, but with AfterJob.DISCARD no disk comes back, so it would be ignored. Leave it out.',
    );
  }
  return {
    detachWait: discards ? undefined : (goDuration(detachWait) ?? POOL_DEFAULTS.detachWait),
    scheduleTimeout: goDuration(scheduleTimeout) ?? POOL_DEFAULTS.scheduleTimeout,
  };
}

function goDuration(duration: Duration | undefined): string | undefined {
  return duration && formatDuration(millisecondsOf(duration));
}
