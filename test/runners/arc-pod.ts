// What ARC's controllers make of each kind's template, as far as it decides whether Kubernetes accepts the pod.

/** The fields of a RunnerDeployment's template that are settings of ARC's and not of the pod. */
const SETTINGS = [
  'repository',
  'organization',
  'enterprise',
  'group',
  'labels',
  'githubAPICredentialsFrom',
  'dockerEnabled',
  'dockerdWithinRunnerContainer',
  'dockerMTU',
  'dockerRegistryMirror',
  'containerMode',
  'workVolumeClaimTemplate',
];

/** A pod as ARC would create it for this RunnerSet, RunnerDeployment or AutoscalingRunnerSet. */
export function podOf(object) {
  const { kind, metadata, spec } = structuredClone(object);
  const { template } = spec;
  if (kind === 'AutoscalingRunnerSet') {
    const secretKeyRef = { name: metadata.name, key: 'jitToken' };
    const runner = template.spec.containers.find(({ name }) => name === 'runner');
    (runner.env ??= []).push({ name: 'ACTIONS_RUNNER_INPUT_JITCONFIG', valueFrom: { secretKeyRef } });
  } else if (kind === 'RunnerSet') {
    if (spec.containerMode === 'kubernetes') template.spec.serviceAccountName = spec.serviceAccountName;
    fillLegacy(template.spec, spec);
  } else {
    const config = { ...template.spec };
    for (const setting of SETTINGS) delete template.spec[setting];
    fillLegacy(template.spec, config);
  }
  const name = `${metadata.name}-x7k2p-0`;
  return { kind: 'Pod', metadata: { ...template.metadata, name, namespace: metadata.namespace }, spec: template.spec };
}

function fillLegacy(pod, config) {
  const runner = pod.containers.find(({ name }) => name === 'runner');
  const docker = pod.containers.find(({ name }) => name === 'docker');
  const has = (list, wanted: string) => list?.some(({ name }) => name === wanted);
  const mount = (container, name: string, mountPath: string) =>
    (container.volumeMounts ??= []).push({ name, mountPath });

  pod.restartPolicy = 'Never';
  runner.image ||= 'summerwind/actions-runner:latest';
  (runner.env ??= []).push({ name: 'RUNNER_LABELS', value: config.labels.join(',') });
  (pod.volumes ??= []).push({ name: 'runner', emptyDir: {} });
  mount(runner, 'runner', '/runner');

  if (config.containerMode === 'kubernetes') {
    pod.volumes.push({ name: 'work', ephemeral: { volumeClaimTemplate: { spec: config.workVolumeClaimTemplate } } });
    mount(runner, 'work', '/runner/_work');
  } else if (config.dockerdWithinRunnerContainer) {
    runner.securityContext = { ...runner.securityContext, privileged: true };
  } else if (config.dockerEnabled !== false) {
    if (!has(pod.volumes, 'work')) pod.volumes.push({ name: 'work', emptyDir: {} });
    pod.volumes.push({ name: 'var-run', emptyDir: { medium: 'Memory', sizeLimit: '1M' } });
    docker.image ||= 'docker:dind';
    docker.args = ['dockerd', '--host=unix:///run/docker.sock', ...(docker.args ?? []), '--group=$(DOCKER_GROUP_GID)'];
    mount(docker, 'runner', '/runner');
    for (const container of [runner, docker]) {
      if (!has(container.volumeMounts, 'work')) mount(container, 'work', '/runner/_work');
      if (!has(container.volumeMounts, 'var-run')) mount(container, 'var-run', '/run');
    }
  }
}

/** A RunnerSet's pods come from a StatefulSet, whose selector and service name must be valid too. */
export function statefulSetOf(runnerSet) {
  const { metadata, spec } = podOf(runnerSet);
  const { selector, serviceName } = runnerSet.spec;
  const { name, namespace, ...own } = metadata;
  const template = { metadata: own, spec: { ...spec, restartPolicy: 'Always' } };
  return {
    kind: 'StatefulSet',
    metadata: { name: name.slice(0, -2), namespace },
    spec: { selector, serviceName, template },
  };
}
