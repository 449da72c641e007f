import { existsSync } from 'node:fs';
import { resolve } from 'node:path';

/** What the folder in WARMFLEET_REAL_BIN should hold, and what each program is. */
const PROGRAMS = {
  'arc-manager': 'the main package of actions/actions-runner-controller, with build.Version set to that of its charts',
  ghalistener: 'cmd/ghalistener of actions/actions-runner-controller',
  hostpathplugin: 'kubernetes-csi/csi-driver-host-path, with main.version set',
  'csi-node-driver-registrar': 'kubernetes-csi/node-driver-registrar',
  'csi-provisioner': 'kubernetes-csi/external-provisioner',
  'csi-attacher': 'kubernetes-csi/external-attacher',
  'csi-snapshotter': 'kubernetes-csi/external-snapshotter',
  'snapshot-controller': 'kubernetes-csi/external-snapshotter',
  'karpenter-kwok': 'kwok/ of kubernetes-sigs/karpenter',
  'tekton-controller': 'cmd/controller of tektoncd/pipeline',
  'tekton-webhook': 'cmd/webhook of tektoncd/pipeline',
  'tekton-entrypoint': 'cmd/entrypoint of tektoncd/pipeline',
  'tekton-nop': 'cmd/nop of tektoncd/pipeline',
  argocd: 'argoproj/argo-cd, which also needs git and redis-server on PATH',
  pulumi: 'pulumi/pulumi',
  'pulumi-language-nodejs': 'pulumi/pulumi',
  'pulumi-resource-kubernetes': 'pulumi/pulumi-kubernetes',
  node24: 'Node.js 24 or later, with npm and Corepack beside it',
  cargo: "a Rust toolchain's own cargo, with rustc beside it",
  uv: 'astral-sh/uv',
  bun: 'oven-sh/bun',
  gradle: 'Gradle',
  dotnet: 'the .NET SDK',
  ccache: 'ccache 4',
  sccache: 'mozilla/sccache',
  bazel: "Bazel's own binary, with no wrapper that moves its folders",
  docker: "Docker's client",
  'docker-buildx': 'docker/buildx, with version.Version set',
  buildkitd: 'moby/buildkit, built without cgo',
  buildctl: 'moby/buildkit, built without cgo',
  'docker-init': 'a static tini or catatonit',
  dockerd: 'moby/moby',
  'docker-proxy': 'moby/moby',
  'docker-containerd': 'the containerd that goes with that dockerd',
  'docker-containerd-shim': 'its containerd-shim-runc-v2',
};

/** The checkouts that the folder in WARMFLEET_REAL_SRC should hold. */
const SOURCES = {
  'actions-runner-controller': 'actions/actions-runner-controller',
  runner: 'actions/runner',
  actions: 'a checkout at OWNER/REPOSITORY, with its dist/, of each action that test/real/workflows uses',
  karpenter: 'kubernetes-sigs/karpenter',
  pipeline: 'tektoncd/pipeline',
  'argo-cd': 'argoproj/argo-cd',
  'external-snapshotter': 'kubernetes-csi/external-snapshotter',
};

const FOLDERS = { WARMFLEET_REAL_BIN: PROGRAMS, WARMFLEET_REAL_SRC: SOURCES };

const isIn = (variable: string, name: string) =>
  Boolean(process.env[variable]) && existsSync(resolve(process.env[variable], name));

const lack = (variable: string, name: string) =>
  `The folder in ${variable} has no ${name} (${FOLDERS[variable][name]}).`;

function pathIn(variable: string, name: string, ...below: string[]) {
  if (!isIn(variable, name)) throw new Error(lack(variable, name));
  return resolve(process.env[variable], name, ...below);
}

/** The path of a real program. A scenario that lacks one fails, and says which. */
export const program = (name: keyof typeof PROGRAMS) => pathIn('WARMFLEET_REAL_BIN', name);

/** A path in another project's checkout. */
export const source = (name: keyof typeof SOURCES, ...below: string[]) => pathIn('WARMFLEET_REAL_SRC', name, ...below);

export const whatIsMissing = () =>
  Object.entries(FOLDERS).flatMap(([variable, table]) =>
    Object.keys(table)
      .filter((name) => !isIn(variable, name))
      .map((name) => lack(variable, name)),
  );
