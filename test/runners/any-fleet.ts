import { Duration, Size } from 'cdk8s';
import fc from 'fast-check';
import {
  CacheFolder,
  CloudIdentity,
  ContainerMode,
  GitHub,
  Placement,
  RunnerScaleSet,
  Scaling,
} from '../../constructs';
import { build, KINDS } from './fleets';

// Descriptions of fleets as plain data, so that a failure prints and shrinks well. With `wild`, each may also hold
// values that cannot work: those must be refused, by the construct or by a rule, and never reach the output.

const oneOf = fc.constantFrom;
const some = (fields, requiredKeys = []) => fc.record(fields, { requiredKeys, noNullPrototype: true });
const list = (item) => fc.uniqueArray(item, { maxLength: 3 });
const tagged = (method: string, argument = fc.constant(undefined)) => fc.tuple(fc.constant(method), argument);

export function anyFleet({ wild }: { wild: boolean }) {
  const or = (usual, ...odd) => (wild ? fc.oneof({ arbitrary: usual, weight: 24 }, oneOf(...odd)) : usual);
  const seconds = fc.integer({ min: 0, max: 200_000 });
  const text = fc.oneof(fc.string({ unit: 'grapheme', maxLength: 8 }), oneOf('on', '0o755', '1e3', '$(HOME)', 'a\nb'));
  const quantity = or(oneOf('0.5', '1024Mi', '2', '1500m'), '4GB', '-1');
  const memory = or(oneOf('0.5Gi', '1024Mi', '2G'), '4GB', '-1', '1500m');
  const resources = or(
    quantity.chain((amount) => some({ requests: some({ cpu: fc.constant(amount) }), limits: some({ memory }) })),
    { requests: { cpu: '2' }, limits: { cpu: '1' } },
  );
  const bounds = {
    min: or(fc.integer({ min: 1, max: 3 }), 0, -1, 99, 1.5),
    max: or(fc.integer({ min: 3, max: 50 }), 0, NaN),
  };
  const window = some(
    {
      min: or(fc.integer({ min: 1, max: 3 }), 99),
      hours: or(fc.integer({ min: 1, max: 23 }), -1, 999),
      repeat: oneOf('Daily', 'Weekly', 'Monthly', 'Yearly'),
    },
    ['min', 'hours'],
  );
  const automatic = { ...bounds, scaleDownDelay: seconds, schedule: fc.array(window, { maxLength: 2 }) };
  const busy = {
    scaleUpThreshold: or(oneOf(0.5, 0.75, 1), 75, 0.01),
    scaleDownThreshold: or(oneOf(0.1, 0.25), 0),
    scaleUp: or(oneOf<object>({ factor: 2 }, { runners: 3 }), { factor: 0.5 }, { runners: 0.5 }),
    scaleDown: or(oneOf<object>({ factor: 0.5 }, { runners: 1 }), { factor: 2 }, { runners: -1 }),
    queueFallback: fc.constant({}),
  };
  const docker = { mtu: or(oneOf(1280, 9001), 0), registryMirror: or(oneOf('https://mirror.example.com'), 'mirror') };
  const workVolume = some(
    {
      storageClassName: or(oneOf('scratch'), '', 'Not A Class'),
      size: or(oneOf(1, 0.5, 1024), 0),
      accessMode: oneOf('ReadWriteOnce', 'ReadWriteMany'),
    },
    ['storageClassName'],
  );
  const container = (name: string) =>
    some(
      {
        name: or(oneOf(name), 'runner', 'docker', 'dind', 'prepare-cache', 'serve-cache', 'Bad Name'),
        image: or(oneOf('busybox'), ''),
        resources,
      },
      ['name', 'image'],
    );

  return oneOf(...KINDS.map(({ name }) => name)).chain((kind) => {
    const scaleSet = kind === 'RunnerScaleSet';
    return some(
      {
        kind: fc.constant(kind),
        mayConflict: or(fc.constant(false), true),
        name: or(fc.stringMatching(/^[a-z][a-z0-9-]{0,20}[a-z0-9]$/), 'a.b', '9lives', 'x'.repeat(46), 'x'.repeat(64)),
        scope: oneOf('repository', 'organization', 'enterprise'),
        access: some({
          runnerGroup: oneOf('ci', 'Large runners'),
          ca: oneOf(true),
          proxy: oneOf('open', 'login'),
          server: oneOf(scaleSet),
        }),
        scaling: fc.oneof(
          tagged('fixed', or(fc.nat(20), -1, 1.5)),
          ...(scaleSet
            ? [tagged('onAssignedJobs', some(bounds, ['max']))]
            : [
                tagged(
                  'onWebhook',
                  some({ ...automatic, reservation: or(fc.integer({ min: 3600, max: 500_000 }), 0) }, ['max']),
                ),
                tagged('onQueuedRuns', some(automatic, ['max'])),
                tagged('onBusyRunners', some({ ...automatic, ...busy }, ['max'])),
              ]),
        ),
        mode: fc.oneof(
          tagged('none'),
          tagged(
            'dockerSidecar',
            some({ ...docker, resources, image: oneOf('docker:28-dind'), args: list(oneOf('--debug')) }),
          ),
          tagged('kubernetes', workVolume),
          scaleSet ? tagged('kubernetesNoVolume') : tagged('dockerInRunner', some(docker)),
        ),
        keep: fc.subarray(['DOCKER', 'TOOLS', 'NPM', 'PNPM', 'YARN', 'GO', 'GRADLE', 'MAVEN', 'CARGO', 'PIP'], {
          minLength: 1,
        }),
        warmestFirst: fc.boolean(),
        identity: oneOf('aws', 'gcp', 'azure', 'token'),
        ownAccount: fc.boolean(),
        pullSecrets: list(oneOf('registry', 'mirror')),
        gracefulStop: seconds,
        volume: fc.tuple(
          or(oneOf('scratch'), 'work', 'runner', 'var-run', 'cache', 'dind-sock', 'Bad Name'),
          or(
            oneOf('/scratch', '/dev/shm'),
            '/runner',
            '/run',
            '/var/run',
            '/cache/npm',
            '/home/runner/_work',
            '/runner/_work',
          ),
        ),
        plain: some({
          labels: list(or(oneOf('gpu', 'Linux', 'arm64', 'large runner', 'self-hosted'), 'a,b', '')),
          image: or(oneOf('registry.example.com/runner-dind:7'), ''),
          imagePullPolicy: oneOf('Always', 'IfNotPresent', 'Never'),
          resources,
          env: fc.dictionary(or(oneOf('A', 'b_c', 'HOME'), 'RUNNER_NAME', 'GOCACHE', 'A=B', ''), text, {
            maxKeys: 3,
            noNullPrototype: true,
          }),
          envFrom: list(oneOf({ secretRef: { name: 'tokens' } })),
          initContainers: fc.array(container('setup'), { maxLength: 1 }),
          sidecars: fc.array(container('database'), { maxLength: 1 }),
          nodeSelector: some({ 'kubernetes.io/arch': oneOf('amd64', 'arm64'), pool: or(oneOf('ci'), 'not a value') }),
          tolerations: list(oneOf({ key: 'ci', operator: 'Exists' })),
          affinity: oneOf({
            podAntiAffinity: {
              requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: 'zone', labelSelector: {} }],
            },
          }),
          topologySpreadConstraints: list(
            oneOf({ maxSkew: 1, topologyKey: 'zone', whenUnsatisfiable: 'ScheduleAnyway' }),
          ),
          priorityClassName: or(oneOf('low'), 'Not A Class'),
          runtimeClassName: oneOf('sandbox'),
          podLabels: some({ team: or(oneOf('web', '1', ''), 'not a value') }),
          podAnnotations: fc.dictionary(or(oneOf('note', 'example.com/owner'), 'not a key'), text, {
            maxKeys: 2,
            noNullPrototype: true,
          }),
          securityContext: some({
            fsGroup: oneOf(123, 1001),
            runAsUser: oneOf(1001),
            supplementalGroups: list(oneOf(121)),
          }),
          containerSecurityContext: some({
            runAsGroup: oneOf(123),
            allowPrivilegeEscalation: or(oneOf(true), false),
            capabilities: some({ drop: list(oneOf('NET_RAW')) }),
          }),
        }),
      },
      ['kind', 'scope', 'access', 'plain'],
    ).map((fleet) => (fleet.mayConflict ? fleet : withoutConflicts(fleet)));
  });
}

/** Leaves out the combinations that the manual says do not go together. */
function withoutConflicts(fleet) {
  const [mode = 'dockerSidecar'] = fleet.mode ?? [];
  const jobPods = mode.startsWith('kubernetes');
  const keep = fleet.keep?.filter((folder) => folder !== 'DOCKER' || mode !== 'none');
  const polls = fleet.scaling?.[0] === 'onQueuedRuns' || fleet.scaling?.[1]?.queueFallback;
  return {
    ...fleet,
    scope: polls && fleet.scope === 'enterprise' ? 'organization' : fleet.scope,
    keep: jobPods || !keep?.length ? undefined : keep,
    warmestFirst: fleet.warmestFirst && fleet.kind !== 'RunnerDeployment',
    identity: jobPods ? undefined : fleet.identity,
    ownAccount: fleet.ownAccount && (fleet.identity ?? 'token') === 'token',
  };
}

export function buildFleet(fleet, namespace = 'ci') {
  const Kind = KINDS.find(({ name }) => name === fleet.kind);
  const { name, plain, keep, volume, identity, gracefulStop } = fleet;
  const placement = fleet.warmestFirst ? Placement.WARMEST_FIRST : undefined;
  const props = (tools) => ({
    ...plain,
    name,
    github: githubOf(fleet, tools),
    scaling: fleet.scaling && scalingOf(fleet),
    containerMode: fleet.mode && modeOf(fleet.mode),
    cache: keep && { pool: tools.pool({ placement }), keep: keep.map((folder) => CacheFolder[folder]) },
    identity:
      identity &&
      CloudIdentity[identity](
        identity === 'token' ? { audience: 'vault' } : 'arn:aws:iam::111122223333:role/ci@example',
      ),
    serviceAccount: fleet.ownAccount ? tools.account('default') : undefined,
    imagePullSecrets: fleet.pullSecrets?.map(tools.secret),
    gracefulStop: durationOf(gracefulStop),
    volumes: volume && [{ name: volume[0], emptyDir: { sizeLimit: '2048Mi' } }],
    volumeMounts: volume && [{ name: volume[0], mountPath: volume[1] }],
  });
  return build(Kind, props, namespace);
}

const durationOf = (seconds?: number) => (seconds === undefined ? undefined : Duration.seconds(seconds));

function githubOf({ kind, scope, access: { runnerGroup, ca, proxy, server } }, { secret, configMap }) {
  return GitHub[scope](scope === 'repository' ? 'acme/api' : 'acme', {
    credentials: kind === RunnerScaleSet.name || proxy ? secret('github-app') : undefined,
    runnerGroup: scope === 'repository' ? undefined : runnerGroup,
    url: server ? 'https://git.corp.example' : undefined,
    caCertificate: ca && { configMap: configMap('corp-ca') },
    proxy: proxy && {
      url: 'http://proxy:3128',
      ...(proxy === 'login' && { credentials: secret('login'), noProxy: ['.svc'] }),
    },
  });
}

function scalingOf({ scope, scaling: [method, options] }) {
  if (method === 'fixed') return Scaling.fixed(options);
  const queue = { repositories: scope === 'repository' ? undefined : ['api', 'web'] };
  const start = new Date('2027-01-04T08:00+01:00');
  return Scaling[method]({
    ...options,
    ...(method === 'onQueuedRuns' && queue),
    queueFallback: options.queueFallback && queue,
    reservation: durationOf(options.reservation),
    scaleDownDelay: durationOf(options.scaleDownDelay),
    schedule: options.schedule?.map(({ hours, ...rest }) => ({
      ...rest,
      start,
      end: new Date(+start + hours * 3.6e6),
    })),
  });
}

function modeOf([method, options]) {
  return ContainerMode[method](
    options?.size === undefined ? options : { ...options, size: Size.gibibytes(options.size) },
  );
}
