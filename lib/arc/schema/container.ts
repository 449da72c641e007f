import {
  choice,
  dnsLabel,
  flag,
  formatted,
  integer,
  intOrText,
  listOf,
  mapOf,
  object,
  objects,
  quantity,
  text,
  texts,
} from './schema';

export const amounts = mapOf(quantity);
export const resources = object({ 'limits requests': amounts, claims: objects({ 'name! request': text }) });
export const pullPolicy = choice('Always IfNotPresent Never');
export const keyReference = object({ 'key! name': text, optional: flag });

export const downwardFields = {
  fieldRef: object({ 'apiVersion fieldPath!': text }),
  resourceFieldRef: object({ 'containerName resource!': text, divisor: quantity }),
};

export const env = objects({
  'name!': formatted('variable'),
  value: text,
  valueFrom: object({
    ...downwardFields,
    'configMapKeyRef secretKeyRef': keyReference,
    fileKeyRef: object({ 'key! path! volumeName!': text, optional: flag }),
  }),
});

export const envFrom = objects({ prefix: text, 'configMapRef secretRef': object({ name: text, optional: flag }) });

export const volumeMounts = objects({
  'name! mountPath!': { ...text, minLength: 1 },
  'subPath subPathExpr recursiveReadOnly': text,
  mountPropagation: choice('None HostToContainer Bidirectional'),
  readOnly: flag,
});

const actions = {
  exec: object({ command: texts }),
  httpGet: object({ 'host path scheme': text, 'port!': intOrText, httpHeaders: objects({ 'name! value!': text }) }),
  tcpSocket: object({ host: text, 'port!': intOrText }),
};

const probe = object({
  ...actions,
  grpc: object({ 'port!': integer, service: text }),
  'initialDelaySeconds periodSeconds timeoutSeconds terminationGracePeriodSeconds': integer,
  'failureThreshold successThreshold': integer,
});

/** What a pod's security context and a container's have in common. */
export const securityFields = {
  'runAsUser runAsGroup': integer,
  runAsNonRoot: flag,
  'appArmorProfile seccompProfile': object({
    'type!': choice('RuntimeDefault Localhost Unconfined'),
    localhostProfile: text,
  }),
  seLinuxOptions: object({ 'level role type user': text }),
  windowsOptions: object({ 'gmsaCredentialSpec gmsaCredentialSpecName runAsUserName': text, hostProcess: flag }),
};

const containerFields = {
  'name!': dnsLabel,
  'image workingDir terminationMessagePath terminationMessagePolicy': text,
  'command args': texts,
  'stdin stdinOnce tty': flag,
  imagePullPolicy: pullPolicy,
  env,
  envFrom,
  resources,
  volumeMounts,
  volumeDevices: objects({ 'name! devicePath!': text }),
  ports: objects({ 'containerPort! hostPort': integer, 'name hostIP': text, protocol: choice('TCP UDP SCTP') }),
  'livenessProbe readinessProbe startupProbe': probe,
  lifecycle: object({
    'postStart preStop': object({ ...actions, sleep: object({ 'seconds!': integer }) }),
    stopSignal: text,
  }),
  resizePolicy: objects({ 'resourceName! restartPolicy!': text }),
  restartPolicy: choice('Always OnFailure Never'),
  restartPolicyRules: objects({ 'action!': text, exitCodes: object({ 'operator!': text, values: listOf(integer) }) }),
  securityContext: object({
    ...securityFields,
    'privileged allowPrivilegeEscalation readOnlyRootFilesystem': flag,
    capabilities: object({ 'add drop': texts }),
    procMount: text,
  }),
};

export const containers = objects(containerFields);
export const ephemeralContainers = objects({ ...containerFields, targetContainerName: text });
