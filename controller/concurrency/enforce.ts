import type { Runtime } from '../kube/runtime';

export function enforceConcurrency(_runtime: Runtime): void {}
