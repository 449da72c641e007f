export { CacheFolder, type CacheFolderOptions } from './cache-folder';
export { CachePool, type CacheWorkspace } from './cache-pool';
export type {
  AzureDiskOptions,
  CephRbdOptions,
  CustomDiskOptions,
  DiskOptions,
  EbsOptions,
  GceOptions,
  LonghornOptions,
  OpenEbsLvmOptions,
} from './disk-options';
export { DiskType } from './disk-type';
export { AfterJob, Placement } from './pool-enums';
export type { CachePoolProps, SnapshotOptions } from './pool-props';
export type { HelmCacheOptions } from './helm-values';
export type { PrepareStep, PrepareStepOptions } from './prepare';
export type { CacheOptions } from './wiring';
