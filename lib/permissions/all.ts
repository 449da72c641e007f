import { CONCURRENCY_PERMISSIONS } from './concurrency';
import { RUNTIME_PERMISSIONS } from './runtime';
import { VOLUME_PERMISSIONS } from './volumes';

export const PERMISSIONS = [...RUNTIME_PERMISSIONS, ...VOLUME_PERMISSIONS, ...CONCURRENCY_PERMISSIONS];
