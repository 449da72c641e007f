import { amounts, containers, ephemeralContainers, resources, securityFields } from './container';
import { labelSelector, reference, templateMetadata } from './meta';
import { choice, count, flag, formatted, integer, labels, listOf, object, objects, text, texts } from './schema';
import { volumes } from './volume';

const nodeTerm = object({
  'matchExpressions matchFields': objects({
    'key!': text,
    'operator!': choice('In NotIn Exists DoesNotExist Gt Lt'),
    values: texts,
  }),
});

const podTerm = object({
  'labelSelector namespaceSelector': labelSelector,
  'matchLabelKeys mismatchLabelKeys namespaces': texts,
  'topologyKey!': text,
});

const affinity = object({
  nodeAffinity: object({
    requiredDuringSchedulingIgnoredDuringExecution: object({ 'nodeSelectorTerms!': listOf(nodeTerm) }),
    preferredDuringSchedulingIgnoredDuringExecution: objects({ 'preference!': nodeTerm, 'weight!': integer }),
  }),
  'podAffinity podAntiAffinity': object({
    requiredDuringSchedulingIgnoredDuringExecution: listOf(podTerm),
    preferredDuringSchedulingIgnoredDuringExecution: objects({ 'podAffinityTerm!': podTerm, 'weight!': integer }),
  }),
});

/** The fields of a pod spec that a RunnerDeployment's template has too. */
export const commonPodFields = {
  affinity,
  initContainers: containers,
  ephemeralContainers,
  volumes,
  nodeSelector: labels,
  imagePullSecrets: listOf(reference),
  'priorityClassName runtimeClassName serviceAccountName': formatted('object-name'),
  'automountServiceAccountToken enableServiceLinks': flag,
  terminationGracePeriodSeconds: count,
  dnsPolicy: choice('ClusterFirst ClusterFirstWithHostNet Default None'),
  dnsConfig: object({ 'nameservers searches': texts, options: objects({ 'name value': text }) }),
  hostAliases: objects({ 'ip!': text, hostnames: texts }),
  securityContext: object({
    ...securityFields,
    fsGroup: integer,
    fsGroupChangePolicy: choice('OnRootMismatch Always'),
    'seLinuxChangePolicy supplementalGroupsPolicy': text,
    supplementalGroups: listOf(integer),
    sysctls: objects({ 'name! value!': text }),
  }),
  tolerations: objects({
    'key value': text,
    operator: choice('Equal Exists Gt Lt'),
    effect: choice('NoSchedule PreferNoSchedule NoExecute'),
    tolerationSeconds: integer,
  }),
  topologySpreadConstraints: objects({
    'topologyKey! nodeAffinityPolicy nodeTaintsPolicy': text,
    'whenUnsatisfiable!': choice('DoNotSchedule ScheduleAnyway'),
    'maxSkew! minDomains': integer,
    labelSelector,
    matchLabelKeys: texts,
  }),
};

export const podTemplate = object({
  metadata: templateMetadata,
  spec: object({
    ...commonPodFields,
    'containers!': containers,
    resources,
    overhead: amounts,
    restartPolicy: choice('Always OnFailure Never'),
    'hostname hostnameOverride nodeName preemptionPolicy schedulerName serviceAccount subdomain': text,
    'hostIPC hostNetwork hostPID hostUsers setHostnameAsFQDN shareProcessNamespace': flag,
    'activeDeadlineSeconds priority': integer,
    os: object({ 'name!': text }),
    readinessGates: objects({ 'conditionType!': text }),
    resourceClaims: objects({ 'name! resourceClaimName resourceClaimTemplateName': text }),
    schedulingGates: objects({ 'name!': text }),
    schedulingGroup: object({ podGroupName: text }),
    workloadRef: object({ 'name! podGroup! podGroupReplicaKey': text }),
  }),
});
