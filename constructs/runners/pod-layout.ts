import { Size } from 'cdk8s';
import type { Container, PersistentVolumeClaimSpec, PodSpec, Volume } from 'kubernetes-types/core/v1';
import type { ContainerMode, WorkVolumeOptions } from './container-mode';
import type { PodPart } from './pod-part';

/** Left after a job's time is up, for the runner to cancel it and tell GitHub before the pod is killed. */
export const SECONDS_TO_CANCEL = 30;

/** What one kind of runner makes of a container mode. The props that all kinds share are added to it. */
export interface PodLayout {
  readonly mode: ContainerMode;
  /** The most runners at once. */
  readonly max: number;
  readonly image: string;
  readonly imagePullPolicy: string;
  readonly runner?: Partial<Container>;
  /** One with a restart policy is a native sidecar, and goes among the init containers. */
  readonly dockerd?: Container;
  readonly initContainers?: readonly Container[];
  readonly volumes?: readonly Volume[];
  readonly parts: readonly PodPart[];
  readonly spec: Pick<PodSpec, 'restartPolicy' | 'serviceAccountName' | 'terminationGracePeriodSeconds'>;
}

export function workClaim(options: WorkVolumeOptions): PersistentVolumeClaimSpec {
  const { storageClassName, size = Size.gibibytes(10), accessMode = 'ReadWriteOnce' } = options;
  return { storageClassName, accessModes: [accessMode], resources: { requests: { storage: size.asString() } } };
}
