import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';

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

/** What each tag in a test file's name asks of the machine. */
export const NEEDS = {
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
  linux: { met: () => process.platform === 'linux', how: 'Linux' },
  policies: { met: () => met('cluster') && kubernetesMinor() >= 30, how: 'Kubernetes 1.30 or later' },
  mutating: { met: () => met('cluster') && kubernetesMinor() >= 34, how: 'Kubernetes 1.34 or later' },
  upstream: {
    met: () => Boolean(process.env.WARMFLEET_UPSTREAM_CRDS),
    how: "WARMFLEET_UPSTREAM_CRDS, a folder with other projects' CRDs",
  },
  charts: {
    met: () => Boolean(process.env.WARMFLEET_UPSTREAM_CHARTS),
    how: "WARMFLEET_UPSTREAM_CHARTS, a folder with ARC's Helm charts",
  },
  helm: { met: () => fromCondaForge(['kubernetes-helm'], ['helm']), how: 'micromamba or helm' },
  actionlint: { met: () => fromCondaForge(['actionlint'], ['actionlint']), how: 'micromamba or actionlint' },
  shellcheck: { met: () => has('shellcheck'), how: "Debian's shellcheck" },
  buildah: { met: () => has('buildah'), how: "Debian's buildah" },
  lua: { met: () => has('lua5.1'), how: "Debian's lua5.1" },
  promtool: { met: () => has('promtool', 'prometheus'), how: "Debian's prometheus" },
};

function kubernetesMinor() {
  return Number(/v1\.(\d+)/.exec(execFileSync('kube-apiserver', ['--version'], { encoding: 'utf8' }))[1]);
}

const answers = new Map();
export function met(need: string) {
  if (!answers.has(need)) answers.set(need, NEEDS[need].met());
  return answers.get(need);
}

export function requireControlPlane() {
  if (met('cluster')) return;
  console.error(`This needs ${NEEDS.cluster.how}.`);
  process.exit(2);
}
