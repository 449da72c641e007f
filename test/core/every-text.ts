import { App, Chart, Size } from 'cdk8s';
import { ConfigMap, Secret } from 'cdk8s-plus-27';
import {
  ArcController,
  ArgoCdApplication,
  CacheFolder,
  CachePool,
  CloudIdentity,
  ConcurrencyControl,
  ConcurrencyStrategy,
  ContainerMode,
  DiskType,
  GitHub,
  RunnerDeployment,
  RunnerScaleSet,
  RunnerSet,
  Scaling,
  WarmfleetController,
} from '../../constructs';

/** An app with the text props of every construct, each passed through `t`. */
export function appWith(t: (value: string) => string, app = new App()) {
  const controller = new WarmfleetController(new Chart(app, 'system'), 'controller', {
    name: t('manager'),
    namespace: t('system'),
    image: t('registry.example/warmfleet:1'),
    args: [`--workers=${t('4')}`, `--log-level=${t('debug')}`],
    priorityClassName: t('high'),
    nodeSelector: { pool: t('system') },
    monitoring: { labels: { release: t('prometheus') } },
  });
  const chart = new Chart(app, 'ci', { namespace: t('ci') });
  const size = Size.gibibytes(1);
  const pool = new CachePool(chart, 'builds', {
    controller,
    name: t('builds'),
    namespace: t('ci'),
    namespaces: [t('ci'), t('cd')],
    zones: [t('eu-west-1a')],
    epoch: t('say "c"'),
    disk: DiskType.ebs({ type: t('gp3'), kmsKeyId: t('key'), parameters: { a: t('b') }, mountOptions: [t('noatime')] }),
    size,
    snapshots: { className: t('snapshots') },
  });
  const disks = {
    azure: DiskType.azureDisk({ sku: t('PremiumV2_LRS'), iops: 4000, diskEncryptionSetId: t('set') }),
    gce: DiskType.gce({ type: t('pd-ssd'), kmsKey: t('key') }),
    ceph: DiskType.cephRbd({ pool: t('rbd'), clusterNamespace: t('ceph'), operatorNamespace: t('rook') }),
    longhorn: DiskType.longhorn({ encryptionSecret: { name: t('key'), namespace: t('longhorn') } }),
    lvm: DiskType.openEbsLvm({ volumeGroup: t('vg') }),
    custom: DiskType.custom({ provisioner: t('csi.example') }),
  };
  const pools = Object.entries(disks).map(([id, disk]) => new CachePool(chart, id, { controller, disk, size }));
  new CachePool(chart, 'pulls', { controller, disk: DiskType.ebs(), size, cloneFrom: pool });

  const credentials = Secret.fromSecretName(chart, 'app', t('github'));
  const caCertificate = { configMap: ConfigMap.fromConfigMapName(chart, 'ca', t('ca')), key: t('root.pem') };
  const proxy = { url: `http://${t('proxy.example')}:3128`, noProxy: [t('10.96.0.0/12')] };
  const arc = new ArcController({ version: t('0.14.2'), namespace: t('arc'), releaseName: t('main') });
  const common = () => ({
    image: t('registry.example/runner'),
    labels: [t('large')],
    identity: CloudIdentity.aws(t('arn:aws:iam::111122223333:role/ci')),
    containerMode: ContainerMode.dockerSidecar({
      image: t('docker:28-dind'),
      registryMirror: t('https://mirror.example'),
      args: [`--data-root=${t('/docker')}`],
    }),
    resources: { requests: { cpu: t('500m') } },
    env: { A: t('a') },
    podLabels: { team: t('web') },
    nodeSelector: { 'kubernetes.io/os': t('linux'), 'kubernetes.io/arch': t('amd64') },
    sidecars: [{ name: t('buildkit'), image: t('moby/buildkit') }],
    overrides: { containers: { buildkit: { workingDir: t('/') } } },
    cache: {
      pool,
      keep: [
        CacheFolder.DOCKER,
        CacheFolder.at(t('/home/runner/go/pkg/mod'), { variable: t('MODULES') }),
        CacheFolder.at(`/cache/${t('tool')}`, { variable: 'TOOL' }),
        CacheFolder.at(t('/var/lib/buildkit'), { container: t('buildkit') }),
      ],
    },
  });
  const organization = (options = {}) => GitHub.organization(t('acme'), { credentials, ...options });
  new RunnerScaleSet(chart, 'new', {
    ...common(),
    arc,
    name: t('build'),
    namespace: t('ci'),
    scaleSetName: t('build_large'),
    github: organization({ proxy, caCertificate, runnerGroup: t('group') }),
    listener: { env: { B: t('b') }, resources: { limits: { memory: t('1Gi') } } },
  });
  new RunnerSet(chart, 'old', {
    ...common(),
    github: organization({ proxy: { ...proxy, url: t('http://proxy.example'), credentials } }),
    scaling: Scaling.onQueuedRuns({ repositories: [t('api')], min: 0, max: 2 }),
    autoscalerName: t('scaler'),
  });
  new RunnerDeployment(chart, 'rootless', {
    github: GitHub.repository(t('acme/api')),
    image: t('summerwind/actions-runner-dind-rootless'),
    containerMode: ContainerMode.dockerInRunner(),
    identity: CloudIdentity.token({ audience: t('vault'), folder: t('/var/run/vault') }),
    cache: { pool: pools[0], keep: [CacheFolder.DOCKER] },
  });
  new RunnerScaleSet(chart, 'pods', {
    arc,
    github: GitHub.enterprise(t('acme'), { credentials, url: t('https://git.example') }),
    containerMode: ContainerMode.kubernetes({
      storageClassName: t('fast'),
      jobPodTemplate: { spec: { containers: [{ name: '$job', env: [{ name: 'C', value: t('say "c"') }] }] } },
    }),
  });
  new RunnerScaleSet(chart, 'windows', {
    arc,
    github: organization(),
    image: t('registry.example/windows'),
    nodeSelector: { 'kubernetes.io/os': t('windows') },
  });

  const control = new ConcurrencyControl(chart, 'deploys', {
    controller,
    name: t('deploys'),
    params: ['env'],
    defaults: { env: t('test') },
    key: `${t('deploy')}-$(params.env)`,
    strategy: ConcurrencyStrategy.queue(),
    tektonUsername: t('system:serviceaccount:tekton:controller'),
  });
  new ConcurrencyControl(chart, 'pulls-control', {
    controller,
    selector: { matchLabels: { event: t('pull') } },
    groupBy: [t('branch')],
  });
  const data = {
    labels: JSON.stringify(control.runLabels),
    step: JSON.stringify(
      pool.prepareStep({
        workspace: t('cache'),
        nodeImage: t('golang'),
        folders: [t('go')],
        repository: t('api'),
        branch: t('main'),
      }),
    ),
    claim: JSON.stringify(pools[1].claimTemplate(t('cache'))),
  };
  new ConfigMap(chart, 'pieces', { metadata: { name: 'pieces' }, data });
  const values = pools[2].addToHelmValues(
    { template: { spec: { containers: [{ name: 'runner', image: t('registry.example/runner'), command: ['run'] }] } } },
    { namespace: t('ci'), keep: [CacheFolder.NPM] },
  );
  arc.argoCdApplication(chart, 'arc', { registry: t('registry.example/charts'), values: { probe: values } });
  new ArgoCdApplication(chart, 'argo', {
    repoUrl: t('https://git.example/ci'),
    path: t('manifests'),
    revision: t('main'),
    project: t('ci'),
    cluster: t('build'),
    namespace: t('argo'),
  });
  return app;
}

/** The same app, with a token of its own for each text that `isToken` picks by its position. */
export function appWithTokens(isToken: (position: number) => boolean, fillIn = (value: string) => value) {
  const values = [];
  const TOKEN = /\$\{Token\[TOKEN\.(\d+)\]\}/g;
  const resolver = {
    resolve(context) {
      if (typeof context.value !== 'string' || !context.value.match(TOKEN)) return;
      context.replaceValue(context.value.replaceAll(TOKEN, (_, at) => fillIn(values[at])));
    },
  };
  const text = (value) => {
    const position = values.push(value) - 1;
    return isToken(position) ? `\${Token[TOKEN.${position}]}` : value;
  };
  return appWith(text, new App({ resolvers: [resolver] }));
}
