import { type Cases, field, varying } from '../findings';
import {
  account,
  CLAIM_TEMPLATES,
  DEPLOYMENT_IN_KUBERNETES_MODE,
  deployment,
  HOOKS,
  KUBERNETES_MODE,
  managedScaleSet,
  managerBinding,
  namespace,
  POD,
  RUNNER,
  runnerSet,
  storageClass,
} from '../objects';

const SIDECAR = { name: 'proxy', image: 'proxy' };
const DOCKER = `${POD}.containers.1`;
const LAYERS = [{ name: 'layers', mountPath: '/var/lib/docker' }];
const NO_ESCALATION = { [`${RUNNER}.securityContext.allowPrivilegeEscalation`]: false };
const scratch = (name) => ({ name, emptyDir: {} });
const WITH_LAYERS = { [`${POD}.volumes`]: [scratch('layers')] };
const WORK = [{ name: 'work', mountPath: '/home/runner/_work' }];
const WITH_WORK = { [`${POD}.volumes`]: [scratch('work')], [`${RUNNER}.volumeMounts`]: WORK };
const dind = (privileged) => [
  {
    name: 'dind',
    image: 'registry.example/dockerd',
    restartPolicy: 'Always',
    securityContext: { privileged },
    volumeMounts: WORK,
  },
];
const enforcing = (level) => namespace({ 'metadata.labels': { 'pod-security.kubernetes.io/enforce': level } });
const inKubernetesMode = (path) => field(runnerSet, path, KUBERNETES_MODE);
const layerStore = (source, replicas) =>
  deployment({
    'spec.replicas': replicas,
    [`${POD}.dockerVolumeMounts`]: LAYERS,
    [`${POD}.volumes`]: [{ name: 'layers', ...source }],
  });

export const POD_CASES: Cases = {
  'image-of-other-controller': [
    field(managedScaleSet, `${RUNNER}.image`)('summerwind/actions-runner:ubuntu-22.04', 'example/actions-runner'),
    field(runnerSet, 'spec.image')('ghcr.io/actions/actions-runner', 'summerwind/actions-runner', undefined, 'warning'),
  ],
  'container-without-image': [
    ...[
      ['https://registry.example/runner:2', 'Registry.example:5000/a/b_c__d--e:V2.1'],
      ['ghcr.io/Acme/runner', 'ghcr.io/acme/runner'],
      ['runner:', 'runner'],
      ['runner:1:2', '[::1]:5000/runner:1'],
      ['runner@sha256:abc', `runner:1@sha256:${'a'.repeat(64)}`],
    ].map(([bad, good]) => field(managedScaleSet, `${RUNNER}.image`)(bad, good, /InvalidImageName/)),
    field(deployment, `${POD}.image`)('my runner', 'my-runner'),
    field(runnerSet, DOCKER)({ name: 'proxy' }, { name: 'docker' }),
    field(runnerSet, 'spec.dockerEnabled', { [DOCKER]: { name: 'docker' } })(false, true),
    field(managedScaleSet, `${RUNNER}.image`)(undefined, 'runner'),
    // The legacy controller takes an empty image for none, and uses its default.
    { trips: managedScaleSet({ [`${RUNNER}.image`]: '' }), nearMiss: [runnerSet({ [`${RUNNER}.image`]: '' })] },
    field(managedScaleSet, 'spec.listenerTemplate.spec.containers')(
      [{ name: 'autoscaler' }],
      [{ name: 'listener' }],
      /name it listener/,
    ),
  ],
  'mount-without-volume': [
    field(runnerSet, `${RUNNER}.volumeMounts`, WITH_LAYERS)(
      [{ name: 'layer', mountPath: '/a' }],
      [{ name: 'layers', mountPath: '/a' }],
      /Did you mean layers/,
    ),
    field(deployment, `${POD}.dockerEnabled`, { [`${POD}.volumeMounts`]: [{ name: 'work', mountPath: '/a' }] })(
      false,
      true,
    ),
    varying((changes) => [
      runnerSet({ ...changes, [DOCKER]: { name: 'docker', volumeMounts: [{ name: 'cache', mountPath: '/a' }] } }),
      storageClass(),
    ])({}, CLAIM_TEMPLATES),
  ],
  'duplicate-in-pod': [
    varying((make) => make({ [`${RUNNER}.env`]: [{ name: 'TZ' }, { name: 'TZ' }] }))(managedScaleSet, runnerSet),
    varying((name) => managedScaleSet({ [`${POD}.imagePullSecrets`]: [{ name: 'a' }, { name }] }))('a', 'b'),
    field(runnerSet, `${POD}.volumes`)([scratch('a'), scratch('a')], [scratch('a'), scratch('b')]),
    field(runnerSet, `${POD}.initContainers`, { [DOCKER]: SIDECAR })([SIDECAR], [{ ...SIDECAR, name: 'setup' }]),
    field(deployment, `${POD}.sidecarContainers`)([{ ...SIDECAR, name: 'docker' }], [SIDECAR], /that ARC adds/),
    varying((mountPath) =>
      deployment({
        ...WITH_LAYERS,
        [`${POD}.volumeMounts`]: [
          { name: 'layers', mountPath: '/a' },
          { name: 'layers', mountPath },
        ],
      }),
    )('/a', '/b'),
  ],
  'request-above-limit': [
    field(deployment, `${POD}.resources.requests.memory`, { [`${POD}.resources.limits.memory`]: '1Gi' })(
      '1025Mi',
      '1Gi',
    ),
  ],
  'memory-too-small': [
    field(deployment, `${POD}.resources.limits.memory`)('512m', '512Mi', /means 0.512 bytes/),
    field(deployment, `${POD}.resources.requests.memory`)(512, '512M', /needed none/, 'warning'),
  ],
  'conflicting-sources': [
    varying((value) =>
      deployment({ [`${POD}.env`]: [{ name: 'A', value, valueFrom: { secretKeyRef: { name: 's', key: 'k' } } }] }),
    )('x', ''),
    field(deployment, `${POD}.volumes.0.hostPath`, WITH_LAYERS)({ path: '/a' }, null),
  ],
  'sub-path-outside-volume': ['/npm', 'a/../..'].map((bad) =>
    varying((subPath) =>
      deployment({ ...WITH_LAYERS, [`${POD}.volumeMounts`]: [{ name: 'layers', mountPath: '/a', subPath }] }),
    )(bad, 'a..b/c'),
  ),
  'privilege-forbidden': [
    varying((level) => [deployment(), enforcing(level)])('baseline', 'privileged'),
    varying((on) => [deployment({ [`${POD}.dockerEnabled`]: on }), enforcing('baseline')])(true, false),
    varying((sidecars) => [
      ...managedScaleSet({ ...WITH_WORK, [`${POD}.initContainers`]: sidecars }),
      enforcing('baseline'),
    ])(dind(true), []),
  ],
  'privilege-contradicted': [
    field(managedScaleSet, `${RUNNER}.securityContext.privileged`, NO_ESCALATION)(true, false),
    field(runnerSet, 'spec.dockerdWithinRunnerContainer', { ...NO_ESCALATION, 'spec.image': 'dind' })(true, false),
  ],
  'docker-not-privileged': [
    field(runnerSet, DOCKER)(
      { name: 'docker', securityContext: { runAsUser: 0 } },
      { name: 'docker', securityContext: { privileged: true } },
    ),
    field(managedScaleSet, `${POD}.initContainers`, WITH_WORK)(dind(undefined), dind(true)),
    field(managedScaleSet, `${POD}.runtimeClassName`, { ...WITH_WORK, [`${POD}.initContainers`]: dind(false) })(
      undefined,
      'sysbox-runc',
    ),
    field(deployment, `${POD}.securityContext`)(
      { seLinuxOptions: { type: 'super_t' } },
      { fsGroup: 1 },
      undefined,
      'warning',
    ),
  ],
  'image-without-dockerd': [
    field(runnerSet, 'spec.image', { 'spec.dockerdWithinRunnerContainer': true })(
      'summerwind/actions-runner:latest',
      'summerwind/actions-runner-dind:latest',
    ),
    field(runnerSet, `${RUNNER}.image`, { 'spec.dockerdWithinRunnerContainer': true })(
      undefined,
      'example.com/runner',
      undefined,
      'warning',
    ),
  ],
  'sidecar-without-runner-volume': [
    field(runnerSet, 'spec.dockerEnabled', { 'spec.volumeSizeLimit': 0 })(undefined, false),
    field(runnerSet, 'spec.volumeSizeLimit')('0Gi', '1Gi'),
  ],
  'layer-cache-misplaced': [
    varying((key) => deployment({ ...WITH_LAYERS, [`${POD}.${key}`]: LAYERS }))(
      'volumeMounts',
      'dockerVolumeMounts',
      /in the container docker/,
    ),
    field(runnerSet, 'spec.dockerdWithinRunnerContainer', {
      ...WITH_LAYERS,
      'spec.image': 'dind',
      [`${RUNNER}.volumeMounts`]: LAYERS,
    })(false, true),
    field(managedScaleSet, `${RUNNER}.securityContext.privileged`, {
      ...WITH_LAYERS,
      [`${RUNNER}.volumeMounts`]: LAYERS,
    })(false, true),
  ],
  'layer-store-shared': [
    varying((replicas) => layerStore({ persistentVolumeClaim: { claimName: 'layers' } }, replicas))(2, 1),
    varying((source) => layerStore(source, 2))(
      { hostPath: { path: '/layers' } },
      { emptyDir: {} },
      undefined,
      'warning',
    ),
  ],
  'container-mode-unknown': [
    inKubernetesMode('spec.containerMode')('Kubernetes', 'kubernetes', /privileged/),
    field(runnerSet, 'spec.containerMode')('dind', '', undefined, 'warning'),
  ],
  'work-claim-unusable': [
    inKubernetesMode('spec.workVolumeClaimTemplate')(undefined, KUBERNETES_MODE['spec.workVolumeClaimTemplate']),
    inKubernetesMode('spec.workVolumeClaimTemplate.accessModes')(['ReadWriteOncePod'], ['ReadWriteMany']),
  ],
  'runner-not-first': [
    inKubernetesMode(`${POD}.containers`)([SIDECAR, { name: 'runner' }], [{ name: 'runner' }, SIDECAR]),
    inKubernetesMode(`${POD}.containers`)([SIDECAR], []),
  ],
  'hooks-without-rights': [
    field(runnerSet, 'spec.serviceAccountName', { ...KUBERNETES_MODE, [`${POD}.serviceAccountName`]: 'runner' })(
      undefined,
      'runner',
      /overwrites/,
    ),
    field(deployment, `${POD}.serviceAccountName`, DEPLOYMENT_IN_KUBERNETES_MODE)(
      undefined,
      'runner',
      /allowGranting/,
      'warning',
    ),
    field(managedScaleSet, `${POD}.serviceAccountName`, HOOKS)(undefined, 'runner', undefined, 'warning'),
    varying((name) => [
      runnerSet(KUBERNETES_MODE),
      account(),
      managerBinding({ subjects: [{ kind: 'ServiceAccount', name }] }),
    ])('other', 'runner', /no binding/, 'warning'),
  ],
};
