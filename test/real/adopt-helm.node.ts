// The ways of docs/helm.md and docs/importing.md, with the real Helm and the real ARC.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { before, test } from 'node:test';
import { runAdopt } from '../../bin/adopt';
import { runDiff } from '../../bin/diff';
import { CacheFolder, ContainerMode } from '../../constructs';
import { eventually } from '../support/eventually';
import { arcChart, helm, startArc } from './support/arc';
import { startCsiDriver } from './support/csi';
import { addFleet, addPool, chartFor, deploy, startWarmfleet } from './support/fleet';
import { cluster, inClusterDir } from './support/node';
import { isWarm, runBurst } from './support/warmth';

const KIND = 'autoscalingrunnersets.actions.github.com';
const MOUNTS = [
  { name: 'work', mountPath: '/home/runner/_work' },
  { name: 'dind-sock', mountPath: '/var/run' },
];

/** Docker is an ordinary container here, and an init container in the construct. */
const VALUES = {
  githubConfigUrl: 'https://github.com/example-org',
  githubConfigSecret: { github_token: 'mock' },
  maxRunners: 2,
  template: {
    spec: {
      containers: [
        {
          name: 'runner',
          image: 'ghcr.io/actions/actions-runner:latest',
          command: ['/home/runner/run.sh'],
          volumeMounts: [...MOUNTS, { name: 'signals', mountPath: '/signals' }],
        },
        {
          name: 'dind',
          image: 'docker:dind',
          args: ['dockerd'],
          securityContext: { privileged: true },
          volumeMounts: MOUNTS,
        },
      ],
      volumes: [
        ...MOUNTS.map(({ name }) => ({ name, emptyDir: {} })),
        { name: 'signals', hostPath: { path: inClusterDir('signals'), type: 'DirectoryOrCreate' } },
      ],
    },
  },
};

let github;
before(async () => (github = await startArc({ legacy: false, docker: true })));

function saved(name: string, text: string) {
  writeFileSync(inClusterDir(name), text);
  return inClusterDir(name);
}

async function run(command, ...args: string[]) {
  let out = '';
  return { code: await command(args, { log: (text) => (out += text), error: console.error }), out };
}

const live = async (name: string) =>
  JSON.parse(await cluster.kubectl(['get', KIND, name, `--namespace=${name}`, '--output=json']));
const containersOf = ({
  spec: {
    template: { spec },
  },
}) => [...(spec.initContainers ?? []), ...spec.containers].map(({ name }) => name);

// Helm 4 applies on the server. Helm 3 and Flux patch, as Helm 4 does with --server-side=false.
for (const [name, serverSide] of [
  ['applied', true],
  ['patched', false],
] as const) {
  test(`a release that Helm ${name} is taken over while a job runs, and keeps nothing of Helm's pod`, async () => {
    const namespace = `--namespace=${name}`;
    const values = saved('values.json', JSON.stringify(VALUES));
    await helm(
      'install',
      name,
      arcChart('gha-runner-scale-set'),
      namespace,
      '--create-namespace',
      `--values=${values}`,
      `--server-side=${serverSide}`,
    );
    const running = github.queue(name, `until test -e /signals/${name}; do sleep 1; done`);
    await eventually(() => running.state === 'in_progress', { within: 300_000 });
    const before = await live(name);
    const listener = (await cluster.list('Pod', 'arc-systems')).find(({ metadata }) => metadata.name.startsWith(name))
      .metadata.uid;

    const chart = chartFor(name);
    const fleet = addFleet(chart, 'RunnerScaleSet', { slots: 2, containerMode: ContainerMode.dockerSidecar() });
    const objects = chart.toJson();
    objects.find(({ kind }) => kind === fleet.apiObject.kind).spec.githubConfigSecret = `${name}-gha-rs-github-secret`;
    const manifests = saved('new.json', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }));
    const apply = (...flags: string[]) =>
      cluster.kubectl(['apply', '--server-side', '--force-conflicts', `--filename=${manifests}`, ...flags]);
    const dryRun = async () =>
      JSON.parse(await apply('--dry-run=server', '--output=json')).items.find(
        ({ kind }) => kind === 'AutoscalingRunnerSet',
      );
    assert.deepEqual(
      containersOf(await dryRun()),
      ['init-dind-externals', 'dind', 'runner', 'dind'],
      'without the procedure',
    );

    const preview = await run(runDiff, saved('old.yaml', await helm('get', 'manifest', name, namespace)), manifests);
    assert.equal(preview.code, 0);
    assert.match(
      preview.out,
      /Run warmfleet adopt first[^]*still needs these[^]*- Secret [^]*later jobs get the new pod/,
    );

    await cluster.kubectl(['delete', 'secret', namespace, `--selector=owner=helm,name=${name}`]);
    // ARC may write the status between the read and the write, which the resourceVersion then refuses.
    await eventually(async () => {
      const kinds = `${KIND},roles,rolebindings,serviceaccounts`;
      const read = await cluster.kubectl([
        'get',
        kinds,
        namespace,
        `--selector=app.kubernetes.io/instance=${name}`,
        '--output=yaml',
        '--show-managed-fields',
      ]);
      const { code, out } = await run(runAdopt, saved('live.yaml', read));
      assert.equal(code, 0);
      await cluster.kubectl(['replace', '--filename=-'], out);
    });
    assert.equal((await live(name)).metadata.generation, before.metadata.generation, 'handing over changes no spec');
    await apply();

    const after = await live(name);
    assert.deepEqual(containersOf(after), ['init-dind-externals', 'dind', 'runner']);
    assert.equal(after.metadata.uid, before.metadata.uid);
    assert.equal(after.metadata.annotations['runner-scale-set-id'], before.metadata.annotations['runner-scale-set-id']);
    assert.equal(running.state, 'in_progress');
    // The job goes on until ARC has acted on the change, which begins with the listener.
    await eventually(async () =>
      (await cluster.list('Pod', 'arc-systems')).every(({ metadata }) => metadata.uid !== listener),
    );
    saved(`signals/${name}`, '');
    assert.equal((await github.completion(running)).result, 'Succeeded');
    // ARC may have started one more runner with the old pod before it saw the change.
    const onNewPod = async () =>
      (await github.run(name, 'test "$RUNNER_WAIT_FOR_DOCKER_IN_SECONDS" = 120')).result === 'Succeeded';
    await eventually(onNewPod, { within: 180_000 });
    assert.equal((await helm('list', namespace, '--short')).trim(), '');

    // No finalizer of the chart's is left without ARC knowing of it.
    await cluster.kubectl(['delete', `--filename=${manifests}`, '--timeout=180s']);
    await cluster.kubectl(['delete', 'secret', `${name}-gha-rs-github-secret`, namespace, '--timeout=60s']);
  });
}

test('a release that stays on Helm gets warm disks from addToHelmValues', async () => {
  await Promise.all([startCsiDriver(), startWarmfleet()]);
  const chart = chartFor('stays');
  const given = { ...VALUES, template: {}, containerMode: { type: 'dind' } };
  const values = addPool(chart).addToHelmValues(given, { keep: [CacheFolder.DOCKER, CacheFolder.NPM] });
  await deploy(chart);
  await helm(
    'install',
    'stays',
    arcChart('gha-runner-scale-set'),
    '--namespace=stays',
    `--values=${saved('stays.json', JSON.stringify(values))}`,
  );

  const [first] = await runBurst(github, 'stays', 1);
  const isIdle = ({ status }) => status.phase === 'Available';
  await eventually(async () => (await cluster.list('PersistentVolume')).every(isIdle), { within: 300_000, every: 500 });
  const [second] = await runBurst(github, 'stays', 1);
  assert.deepEqual([isWarm(first), isWarm(second)], [false, true]);
});
