// What the constructs, the rules and the controller have to know of particular CSI drivers.

export const GCE_DRIVER = 'pd.csi.storage.gke.io';

/** It restores a snapshot only into a disk of exactly that size. */
export const LONGHORN_DRIVER = 'driver.longhorn.io';

export function isEbs(driver: string | undefined): boolean {
  return driver === 'ebs.csi.aws.com' || driver === 'ebs.csi.eks.amazonaws.com';
}

/** EC2 refuses this for a blank volume, and the driver sends it for every volume of its StorageClass. */
export const EBS_RATE = 'volumeInitializationRate';

type Parameters = Readonly<Record<string, string>>;

/** How a StorageClass spells a parameter. The clouds' drivers read their names in any case. */
export function keyIn(parameters: Parameters, name: string): string | undefined {
  return Object.keys(parameters).find((key) => key.toLowerCase() === name.toLowerCase());
}

/** Compute Engine makes no image of a disk that is in two zones. */
export function isRegionalGce(parameters: Parameters): boolean {
  const valueOf = (name: string) => parameters[keyIn(parameters, name) ?? name];
  return valueOf('replication-type') === 'regional-pd' || valueOf('type') === 'hyperdisk-balanced-high-availability';
}
