// `npm test [-- WORD...]`: runs the test files that this machine can run, or those whose path has one of the words.
// A file's name lists what it needs, as in `health.lua.cluster.test.ts`.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, delimiter, join, resolve } from 'node:path';
import { kubernetesMinor } from './support/control-plane';

const TOOLS = resolve('.tools');
const KUBERNETES = ['kubernetes-server=1.34.3', 'kubernetes-client=1.34.3', 'etcd'];
process.env.PATH += delimiter + join(TOOLS, 'bin');

const has = (...programs: string[]) =>
  programs.every((program) => process.env.PATH.split(delimiter).some((folder) => existsSync(join(folder, program))));

function fromCondaForge(packages: string[], programs: string[]) {
  if (!has(...programs) && has('micromamba')) {
    console.log(`Installing ${packages.join(' ')} from conda-forge into .tools/`);
    const verb = existsSync(join(TOOLS, 'conda-meta')) ? 'install' : 'create';
    const flags = ['--yes', '--quiet', `--prefix=${TOOLS}`, '--override-channels', '--channel=conda-forge'];
    spawnSync('micromamba', [verb, ...flags, ...packages], { stdio: 'inherit' });
  }
  return has(...programs);
}

const NEEDS = {
  cluster: {
    met: () =>
      fromCondaForge(KUBERNETES, ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubectl']),
    how: 'micromamba, or etcd, kubectl and the kube-* servers on PATH',
  },
  node: {
    met: () =>
      process.platform === 'linux' &&
      process.getuid() === 0 &&
      has('containerd', 'runc', 'ip', 'busybox') &&
      existsSync('/usr/lib/cni') &&
      met('cluster') &&
      has('kubelet'),
    how: 'Linux, root and the Debian packages in .ci/run',
  },
  policies: { met: () => met('cluster') && kubernetesMinor() >= 30, how: 'Kubernetes 1.30 or later' },
  mutating: { met: () => met('cluster') && kubernetesMinor() >= 34, how: 'Kubernetes 1.34 or later' },
  actionlint: { met: () => fromCondaForge(['actionlint'], ['actionlint']), how: 'micromamba or actionlint' },
  buildah: { met: () => has('buildah'), how: "Debian's buildah" },
  lua: { met: () => has('lua5.1'), how: "Debian's lua5.1" },
  promtool: { met: () => has('promtool'), how: "Debian's prometheus" },
};

const answers = new Map();
function met(need: string) {
  if (!answers.has(need)) answers.set(need, NEEDS[need].met());
  return answers.get(need);
}

const words = process.argv.slice(2);
const tagsOf = (file: string) => basename(file).split('.').slice(1, -2);
const lacking = (file: string) => tagsOf(file).filter((tag) => tag !== 'upstream' && !met(tag));
const files = readdirSync('test', { recursive: true, encoding: 'utf8' })
  .map((file) => join('test', file))
  .filter((file) => file.endsWith('.test.ts') && (words.length === 0 || words.some((word) => file.includes(word))))
  // Without other projects' CRDs there is nothing for these to compare with, and the others use stand-ins.
  .filter((file) => process.env.WARMFLEET_UPSTREAM_CRDS || !tagsOf(file).includes('upstream'))
  // The long ones first, so that none is left to run alone at the end.
  .toSorted((a, b) => tagsOf(b).length - tagsOf(a).length || statSync(b).size - statSync(a).size);

function run(wrapper: string[], concurrency: number, chosen: string[]) {
  if (chosen.length === 0) return true;
  const flags = ['--import=tsx', '--test', '--test-reporter=spec', `--test-concurrency=${concurrency}`];
  const [program, ...args] = [...wrapper, process.execPath, ...flags, ...chosen];
  return spawnSync(program, args, { stdio: 'inherit' }).status === 0;
}

const skipped = files.filter((file) => lacking(file).length > 0);
const runnable = files.filter((file) => !skipped.includes(file));
const onNode = runnable.filter((file) => tagsOf(file).includes('node'));
const passed = [
  run(
    [],
    3,
    runnable.filter((file) => !onNode.includes(file)),
  ),
  run(['test/support/one-node'], 1, onNode),
];

if (files.length === 0) console.log(`No test file matches ${words.join(' or ')}.`);
if (!process.env.WARMFLEET_UPSTREAM_CRDS) {
  console.log("ARC's and Tekton's CRDs were stand-ins. To use their own, set WARMFLEET_UPSTREAM_CRDS to their folder.");
}
if (skipped.length > 0) {
  const needs = [...new Set(skipped.flatMap(lacking))].map((need) => `"${need}" needs ${NEEDS[need].how}`);
  console.log(`Skipped ${skipped.length} of ${files.length} test files: ${needs.join('; ')}.`);
}
process.exitCode =
  files.length === 0 || passed.includes(false) || (skipped.length > 0 && process.env.CI === 'true') ? 1 : 0;
