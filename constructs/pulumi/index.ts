export { fromOutput } from './outputs';
export type { KubernetesResource } from './resource';
export { Warmfleet } from './warmfleet';
