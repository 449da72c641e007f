import { GCE_DRIVER, LONGHORN_DRIVER } from '../../../lib/drivers';
import { checkProps, required, TEXT } from '../../core/props';
import { looksLikeToken } from '../../core/tokens';
import {
  type AzureDiskOptions,
  type CephRbdOptions,
  type CustomDiskOptions,
  DISK_OPTIONS,
  type DiskOptions,
  type EbsOptions,
  type GceOptions,
  type LonghornOptions,
  type OpenEbsLvmOptions,
} from './disk-options';

type Parameters = Readonly<Record<string, string | number | boolean | undefined>>;

interface Preset {
  readonly provisioner: string;
  readonly zoneKey?: string;
  /** Labels of the only nodes to which the disks attach. */
  readonly nodeLabels?: Readonly<Record<string, string>>;
  /** For the whole filesystem. The container runtime does not relabel the files of such a mount. */
  readonly seLinuxLabel?: string;
  /** What the user's `parameters` may replace. */
  readonly defaults?: Parameters;
  /** What the user's other options stand for. */
  readonly chosen?: Parameters;
  /** Options that the driver would ignore or refuse, each with its message. */
  readonly problems?: readonly (string | false)[];
}

/** Bottlerocket lets a driver mount with this label, and every pod on the disk use it, whatever the pod's own level. */
const BOTTLEROCKET_LABEL = 'system_u:object_r:local_t:s0';

const FS_TYPE = 'csi.storage.k8s.io/fstype';

/** The driver that makes a pool's disks, and what it is asked for. */
export class DiskType {
  /** Amazon EBS: encrypted gp3 unless told otherwise. */
  static ebs(options: EbsOptions = {}): DiskType {
    checkProps('DiskType.ebs()', options, DISK_OPTIONS.ebs);
    const { type, iops, throughput, encrypted, kmsKeyId, autoMode = false, seLinuxMount = autoMode } = options;
    return new DiskType(options, {
      provisioner: autoMode ? 'ebs.csi.eks.amazonaws.com' : 'ebs.csi.aws.com',
      zoneKey: autoMode ? 'topology.kubernetes.io/zone' : 'topology.ebs.csi.aws.com/zone',
      nodeLabels: autoMode ? { 'eks.amazonaws.com/compute-type': 'auto' } : {},
      seLinuxLabel: seLinuxMount ? BOTTLEROCKET_LABEL : undefined,
      defaults: { type: 'gp3', encrypted: true },
      chosen: { type, iops, throughput, encrypted, kmsKeyId },
      problems: [
        ...notCounts({ iops, throughput }),
        encrypted === false &&
          kmsKeyId !== undefined &&
          'disk has a kmsKeyId but encrypted is false, so no disk could be made. Leave one of them out.',
      ],
    });
  }

  /** Google Persistent Disk or Hyperdisk, which are always encrypted. */
  static gce(options: GceOptions = {}): DiskType {
    checkProps('DiskType.gce()', options, DISK_OPTIONS.gce);
    const { type, iops, throughput, kmsKey } = options;
    return new DiskType(options, {
      provisioner: GCE_DRIVER,
      zoneKey: 'topology.gke.io/zone',
      defaults: { type: 'pd-balanced' },
      chosen: {
        type,
        'provisioned-iops-on-create': iops,
        'provisioned-throughput-on-create': throughput && `${throughput}Mi`,
        'disk-encryption-kms-key': kmsKey,
      },
      problems: notCounts({ iops, throughput }),
    });
  }

  /** Azure managed disks, which are always encrypted. */
  static azureDisk(options: AzureDiskOptions = {}): DiskType {
    checkProps('DiskType.azureDisk()', options, DISK_OPTIONS.azureDisk);
    const { sku, iops, throughput, diskEncryptionSetId } = options;
    const skuName = sku ?? options.parameters?.['skuName'] ?? 'Premium_LRS';
    // A token may stand for either, and every kind works without a host cache.
    const tunable = /^(PremiumV2|UltraSSD)_/.test(skuName) || looksLikeToken(skuName);
    return new DiskType(options, {
      provisioner: 'disk.csi.azure.com',
      zoneKey: 'topology.disk.csi.azure.com/zone',
      // These two kinds have no host cache, and do not attach if one is asked for.
      defaults: { skuName, cachingMode: tunable ? 'None' : undefined },
      chosen: {
        skuName: sku,
        DiskIOPSReadWrite: iops,
        DiskMBpsReadWrite: throughput,
        diskEncryptionSetID: diskEncryptionSetId,
      },
      problems: [
        ...notCounts({ iops, throughput }),
        !tunable &&
          (iops ?? throughput) !== undefined &&
          `disk sets iops or throughput, which ${skuName} does not offer, so no disk could be made. ` +
            'Leave them out, or set sku to PremiumV2_LRS or UltraSSD_LRS.',
      ],
    });
  }

  /** Longhorn, with one replica unless told otherwise. By Longhorn's default, a node with a last replica cannot be drained. */
  static longhorn(options: LonghornOptions = {}): DiskType {
    checkProps('DiskType.longhorn()', options, DISK_OPTIONS.longhorn);
    const { replicas, encryptionSecret: secret } = options;
    if (secret)
      checkProps(
        'DiskType.longhorn()',
        secret,
        { name: required(TEXT), namespace: required(TEXT) },
        'encryptionSecret',
      );
    const steps = ['provisioner', 'node-publish', 'node-stage', 'node-expand'];
    return new DiskType(options, {
      provisioner: LONGHORN_DRIVER,
      defaults: { numberOfReplicas: 1, fsType: 'ext4' },
      chosen: {
        numberOfReplicas: replicas,
        ...(secret && { encrypted: true, ...secretFor(steps, secret.name, secret.namespace) }),
      },
      problems: notCounts({ replicas }),
    });
  }

  /** Ceph RBD, as Rook installs it. */
  static cephRbd(options: CephRbdOptions): DiskType {
    checkProps('DiskType.cephRbd()', options, DISK_OPTIONS.cephRbd);
    const { pool, clusterNamespace = 'rook-ceph', operatorNamespace = 'rook-ceph', encryptionKmsId } = options;
    // Rook's example also has controller-modify, a key for which an older provisioner refuses the whole class.
    const controllerSteps = ['provisioner', 'controller-expand', 'controller-publish'];
    return new DiskType(options, {
      provisioner: `${operatorNamespace}.rbd.csi.ceph.com`,
      defaults: {
        clusterID: clusterNamespace,
        imageFormat: 2,
        imageFeatures: 'layering',
        [FS_TYPE]: 'ext4',
        ...secretFor(controllerSteps, 'rook-csi-rbd-provisioner', clusterNamespace),
        ...secretFor(['node-stage', 'node-publish'], 'rook-csi-rbd-node', clusterNamespace),
      },
      chosen: { pool, ...(encryptionKmsId !== undefined && { encrypted: true, encryptionKMSID: encryptionKmsId }) },
    });
  }

  /** OpenEBS LVM volumes. Each lives on one node. */
  static openEbsLvm(options: OpenEbsLvmOptions): DiskType {
    checkProps('DiskType.openEbsLvm()', options, DISK_OPTIONS.openEbsLvm);
    return new DiskType(options, {
      provisioner: 'local.csi.openebs.io',
      defaults: { storage: 'lvm', fsType: 'ext4' },
      chosen: { volgroup: options.volumeGroup, thinProvision: options.thin ? 'yes' : undefined },
    });
  }

  /** Rancher's local-path: a folder on one node. Its size is not enforced, and it is as full as the node's disk. */
  static localPath(options: DiskOptions = {}): DiskType {
    checkProps('DiskType.localPath()', options, DISK_OPTIONS.localPath);
    return new DiskType(options, { provisioner: 'rancher.io/local-path' });
  }

  /** Any other driver. */
  static custom(options: CustomDiskOptions): DiskType {
    checkProps('DiskType.custom()', options, DISK_OPTIONS.custom);
    return new DiskType(options, { provisioner: options.provisioner, zoneKey: options.zoneKey });
  }

  /** @internal */
  readonly provisioner: string;
  /** @internal */
  readonly zoneKey: string | undefined;
  /** @internal */
  readonly nodeLabels: Readonly<Record<string, string>>;
  /** @internal */
  readonly parameters: Readonly<Record<string, string>>;
  /** @internal */
  readonly mountOptions: readonly string[];
  /**
   * Reported by the pool, which has a path to report it at.
   *
   * @internal
   */
  readonly problem: string | undefined;

  private constructor({ parameters = {}, mountOptions = [] }: DiskOptions, preset: Preset) {
    const chosen = textOf(preset.chosen);
    const clashes = Object.entries(parameters).map(
      ([key, value]) =>
        (chosen[key] ?? value) !== value &&
        `disk.parameters sets ${key} to "${value}" and another option sets it to "${chosen[key]}", ` +
          'so one would be ignored. Leave one of them out.',
    );
    this.provisioner = preset.provisioner;
    this.zoneKey = preset.zoneKey;
    this.nodeLabels = preset.nodeLabels ?? {};
    this.parameters = { ...textOf(preset.defaults), ...chosen, ...parameters };
    const labelled = mountOptions.some((option) => typeof option === 'string' && option.startsWith('context='));
    this.mountOptions =
      preset.seLinuxLabel && !labelled ? [...mountOptions, `context=${preset.seLinuxLabel}`] : mountOptions;
    this.problem = [...(preset.problems ?? []), ...clashes].find((problem) => problem !== false);
  }
}

function textOf(parameters: Parameters = {}): Record<string, string> {
  // A text option may hold a Lazy value, which must reach cdk8s as it is.
  const text = (value: string | number | boolean) =>
    typeof value === 'number' || typeof value === 'boolean' ? String(value) : value;
  return Object.fromEntries(
    Object.entries(parameters).flatMap(([key, value]) => (value === undefined ? [] : [[key, text(value)] as const])),
  );
}

function secretFor(steps: readonly string[], name: string, namespace: string): Parameters {
  const entries = steps.flatMap((step): [string, string][] => [
    [`csi.storage.k8s.io/${step}-secret-name`, name],
    [`csi.storage.k8s.io/${step}-secret-namespace`, namespace],
  ]);
  return Object.fromEntries(entries);
}

function notCounts(options: Readonly<Record<string, number | undefined>>): (string | false)[] {
  return Object.entries(options).map(
    ([option, value]) =>
      value !== undefined &&
      !(Number.isSafeInteger(value) && value > 0) &&
      `disk.${option} is ${value}, so no disk could be made. Set it to a whole number above 0.`,
  );
}
