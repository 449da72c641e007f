// Objects as the API server sends them, passed through the controller's own trimming.
import { DiskIndex } from '../../controller/pools/state/disk-index';
import { toPool } from '../../controller/pools/model/pool';
import { toVolume } from '../../controller/pools/model/volume';
import { POOL_LABEL } from '../../lib/api/labels';

export const NOW = Date.parse('2030-06-01T00:00:00Z');
export const HOUR = 3_600_000;

export const ago = (hours: number) => new Date(NOW - hours * HOUR).toISOString();

export function pool(spec = {}, { status = {}, metadata = {} } = {}) {
  return toPool({
    metadata: { name: 'builds', generation: 1, creationTimestamp: ago(10_000), ...metadata },
    spec: { storageClassName: 'builds', namespaces: ['ci'], ...spec },
    status,
  });
}

/** A stamped disk, made `age` hours ago and in its phase for `idle` hours. */
export function volume(
  name: string,
  { phase = 'Available', age = 200, idle = 1, annotations = {}, labels = undefined, spec = {} } = {},
) {
  return toVolume(
    {
      metadata: { name, creationTimestamp: ago(age), labels: labels ?? { [POOL_LABEL]: 'builds' }, annotations },
      spec: {
        storageClassName: 'builds',
        persistentVolumeReclaimPolicy: 'Retain',
        capacity: { storage: '1Gi' },
        accessModes: ['ReadWriteOnce'],
        ...(phase !== 'Available' && { claimRef: { namespace: 'ci', name: 'cache', uid: 'claim' } }),
        ...spec,
      },
      status: { phase, lastPhaseTransitionTime: ago(idle) },
    },
    0,
  );
}

export function diskIndexOf(disks, state = 'idle') {
  const index = new DiskIndex();
  for (const disk of disks) index.put(disk, state, NOW);
  return index;
}
