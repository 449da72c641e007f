import { isGitHubsImage } from '../../arc/names';
import { distinctFleets, type Fleet, scaleSets } from '../../arc/fleet';
import { ChartObject } from '../../arc/rendered';
import { type Manifests, repeats } from '../../manifest/manifests';
import { each, rules } from '../rule';
import { hasPlaceholder } from '../../manifest/placeholders';
import { METADATA_BLOCKS } from '../../arc/chart/spec';

/** The metadata blocks whose absent annotations some builds of the controller write into. */
const FRAGILE_METADATA = Object.values(METADATA_BLOCKS).filter((block) => !block.includes('Secret'));

/** What is wrong with a scale set's address, and the remedy. */
function addressFault({ address }: Fleet): [problem: string, remedy: string] | undefined {
  const forms = 'Write https://github.com/ followed by ORG, ORG/REPO or enterprises/NAME.';
  const [first = '', second = ''] = address?.path ?? [];
  if (!address || first === '' || address.path.length > 2 || address.host === 'api.github.com') {
    return ['ARC finds no organization, repository or enterprise there', forms];
  }
  if (second.endsWith('.git')) return ["ARC takes .git for part of the repository's name", 'Remove the .git.'];
  if (second !== '' && ['orgs', 'organizations', 'enterprise'].includes(first)) {
    return [`ARC takes it for a repository of "${first}"`, forms];
  }
  return first === 'enterprises' && second === '' ? ['it names no enterprise', forms] : undefined;
}

/** The URL, runner group and name that identify a scale set on GitHub, which ignores case. */
function registration({ address, config, object }: Fleet): string | undefined {
  const name = config.get('runnerScaleSetName').text ?? object.name;
  const parts = [config.get('githubConfigUrl').text, config.get('runnerGroup').text ?? 'default', name];
  return address && !parts.some(hasPlaceholder)
    ? JSON.stringify([address, ...parts.slice(1)]).toLowerCase()
    : undefined;
}

const registeredTwice = (manifests: Manifests) =>
  repeats(
    [...distinctFleets(manifests)].filter(({ isScaleSet }) => isScaleSet),
    registration,
  );

export const SCALE_SET_RULES = rules({
  'scale-set-url': {
    summary: '`githubConfigUrl` is missing, or is not the address of an organization, repository or enterprise.',
    check: each(scaleSets, function* (fleet) {
      const url = fleet.config.get('githubConfigUrl');
      const [problem, remedy] = addressFault(fleet) ?? [];
      if (remedy === undefined) return;
      yield url.fault(`is ${url.shown}, ${url.isSet ? `and ${problem}, ` : ''}so no listener starts.`, remedy);
    }),
  },
  'scale-set-registered-twice': {
    summary: 'Two scale sets have the same URL, runner group and scale-set name.',
    check: each(registeredTwice, function* ([{ object }, first]) {
      const name = object.spec.get('runnerScaleSetName');
      yield (name.isSet ? name : object.metadata.get('name')).fault(
        `gives it the name, runner group and URL of ${first.object.title}, so one listener is locked out, and deleting either removes both from GitHub.`,
        'Give it another runnerScaleSetName or runnerGroup.',
      );
    }),
  },
  'scale-set-runner-container': {
    summary:
      "No container is named `runner`, or it has GitHub's image and no command. A warning for another image without a command.",
    check: each(scaleSets, function* ({ object, pod, runner: { declared }, image }) {
      if (!declared || (object instanceof ChartObject && object.madeUpRunner)) {
        const at = pod.get('containers');
        yield at.fault(
          'has no container named runner, so none gets credentials, and ARC waits for it for ever.',
          'Name the container that runs jobs runner.',
        );
      } else if (declared.get('command').isEmpty && declared.get('args').isEmpty) {
        const stock = isGitHubsImage(image.text ?? '');
        const at = declared.get('command');
        yield at.fault(
          stock
            ? 'is not set, and this image starts no runner by itself, so the pod exits at once.'
            : "is not set, so the pod exits at once unless the image starts the runner by itself, which GitHub's does not.",
          'Set it to [/home/runner/run.sh].',
          { warningOnly: !stock },
        );
      }
    }),
  },
  'scale-set-restart-policy': {
    severity: 'warning',
    summary: "The runner pod's `restartPolicy` is not `Never`.",
    check: each(scaleSets, function* ({ pod }) {
      const policy = pod.get('restartPolicy');
      if (!pod.isSet || policy.text === 'Never') return;
      yield policy.fault(
        `is ${policy.isSet ? policy.shown : 'not set, which means Always'}, so a runner can restart in place with credentials that it has used up.`,
        'Set it to Never.',
      );
    }),
  },
  'scale-set-block-incomplete': {
    summary:
      '`listenerTemplate` has no `spec`, `githubServerTLS` no ConfigMap, `vaultConfig` no `azureKeyVault`, or a proxy no `url`.',
    check: each(scaleSets, function* ({ config }) {
      const needs = [
        [config.get('listenerTemplate'), ['spec'], 'Add containers to it, with an entry named listener.'],
        [
          config.get('githubServerTLS'),
          ['certificateFrom', 'configMapKeyRef', 'name'],
          'Name the ConfigMap and the key that hold the certificate.',
        ],
        [config.get('vaultConfig'), ['azureKeyVault'], 'Set it, or remove vaultConfig.'],
        [config.get('proxy', 'http'), ['url'], "Set the proxy's address."],
        [config.get('proxy', 'https'), ['url'], "Set the proxy's address."],
      ] as const;
      for (const [block, path, remedy] of needs) {
        const needed = block.get(...path);
        if (block.isSet && !needed.isSet)
          yield needed.fault(`is not set, but ${block.place} needs it, so no listener starts.`, remedy);
      }
    }),
  },
  'scale-set-metadata-without-annotations': {
    severity: 'warning',
    summary: 'A metadata block for the listener or the runners has no `annotations`.',
    check: each(scaleSets, function* ({ config }) {
      for (const block of FRAGILE_METADATA.map((key) => config.get(key))) {
        if (!block.isSet || !block.get('annotations').isEmpty) continue;
        yield block.fault(
          'has no annotations, on which builds of the controller after 0.14.2 can crash.',
          'Add any annotation to it.',
        );
      }
    }),
  },
});
