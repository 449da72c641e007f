// The specs of ARC's kinds. They refuse more than the CRDs do only where ARC or the API server would fail later.
import { containers, env, envFrom, keyReference, pullPolicy, resources, volumeMounts } from './container';
import { labelSelector, templateMetadata } from './meta';
import { commonPodFields, podTemplate } from './pod';
import {
  annotations,
  anything,
  choice,
  count,
  flag,
  formatted,
  integer,
  intOrText,
  labels,
  listOf,
  mapOf,
  object,
  objects,
  quantity,
  text,
  texts,
  time,
} from './schema';
import { accessModes, claimResources, claimSpec } from './volume';

const githubAPICredentialsFrom = object({ secretRef: object({ 'name!': text }) });

const legacyRunnerFields = {
  'enterprise organization': formatted('account'),
  repository: formatted('repository'),
  labels: texts,
  'group image workDir containerMode dockerRegistryMirror volumeStorageMedium': text,
  'ephemeral dockerEnabled dockerdWithinRunnerContainer': flag,
  dockerMTU: integer,
  'dockerVarRunVolumeSizeLimit volumeSizeLimit': quantity,
  githubAPICredentialsFrom,
  workVolumeClaimTemplate: object({
    'accessModes!': accessModes,
    'resources!': claimResources,
    'storageClassName!': formatted('object-name'),
  }),
};

export const RUNNER_SET_SPEC = object({
  ...legacyRunnerFields,
  replicas: count,
  effectiveTime: time,
  'selector!': labelSelector,
  'template!': podTemplate,
  serviceAccountName: text,
  serviceName: formatted('dns-label'),
  podManagementPolicy: choice('OrderedReady Parallel'),
  'minReadySeconds revisionHistoryLimit': integer,
  ordinals: object({ start: count }),
  persistentVolumeClaimRetentionPolicy: object({ 'whenDeleted whenScaled': choice('Retain Delete') }),
  updateStrategy: object({ type: text, rollingUpdate: object({ maxUnavailable: intOrText, partition: integer }) }),
  volumeClaimTemplates: objects({
    'apiVersion kind': text,
    metadata: templateMetadata,
    spec: claimSpec,
    status: anything,
  }),
});

export const RUNNER_DEPLOYMENT_SPEC = object({
  replicas: count,
  effectiveTime: time,
  selector: labelSelector,
  'template!': object({
    metadata: templateMetadata,
    spec: object({
      ...legacyRunnerFields,
      ...commonPodFields,
      'containers sidecarContainers': containers,
      'env dockerEnv': env,
      envFrom,
      imagePullPolicy: pullPolicy,
      'resources dockerdContainerResources': resources,
      'volumeMounts dockerVolumeMounts': volumeMounts,
    }),
  }),
});

export const AUTOSCALER_SPEC = object({
  scaleTargetRef: object({ kind: { ...text, enum: ['RunnerDeployment', 'RunnerSet'] }, name: text }),
  'minReplicas maxReplicas scaleDownDelaySecondsAfterScaleOut': count,
  githubAPICredentialsFrom,
  metrics: objects({
    type: text,
    'scaleUpThreshold scaleDownThreshold scaleUpFactor scaleDownFactor': formatted('decimal'),
    'scaleUpAdjustment scaleDownAdjustment': count,
    repositoryNames: texts,
  }),
  scaleUpTriggers: objects({
    amount: integer,
    duration: formatted('go-duration'),
    githubEvent: object({
      'workflowJob push': object({}),
      checkRun: object({ 'names repositories types': texts, status: text }),
      pullRequest: object({ 'branches types': texts }),
    }),
  }),
  scheduledOverrides: objects({
    'startTime! endTime!': time,
    minReplicas: count,
    recurrenceRule: object({ frequency: { ...text, enum: ['Daily', 'Weekly', 'Monthly', 'Yearly'] }, untilTime: time }),
  }),
  capacityReservations: objects({ name: text, replicas: integer, 'effectiveTime expirationTime': time }),
});

const proxy = object({ 'http https': object({ 'url credentialSecretRef': text }), noProxy: texts });
const childMetadata = object({ labels, annotations });

export const SCALE_SET_SPEC = object({
  'githubConfigUrl githubConfigSecret runnerGroup runnerScaleSetName': text,
  runnerScaleSetLabels: listOf({ ...text, minLength: 1, maxLength: 255 }),
  'minRunners maxRunners': count,
  'template listenerTemplate': podTemplate,
  githubServerTLS: object({ certificateFrom: object({ configMapKeyRef: keyReference }) }),
  proxy,
  vaultConfig: object({
    type: text,
    proxy,
    azureKeyVault: object({ 'certificatePath! clientId! tenantId! url!': text }),
  }),
  listenerMetrics: object({
    'counters gauges': mapOf(object({ 'labels!': texts })),
    histograms: mapOf(object({ 'labels!': texts, buckets: listOf({ type: 'number' }) })),
  }),
  'autoscalingListener listenerConfigSecretMetadata': childMetadata,
  'listenerRoleMetadata listenerRoleBindingMetadata listenerServiceAccountMetadata': childMetadata,
  'ephemeralRunnerMetadata ephemeralRunnerSetMetadata ephemeralRunnerConfigSecretMetadata': childMetadata,
});
