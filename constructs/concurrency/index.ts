export { ConcurrencyControl, type ConcurrencyControlProps, type RunOptions, type RunSpec } from './concurrency-control';
export { type CancelStrategyOptions, ConcurrencyStrategy, type QueueStrategyOptions } from './strategy';
