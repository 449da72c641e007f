import { RUNNER_ID, stockUserOf } from '../../../lib/api/arc';
import { CacheFolder } from '../../cache/cache-folder';
import { type CacheOptions, type CacheWiring, checkCacheOptions, wireCache } from '../../cache/wiring';
import { propError, throwUnlessIgnored } from '../../core/props';
import type { RunnerBase } from '../base';
import type { RunnerProps } from '../props';
import type { PodLayout } from './parts';
import { platformOf } from './platform';

/** The cache's pieces for this pod, if it can work there. */
export function cacheFor(fleet: RunnerBase, cache: CacheOptions, props: RunnerProps, layout: PodLayout): CacheWiring {
  checkCacheOptions(fleet, cache);
  const { mode, image, max } = layout;
  const { securityContext: pod = {}, containerSecurityContext: own = {}, resources } = props;
  if (!mode.runsStepsInRunner) {
    throwUnlessIgnored(
      fleet,
      props,
      'cache-unseen-by-job-pods',
      `cache is set, but with ContainerMode.${mode.mode}() steps run in job pods, which cannot see the runner's ` +
        'disk. Remove cache, or use ContainerMode.dockerSidecar().',
    );
  }
  const { os } = platformOf(props);
  if (os.toLowerCase() !== 'linux') {
    throw propError(
      fleet,
      `cache is set, but the runners' OS is ${os}, where the disk cannot be prepared. Remove cache.`,
    );
  }
  if (pod.fsGroupChangePolicy === 'Always') {
    throw propError(
      fleet,
      'securityContext.fsGroupChangePolicy is "Always", so each job would re-own the whole cache, and change the ' +
        "files in Docker's images. Leave it out.",
    );
  }

  const { dockerd: sidecar } = layout;
  if (sidecar?.image?.includes('rootless') && cache.keep.includes(CacheFolder.DOCKER)) {
    throw propError(
      fleet,
      `cache.keep has CacheFolder.DOCKER, but the sidecar ${sidecar.image} is rootless and keeps its layers ` +
        'elsewhere, so nothing would be kept. Use an image that is not rootless, or leave the folder out.',
    );
  }
  const inRunner = { container: 'runner', rootless: mode.docker?.rootless ?? image.includes('rootless') };

  const imageUser = stockUserOf(image) ?? RUNNER_ID;
  return wireCache(fleet, cache, {
    uid: own.runAsUser ?? pod.runAsUser ?? imageUser,
    gid: own.runAsGroup ?? pod.runAsGroup ?? imageUser,
    fsGroup: pod.fsGroup,
    dockerd: mode.mode === 'dockerInRunner' ? inRunner : sidecar && { container: sidecar.name },
    image,
    imagePullPolicy: layout.imagePullPolicy,
    resources,
    max,
  });
}
