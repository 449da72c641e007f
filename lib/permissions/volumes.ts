import type { Permission } from './permission';

export const VOLUME_PERMISSIONS: readonly Permission[] = [];
