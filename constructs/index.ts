export * from './cache';
export * from './concurrency';
export * from './controller';
export type { ObjectProps } from './core/naming';
export * from './gitops';
export * from './runners';
