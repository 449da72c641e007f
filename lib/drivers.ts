// What the constructs, the rules and the controller have to know of particular CSI drivers.

export const GCE_DRIVER = 'pd.csi.storage.gke.io';

/** It restores a snapshot only into a disk of exactly that size. */
export const LONGHORN_DRIVER = 'driver.longhorn.io';

export function isEbs(driver: string | undefined): boolean {
  return driver === 'ebs.csi.aws.com' || driver === 'ebs.csi.eks.amazonaws.com';
}

/** How to get each driver that has a preset. All of them come with a CSIDriver object. */
const INSTALLS: readonly (readonly [RegExp, string])[] = [
  [/^ebs\.csi\.aws\.com$/, 'Install the EKS add-on aws-ebs-csi-driver, with its IAM role.'],
  [/^ebs\.csi\.eks\.amazonaws\.com$/, "Switch on EKS Auto Mode's block storage."],
  [/^pd\.csi\.storage\.gke\.io$/, "Switch on GKE's add-on GcePersistentDiskCsiDriver."],
  [/^disk\.csi\.azure\.com$/, 'Switch it on with: az aks update --enable-disk-driver.'],
  [/^driver\.longhorn\.io$/, 'Install Longhorn.'],
  [/\.rbd\.csi\.ceph\.com$/, "Install Rook, or set operatorNamespace to its operator's namespace."],
  [/^local\.csi\.openebs\.io$/, "Install OpenEBS's LVM engine."],
];

const installOf = (driver: string) => INSTALLS.find(([name]) => name.test(driver))?.[1];

export const hasPreset = (driver: string) => installOf(driver) !== undefined;

/** Whether a provisioner's name shows it to be a CSI driver. No object tells whether any other kind is installed. */
export function isCsi(provisioner: string): boolean {
  return hasPreset(provisioner) || (/\bcsi\b/.test(provisioner) && !provisioner.includes('/'));
}

/** The cause and its remedy, for a cluster that has only the `installed` drivers. */
export function missingDriverMessage(driver: string, installed: readonly string[]): string {
  const other = isEbs(driver) ? installed.find(isEbs) : undefined;
  const remedy = other
    ? `It has ${other}: use DiskType.ebs({ autoMode: ${other.includes('.eks.')} }).`
    : (installOf(driver) ?? "Install it, or correct the provisioner's name.");
  return `The cluster has no CSI driver ${driver}, so no job can get a disk. ${remedy}`;
}

/** A snapshot controller gives a VolumeSnapshot a status within this time, even if it has to restart and win its Lease. */
export const SNAPSHOT_ANSWER_TIMEOUT = 45_000;

export const SNAPSHOT_CONTROLLER_REMEDY =
  'Install or restart the CSI snapshot controller. On EKS it is the add-on snapshot-controller.';

/** EC2 refuses this for a blank volume, and the driver sends it for every volume of its StorageClass. */
export const EBS_RATE = 'volumeInitializationRate';

type Parameters = Readonly<Record<string, string>>;

/** How a StorageClass spells a parameter. The clouds' drivers read their names in any case. */
export function keyIn(parameters: Parameters, name: string): string | undefined {
  return Object.keys(parameters).find((key) => key.toLowerCase() === name.toLowerCase());
}

/** IOPS, and MiB a second. */
export interface Performance {
  readonly iops: number;
  readonly throughput: number;
}

/** What each cloud's disk is billed for beyond its size. Some types come with a baseline, and others have no such parameter. */
export function billedPerformanceOf(driver: string, parameters: Parameters, bytes: number): Performance {
  const valueOf = (...names: string[]) =>
    names.map((name) => parameters[keyIn(parameters, name) ?? name]).find(Boolean);
  const type = valueOf('type', 'skuName') ?? (isEbs(driver) ? 'gp3' : '');
  const isHyperdisk = type.startsWith('hyperdisk-balanced');
  const [freeIops, freeThroughput] = /^(gp3|PremiumV2_LRS)$/.test(type)
    ? [3000, 125]
    : isHyperdisk
      ? [3000, 140]
      : [0, 0];
  // Unless it is told, Compute Engine provisions more than the baseline, by the disk's size.
  const gibibytes = isHyperdisk && bytes > 6 * 2 ** 30 ? bytes / 2 ** 30 : 0;
  // Compute Engine's throughput ends in Mi.
  const beyond = (free: number, value: string | undefined) =>
    value === undefined ? undefined : Math.max(0, (Number.parseFloat(value) || 0) - free);
  return {
    iops: beyond(freeIops, valueOf('iops', 'provisioned-iops-on-create', 'DiskIOPSReadWrite')) ?? 6 * gibibytes,
    throughput:
      beyond(freeThroughput, valueOf('throughput', 'provisioned-throughput-on-create', 'DiskMBpsReadWrite')) ??
      Math.min(2400 - freeThroughput, 1.5 * gibibytes),
  };
}

/** Compute Engine makes no image of a disk that is in two zones. */
export function isRegionalGce(parameters: Parameters): boolean {
  const valueOf = (name: string) => parameters[keyIn(parameters, name) ?? name];
  return valueOf('replication-type') === 'regional-pd' || valueOf('type') === 'hyperdisk-balanced-high-availability';
}
