// In Kubernetes mode the runner's container hooks create the job pods. A scale set's template has to wire them.
import { OWN_TEMPLATE_VARIABLE, TEMPLATE_VARIABLE as TEMPLATE } from '../../api/job-containers';
import { isGitHubsImage, RUNNER_HOME, START_SCRIPT } from '../../arc/names';
import { readDocuments } from '../../input/yaml/documents';
import { type Fault, Field, show } from '../../manifest/field';
import { type Fleet, scaleSets, variable } from '../../arc/fleet';
import { CONFIG_MAP } from '../../manifest/kinds';
import type { Manifests } from '../../manifest/manifests';
import { commandLineOf, locate, TOKEN_FOLDER, tokenSwitchOf } from '../../arc/pod';
import { didYouMean, listed } from '../../manifest/spelling';
import { each, rules } from '../rule';

export const HOOKS = 'ACTIONS_RUNNER_CONTAINER_HOOKS';
const POD_NAME = 'ACTIONS_RUNNER_POD_NAME';
const REQUIRE_CONTAINER = 'ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER';

export const WITH_VOLUME = `${RUNNER_HOME}/k8s/index.js`;
const STOCK_HOOKS = [WITH_VOLUME, `${RUNNER_HOME}/k8s-novolume/index.js`];

/** Whether the template shows all the runner's variables and files: no other image, `envFrom` or script adds any. */
export function isFullyKnown({ image, runner }: Fleet): boolean {
  const isPlain = commandLineOf(runner).join(' ') === START_SCRIPT;
  return isGitHubsImage(image.text ?? '') && isPlain && runner.declared?.get('envFrom').isEmpty === true;
}

/** The files of a ConfigMap volume, if the input tells them, each with its text if the input has that too. */
function filesOf(volume: string, { pod, object }: Fleet, manifests: Manifests): Map<string, Field | undefined> {
  const source = pod.get('volumes').named(volume)?.get('configMap');
  const found = manifests.find(CONFIG_MAP, source?.get('name').text, object);
  const configMap = found?.origin === object.origin ? found : undefined;
  const items = source
    ?.get('items')
    .items.map(({ textMap: { path = '', key = '' } }) => [path, configMap?.get('data', key)] as const);
  const files = ['data', 'binaryData'].flatMap((key) => configMap?.get(key).members ?? []);
  return new Map(items?.length ? items : files.map((file) => [String(file.key), file]));
}

/** The hooks merge a container whose name starts with `$` into the one of that name, and add any other to the pod. */
function* templateFaults(file: Field): Iterable<Fault> {
  if (file.text === undefined || file.parent?.key !== 'data' || /[${%]\{/.test(file.text)) return;
  const [document] = readDocuments('', file.text, 10 * file.text.length);
  if (!document || 'id' in document) {
    yield file.fault(
      "is not a pod's template in YAML, so every job with a container fails.",
      'Write a map with metadata and spec.',
    );
    return;
  }
  const template = new Field(document.value);
  for (const { place } of template.members.filter(
    ({ key }) => !/^(apiVersion|kind|metadata|spec)$/.test(String(key)),
  )) {
    yield file.warning(`has ${place} at its top, which the hooks do not read.`, 'Keep to metadata and spec.');
  }
  for (const container of template.get('spec', 'containers').items) {
    const [{ text: name = '', shown }, image] = [container.get('name'), container.get('image')];
    if (name === 'job' || (!name.startsWith('$') && !image.isSet)) {
      yield file.fault(
        `has a container ${shown}, which the hooks add beside the job's own, so no job pod is created.`,
        'Name it $job, or give a sidecar its own name and image.',
      );
    } else if (name.startsWith('$') && image.isSet) {
      yield file.warning(`gives ${shown} an image, which the hooks take from the workflow.`, 'Remove it.');
    }
  }
}

export const HOOK_RULES = rules({
  'hooks-miswired': {
    summary: `A scale set requires job containers with neither hooks nor Docker, names hooks that its image lacks, or does not give them \`${POD_NAME}\` or a ServiceAccount's token. A warning if the image or \`envFrom\` may supply what is missing.`,
    check: each(scaleSets, function* (fleet, manifests) {
      const { runner, mode } = fleet;
      const warningOnly = !isFullyKnown(fleet);
      const hooks = variable(runner, HOOKS)?.get('value');
      if (!hooks) {
        const required = variable(runner, REQUIRE_CONTAINER)?.get('value');
        const template = variable(runner, TEMPLATE)?.get('value');
        const hasDocker =
          mode === 'sidecar' || variable(runner, 'DOCKER_HOST') || locate(runner, '/var/run/docker.sock');
        const remedy = `Set ${HOOKS} to ${WITH_VOLUME}, or remove this variable.`;
        if (required && /^(true|1)$/i.test(required.text ?? '') && !hasDocker) {
          const problem = `requires a container of every job, but the runner has neither ${HOOKS} nor Docker to start one, so every job fails.`;
          yield required.fault(problem, remedy, { warningOnly });
        } else if (template) {
          yield template.warning(`names a template, but ${HOOKS} is not set, so nothing reads it.`, remedy);
        }
        return;
      }
      if (hooks.text === undefined || hooks.text.includes('$') || locate(runner, hooks.text)) return;
      if (!STOCK_HOOKS.includes(hooks.text)) {
        if (warningOnly) return;
        yield hooks.fault(
          `is ${hooks.shown}, which is neither in this image nor on a mount, so every job with a container fails.`,
          `Use ${listed(STOCK_HOOKS, 'or')}.`,
        );
        return;
      }
      const token = tokenSwitchOf(fleet, manifests);
      const hasOwnLogin =
        variable(runner, 'KUBECONFIG') ??
        [`${TOKEN_FOLDER}/token`, `${RUNNER_HOME}/.kube/config`].find((file) => locate(runner, file));
      if (token?.value === false && !hasOwnLogin) {
        yield token.fault(
          'is false, but the hooks need the token to create job pods, so every job with a container fails.',
          "Set it to true on the runners' pod.",
          { warningOnly },
        );
      }
      const podName = variable(runner, POD_NAME);
      const source = podName?.get('valueFrom', 'fieldRef', 'fieldPath').text;
      if (source === 'metadata.name' || podName?.get('value').text?.includes('$(')) return;
      yield (podName ?? hooks).fault(
        `${podName ? `does not give ${POD_NAME} the pod's name` : `turns the hooks on, but ${POD_NAME} is not set`}, so they cannot create a job pod.`,
        `Set ${POD_NAME} from the fieldRef metadata.name.`,
        { warningOnly: warningOnly && !podName },
      );
    }),
  },
  'hook-template-missing': {
    summary: `\`${TEMPLATE}\` names a file that is on no mount, that its ConfigMap lacks, or that is no template that the hooks can use.`,
    check: each(scaleSets, function* (fleet, manifests) {
      const path = (variable(fleet.runner, OWN_TEMPLATE_VARIABLE) ?? variable(fleet.runner, TEMPLATE))?.get('value');
      if (fleet.mode !== 'kubernetes' || !path?.text?.startsWith('/') || path.text.includes('$')) return;
      const found = locate(fleet.runner, path.text);
      const fails = 'so the hooks cannot read it, and every job with a container fails.';
      if (!found) {
        if (isFullyKnown(fleet))
          yield path.fault(
            `is ${path.shown}, but no volume is mounted there, ${fails}`,
            "Mount the template's ConfigMap at that folder.",
          );
        return;
      }
      if (found.onVolume === '' && !found.mount.get('subPathExpr').isSet) {
        if (fleet.pod.get('volumes').named(found.volume)?.get('configMap').isSet)
          yield path.fault(
            `is ${path.shown}, the folder of a ConfigMap, ${fails}`,
            "Add the template's key to the path.",
          );
        return;
      }
      const byName = filesOf(found.volume, fleet, manifests);
      const [files, file] = [[...byName.keys()], byName.get(found.onVolume)];
      if (file) yield* templateFaults(file);
      if (files.length === 0 || byName.has(found.onVolume) || found.mount.get('subPathExpr').isSet) return;
      yield path.fault(
        `is ${path.shown}, but the volume ${found.volume} has no file ${show(found.onVolume)}, ${fails}`,
        didYouMean(found.onVolume, files, `Name one of its files, such as ${files[0] ?? 'pod.yaml'}.`),
      );
    }),
  },
});
