export { ConcurrencyControl, type ConcurrencyControlProps, type RunOptions, type RunSpec } from './concurrency-control';
export { type CancelOptions, ConcurrencyStrategy, type QueueOptions } from './strategy';
