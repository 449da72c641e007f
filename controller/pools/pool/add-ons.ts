// What a pool needs others to have installed. The controller acts the same without it, so only the status tells.
import {
  hasPreset,
  isCsi,
  missingDriverMessage,
  SNAPSHOT_ANSWER_TIMEOUT,
  SNAPSHOT_CONTROLLER_REMEDY,
} from '../../../lib/drivers';
import type { PoolInformers } from '../informers';
import type { Pool } from '../model/pool';
import type { Snapshot } from '../model/snapshot';
import type { NotReady } from '../state/ownership';

/**
 * A CSIDriver is enough, since the cluster may have scaled to zero nodes. That object is optional, so a driver that has
 * no preset may also show by a node that runs it, or by a disk that it has made.
 */
export function driverProblem({ classes, drivers, nodes, volumes }: PoolInformers, pool: Pool): NotReady | undefined {
  const driver = classes.get(pool.className)?.provisioner ?? '';
  if (!isCsi(driver) || drivers.get(driver) || nodes.find('driver', driver).length > 0) return undefined;
  if (!hasPreset(driver) && volumes.find('class', pool.className).some((each) => each.driver === driver))
    return undefined;
  const installed = drivers.all().map(({ name }) => name);
  return { reason: 'DriverMissing', message: missingDriverMessage(driver, installed) };
}

/** A managed cluster hides its snapshot controller, so only a VolumeSnapshot can show that there is none. */
export function snapshotControllerProblem(own: readonly Snapshot[], now: number): NotReady | undefined {
  const ignored = own.find(
    ({ answered, deleted, created }) => !answered && !deleted && now >= created + SNAPSHOT_ANSWER_TIMEOUT,
  );
  return (
    ignored && {
      reason: 'SnapshotControllerMissing',
      message: `No snapshot controller has answered VolumeSnapshot ${ignored.namespace}/${ignored.name}, so no snapshot is taken and its disk stays parked. ${SNAPSHOT_CONTROLLER_REMEDY}`,
    }
  );
}
