// The keys that ARC's charts read.
import type { Field } from '../../manifest/field';
import { CONTROLLER_CHART, SCALE_SET_CHART } from '../release';
import { mergeValues, nested } from '../values';
import { isOlder } from '../version';
import { METADATA_BLOCKS } from './spec';

/** `true` is a key whose content the chart passes on, or reads as one value. */
export interface ChartKeys {
  readonly [key: string]: ChartKeys | true;
}

const keys = (names: string, each: ChartKeys | true = true): ChartKeys =>
  Object.fromEntries(names.split(' ').map((name) => [name, each]));

const METADATA = keys('labels annotations');

/** `global` is Helm's own. */
export const CHART_KEYS: Readonly<Record<string, ChartKeys>> = {
  [SCALE_SET_CHART]: {
    ...keys('global githubConfigUrl githubConfigSecret minRunners maxRunners runnerGroup runnerScaleSetName'),
    ...keys('scaleSetLabels listenerTemplate listenerMetrics nameOverride namespaceOverride labels annotations'),
    proxy: { ...keys('http https', keys('url credentialSecretRef')), noProxy: true },
    githubServerTLS: { certificateFrom: { configMapKeyRef: keys('name key') }, runnerMountPath: true },
    keyVault: { ...keys('type proxy'), azureKeyVault: keys('url tenantId clientId certificatePath secretKey') },
    containerMode: keys(
      'type kubernetesModeWorkVolumeClaim kubernetesModeAdditionalRoleRules kubernetesModeServiceAccount',
    ),
    template: { metadata: METADATA, spec: true },
    controllerServiceAccount: keys('name namespace'),
    resourceMeta: {
      ...keys(
        'autoscalingRunnerSet githubConfigSecret managerRole managerRoleBinding noPermissionServiceAccount',
        METADATA,
      ),
      ...keys('kubernetesModeRole kubernetesModeRoleBinding kubernetesModeServiceAccount', METADATA),
      ...keys(Object.keys(METADATA_BLOCKS).join(' '), METADATA),
    },
  },
  [CONTROLLER_CHART]: {
    ...keys(
      'global labels replicaCount imagePullSecrets nameOverride fullnameOverride namespaceOverride env resources',
    ),
    ...keys('podAnnotations podLabels podSecurityContext securityContext nodeSelector tolerations affinity'),
    ...keys('topologySpreadConstraints volumes volumeMounts priorityClassName'),
    image: keys('repository pullPolicy tag'),
    serviceAccount: keys('create annotations name'),
    metrics: keys('controllerManagerAddr listenerAddr listenerEndpoint'),
    pprof: keys('addr'),
    flags: {
      ...keys('logLevel logFormat watchSingleNamespace runnerMaxConcurrentReconciles updateStrategy rateLimiter'),
      ...keys(
        'excludeLabelPropagationPrefixes healthProbeBindAddress k8sClientRateLimiterQPS k8sClientRateLimiterBurst',
      ),
    },
  },
};

/** The scale-set chart's keys that not every version reads: from which version, and before which. */
export const KEY_VERSIONS: ReadonlyMap<string, { readonly since?: string; readonly before?: string }> = new Map([
  ...['listenerMetrics', 'namespaceOverride', 'resourceMeta', 'labels', 'annotations'].map(
    (key) => [key, { since: '0.11.0' }] as const,
  ),
  ['keyVault', { since: '0.12.0' }],
  ['containerMode.kubernetesModeAdditionalRoleRules', { since: '0.13.1' }],
  ['containerMode.kubernetesModeServiceAccount', { before: '0.11.0' }],
  ['scaleSetLabels', { since: '0.14.0' }],
  ...Object.keys(METADATA_BLOCKS).map((key) => [`resourceMeta.${key}`, { since: '0.14.0' }] as const),
]);

/** The values that give today's chart the effect that these have on a chart of this version. */
export function readBy(version: string | undefined, values: Field): unknown {
  const unread = [...KEY_VERSIONS].filter(
    ([path, { since }]) => since && values.get(...path.split('.')).isSet && isOlder(version, since),
  );
  const oldAccount = values.get('containerMode', 'kubernetesModeServiceAccount');
  const moved =
    oldAccount.isSet && isOlder(version, '0.11.0')
      ? [nested('resourceMeta.kubernetesModeServiceAccount', oldAccount.value)]
      : [];
  return mergeValues([values.value, ...unread.map(([path]) => nested(path, null)), ...moved]);
}

const inRunner = (key: string) => `${key} of the runner in template.spec.containers`;

/** Keys that people expect the scale-set chart to have, and what it has in their place. */
export const MEANT_KEYS: ReadonlyMap<string, string> = new Map([
  ...['runnerLabels', 'runnerScaleSetLabels'].map((key) => [key, 'scaleSetLabels'] as const),
  ['minReplicas', 'minRunners'],
  ['maxReplicas', 'maxRunners'],
  ['kubernetesModeServiceAccount', 'resourceMeta.kubernetesModeServiceAccount'],
  ['podLabels', 'template.metadata.labels'],
  ['podAnnotations', 'template.metadata.annotations'],
  ['serviceAccount', 'template.spec.serviceAccountName'],
  ...['image', 'resources', 'env', 'envFrom', 'command', 'args', 'volumeMounts'].map(
    (key) => [key, inRunner(key)] as const,
  ),
  ...'containers initContainers volumes nodeSelector tolerations affinity securityContext serviceAccountName imagePullSecrets priorityClassName topologySpreadConstraints'
    .split(' ')
    .map((key) => [key, `template.spec.${key}`] as const),
]);
