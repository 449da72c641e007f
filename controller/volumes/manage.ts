import type { Runtime } from '../kube/runtime';

export function managePools(_runtime: Runtime, _options: { readonly tekton: boolean }): void {}
