import { CACHE_POOL } from '../../api/kinds';
import { POOL_LABEL } from '../../api/labels';
import { POOL_DEFAULTS, RESTORE_CLASS_SUFFIX, WORK_CLASS_SUFFIX } from '../../api/pool-defaults';
import { EBS_RATE, GCE_DRIVER, isRegionalGce, LONGHORN_DRIVER } from '../../drivers';
import { parseDuration } from '../../duration';
import { demandOn, poolLabelOf } from '../../arc/claim';
import type { Fault, Field } from '../../manifest/field';
import { STORAGE_CLASS, VOLUME_SNAPSHOT_CLASS } from '../../manifest/kinds';
import { type Manifests, memoize } from '../../manifest/manifests';
import type { ManifestObject } from '../../manifest/object';
import { each, rules } from '../rule';
import { parameterOf } from './disks';

/** A pool that takes or clones snapshots. The objects that it names are absent if they are not in the input. */
interface SnapshotPool {
  readonly pool: ManifestObject;
  readonly spec: Field;
  /** `cloneFrom` if that is set, and else `snapshots`. */
  readonly setting: Field;
  readonly source: ManifestObject | undefined;
  readonly storageClass: ManifestObject | undefined;
  readonly driver: string | undefined;
}

const classOf = (pool: ManifestObject, manifests: Manifests, suffix = '') =>
  manifests.find(STORAGE_CLASS, `${pool.spec.get('storageClassName').text}${suffix}`, pool);

const snapshotClassOf = (pool: ManifestObject, manifests: Manifests) =>
  manifests.find(VOLUME_SNAPSHOT_CLASS, pool.spec.get('snapshots', 'className').text, pool);

const snapshotPools = memoize((manifests) =>
  manifests.ofKind(CACHE_POOL).flatMap((pool): SnapshotPool[] => {
    const { spec } = pool;
    const cloneFrom = spec.get('cloneFrom');
    const setting = cloneFrom.isSet ? cloneFrom : spec.get('snapshots');
    if (!setting.isSet) return [];
    const storageClass = classOf(pool, manifests);
    const source = cloneFrom.isSet ? manifests.find(CACHE_POOL, cloneFrom.text, pool) : pool;
    return [{ pool, spec, setting, source, storageClass, driver: storageClass?.get('provisioner').text }];
  }),
);

const ON_ONE_NODE = 'restores a snapshot only on the node that took it, which the scheduler does not know';

const UNABLE_DRIVERS = new Map([
  ['rancher.io/local-path', 'takes no snapshots'],
  ['openebs.io/local', 'takes no snapshots'],
  ['kubernetes.io/no-provisioner', 'makes no disks'],
  ['local.csi.openebs.io', ON_ONE_NODE],
  ['zfs.csi.openebs.io', ON_ONE_NODE],
  ['topolvm.io', ON_ONE_NODE],
]);

/** Every driver that a preset names makes ext4 unless told otherwise. */
const filesystemOf = (storageClass: ManifestObject) =>
  (
    parameterOf(storageClass, 'csi.storage.k8s.io/fstype').text ??
    parameterOf(storageClass, 'fsType').text ??
    'ext4'
  ).toLowerCase();

const GCE_PER_HOUR = 6;
const AZURE_RESTORES_AT_ONCE = 15;
const EBS_REGION_RATE = 5000;

export const SNAPSHOT_RULES = rules({
  'snapshots-unsupported': {
    summary: 'A pool takes or clones snapshots with a driver that has none, or whose snapshots stay on one node.',
    check: each(snapshotPools, function* ({ setting, driver = '' }) {
      const why = UNABLE_DRIVERS.get(driver);
      if (!why) return;
      yield setting.fault(
        `is set, but the driver ${driver} ${why}, so jobs would wait for clones that never come.`,
        'Leave it out, and the disks are reused in place.',
      );
    }),
  },
  'snapshot-classes': {
    summary: `A pool with snapshots binds its claims at once, lacks a fit \`${WORK_CLASS_SUFFIX}\` StorageClass, or has a VolumeSnapshotClass of another driver, or one that makes images of regional disks. A warning if that class keeps deleted snapshots.`,
    check: each(snapshotPools, function* ({ pool, setting, storageClass, driver }, manifests) {
      if (!storageClass) return;
      const waits = (of: ManifestObject) => of.get('volumeBindingMode').text === 'WaitForFirstConsumer';
      if (!waits(storageClass)) {
        yield setting.fault(
          `is set, but ${storageClass.title} binds claims before their pods have a node, so no clone is made for them.`,
          'Set volumeBindingMode to WaitForFirstConsumer.',
        );
      }
      const work = classOf(pool, manifests, WORK_CLASS_SUFFIX);
      const deletes = work?.get('reclaimPolicy').text !== 'Retain';
      if (!work || !waits(work) || !deletes || poolLabelOf(work).text !== pool.name) {
        yield setting.fault(
          `is set, but no fit StorageClass ${storageClass.name}${WORK_CLASS_SUFFIX} is here, so no snapshot or clone can be made.`,
          `Add a copy of ${storageClass.name} by that name, with reclaimPolicy Delete, WaitForFirstConsumer and the label ${POOL_LABEL}: ${pool.name}.`,
          { warningOnly: !work },
        );
      }
      const snapshotClass = snapshotClassOf(pool, manifests);
      const [its, policy] = [snapshotClass?.get('driver'), snapshotClass?.get('deletionPolicy')];
      if (its && its.text !== driver) {
        yield its.fault(
          `is ${its.shown}, but ${pool.title} has disks of ${driver}, so each snapshot fails.`,
          `Use a class of ${driver}.`,
        );
      }
      const type = snapshotClass?.get('parameters', 'snapshot-type');
      if (driver === GCE_DRIVER && type?.text === 'images' && isRegionalGce(storageClass.get('parameters').textMap)) {
        yield type.fault(
          `is "images", but ${pool.title} has regional disks, of which the driver makes no image, so each snapshot fails.`,
          'Set it to snapshots.',
        );
      }
      if (policy?.text === 'Retain') {
        yield policy.warning(
          `is "Retain", so each snapshot that ${pool.title} deletes stays on the bill.`,
          'Set it to Delete.',
        );
      }
    }),
  },
  'clone-source': {
    summary:
      'The pool in `cloneFrom` takes no snapshots, has not consented, or has disks of another driver or filesystem, or of a size that cannot be restored to the size of this pool.',
    check: each(snapshotPools, function* ({ pool, spec, setting, source, storageClass, driver }, manifests) {
      if (!source) return;
      const blank = 'so new disks are blank.';
      const snapshots = source.spec.get('snapshots');
      const [size, sourceSize] = [spec.get('size'), source.spec.get('size')];
      const sourceClass = classOf(source, manifests);
      const sourceDriver = sourceClass?.get('provisioner').text;
      if (!snapshots.isSet) {
        yield setting.fault(
          `is ${setting.shown}, which takes no snapshots, ${blank}`,
          `Give ${source.title} snapshots.`,
        );
      } else if (source.name !== pool.name && !snapshots.get('allowedPools').texts.includes(pool.name)) {
        yield setting.fault(
          `is ${setting.shown}, whose owner has not consented, ${blank}`,
          `Add ${pool.name} to snapshots.allowedPools of ${source.title}.`,
        );
      } else if (driver && sourceDriver && driver !== sourceDriver) {
        yield setting.fault(
          `is ${setting.shown}, whose snapshots are of ${sourceDriver}, and ${driver} cannot restore those, ${blank}`,
          'Give both pools the same kind of disk.',
        );
      } else if (storageClass && sourceClass && filesystemOf(storageClass) !== filesystemOf(sourceClass)) {
        yield setting.fault(
          `is ${setting.shown}, whose disks have ${filesystemOf(sourceClass)}, and this pool mounts them as ${filesystemOf(storageClass)}, so no pod starts on a clone.`,
          'Give both pools the same filesystem.',
        );
      } else if (driver === LONGHORN_DRIVER && (size.amount ?? 0) > (sourceSize.amount ?? Infinity)) {
        yield size.fault(
          `is ${size.shown}, and Longhorn restores the snapshots of ${source.title} only to their own size, ${blank}`,
          `Make it ${sourceSize.text}.`,
        );
      } else if ((size.amount ?? Infinity) < (sourceSize.amount ?? 0)) {
        yield size.fault(
          `is ${size.shown}, and no snapshot of the ${sourceSize.text} disks of ${source.title} fits in that, so its clones would be larger.`,
          `Make it at least ${sourceSize.text}.`,
        );
      }
    }),
  },
  'clone-setting-unused': {
    summary:
      'A pool has `spares` or `cloneTimeout` and nothing to clone, or `spares` without `size` or above `maxIdle`.',
    check: each(
      (manifests) => manifests.ofKind(CACHE_POOL),
      function* ({ spec }) {
        const [spares, maxIdle] = [spec.get('spares'), spec.get('maxIdle')];
        if (!spec.get('snapshots').isSet && !spec.get('cloneFrom').isSet) {
          for (const unused of [spares, spec.get('cloneTimeout')].filter(({ value }) => value)) {
            yield unused.fault(
              `is ${unused.shown}, but the pool has no snapshot to clone, so it does nothing.`,
              'Set snapshots or cloneFrom, or leave it out.',
            );
          }
        } else if (spares.number && !spec.get('size').isSet) {
          yield spares.fault(
            `is ${spares.shown}, but the pool has no size to make them at, so none is made.`,
            'Set size.',
          );
        } else if ((spares.number ?? 0) > (maxIdle.number ?? Infinity)) {
          yield spares.fault(
            `is ${spares.shown}, but maxIdle lets only ${maxIdle.shown} wait.`,
            'Raise maxIdle, or lower spares.',
          );
        }
      },
    ),
  },
  'discard-without-clones': {
    severity: 'warning',
    summary: 'A pool deletes each disk after its job, and has no snapshot to start the next from.',
    check: each(
      (manifests) => manifests.ofKind(CACHE_POOL),
      function* ({ spec }) {
        const afterJob = spec.get('afterJob');
        if (afterJob.text !== 'Discard' || spec.get('snapshots').isSet || spec.get('cloneFrom').isSet) return;
        yield afterJob.fault(
          'is "Discard", and the pool has no snapshot to clone, so every job starts cold.',
          'Set cloneFrom or snapshots, or let the disks be reused.',
        );
      },
    ),
  },
  'snapshot-driver-limit': {
    severity: 'warning',
    summary: "A pool's settings will hit a limit that its cloud puts on restores.",
    check: each(snapshotPools, driverLimits),
  },
});

function* driverLimits(
  { pool, spec, setting, source, storageClass, driver }: SnapshotPool,
  manifests: Manifests,
): Iterable<Fault> {
  const waits = parseDuration(spec.get('cloneTimeout').text ?? POOL_DEFAULTS.cloneTimeout) !== 0;
  // A burst from an empty pool restores this many disks at once.
  const burst = (waits ? (demandOn(storageClass?.name, manifests) ?? 0) : 0) + (spec.get('spares').number ?? 0);
  const exceeds = (limit: string, remedy: string) =>
    setting.fault(`is set, but ${limit}, and this pool can need more, so jobs would wait and then start cold.`, remedy);
  const fewer = 'Lower the maximum of its fleets, or use spares with a cloneTimeout of 0.';
  const parameters = storageClass?.get('parameters');

  if (driver === GCE_DRIVER && source) {
    const images = snapshotClassOf(source, manifests)?.get('parameters', 'snapshot-type').text === 'images';
    const regional = isRegionalGce(parameters?.textMap ?? {});
    if (!images && !regional && (burst > GCE_PER_HOUR || spec.get('afterJob').text === 'Discard')) {
      yield exceeds(
        `Compute Engine restores ${GCE_PER_HOUR} disks an hour from one snapshot in one zone`,
        `Give ${source.title} a VolumeSnapshotClass with snapshot-type: images, which is what it gets without className.`,
      );
    }
  }
  const tunable = /^(PremiumV2|UltraSSD)_/.test(parameters?.get('skuName').text ?? '');
  if (driver === 'disk.csi.azure.com' && tunable && burst > AZURE_RESTORES_AT_ONCE) {
    yield exceeds(`Azure restores ${AZURE_RESTORES_AT_ONCE} Premium v2 or Ultra disks at once`, fewer);
  }
  const restoreClass = classOf(pool, manifests, RESTORE_CLASS_SUFFIX);
  const rate = Number((restoreClass && parameterOf(restoreClass, EBS_RATE).text) ?? 0);
  if (rate * burst > EBS_REGION_RATE) {
    yield exceeds(
      `EBS restores ${Math.floor(EBS_REGION_RATE / rate)} disks at once at a ${EBS_RATE} of ${rate}`,
      fewer,
    );
  }
}
