import { Size } from 'cdk8s';
import type {
  Container,
  EnvVar,
  EnvVarSource,
  PersistentVolumeClaimSpec,
  PodSpec,
  Volume,
  VolumeMount,
} from 'kubernetes-types/core/v1';
import { isLazy, propError } from '../../core/props';
import type { RunnerBase } from '../base';
import type { ContainerMode, WorkVolumeOptions } from '../options/container-mode';

/** Variables by name: text, or a source such as `{ secretKeyRef: { name, key } }`. */
export type Environment = Readonly<Record<string, string | EnvVarSource>>;

interface ContainerPart {
  readonly env?: readonly EnvVar[];
  /** Variables that ARC appends because of this prop. They would win over any of the same name. */
  readonly envFromArc?: readonly Pick<EnvVar, 'name'>[];
  readonly volumeMounts?: readonly VolumeMount[];
}

/** What one prop adds to a runner pod. */
export interface PodPart {
  readonly prop: string;
  readonly labels?: Readonly<Record<string, string>>;
  readonly volumes?: readonly Volume[];
  readonly runner?: ContainerPart;
  /** For a Docker sidecar, if the pod has one. */
  readonly dockerd?: ContainerPart;
}

const isSource = (value: string | EnvVarSource): value is EnvVarSource => typeof value === 'object' && !isLazy(value);

export function envList(env: Environment = {}): EnvVar[] {
  return Object.entries(env).map(([name, value]) =>
    // The API server drops an empty value, which a GitOps tool would report as drift.
    isSource(value) ? { name, valueFrom: value } : { name, value: value === '' ? undefined : value },
  );
}

/** The container with every part's additions. A part may replace the container's own variables, not another part's. */
export function withParts(
  fleet: RunnerBase,
  container: Container,
  side: 'runner' | 'dockerd',
  parts: readonly PodPart[],
): Container {
  const setBy = new Map<string, string>();
  for (const { prop, [side]: part } of parts) {
    for (const { name } of [...(part?.env ?? []), ...(part?.envFromArc ?? [])]) {
      const earlier = setBy.get(name);
      if (earlier !== undefined) {
        throw propError(fleet, `${earlier} and ${prop} both set ${name}, so one would have no effect. Remove one.`);
      }
      setBy.set(name, prop);
    }
  }
  const { env = [], volumeMounts = [] } = container;
  return {
    ...container,
    env: [...env.filter(({ name }) => !setBy.has(name)), ...parts.flatMap((part) => part[side]?.env ?? [])],
    volumeMounts: [...volumeMounts, ...parts.flatMap((part) => part[side]?.volumeMounts ?? [])],
  };
}

/** Left after a job's time is up, for the runner to cancel it and tell GitHub before the pod is killed. */
export const SECONDS_TO_CANCEL = 30;

/** What one kind of runner makes of a container mode. The props that all kinds share are added to it. */
export interface PodLayout {
  readonly mode: ContainerMode;
  /** Whether ARC's legacy controller runs the pod. */
  readonly legacy?: boolean;
  readonly image: string;
  readonly imagePullPolicy: string;
  readonly runner?: Partial<Container>;
  /** One with a restart policy is a native sidecar, and goes among the init containers. */
  readonly dockerd?: Container;
  readonly initContainers?: readonly Container[];
  /** A volume that the cache is to fill with the runner's `externals`. */
  readonly externals?: string;
  readonly volumes?: readonly Volume[];
  readonly parts: readonly PodPart[];
  readonly spec: Pick<PodSpec, 'restartPolicy' | 'serviceAccountName' | 'terminationGracePeriodSeconds'>;
}

export function workClaim(options: WorkVolumeOptions): PersistentVolumeClaimSpec {
  const { storageClassName, size = Size.gibibytes(10), accessMode = 'ReadWriteOnce' } = options;
  return { storageClassName, accessModes: [accessMode], resources: { requests: { storage: size.asString() } } };
}
