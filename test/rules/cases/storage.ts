import { type Cases, field, varying } from '../findings';
import {
  cached,
  CLAIM,
  CLAIM_SPEC,
  CLAIM_TEMPLATES,
  HOOKS,
  KUBERNETES_MODE,
  managedScaleSet,
  otherRunnerSet,
  POD,
  pool,
  poolClass,
  RUNNER,
  runnerSet,
  storageClass,
} from '../objects';

const POOL_LABEL = 'metadata.labels.warmfleet\\.dev/pool';
const SNAPSHOTS = { 'spec.snapshots': { className: 'snapshots' } };
const GATED = { [`${POD}.schedulingGates`]: [{ name: 'warmfleet.dev/cache' }] };
const USER = `${POD}.securityContext.runAsUser`;
const LAYERS = {
  ...cached(),
  [`${RUNNER}.volumeMounts`]: [],
  [`${POD}.containers.1`]: { name: 'docker', volumeMounts: [{ name: 'cache', mountPath: '/var/lib/docker' }] },
};

const onPool = (changes) => [runnerSet({ ...cached(), ...changes }), pool(), poolClass()];
const templated = (changes) => [runnerSet({ ...CLAIM_TEMPLATES, ...changes }), storageClass()];
const classOfTemplates = (changes) => [runnerSet(CLAIM_TEMPLATES), storageClass(changes)];
const pooled = (changes) => [
  pool(changes),
  poolClass(),
  poolClass({ 'metadata.name': 'cache.work', reclaimPolicy: 'Delete' }),
];
const classOfPool = (changes) => [pool(), poolClass(changes)];
/** Two fleets on one pool, of which the second has these changes. */
const neighbours = (changes, ofFirst = {}) => [...onPool(ofFirst), otherRunnerSet({ ...cached(), ...changes })];

export const STORAGE_CASES: Cases = {
  'claim-incomplete': [
    field(onPool, `${CLAIM}.spec.accessModes`)([], ['ReadWriteOncePod']),
    field(onPool, `${CLAIM}.spec.resources`)(undefined, CLAIM_SPEC.resources),
    field(templated, 'spec.volumeClaimTemplates.0.metadata')(undefined, { name: 'cache' }),
    field(runnerSet, 'spec.workVolumeClaimTemplate.accessModes', KUBERNETES_MODE)([], ['ReadWriteOnce']),
  ],
  'claim-on-delete-class': [
    field(classOfTemplates, 'reclaimPolicy')(undefined, 'Retain'),
    varying((claims) => [runnerSet(claims), storageClass({ reclaimPolicy: 'Delete' })])(CLAIM_TEMPLATES, cached()),
    field(templated, 'spec.volumeClaimTemplates.0.spec.storageClassName')(
      undefined,
      'cache',
      /default class/,
      'warning',
    ),
    field(classOfTemplates, 'metadata.name')('other', 'cache', /not here/, 'warning'),
  ],
  'class-binds-immediately': [field(classOfTemplates, 'volumeBindingMode')(undefined, 'WaitForFirstConsumer')],
  'volume-not-writable': [
    varying((provisioner) => [
      runnerSet({ ...cached(), [`${POD}.securityContext`]: {} }),
      storageClass({ provisioner }),
    ])('ebs.csi.aws.com', 'rancher.io/local-path'),
    field(runnerSet, `${CLAIM}.spec.storageClassName`, { ...cached(), [`${POD}.securityContext`]: {} })(
      'gp3',
      'openebs-hostpath',
    ),
    field(onPool, `${POD}.securityContext`)({}, { fsGroup: 123 }),
    field(onPool, `${POD}.securityContext`)({ runAsUser: 1001 }, { runAsUser: 0 }),
    varying((volumeMounts) =>
      onPool({
        [`${POD}.securityContext`]: {},
        [`${POD}.initContainers`]: [{ name: 'own', image: 'busybox', volumeMounts }],
      }),
    )([], [{ name: 'cache', mountPath: '/c' }]),
    field(onPool, `${RUNNER}.volumeMounts.0.mountPath`, { [`${POD}.securityContext`]: {} })('/cache', '/runner/cache'),
  ],
  'fs-group-rewrites-layers': [
    field(onPool, `${POD}.securityContext.fsGroupChangePolicy`, LAYERS)(undefined, 'OnRootMismatch'),
  ],
  'cache-unseen-by-job-pods': [
    varying((mode) => onPool(mode))(KUBERNETES_MODE, {}),
    varying((reclaimPolicy) => [
      ...managedScaleSet({ ...HOOKS, ...cached(), [`${RUNNER}.env.0.value`]: '/home/runner/k8s-novolume/index.js' }),
      storageClass({ reclaimPolicy }),
    ])('Retain', 'Delete', undefined, 'warning'),
    varying((name) => onPool({ ...KUBERNETES_MODE, [`${RUNNER}.env`]: [{ name, value: '/t' }] }))(
      'TEMPLATE',
      'ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE',
    ),
  ],
  'class-shared-by-caches': [
    field(neighbours, `${RUNNER}.volumeMounts.0.mountPath`)('/tools', '/cache/'),
    varying((subPath) => neighbours(cached({ mountPath: '/pip', subPath }), cached({ subPath: 'npm' })))(
      'npm',
      'pip',
      /subPath "npm"/,
    ),
    varying((reclaimPolicy) => [
      runnerSet(cached()),
      otherRunnerSet(cached({ mountPath: '/tools' })),
      storageClass({ reclaimPolicy }),
    ])('Retain', 'Delete'),
  ],
  'pool-shared-across-scopes': [
    field(neighbours, 'spec.organization')('other', 'ACME'),
    varying((path) => [
      ...onPool({}),
      ...managedScaleSet({ ...cached(), 'spec.githubConfigUrl': `https://github.com/${path}` }),
    ])('acme/api', 'acme'),
  ],
  'pool-shared-across-architectures': [
    varying((arch) => neighbours({ [`${POD}.nodeSelector`]: { 'kubernetes.io/arch': arch } }))('arm64', 'amd64'),
    varying((label) => neighbours({ 'spec.labels': [label] }))('ARM64', 'x64'),
  ],
  'pool-shared-across-users': [
    varying((user) => neighbours({ [USER]: user }, { [USER]: 1001 }))(1000, 1001),
    varying((release) => neighbours({ 'spec.image': `summerwind/actions-runner:ubuntu-${release}` }, { [USER]: 1001 }))(
      '20.04',
      '24.04',
    ),
    varying((user) => neighbours({ ...cached({ subPath: 'pip' }), [USER]: user }, { [USER]: 1001 }))(
      1000,
      undefined,
      undefined,
      'warning',
    ),
  ],
  'pool-shared-across-groups': [123, undefined].map((bad) =>
    field(neighbours, `${POD}.securityContext.fsGroup`)(bad, 1001),
  ),
  'pool-limits': [
    field(pooled, 'spec.size')('0', '1Gi'),
    field(pooled, 'spec.size')('100GB', '100G'),
    ...['idleTimeout', 'maxAge', 'scheduleTimeout'].map((key) => field(pooled, `spec.${key}`)('0s', '1s')),
    field(pooled, 'spec.detachWait')('301s', '5m'),
    field(pooled, 'spec.cloneTimeout', SNAPSHOTS)('9m', '8m'),
    field(pooled, 'spec.snapshots.every', SNAPSHOTS)('0s', '1s'),
    varying((name) => [pool({ 'metadata.name': name }), poolClass({ [POOL_LABEL]: name })])(
      'a'.repeat(64),
      'a'.repeat(63),
    ),
  ],
  'pool-class': [
    field(classOfPool, 'reclaimPolicy')('Delete', 'Retain'),
    field(classOfPool, POOL_LABEL)(undefined, 'cache'),
    field(classOfPool, 'metadata.name')('other', 'cache', undefined, 'warning'),
    varying((name) => [
      ...pooled({}),
      pool({ 'metadata.name': 'second', 'spec.storageClassName': name }),
      poolClass({ 'metadata.name': 'second', [POOL_LABEL]: 'second' }),
    ])('cache', 'second', /names too/),
  ],
  'claim-outside-pool': [field(onPool, 'metadata.namespace')('cd', undefined)],
  'claim-smaller-than-pool': [field(onPool, `${CLAIM}.spec.resources.requests.storage`)('50G', '51200Mi')],
  'claim-names-other-pool': [
    field(onPool, `${CLAIM}.spec.storageClassName`, { [`${CLAIM}.${POOL_LABEL}`]: 'cache' })('other', 'cache'),
  ],
  'after-job-bypassed': [
    field((changes) => [runnerSet(CLAIM_TEMPLATES), pool(changes), poolClass()], 'spec.afterJob')('Discard', 'Reuse'),
    varying((claims) => [runnerSet(claims), pool({ 'spec.afterJob': 'ReuseIfPassed' }), poolClass()])(
      CLAIM_TEMPLATES,
      cached(),
    ),
  ],
  'gate-without-pool': [field(onPool, `${CLAIM}.spec.storageClassName`, GATED)('other', 'cache')],
};
