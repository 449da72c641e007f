// Each check, on a healthy cluster that is then changed in one way.
import { App, Chart, Size } from 'cdk8s';
import { Secret } from 'cdk8s-plus-27';
import assert from 'node:assert/strict';
import { mock, test } from 'node:test';
import { examine } from '../../cluster/doctor/examine';
import { Survey } from '../../cluster/doctor/survey';
import { Kubectl, KubectlError } from '../../cluster/kubectl';
import {
  ArcController,
  CachePool,
  ContainerMode,
  DiskType,
  GitHub,
  RunnerScaleSet,
  WarmfleetController,
} from '../../constructs';
import { setupOf } from '../../lib/input/load';

mock.method(console, 'warn', () => {});

const [EBS, AUTO, GCE] = ['ebs.csi.aws.com', 'ebs.csi.eks.amazonaws.com', 'pd.csi.storage.gke.io'];
const ago = (minutes: number) => new Date(Date.now() - minutes * 60_000).toISOString();
const named = (name: string, rest = {}) => ({ metadata: { name }, ...rest });
const deployment = (name: string, image: string, labels = {}) => ({
  metadata: { name, namespace: 'warmfleet' },
  spec: { template: { metadata: { labels }, spec: { containers: [{ image, args: [] }] } } },
  status: { availableReplicas: 1 },
});

function manifests(ofPool = {}, ofFleet = {}) {
  const app = new App();
  const controller = new WarmfleetController(new Chart(app, 'warmfleet'), 'controller', { concurrency: false });
  const ci = new Chart(app, 'ci', { namespace: 'ci' });
  const size = Size.gibibytes(100);
  const pool = new CachePool(ci, 'builds', {
    controller,
    disk: DiskType.ebs(),
    size,
    zones: ['a'],
    snapshots: {},
    ...ofPool,
  });
  new RunnerScaleSet(ci, 'builder', {
    arc: new ArcController({ version: '0.14.2' }),
    github: GitHub.organization('acme', { credentials: Secret.fromSecretName(ci, 'secret', 'github') }),
    containerMode: ContainerMode.none(),
    resources: { requests: { cpu: '1' } },
    cache: { pool },
    ...ofFleet,
  });
  return app.charts.flatMap((chart) => chart.toJson());
}
const USUAL = manifests();

const nodeIn = (name: string) => ({
  metadata: { name, labels: { 'kubernetes.io/os': 'linux', 'topology.ebs.csi.aws.com/zone': 'a' } },
  spec: { taints: [] },
  status: { allocatable: { cpu: '8', memory: '32Gi', pods: '110' }, nodeInfo: { osImage: 'Amazon Linux 2023' } },
});

/** Lists by their plural, and what else the API server says. */
const healthy = () => ({
  version: 'v1.34.1-eks-1',
  lacks: ['SecurityContextConstraints'],
  forbidden: [],
  secretKeys: ['github_token'],
  refusal: '',
  nodes: [nodeIn('one')],
  csinodes: [named('one', { spec: { drivers: [{ name: EBS, allocatable: { count: 27 } }] } })],
  csidrivers: [named(EBS, { spec: {} })],
  nodepools: [named('ci', { spec: { disruption: { consolidationPolicy: 'WhenEmpty' } } })],
  volumesnapshots: [named('old', { status: { readyToUse: true } })],
  volumeattachments: [named('held', { spec: { attacher: EBS, nodeName: 'one' } })],
  cachepools: [
    named('ci-builds', { status: { lastHeartbeatTime: ago(1), conditions: [{ type: 'Ready', status: 'True' }] } }),
  ],
  deployments: [
    deployment('controller', 'node', { 'app.kubernetes.io/name': 'warmfleet' }),
    deployment('arc', 'ghcr.io/actions/gha-runner-scale-set-controller:0.14.1'),
  ],
});

function kubectlOn(cluster) {
  const refuse = (reason: string, message = '') =>
    Promise.reject(new KubectlError(`Error from server (${reason}): ${message}`));
  const kinds = [
    ...USUAL.map(({ kind }) => kind),
    'Secret',
    'CSIDriver',
    'VolumeSnapshot',
    'SecurityContextConstraints',
  ];
  async function answer([verb, , path]) {
    if (path.endsWith('selfsubjectaccessreviews')) return { status: { allowed: !cluster.forbidden.includes('pods') } };
    if (verb === 'create') {
      assert.match(path, /dryRun=All/);
      return cluster.refusal ? refuse('Forbidden', cluster.refusal) : {};
    }
    assert.equal(verb, 'get');
    const plural = /(\w+)\?/.exec(path)?.[1];
    if (plural) return cluster.forbidden.includes(plural) ? refuse('Forbidden') : { items: cluster[plural] };
    const resources = kinds.filter((kind) => !cluster.lacks.includes(kind)).map((kind) => ({ kind }));
    return { gitVersion: cluster.version, resources };
  }
  const keys = () =>
    cluster.forbidden.includes('secrets') ? refuse('Forbidden') : (cluster.secretKeys?.join(' ') ?? refuse('NotFound'));
  const run = async (args) => (args[1] === 'secret' ? keys() : JSON.stringify(await answer(args)));
  return Object.assign(new Kubectl({}), { run });
}

/** The lines that are not ok. `change` may return other manifests. */
async function complaints(change) {
  const cluster = healthy();
  const given = change(cluster);
  const results = await examine(new Survey(kubectlOn(cluster), setupOf(given?.[0]?.kind ? given : USUAL)));
  assert.ok(results.length > 8);
  return results
    .filter(({ outcome }) => outcome !== 'ok')
    .map((each) => `${each.outcome} ${each.check}: ${each.message}`);
}

const notReady = ({ cachepools }, reason: string) =>
  Object.assign(cachepools[0].status.conditions[0], { status: 'False', reason, message: 'Why.' });
const withoutDriver = (cluster) => Object.assign(cluster, { csidrivers: [], csinodes: [] });

const labelsOf = ({ nodes }, index = 0) => nodes[index].metadata.labels;

const APP_KEYS = ['github_app_id', 'github_app_installation_id', 'github_app_private_key'];
const withSecret = (stringData = {}) => [
  ...USUAL,
  { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'github', namespace: 'ci' }, stringData },
];

const CASES: Record<string, [(cluster) => unknown, ...RegExp[]]> = {
  nothing: [() => {}],
  'an old Kubernetes': [(c) => (c.version = 'v1.29.9'), /^fail version: .*admissionPolicies: false/],
  "no CRD of ARC's": [(c) => c.lacks.push('AutoscalingRunnerSet'), /^fail kinds: .*Install ARC's chart/],
  'no CRD that the manifests bring': [(c) => c.lacks.push('CachePool')],
  OpenShift: [(c) => (c.lacks = []), /^fail controller: .*openShift: true/],
  'a controller with no pod': [(c) => (c.deployments[0].status = {}), /^fail controller: .*no ready pod/],
  'a stale status': [(c) => (c.cachepools[0].status.lastHeartbeatTime = ago(6)), /^fail status: No controller/],
  'a pool that is not Ready, which the manifests may cure': [
    (c) => Object.assign(c.cachepools[0].status.conditions[0], { status: 'False', message: 'Why.' }),
    /^warn status: It is not Ready. Why./,
  ],
  "a missing driver that the pool's status names too": [
    (c) => notReady(withoutDriver(c), 'DriverMissing'),
    /^fail driver: The cluster has no CSI driver ebs.csi.aws.com/,
  ],
  'a missing driver that only the status shows to the caller': [
    (c) => (notReady(withoutDriver(c), 'DriverMissing'), c.forbidden.push('csidrivers')),
    /^warn status: It is not Ready/,
    /^skip driver/,
    /^skip nodes/,
  ],
  'a missing driver whose CSIDriver is in the manifests': [
    (c) => (withoutDriver(c), [...USUAL, { apiVersion: 'storage.k8s.io/v1', kind: 'CSIDriver', ...named(EBS) }]),
    /^fail driver/,
  ],
  'a missing driver, and another cause in the status': [
    (c) => notReady(withoutDriver(c), 'RightsMissing'),
    /^warn status: It is not Ready/,
    /^fail driver/,
  ],
  "a missing snapshot controller that the pool's status names too": [
    (c) => {
      notReady(c, 'SnapshotControllerMissing');
      c.volumesnapshots.push({ metadata: { name: 'new', creationTimestamp: ago(1) } });
    },
    /^fail snapshot-controller/,
  ],
  "Auto Mode's driver alone": [
    (c) => Object.assign(c, { csidrivers: [named(AUTO)], csinodes: [] }),
    /^fail driver: .*autoMode: true/,
  ],
  "Auto Mode's nodes beside the usual driver": [
    (c) => ((c.csinodes = []), (labelsOf(c)['eks.amazonaws.com/compute-type'] = 'auto')),
    /^fail nodes: .*autoMode: true/,
  ],
  'one node without the driver': [(c) => c.nodes.push(nodeIn('two')), /^warn nodes: .*nodes two,/],
  'such a node that runners do not tolerate': [
    (c) => c.nodes.push({ ...nodeIn('two'), spec: { taints: [{ key: 'system', effect: 'NoSchedule' }] } }),
  ],
  'no nodes': [(c) => (c.nodes = []), /^skip nodes/, /^skip zones/],
  'a provisioner that is no CSI driver': [
    () => manifests({ disk: DiskType.localPath(), zones: undefined, snapshots: undefined }),
    /^skip driver/,
  ],
  'a zone that no node has': [
    () => manifests({ zones: ['1'] }),
    /^warn zones: Its zones are 1, and the cluster's are a/,
  ],
  'a zone that only a NodePool has': [
    (c) => {
      const requirements = [{ key: 'topology.kubernetes.io/zone', operator: 'In', values: ['b'] }];
      c.nodepools[0].spec.template = { spec: { requirements } };
      return manifests({ zones: ['b'] });
    },
  ],
  'more runners than disks': [
    (c) => (c.nodes[0].status.allocatable.cpu = '64'),
    /^warn disks-per-node: .*64 runners .* 27 disks/,
  ],
  ...Object.fromEntries(
    ['n4-standard-8', 'c4n-standard-8', 'g4-standard-48', 'z4d-highmem-8', 'a3-ultragpu-8g'].map((type) => [
      `Persistent Disk on ${type}, which takes only Hyperdisk`,
      [
        (c) => {
          c.csidrivers[0].metadata.name = c.csinodes[0].spec.drivers[0].name = GCE;
          labelsOf(c)['node.kubernetes.io/instance-type'] = type;
          return manifests({ disk: DiskType.gce(), zones: undefined });
        },
        /^fail machine-type: .*hyperdisk-balanced/,
      ],
    ]),
  ),
  Bottlerocket: [(c) => (c.nodes[0].status.nodeInfo.osImage = 'Bottlerocket OS 1.40'), /^warn selinux/],
  'Bottlerocket with a context mount': [
    (c) => (
      (c.nodes[0].status.nodeInfo.osImage = 'Bottlerocket'),
      manifests({ disk: DiskType.ebs({ seLinuxMount: true }) })
    ),
  ],
  'nonRoot on a driver that ignores fsGroup': [
    (c) => ((c.csidrivers[0].spec.fsGroupPolicy = 'None'), manifests({ nonRoot: true })),
    /^warn fs-group/,
  ],
  'root on that driver': [(c) => (c.csidrivers[0].spec.fsGroupPolicy = 'None')],
  'a stuck detach': [(c) => (c.volumeattachments[0].metadata.deletionTimestamp = ago(7)), /^warn detaches: .*node one/],
  'no snapshot CRDs': [
    (c) => c.lacks.push('VolumeSnapshot', 'VolumeSnapshotClass'),
    /^fail kinds: .*snapshot CRDs/,
    /^fail snapshot-class: .*no VolumeSnapshot CRD/,
  ],
  'no such VolumeSnapshotClass': [
    () => manifests({ snapshots: { className: 'own' } }),
    /^fail snapshot-class: .*own does not exist/,
  ],
  "another driver's VolumeSnapshotClass": [
    (c) => (
      (c.volumesnapshotclasses = [named('own', { driver: GCE })]),
      manifests({ snapshots: { className: 'own' } })
    ),
    /^fail snapshot-class: .*is for pd.csi/,
  ],
  'no snapshot yet': [(c) => (c.volumesnapshots = []), /^skip snapshot-controller/],
  'an unanswered snapshot': [
    (c) => c.volumesnapshots.push({ metadata: { name: 'new', creationTimestamp: ago(1) } }),
    /^fail snapshot-controller/,
  ],
  'another version of ARC': [
    (c) => (c.deployments[1] = deployment('arc', 'ghcr.io/actions/gha-runner-scale-set-controller:0.13.1')),
    /^fail arc: .*ARC 0.13.1 deletes/,
  ],
  'an ARC for another namespace': [
    (c) => c.deployments[1].spec.template.spec.containers[0].args.push('--watch-single-namespace=other'),
    /^warn arc/,
  ],
  'no Secret': [(c) => (c.secretKeys = undefined), /^warn credentials: Its Secret github does not exist/],
  'an empty Secret': [(c) => (c.secretKeys = []), /^fail credentials: Its Secret github has no github_token/],
  "an App's Secret": [(c) => (c.secretKeys = APP_KEYS)],
  'a Secret with part of an App': [
    (c) => (c.secretKeys = APP_KEYS.slice(0, 2)),
    /^fail credentials: .* lacks github_app_private_key, so/,
  ],
  'a Secret with a token and an App': [
    (c) => c.secretKeys.push(...APP_KEYS),
    /^fail credentials: The key github_token of its Secret github stands beside an App's keys/,
  ],
  'a Secret that the manifests mend': [(c) => ((c.secretKeys = []), withSecret({ github_token: 'a' }))],
  'a Secret that the manifests give a wrong key': [
    () => withSecret({ token: 'a' }),
    /^fail credentials: .*no github_token/,
  ],
  'an empty Secret in the manifests, which is filled in the cluster': [() => withSecret()],
  'an empty Secret in the manifests alone': [
    (c) => ((c.secretKeys = undefined), withSecret()),
    /^warn credentials: The manifests do not show the keys of its Secret github/,
  ],
  'no right to read Secrets': [(c) => c.forbidden.push('secrets'), /^skip credentials: You may not get secrets/],
  'a policy against its pod': [
    (c) => (c.refusal = 'denied:\n\nno latest tag'),
    /^fail admission: .*denied:\s+no latest tag/,
  ],
  'no namespace yet': [(c) => (c.refusal = 'namespaces "ci" not found'), /^skip admission/],
  "Karpenter's default consolidation": [(c) => (c.nodepools[0].spec = {}), /^warn eviction: .*preventEviction/],
  'that with preventEviction': [(c) => ((c.nodepools[0].spec = {}), manifests({}, { preventEviction: true }))],
  'a node group in two zones': [
    (c) => {
      c.deployments.push(deployment('autoscaler', 'registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.0'));
      c.nodes.push(nodeIn('one'));
      for (const [index, zone] of ['a', 'b'].entries())
        Object.assign(labelsOf(c, index), { 'eks.amazonaws.com/nodegroup': 'ci', 'topology.kubernetes.io/zone': zone });
    },
    /^warn node-groups: The node groups ci span/,
  ],
  'a probe that was killed': [
    (c) => (c.storageclasses = [{ metadata: { name: 'left', labels: { 'warmfleet.dev/probe': 'left' } } }]),
    /^warn leftovers/,
  ],
  'missing rights': [
    (c) => c.forbidden.push('volumeattachments', 'pods'),
    /^skip detaches: You may not list volumeattachments.storage.k8s.io/,
    /^skip admission: You may not create pods/,
  ],
};

for (const [what, [change, ...expected]] of Object.entries(CASES)) {
  test(`${what}: ${expected.length === 0 ? 'every check is ok' : 'the check says so'}`, async () => {
    const lines = await complaints(change);
    assert.equal(lines.length, expected.length, lines.join('\n'));
    for (const [index, pattern] of expected.entries()) assert.match(lines[index], pattern);
  });
}

test("a live pool's missing driver is one failure, even if the driver alone would be a warning", async () => {
  const cluster = withoutDriver(healthy());
  notReady(cluster, 'DriverMissing');
  cluster.cachepools[0].spec = { storageClassName: 'own' };
  cluster.storageclasses = [named('own', { provisioner: 'csi.example.com' })];
  const results = await examine(new Survey(kubectlOn(cluster)));
  assert.deepEqual(
    results.filter(({ outcome }) => outcome !== 'ok').map(({ outcome, check }) => `${outcome} ${check}`),
    ['fail driver'],
  );
});
