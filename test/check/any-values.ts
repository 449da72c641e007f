// Values for the gha-runner-scale-set chart that it renders, as plain data.
import fc from 'fast-check';

const oneOf = fc.constantFrom;
const some = (fields, requiredKeys = []) => fc.record(fields, { requiredKeys, noNullPrototype: true });
const text = fc.oneof(
  fc.string({ unit: 'grapheme', minLength: 1, maxLength: 8 }),
  oneOf('on', '0o755', '1e3', "it's", 'a\nb\n', '`a` \\ "b"\n$c {d}', '$(HOME)'),
);
const resources = some({
  requests: some({ cpu: oneOf<unknown>(2, '500m', '0.5') }),
  limits: some({ memory: oneOf('4Gi', '2048Mi') }),
});
const metadata = some({
  labels: some({ team: oneOf('web') }),
  annotations: some({ 'example.com/owner': oneOf('ci', 'a b') }),
});
const claim = some(
  {
    accessModes: oneOf(['ReadWriteOnce'], ['ReadWriteMany']),
    storageClassName: oneOf('scratch'),
    resources: oneOf('1Gi', '10Gi', '500M').map((storage) => ({ requests: { storage } })),
  },
  ['accessModes', 'resources'],
);
const variables = fc.uniqueArray(
  fc.oneof(
    some({ name: oneOf('A', 'b_c', 'TZ'), value: text }, ['name', 'value']),
    oneOf<object>(
      { name: 'NODE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } },
      { name: 'RUNNER_WAIT_FOR_DOCKER_IN_SECONDS', value: '30' },
      { name: 'ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER', value: 'false' },
    ),
  ),
  { selector: ({ name }) => name, maxLength: 3 },
);
const runner = some(
  {
    name: oneOf('runner'),
    image: oneOf('ghcr.io/actions/actions-runner:latest', 'registry.example.com/runner:7'),
    command: oneOf(['/home/runner/run.sh'], ['/bin/bash', '-c']),
    args: fc.array(text, { maxLength: 2 }),
    imagePullPolicy: oneOf('Always', 'IfNotPresent'),
    workingDir: oneOf('/home/runner'),
    resources,
    env: variables,
    securityContext: oneOf({ runAsUser: 1001 }),
    volumeMounts: oneOf([], [{ name: 'scratch', mountPath: '/scratch', readOnly: false }]),
  },
  ['name', 'image', 'command'],
);
const sidecar = oneOf(
  { name: 'database', image: 'postgres:17' },
  { name: 'dind', image: 'docker:28-dind', securityContext: { privileged: true } },
);

export const anyValues = some(
  {
    githubConfigUrl: oneOf(
      'https://github.com/acme',
      'https://github.com/acme/api/',
      'https://git.corp.example/enterprises/acme',
    ),
    githubConfigSecret: oneOf<unknown>(
      'github-app',
      { github_token: 'not-a-real-one' },
      { github_app_id: '1', github_app_installation_id: 12_345_678, github_app_private_key: 'a\nb' },
    ),
    controllerServiceAccount: oneOf(
      { name: 'arc-gha-rs-controller', namespace: 'arc-systems' },
      { name: 'manager', namespace: 'system' },
    ),
    minRunners: oneOf<unknown>(0, 1, 2, '1'),
    maxRunners: oneOf<unknown>(2, 50, '5'),
    runnerGroup: oneOf('ci', 'Large runners', ''),
    runnerScaleSetName: oneOf('large', 'build_large'),
    scaleSetLabels: fc.subarray(['gpu', 'arm64']),
    namespaceOverride: oneOf('', 'elsewhere'),
    labels: some({ team: oneOf('web'), 'app.kubernetes.io/name': oneOf('dropped') }),
    annotations: some({ note: oneOf('kept') }),
    proxy: oneOf<object>(
      { http: { url: 'http://proxy:3128' }, https: { url: 'http://proxy:3128' }, noProxy: ['.svc', '10.0.0.0/8'] },
      { https: { url: 'http://proxy:3128', credentialSecretRef: 'login' } },
    ),
    githubServerTLS: some(
      { certificateFrom: oneOf({ configMapKeyRef: { name: 'ca', key: 'ca.crt' } }), runnerMountPath: oneOf('/certs/') },
      ['certificateFrom'],
    ),
    containerMode: fc.oneof(
      some({ type: oneOf('dind', 'kubernetes-novolume', '', 'docker') }, ['type']),
      some(
        {
          type: oneOf('kubernetes'),
          kubernetesModeWorkVolumeClaim: claim,
          kubernetesModeAdditionalRoleRules: oneOf([{ apiGroups: [''], resources: ['events'], verbs: ['list'] }]),
        },
        ['type', 'kubernetesModeWorkVolumeClaim'],
      ),
    ),
    listenerTemplate: some(
      {
        metadata,
        spec: some(
          {
            containers: some({ name: oneOf('listener'), resources }, ['name']).map((each) => [each]),
            nodeSelector: oneOf({ pool: 'system' }),
            hostNetwork: oneOf(true),
          },
          ['containers'],
        ),
      },
      ['spec'],
    ),
    listenerMetrics: oneOf({ gauges: { gha_busy_runners: { labels: ['name'] } } }),
    resourceMeta: some({
      noPermissionServiceAccount: metadata,
      ephemeralRunner: oneOf({ annotations: { a: 'b' } }),
      autoscalingRunnerSet: metadata,
    }),
    template: some(
      {
        metadata,
        spec: some(
          {
            containers: fc.tuple(fc.array(sidecar, { maxLength: 1 }), runner).map((each) => each.flat()),
            initContainers: oneOf([], [{ name: 'setup', image: 'busybox', command: ['true'] }]),
            volumes: fc
              .subarray([
                { name: 'work', emptyDir: { medium: 'Memory' } },
                { name: 'tools', image: { reference: 'tools:1' } },
              ])
              .map((more) => [{ name: 'scratch', emptyDir: {} }, ...more]),
            serviceAccountName: oneOf('builder'),
            securityContext: some({ fsGroup: oneOf(123) }),
            nodeSelector: some({ 'kubernetes.io/arch': oneOf('arm64') }),
            tolerations: oneOf([{ key: 'ci', operator: 'Exists' }]),
            imagePullSecrets: oneOf([{ name: 'registry' }]),
            terminationGracePeriodSeconds: oneOf(3600),
            dnsPolicy: oneOf('Default'),
          },
          ['volumes'],
        ),
      },
      ['spec'],
    ),
  },
  ['githubConfigUrl', 'githubConfigSecret', 'controllerServiceAccount'],
);
