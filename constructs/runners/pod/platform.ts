import { propError } from '../../core/props';
import { fromTokens, refuseLate } from '../../core/tokens';
import type { RunnerBase } from '../base';
import { ContainerMode } from '../options/container-mode';
import type { RunnerProps } from '../props';

const OS_LABEL = 'kubernetes.io/os';
const SYSTEMS = ['linux', 'windows', 'macos'];
const ARCHITECTURES = ['x64', 'arm64', 'arm'];

const labelAmong = (choices: readonly string[], labels: readonly string[]) =>
  labels.find((label) => choices.includes(label.toLowerCase()));

/** The runners' OS, as GitHub's labels spell it. */
export function osOf(fleet: RunnerBase, props: RunnerProps): string {
  const { labels = [] } = props;
  const { [OS_LABEL]: os = 'linux' } = nodeSelectorOf(props);
  return fromTokens(fleet, (read) => labelAmong(SYSTEMS, labels.map(read)) ?? read(os));
}

/** The runners' architecture, as GitHub's labels spell it. */
export function architectureOf(fleet: RunnerBase, props: RunnerProps): string {
  const { labels = [] } = props;
  const { 'kubernetes.io/arch': architecture = 'amd64' } = nodeSelectorOf(props);
  return fromTokens(fleet, (read) => {
    const named = labelAmong(ARCHITECTURES, labels.map(read));
    if (named) return named;
    refuseLate(fleet, "nodeSelector's architecture", architecture);
    return read(architecture).replace(/^amd64$/, 'x64');
  });
}

/** The user's node selector, with the `os` prop in it. */
export function nodeSelectorOf({ os, nodeSelector }: RunnerProps): Record<string, string> {
  return { ...nodeSelector, ...(os && { [OS_LABEL]: os }) };
}

/** A runner label does not count: a Linux pod may answer to `windows` and start a virtual machine. */
export function runsOnWindows(fleet: RunnerBase, props: RunnerProps): boolean {
  const { [OS_LABEL]: os = 'linux' } = nodeSelectorOf(props);
  refuseLate(fleet, "nodeSelector's OS", os);
  return fromTokens(fleet, (read) => read(os) === 'windows');
}

/** The container mode that is given, or else the default for the runners' OS. */
export function containerModeOf(
  fleet: RunnerBase,
  props: RunnerProps & { containerMode?: ContainerMode },
): ContainerMode {
  const { os, nodeSelector, image, containerMode } = props;
  const selected = nodeSelector?.[OS_LABEL];
  if (os && selected !== undefined && fromTokens(fleet, (read) => read(selected) !== os)) {
    throw propError(fleet, `os is "${os}", but nodeSelector asks for "${selected}" nodes. Remove one.`);
  }
  if (!runsOnWindows(fleet, props)) return containerMode ?? ContainerMode.dockerSidecar();
  if (os && image === undefined) {
    throw propError(fleet, 'os is "windows", but the default image is for Linux, so no pod would start. Set image.');
  }
  if (os && containerMode && containerMode.mode !== 'none') {
    throw propError(
      fleet,
      `os is "windows", where ContainerMode.${containerMode.mode}() cannot run. Remove containerMode.`,
    );
  }
  return containerMode ?? ContainerMode.none();
}

/** The first spelling of each label. GitHub ignores case. */
export function distinctLabels(labels: readonly string[]): string[] {
  const lowered = labels.map((label) => label.toLowerCase());
  return labels.filter((label, index) => lowered.indexOf(label.toLowerCase()) === index);
}
