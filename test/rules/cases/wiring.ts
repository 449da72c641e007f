import { type Cases, field, varying } from '../findings';
import { account, deployment, HOOKS, managedScaleSet, other, POD, RUNNER, runnerSet } from '../objects';

const own = (path, changes = {}) => field(managedScaleSet, path, changes);
const LISTENER = 'spec.listenerTemplate.spec';
const IMAGE = `${RUNNER}.image`;
const SOCKET = { name: 'socket', mountPath: '/var/run' };
const WORK = { name: 'work', mountPath: '/home/runner/_work' };
const DIND = {
  name: 'dind',
  image: 'docker:dind',
  args: ['dockerd', '--host=unix:///var/run/docker.sock'],
  securityContext: { privileged: true },
  volumeMounts: [SOCKET, WORK],
};
const SHARED = {
  [`${POD}.volumes`]: [
    { name: 'socket', emptyDir: {} },
    { name: 'work', emptyDir: {} },
  ],
  [`${RUNNER}.volumeMounts`]: [SOCKET, WORK],
};
const NATIVE = { ...SHARED, [`${POD}.initContainers`]: [{ ...DIND, restartPolicy: 'Always' }] };
const ORDINARY = { ...SHARED, [`${POD}.containers.1`]: DIND };
const SIDECAR = `${POD}.initContainers.0`;
const AS_ROOT = { [`${RUNNER}.securityContext.runAsUser`]: 0 };
const OPT_IN = [{ name: 'RUNNER_ALLOW_RUNASROOT', value: '1' }];
const HOME = {
  [`${POD}.volumes`]: [{ name: 'home', emptyDir: {} }],
  [`${RUNNER}.volumeMounts`]: [{ name: 'home', mountPath: '/home/runner' }],
};
const COPY_HOME = [{ name: 'copy', image: 'runner', volumeMounts: [{ name: 'home', mountPath: '/copy' }] }];
const WINDOWS = { 'kubernetes.io/os': 'windows' };
const TEMPLATE = {
  ...HOOKS,
  [`${RUNNER}.env.2`]: { name: 'ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE', value: '/etc/job/pod.yaml' },
  [`${RUNNER}.volumeMounts.1`]: { name: 'job', mountPath: '/etc/job' },
  [`${POD}.volumes.1`]: { name: 'job', configMap: { name: 'other' } },
};
const PROXY = { 'spec.proxy.https.url': 'http://proxy.example:3128' };
const DURATION = 'spec.listenerMetrics.histograms.gha_job_startup_duration_seconds';
const dockerHost = (changes) =>
  varying((value) => managedScaleSet({ ...changes, [`${RUNNER}.env`]: [{ name: 'DOCKER_HOST', value }] }));
const LOCAL_SOCKET = { [`${RUNNER}.env`]: [{ name: 'DOCKER_HOST', value: 'unix:///var/run/docker.sock' }] };
const LOCAL_PORT = { [`${RUNNER}.env`]: [{ name: 'DOCKER_HOST', value: 'tcp://localhost:2375' }] };
/** A runner that names a local Docker, and the change that may give it one. */
const withoutDockerd = (changes, cure) =>
  varying((more) => managedScaleSet({ ...changes, ...more }))({}, cure, /no container runs dockerd/, 'warning');
const init = (fields) => [{ name: 'first', ...fields }];

export const WIRING_CASES: Cases = {
  // pods.cluster.test.ts holds the rest of this rule to an API server.
  'pod-refused': [
    ...['requests', 'limits'].map((side) =>
      own(`${POD}.resources.${side}.cpu`, { [`${RUNNER}.resources.requests.cpu`]: '4' })(
        '2',
        '4',
        /less than its containers/,
        'warning',
      ),
    ),
    own(`${RUNNER}.resources`, { [`${POD}.resources.limits.cpu`]: '2' })(
      { requests: { cpu: '1' }, limits: { cpu: '3' } },
      { limits: { cpu: '2' } },
      undefined,
      'warning',
    ),
    own(`${SIDECAR}.restartPolicy`, { ...NATIVE, [`${SIDECAR}.startupProbe.exec.command`]: ['true'] })(
      undefined,
      'Always',
      /only with restartPolicy/,
    ),
    field(deployment, `${POD}.resources`)(
      { requests: { 'nvidia.com/gpu': 1 } },
      { limits: { 'nvidia.com/gpu': 1 } },
      /needs a limit/,
    ),
    own(`${LISTENER}.tolerations`, { [`${LISTENER}.containers`]: [{ name: 'listener' }] })(
      [{ value: 'ci' }],
      [{ key: 'ci' }],
    ),
    own(`${RUNNER}.restartPolicy`)('Never', undefined, /1\.35/, 'warning'),
  ],
  'init-container-never-ends': [
    own(`${SIDECAR}.restartPolicy`, NATIVE)(undefined, 'Always'),
    own(`${POD}.initContainers`)(
      init({ image: 'docker:dind' }),
      init({ image: 'docker:dind', command: ['cp', 'a', 'b'] }),
    ),
    field(runnerSet, `${POD}.initContainers`)(
      init({ image: 'redis:7' }),
      init({ image: 'redis:7', args: ['redis-cli', 'ping'] }),
      /Move it/,
    ),
    varying((script) =>
      managedScaleSet({ [`${POD}.initContainers`]: init({ image: 'a', command: ['sh', '-c', script] }) }),
    )('dockerd --mtu=1400', 'dockerd & pull-images'),
    own(`${SIDECAR}.command.2`, { [`${POD}.initContainers`]: init({ image: 'a', command: ['sh', '-c'] }) })(
      'mkdir -p /certs\nexec dockerd \\\n  --mtu=1400\n',
      'dockerd &\npull-images\n',
    ),
    own(`${POD}.initContainers`)(
      init({ image: 'a', command: ['podman', 'system', 'service', '--time=0'] }),
      init({ image: 'a', command: ['podman', 'system', 'service', '--time=5'] }),
    ),
    own(`${SIDECAR}.image`, { [`${POD}.initContainers`]: init({ args: ['--port=6380'] }) })(
      'mirror.example/docker/library/redis:7',
      'mirror.example/migrations/redis:7',
    ),
    own(`${SIDECAR}.restartPolicy`, {
      [`${POD}.initContainers`]: init({ image: 'gcr.io/cloud-sql-connectors/cloud-sql-proxy:2', args: ['a:b:c'] }),
    })(undefined, 'Always'),
  ],
  'runner-as-root': [
    own(`${RUNNER}.env`, AS_ROOT)([], OPT_IN),
    own(`${RUNNER}.securityContext.runAsUser`, { [`${POD}.securityContext.runAsUser`]: 0 })(undefined, 1001),
    own(`${RUNNER}.command`, AS_ROOT)(['/home/runner/run.sh'], ['runuser', '-u', 'runner', '/home/runner/run.sh']),
    own(`${RUNNER}.env`, { ...AS_ROOT, [IMAGE]: 'registry.example/runner' })([], OPT_IN, undefined, 'warning'),
  ],
  'user-contradicted': [
    own(`${POD}.securityContext`)(
      { runAsNonRoot: true },
      { runAsNonRoot: true, runAsUser: 1001 },
      /Set runAsUser to 1001/,
    ),
    own(IMAGE, { [`${POD}.securityContext.runAsNonRoot`]: true })(
      'ghcr.io/actions/actions-runner',
      'registry.example/runner',
    ),
    own(`${SIDECAR}.securityContext.runAsUser`, { ...NATIVE, [`${POD}.securityContext.runAsUser`]: 1001 })(
      undefined,
      0,
      /needs root/,
    ),
  ],
  'runner-files-unusable': [
    ...['/home/runner/', '/home', '/home/runner/bin'].map((path) =>
      own(`${RUNNER}.volumeMounts.0.mountPath`, HOME)(path, '/home/runner/.cache'),
    ),
    own(`${POD}.initContainers`, HOME)([], COPY_HOME),
    own(`${RUNNER}.volumeMounts.0`, { ...HOME, [`${POD}.volumes`]: [{ name: 'home', secret: { secretName: 'npm' } }] })(
      { name: 'home', mountPath: '/home/runner' },
      { name: 'home', mountPath: '/home/runner/.npmrc', subPath: '.npmrc' },
    ),
    own(`${POD}.initContainers`, { ...HOME, [`${RUNNER}.volumeMounts.0.mountPath`]: '/home/runner/externals' })(
      [],
      COPY_HOME,
      /JavaScript/,
    ),
    own(`${POD}.volumes.1`, {
      ...HOOKS,
      [`${RUNNER}.volumeMounts.1`]: { name: 'hooks', mountPath: '/home/runner/k8s' },
    })({ name: 'hooks', emptyDir: {} }, { name: 'hooks', configMap: { name: 'hooks' } }),
    own(`${POD}.initContainers`, { ...HOME, [`${POD}.volumes`]: [{ name: 'home', hostPath: { path: '/runner' } }] })(
      [],
      COPY_HOME,
      undefined,
      'warning',
    ),
    varying((changes) => managedScaleSet({ [`${RUNNER}.securityContext.readOnlyRootFilesystem`]: true, ...changes }))(
      {},
      { ...HOME, [`${POD}.initContainers`]: COPY_HOME },
      /run.sh writes/,
    ),
  ],
  'linux-pod-on-windows': [
    own(`${POD}.nodeSelector`)({ 'beta.kubernetes.io/os': 'windows' }, { 'beta.kubernetes.io/os': 'linux' }),
    own(`${POD}.nodeSelector`)({ 'node.kubernetes.io/windows-build': '10.0.20348' }, { builds: 'windows' }),
    own(RUNNER, { [`${POD}.nodeSelector`]: WINDOWS })(
      { name: 'runner', image: 'a', command: ['/home/runner/run.sh'] },
      { name: 'runner', image: 'a', command: ['run.cmd'] },
    ),
    field(runnerSet, 'spec.dockerEnabled', { [`${POD}.nodeSelector`]: WINDOWS })(undefined, false, /dockerd/),
    own(`${LISTENER}.nodeSelector`, { [`${LISTENER}.containers`]: [{ name: 'listener' }] })(WINDOWS, {
      'kubernetes.io/os': 'linux',
    }),
  ],
  'mount-point-read-only': [
    own(`${RUNNER}.volumeMounts.0.mountPath`, {
      ...HOME,
      [`${POD}.volumes`]: [{ name: 'home', secret: { secretName: 'npm' } }],
    })('/run/secrets', '/run/secrets/npm'),
    varying((order) => managedScaleSet({ ...order, [`${RUNNER}.volumeMounts.0.readOnly`]: true }))(
      ORDINARY,
      NATIVE,
      /serviceaccount/,
    ),
    own(`${POD}.automountServiceAccountToken`, { ...ORDINARY, [`${RUNNER}.volumeMounts.0.readOnly`]: true })(
      undefined,
      false,
    ),
  ],
  'docker-socket-unshared': [
    own(`${SIDECAR}.env`, { ...NATIVE, [`${SIDECAR}.args.2`]: '--group=$(GID)' })([], [{ name: 'GID', value: '123' }]),
    dockerHost(NATIVE)('unix:///run/docker/docker.sock', 'unix:///run/docker.sock', /listens on unix:\/\/\/var\/run/),
    dockerHost({ ...NATIVE, [`${SIDECAR}.command`]: ['sh', '-c', 'prepare; exec "$@"', 'sh'] })(
      'unix:///docker.sock',
      'unix:///run/docker.sock',
    ),
    dockerHost(NATIVE)('tcp://localhost:2375', 'tcp://docker.example:2375'),
    dockerHost({ ...NATIVE, [`${SIDECAR}.args`]: ['--mtu=1400'] })('tcp://localhost:2377', 'tcp://localhost:2376'),
    own(`${SIDECAR}.volumeMounts`, {
      ...NATIVE,
      [`${RUNNER}.env`]: [{ name: 'DOCKER_HOST', value: 'unix:///var/run/docker.sock' }],
    })([WORK], [{ name: 'socket', mountPath: '/run' }, WORK], /do not share a volume/),
    own(`${RUNNER}.volumeMounts.0`, ORDINARY)(
      { name: 'socket', mountPath: '/var/run/docker.sock', subPath: 'docker.sock' },
      SOCKET,
      /makes a folder/,
    ),
    own(`${RUNNER}.volumeMounts`, NATIVE)([WORK], [SOCKET, WORK], undefined, 'warning'),
    own(`${SIDECAR}.args.1`, NATIVE)('--host=unix:///var/run/other.sock', '--host-gateway-ip=10.0.0.1'),
    dockerHost({})('tcp://localhost:2375', 'tcp://docker.example:2375', /no container runs dockerd/, 'warning'),
    withoutDockerd(LOCAL_PORT, { [`${POD}.hostNetwork`]: true }),
    withoutDockerd(LOCAL_PORT, { [`${POD}.containers.1`]: { name: 'podman', image: 'podman' } }),
    withoutDockerd(LOCAL_SOCKET, { [`${RUNNER}.securityContext.privileged`]: true }),
    withoutDockerd(LOCAL_SOCKET, { [`${POD}.runtimeClassName`]: 'sysbox-runc' }),
    withoutDockerd(LOCAL_SOCKET, { [`${RUNNER}.command`]: ['/start-podman-and-runner.sh'] }),
    withoutDockerd(LOCAL_SOCKET, { [`${RUNNER}.lifecycle.postStart.exec.command`]: ['/start-podman.sh'] }),
    withoutDockerd(
      { ...LOCAL_SOCKET, ...SHARED },
      { [`${POD}.volumes.0`]: { name: 'socket', hostPath: { path: '/run' } } },
    ),
    withoutDockerd(
      { ...LOCAL_SOCKET, ...SHARED },
      { [`${POD}.containers.1`]: { name: 'podman', image: 'podman', volumeMounts: [SOCKET] } },
    ),
    field(runnerSet, `${RUNNER}.env`, { 'spec.dockerEnabled': false })(
      LOCAL_SOCKET[`${RUNNER}.env`],
      [],
      /no container runs dockerd/,
      'warning',
    ),
  ],
  'hooks-miswired': [
    own(`${POD}.automountServiceAccountToken`, HOOKS)(false, true, /need the token/),
    varying((docker) =>
      managedScaleSet({
        ...docker,
        [`${RUNNER}.env`]: [{ name: 'ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER', value: 'true' }],
      }),
    )({}, NATIVE, /neither/),
    own(`${RUNNER}.env.1.name`, HOOKS)('POD_NAME', 'ACTIONS_RUNNER_POD_NAME', /is not set/),
    own(`${RUNNER}.env.1.valueFrom.fieldRef.fieldPath`, HOOKS)('spec.nodeName', 'metadata.name'),
    own(`${RUNNER}.env.0.value`, HOOKS)('/runner/k8s/index.js', '/home/runner/k8s-novolume/index.js'),
    own(`${RUNNER}.env.0.name`, TEMPLATE)('HOOKS', 'ACTIONS_RUNNER_CONTAINER_HOOKS', /nothing reads it/, 'warning'),
  ],
  'hook-template-missing': [
    own(`${RUNNER}.env.2.value`, TEMPLATE)('/etc/job', '/etc/job/content', /folder of a ConfigMap/),
    own(`${RUNNER}.volumeMounts.1.mountPath`, TEMPLATE)('/etc/jobs', '/etc/job/'),
    varying((key) => [...managedScaleSet(TEMPLATE), other('v1', 'ConfigMap', { data: { [key]: '' } })])(
      'pod.yml',
      'pod.yaml',
      /Did you mean pod.yml/,
    ),
    ...[
      ['spec: {containers: [{name: job}]}', 'error'],
      ['spec: {containers: [{name: proxy}]}', 'error'],
      ['spec: [', 'error'],
      ['containers: [{name: $job}]', 'warning'],
      ['spec: {containers: [{name: $job, image: a}]}', 'warning'],
    ].map(([text, severity]) =>
      varying((template) => [
        ...managedScaleSet(TEMPLATE),
        other('v1', 'ConfigMap', { data: { 'pod.yaml': template } }),
      ])(text, 'spec: {containers: [{name: $job}, {name: proxy, image: a}]}', undefined, severity),
    ),
    varying((path) =>
      managedScaleSet({ ...TEMPLATE, [`${POD}.volumes.1.configMap.items`]: [{ key: 'content', path }] }),
    )('content', 'pod.yaml'),
  ],
  'work-volume-unshareable': [
    own(`${SIDECAR}.volumeMounts`, NATIVE)([SOCKET], [SOCKET, WORK], /initContainers.*empty workspace/, 'warning'),
    own(`${RUNNER}.volumeMounts`, ORDINARY)([SOCKET], [SOCKET, WORK], /containers\[0\].*empty workspace/, 'warning'),
    own(`${SIDECAR}.volumeMounts.1.mountPath`, NATIVE)('/work', '/home/runner/_work/', undefined, 'warning'),
    own(`${RUNNER}.volumeMounts.1.subPath`, NATIVE)('work', undefined, undefined, 'warning'),
    own(`${POD}.volumes.1`, {
      ...NATIVE,
      [`${POD}.volumes.2`]: { name: 'node', hostPath: { path: '/work' } },
      [`${SIDECAR}.volumeMounts.1.name`]: 'node',
    })({ name: 'work', emptyDir: {} }, { name: 'work', hostPath: { path: '/work' } }, undefined, 'warning'),
    own(`${RUNNER}.command`, { ...NATIVE, [IMAGE]: 'registry.example/runner', [`${SIDECAR}.volumeMounts`]: [SOCKET] })(
      ['/home/runner/run.sh'],
      ['/opt/runner/run.sh'],
      undefined,
      'warning',
    ),
    ...[NATIVE, HOOKS].map((mode) =>
      own(`${RUNNER}.workingDir`, mode)('/work', '/home/runner/_work', / \/work/, 'warning'),
    ),
    own(`${RUNNER}.workingDir`, { ...HOOKS, [`${RUNNER}.volumeMounts.0.mountPath`]: '/work' })(undefined, '/work'),
    own(`${POD}.volumes.0.ephemeral.volumeClaimTemplate.spec.accessModes`, HOOKS)(['ReadOnlyMany'], ['ReadWriteMany']),
    own(`${RUNNER}.env.0.value`, { ...HOOKS, [`${POD}.volumes`]: [{ name: 'work', emptyDir: {} }] })(
      '/home/runner/k8s/index.js',
      '/home/runner/k8s-novolume/index.js',
    ),
    own(`${RUNNER}.env.2`, {
      ...HOOKS,
      [`${POD}.volumes`]: [{ name: 'work', persistentVolumeClaim: { claimName: 'work' } }],
    })({ name: 'A' }, { name: 'ACTIONS_RUNNER_CLAIM_NAME', value: 'work' }),
    own(`${POD}.volumes.0.ephemeral.volumeClaimTemplate.spec.accessModes`, HOOKS)(
      ['ReadWriteOncePod'],
      ['ReadWriteOnce'],
    ),
  ],
  'proxy-swallows-api-server': [
    own('spec.proxy.noProxy', PROXY)(undefined, ['10.96.0.1']),
    own('spec.proxy.noProxy', PROXY)(['.svc', '127.0.0.1'], ['.svc', '172.20.0.0/16']),
    varying((name) =>
      managedScaleSet({
        ...PROXY,
        [`${LISTENER}.containers`]: [{ name: 'listener', env: [{ name, value: '$(KUBERNETES_SERVICE_HOST)' }] }],
      }),
    )('A', 'NO_PROXY'),
  ],
  'listener-metric-unknown': [
    varying((kind) => managedScaleSet({ [`spec.listenerMetrics.${kind}.gha_started_jobs_total.labels`]: [] }))(
      'gauges',
      'counters',
      /Move it to counters/,
    ),
    own(`${DURATION}.labels`)(['repo_sitory'], ['repository'], /Did you mean repository/),
  ],
  'listener-metric-invalid': [
    own(`${DURATION}.labels`)(['le'], ['job_name']),
    own(`${DURATION}.buckets`, { [`${DURATION}.labels`]: [] })([1, 5, 5], [0.5, 1, 5]),
    own(`${DURATION}.labels`)(['job_name', 'job_name'], ['job_name']),
  ],
  'identity-malformed': [
    own(`${RUNNER}.env.0.value`, { [`${RUNNER}.env`]: [{ name: 'AWS_ROLE_ARN' }] })(
      'arn:aws:iam:::role/ci',
      'arn:aws:iam::111122223333:role/ci',
    ),
    varying((id) => [
      ...managedScaleSet({ [`${POD}.serviceAccountName`]: 'runner' }),
      account({ 'metadata.annotations': { 'azure.workload.identity/client-id': id } }),
    ])('my-identity', '1b4e28ba-2fa1-41d2-883f-0016d3cca427', undefined, 'warning'),
    own(`${RUNNER}.env.0.value`, { [`${RUNNER}.env`]: [{ name: 'AWS_ROLE_ARN' }] })(
      'my-role',
      'arn:aws-cn:iam::111122223333:role/a/b',
    ),
    varying((email) => [
      ...managedScaleSet({ [`${POD}.serviceAccountName`]: 'runner' }),
      account({ 'metadata.annotations': { 'iam.gke.io/gcp-service-account': email } }),
    ])('ci', 'ci@example.iam.gserviceaccount.com'),
  ],
};
