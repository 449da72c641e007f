import type { Construct } from 'constructs';
import type { PodSpec } from 'kubernetes-types/core/v1';
import { checkProps, hasMember, required } from '../../core/props';
import { KEEP_OPTIONS, withCache } from '../pod/apply';
import type { FleetFacts, KeepOptions } from '../pod/plan';
import type { CachePool } from './cache-pool';

export interface CacheOptions extends KeepOptions {
  /** The pool that gives each job one disk. */
  readonly pool: CachePool;
}

/** A fleet's pod with its `cache` prop applied. */
export function withCacheOption(owner: Construct, pod: PodSpec, cache: CacheOptions, fleet: FleetFacts): PodSpec {
  const pool = required(hasMember('new CachePool(chart, id, props)', 'claimTemplate'));
  checkProps(owner, cache, { ...KEEP_OPTIONS, pool }, 'cache');
  return withCache(owner, pod, cache.pool.facts, cache, fleet);
}
