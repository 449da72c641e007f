// A `container:` job runs outside the runner's container. With Docker, a wrapper adds the kept folders to the runner's
// `docker create`. In the Kubernetes modes, the job-started hook adds them to the template of the job's pod.
import type { EnvVar } from 'kubernetes-types/core/v1';
import {
  CLAIM_VARIABLE,
  CONTAINERS_VARIABLE,
  type JobContainers,
  NODE_VARIABLE,
  OWN_TEMPLATE_VARIABLE,
  type Share,
  TEMPLATE_PATH,
  TEMPLATE_VARIABLE,
} from '../../../lib/api/job-containers';
import { fromTokens } from '../../core/tokens';
import { CacheFolder, RUNNER } from '../folders/cache-folder';
import { overlap } from '../folders/layout';
import type { CachePlan, ContainerPart, PodPart } from './plan';
import { DISK_VOLUME, literal, POD_VOLUME, PROGRAM_MOUNTS } from './volumes';

const { COREPACK, CYPRESS, DOCKER, GRADLE, MAVEN, PLAYWRIGHT, TOOLS } = CacheFolder;

/** It comes first on the usual PATH, before the client and before the shim in ARC's legacy images. */
const WRAPPER = '/usr/local/sbin/docker';

/** A preset may have been cut down, so it is known by its name. */
const isOneOf = (folder: CacheFolder, ...presets: CacheFolder[]) => presets.map(String).includes(String(folder));

function sharesOf({ folders, named }: CachePlan): Share[] {
  return folders.keep.flatMap((folder) => {
    const isDefault = !named.includes(folder);
    // The tool cache has builds for the runner's own Linux. Java ignores HOME, so an image's settings would be hidden.
    const isWithheld = isOneOf(folder, DOCKER, TOOLS, ...(isDefault ? [GRADLE, MAVEN] : []));
    if (isWithheld || folder.container !== RUNNER) return [];
    const mayHide = isDefault && isOneOf(folder, COREPACK, CYPRESS, PLAYWRIGHT);
    return { folders: folder.mounts.map((mount) => mount.folder), env: folder.env, ...(mayHide && { mayHide }) };
  });
}

function told({ owner }: CachePlan, containers: JobContainers): EnvVar {
  const json = fromTokens(owner, (read) =>
    JSON.stringify(containers, (_, value: unknown) => (typeof value === 'string' ? read(value) : value)),
  );
  return { name: CONTAINERS_VARIABLE, value: literal(json) };
}

const hasJobPods = (plan: CachePlan) => plan.adaptsActions && plan.fleet.jobPods && sharesOf(plan).length > 0;

/** The variable that names the user's own template. prepare-cache links to that file. */
export function ownTemplate(plan: CachePlan): EnvVar[] {
  const own = hasJobPods(plan) && plan.folders.runner.env?.findLast(({ name }) => name === TEMPLATE_VARIABLE);
  return own ? [{ ...own, name: OWN_TEMPLATE_VARIABLE }] : [];
}

export function jobContainers(plan: CachePlan): PodPart {
  return { changes: hasJobPods(plan) ? [withJobPods(plan)] : withDocker(plan) };
}

function withJobPods(plan: CachePlan): ContainerPart {
  const { nodeSelector, tolerations } = plan.pod;
  const field = (name: string, fieldPath: string) => ({ name, valueFrom: { fieldRef: { fieldPath } } });
  return {
    name: RUNNER,
    env: [
      told(plan, { shares: sharesOf(plan), nodeSelector, tolerations }),
      field(NODE_VARIABLE, 'spec.nodeName'),
      field('WARMFLEET_POD', 'metadata.name'),
      { name: CLAIM_VARIABLE, value: `$(WARMFLEET_POD)-${DISK_VOLUME}` },
      { name: TEMPLATE_VARIABLE, value: TEMPLATE_PATH },
    ],
    volumeMounts: [{ name: POD_VOLUME, mountPath: '/warmfleet/job-pod', subPath: 'job-pod' }],
    renames: { [TEMPLATE_VARIABLE]: OWN_TEMPLATE_VARIABLE },
  };
}

function withDocker(plan: CachePlan): ContainerPart[] {
  const { fleet, folders, adaptsActions } = plan;
  const dockerd = folders.containers.find(({ name }) => name === fleet.dockerd?.container);
  if (!dockerd) return [];
  const isFree = (path: string, { volumeMounts = [] } = dockerd) =>
    !volumeMounts.some(({ mountPath }) => overlap(mountPath, path));
  // The runner mounts its tool cache into every job's container. A path that dockerd lacks would become root's.
  const tools = (dockerd === folders.runner ? [] : folders.keep.filter((folder) => isOneOf(folder, TOOLS)))
    .flatMap(({ mounts }) => mounts.filter(({ path }) => isFree(path)))
    .map(({ path }) => ({ name: POD_VOLUME, mountPath: path, subPath: 'job-tools' }));
  const shares = sharesOf(plan);
  if (!adaptsActions || shares.length === 0 || !isFree(WRAPPER, folders.runner)) {
    return [{ name: dockerd.name, volumeMounts: tools }];
  }
  const wrapper = { name: POD_VOLUME, mountPath: WRAPPER, subPath: 'scripts/docker-wrapper.sh', readOnly: true };
  return [
    { name: RUNNER, env: [told(plan, { shares })], volumeMounts: [wrapper] },
    { name: dockerd.name, volumeMounts: [...PROGRAM_MOUNTS, ...tools] },
  ];
}
