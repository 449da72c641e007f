import type { RunnerProps } from '../props';

const SYSTEMS = ['linux', 'windows', 'macos'];
const ARCHITECTURES = ['x64', 'arm64', 'arm'];

/** The OS and architecture of the runners, as GitHub's labels spell them. */
export function platformOf({ labels = [], nodeSelector = {} }: RunnerProps): { os: string; architecture: string } {
  const named = (choices: readonly string[]) => labels.find((label) => choices.includes(label.toLowerCase()));
  const { 'kubernetes.io/os': os = 'linux', 'kubernetes.io/arch': architecture = 'amd64' } = nodeSelector;
  return {
    os: named(SYSTEMS) ?? os,
    architecture: named(ARCHITECTURES) ?? (architecture === 'amd64' ? 'x64' : architecture),
  };
}

/** The first spelling of each label. GitHub ignores case. */
export function distinctLabels(labels: readonly string[]): string[] {
  const lowered = labels.map((label) => label.toLowerCase());
  return labels.filter((label, index) => lowered.indexOf(label.toLowerCase()) === index);
}
