/** Label on a pool's StorageClass and on the claims made from its template: the pool's name. */
export const POOL = 'warmfleet.dev/pool';

/** Scheduling gate that holds a pod until the controller has reserved a warm disk for it. */
export const CACHE_GATE = 'warmfleet.dev/cache';
