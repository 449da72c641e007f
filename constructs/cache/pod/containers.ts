// The two containers that have the whole disk. They run the runner's image, which the node pulls anyway.
import type { Container, ResourceRequirements, SecurityContext, VolumeMount } from 'kubernetes-types/core/v1';
import { DISK_PATH, EXTERNALS_PATH, POD_PATH, PROGRAM_PATH, PURGES_PATH, SCRIPTS_PATH } from '../../../lib/api/disk';
import { PREPARE_CONTAINER, SERVE_CONTAINER } from '../../../lib/api/job-report';
import { CLONED_FROM_ANNOTATION } from '../../../lib/api/labels';
import { purgesNameOf } from '../../../lib/api/purges';
import { parseQuantity } from '../../../lib/quantity';
import { ownEnvFile } from './hooks';
import { ownTemplate } from './job-containers';
import type { FileOwner } from './kept-folders';
import type { CachePlan, PodPart } from './plan';
import { DISK_VOLUME, literal, POD_VOLUME, PROGRAM_VOLUME, PURGES_VOLUME } from './volumes';

const WHOLE: readonly VolumeMount[] = [
  { name: DISK_VOLUME, mountPath: DISK_PATH },
  { name: POD_VOLUME, mountPath: POD_PATH },
];

export function ownContainers(plan: CachePlan): PodPart {
  const { pool, fleet, folders, program } = plan;
  const { runner, user, parents } = folders;
  const securityContext = diskSecurityContext(pool.nonRoot, user);
  const prepare: Container = {
    name: PREPARE_CONTAINER,
    image: runner.image,
    imagePullPolicy: runner.imagePullPolicy,
    // These meet the namespace's LimitRange and ResourceQuota if the runner does, and add nothing to what the pod asks for.
    resources: runner.resources,
    command: ['sh', `${SCRIPTS_PATH}/launch.sh`, 'prepare'],
    args: [JSON.stringify(program), `${user.uid}:${user.gid}`, ...parents].map(literal),
    env: ownTemplate(plan),
    // They may name a hook of the user's.
    envFrom: runner.envFrom,
    securityContext,
    volumeMounts: [
      ...WHOLE,
      { name: PROGRAM_VOLUME, mountPath: SCRIPTS_PATH, readOnly: true },
      ...ownEnvFile(plan),
      ...(fleet.externals ? [{ name: fleet.externals, mountPath: EXTERNALS_PATH }] : []),
    ],
  };
  const clonedFrom = { fieldRef: { fieldPath: `metadata.annotations['${CLONED_FROM_ANNOTATION}']` } };
  // It is no native sidecar: ARC's legacy controller knows none, and the runner would start a second later.
  const serve: Container = {
    name: SERVE_CONTAINER,
    image: runner.image,
    imagePullPolicy: runner.imagePullPolicy === 'Never' ? 'Never' : 'IfNotPresent',
    resources: sidecarResources(runner.resources),
    // It has no subPath mount, since the kubelet takes longer to make one, and the job waits for this container.
    command: ['sh', `${POD_PATH}/scripts/launch.sh`, 'serve'],
    env: [{ name: 'WARMFLEET_CLONED_FROM', valueFrom: clonedFrom }],
    securityContext,
    volumeMounts: [
      ...WHOLE,
      { name: PROGRAM_VOLUME, mountPath: PROGRAM_PATH, readOnly: true },
      { name: PURGES_VOLUME, mountPath: PURGES_PATH, readOnly: true },
    ],
  };
  return {
    initContainers: [prepare],
    containers: [serve],
    volumes: [
      { name: DISK_VOLUME, ephemeral: { volumeClaimTemplate: pool.claim } },
      { name: POD_VOLUME, emptyDir: {} },
      { name: PROGRAM_VOLUME, configMap: { name: pool.programIn(fleet.namespace) } },
      { name: PURGES_VOLUME, configMap: { name: purgesNameOf(pool.name), optional: true } },
    ],
  };
}

/** It asks for no CPU, so that a runner which fills its node still fits. Its limits leave room for the kernel's cache of the folders that it reads. */
const SIDECAR = {
  cpu: { request: '0', limit: '1', guaranteed: '250m' },
  memory: { request: '64Mi', limit: '256Mi', guaranteed: '128Mi' },
};

/** A limit wherever the runner has one, so that a ResourceQuota accepts the pod, and a Guaranteed pod stays so. */
function sidecarResources({ requests = {}, limits = {} }: ResourceRequirements = {}): ResourceRequirements {
  const entries = Object.entries(SIDECAR);
  const amount = (quantity: string | undefined) => parseQuantity(String(quantity)) ?? Infinity;
  const isGuaranteed = entries.every(
    ([name]) => limits[name] && amount(requests[name] ?? limits[name]) === amount(limits[name]),
  );
  const atMost = (name: string, ours: string): [string, string] => [
    name,
    amount(limits[name]) < amount(ours) ? String(limits[name]) : ours,
  ];
  const limited = entries.filter(([name]) => limits[name] !== undefined);
  return {
    requests: Object.fromEntries(
      entries.map(([name, ours]) => atMost(name, isGuaranteed ? ours.guaranteed : ours.request)),
    ),
    limits: Object.fromEntries(
      limited.map(([name, ours]) => atMost(name, isGuaranteed ? ours.guaranteed : ours.limit)),
    ),
  };
}

/** Within the "restricted" Pod Security level for a `nonRoot` pool, and within "baseline" for any other. */
export function diskSecurityContext(nonRoot: boolean, { uid, gid }: FileOwner): SecurityContext {
  const lockedDown = {
    allowPrivilegeEscalation: false,
    readOnlyRootFilesystem: true,
    seccompProfile: { type: 'RuntimeDefault' },
  };
  if (nonRoot)
    return { ...lockedDown, runAsUser: uid, runAsGroup: gid, runAsNonRoot: true, capabilities: { drop: ['ALL'] } };
  const capabilities = { drop: ['ALL'], add: ['CHOWN', 'DAC_OVERRIDE', 'FOWNER'] };
  return { ...lockedDown, runAsUser: 0, runAsGroup: 0, runAsNonRoot: false, capabilities };
}
