export { CacheFolder, type CacheFolderOptions } from './folders/cache-folder';
export { CachePool, type CacheWorkspace } from './pool/cache-pool';
export type {
  AzureDiskOptions,
  CephRbdOptions,
  CustomDiskOptions,
  DiskOptions,
  EbsOptions,
  GceOptions,
  LonghornOptions,
  OpenEbsLvmOptions,
} from './disks/disk-options';
export { DiskType } from './disks/disk-type';
export { AfterJob, CacheScope, Placement } from './pool/enums';
export type { CachePoolProps, SnapshotOptions } from './pool/props';
export type { HelmCacheOptions } from './targets/helm-values';
export type { PrepareStep, PrepareStepOptions } from './targets/tekton-step';
export type { KeepOptions } from './pod/plan';
export type { CacheOptions } from './pool/cache-option';
