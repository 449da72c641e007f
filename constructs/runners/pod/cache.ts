import type { PodSpec } from 'kubernetes-types/core/v1';
import { isRootless } from '../../cache/pod/dockerd';
import { withCacheOption } from '../../cache/pool/cache-option';
import { propError, throwUnlessIgnored } from '../../core/props';
import type { RunnerBase } from '../base';
import type { RunnerProps } from '../props';
import type { PodLayout } from './parts';
import { osOf } from './platform';

/** The pod with the fleet's cache in it, if it has one that can work there. */
export function withCacheProp(fleet: RunnerBase, pod: PodSpec, props: RunnerProps, layout: PodLayout): PodSpec {
  if (!props.cache) return pod;
  const { mode, image, legacy = false, externals, dockerd: sidecar } = layout;
  if (!mode.runsStepsInRunner && props.cache.adaptActions === false) {
    throwUnlessIgnored(
      fleet,
      props,
      'cache-unseen-by-job-pods',
      `cache.adaptActions is false, but with ContainerMode.${mode.mode}() steps run in job pods, which then do not ` +
        "get the runner's disk. Leave adaptActions out, or remove cache.",
    );
  }
  const os = osOf(fleet, props);
  if (os.toLowerCase() !== 'linux') {
    throw propError(
      fleet,
      `cache is set, but the runners' OS is ${os}, where the disk cannot be prepared. Remove cache.`,
    );
  }
  const dockerd =
    mode.mode === 'dockerInRunner'
      ? { container: 'runner', rootless: mode.docker?.rootless ?? isRootless(fleet, image) }
      : sidecar && { container: sidecar.name };
  return withCacheOption(fleet, pod, props.cache, {
    namespace: fleet.namespace,
    legacy,
    dockerd,
    externals,
    jobPods: mode.usesJobPods,
  });
}
