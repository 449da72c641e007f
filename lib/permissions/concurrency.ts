import type { Permission } from './permission';

export const CONCURRENCY_PERMISSIONS: readonly Permission[] = [];
