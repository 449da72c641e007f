import {
  FLAG,
  hasMember,
  type KnownProps,
  NUMBER,
  optional,
  PLAIN_TEXT,
  required,
  TEXT,
  TEXT_LIST,
  TEXT_MAP,
} from '../../core/props';

export interface DiskOptions {
  /**
   * StorageClass parameters, as the driver documents them. One that a preset fills in by default is replaced.
   *
   * @default only those that the other options stand for
   */
  readonly parameters?: Readonly<Record<string, string>>;

  /**
   * Options for mounting the filesystem, such as `noatime`.
   *
   * @default the driver's
   */
  readonly mountOptions?: readonly string[];
}

export interface EbsOptions extends DiskOptions {
  /**
   * The volume type.
   *
   * @default "gp3"
   */
  readonly type?: string;

  /**
   * Provisioned operations per second.
   *
   * @default the type's baseline, which is 3000 for gp3
   */
  readonly iops?: number;

  /**
   * Provisioned MiB per second, for gp3.
   *
   * @default 125
   */
  readonly throughput?: number;

  /**
   * Whether the disks are encrypted.
   *
   * @default true
   */
  readonly encrypted?: boolean;

  /**
   * The ARN of the KMS key that encrypts them.
   *
   * @default the account's key for EBS
   */
  readonly kmsKeyId?: string;

  /**
   * Whether to use the driver built into EKS Auto Mode.
   *
   * @default false, so the EBS CSI driver must be installed
   */
  readonly autoMode?: boolean;

  /**
   * Whether new disks are mounted with Bottlerocket's SELinux label, which saves relabelling every cached file before
   * each job. The EBS CSI driver needs its chart's `node.selinux` for that. A `context=` in `mountOptions` replaces it.
   *
   * @default true with `autoMode`, whose nodes run Bottlerocket
   */
  readonly seLinuxMount?: boolean;
}

export interface GceOptions extends DiskOptions {
  /**
   * The disk type, such as `pd-ssd`. Newer machines, such as N4 and C4, take only Hyperdisk: use `hyperdisk-balanced`.
   *
   * @default "pd-balanced"
   */
  readonly type?: string;

  /**
   * Provisioned operations per second, for Hyperdisk and `pd-extreme`.
   *
   * @default the type's own
   */
  readonly iops?: number;

  /**
   * Provisioned MiB per second, for Hyperdisk.
   *
   * @default the type's own
   */
  readonly throughput?: number;

  /**
   * The resource name of the Cloud KMS key that encrypts the disks.
   *
   * @default they are encrypted with a key that Google manages
   */
  readonly kmsKey?: string;
}

export interface AzureDiskOptions extends DiskOptions {
  /**
   * The SKU, such as `StandardSSD_LRS` or `PremiumV2_LRS`.
   *
   * @default "Premium_LRS"
   */
  readonly sku?: string;

  /**
   * Provisioned operations per second, for Premium SSD v2 and Ultra disks.
   *
   * @default the SKU's own
   */
  readonly iops?: number;

  /**
   * Provisioned MB per second, for Premium SSD v2 and Ultra disks.
   *
   * @default the SKU's own
   */
  readonly throughput?: number;

  /**
   * The resource id of the disk encryption set that encrypts the disks.
   *
   * @default they are encrypted with a key that Azure manages
   */
  readonly diskEncryptionSetId?: string;
}

export interface LonghornOptions extends DiskOptions {
  /**
   * How many copies of each disk Longhorn keeps.
   *
   * @default 1, since a lost cache can be built again
   */
  readonly replicas?: number;

  /**
   * The Secret that holds the passphrase, as Longhorn's volume encryption reads it.
   *
   * @default the disks are not encrypted, since Longhorn has no key of its own
   */
  readonly encryptionSecret?: { readonly name: string; readonly namespace: string };
}

export interface CephRbdOptions extends DiskOptions {
  /** The Ceph pool that holds the images. */
  readonly pool: string;

  /**
   * The namespace of the Rook cluster, which holds the driver's Secrets. Without Rook, use `DiskType.custom()`.
   *
   * @default "rook-ceph"
   */
  readonly clusterNamespace?: string;

  /**
   * The namespace of the Rook operator, which is part of the driver's name.
   *
   * @default "rook-ceph"
   */
  readonly operatorNamespace?: string;

  /**
   * The entry in the driver's KMS configuration that encrypts the disks.
   *
   * @default the disks are not encrypted, since the driver has no key of its own
   */
  readonly encryptionKmsId?: string;
}

export interface OpenEbsLvmOptions extends DiskOptions {
  /** The LVM volume group on each node. */
  readonly volumeGroup: string;

  /**
   * Whether a disk takes space only as it fills.
   *
   * @default false
   */
  readonly thin?: boolean;
}

export interface CustomDiskOptions extends DiskOptions {
  /** The name of the driver. */
  readonly provisioner: string;

  /**
   * The node label by which the driver names zones.
   *
   * @default none, so the pool cannot set `zones`
   */
  readonly zoneKey?: string;
}

const COMMON: KnownProps<DiskOptions> = { parameters: optional(TEXT_MAP), mountOptions: optional(TEXT_LIST) };

/** By the method of DiskType that takes them. */
export const DISK_OPTIONS = {
  ebs: {
    ...COMMON,
    type: optional(TEXT),
    iops: optional(NUMBER),
    throughput: optional(NUMBER),
    encrypted: optional(FLAG),
    kmsKeyId: optional(TEXT),
    autoMode: optional(FLAG),
    seLinuxMount: optional(FLAG),
  },
  gce: {
    ...COMMON,
    type: optional(TEXT),
    iops: optional(NUMBER),
    throughput: optional(NUMBER),
    kmsKey: optional(TEXT),
  },
  azureDisk: {
    ...COMMON,
    sku: optional(TEXT),
    iops: optional(NUMBER),
    throughput: optional(NUMBER),
    diskEncryptionSetId: optional(TEXT),
  },
  longhorn: {
    ...COMMON,
    replicas: optional(NUMBER),
    encryptionSecret: optional(hasMember('{ name, namespace }', 'namespace')),
  },
  cephRbd: {
    ...COMMON,
    pool: required(TEXT),
    clusterNamespace: optional(TEXT),
    operatorNamespace: optional(PLAIN_TEXT),
    encryptionKmsId: optional(TEXT),
  },
  openEbsLvm: { ...COMMON, volumeGroup: required(TEXT), thin: optional(FLAG) },
  localPath: COMMON,
  custom: { ...COMMON, provisioner: required(TEXT), zoneKey: optional(TEXT) },
};
