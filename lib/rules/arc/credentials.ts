import type { Fault, Field } from '../../manifest/field';
import { fleets, type Fleet, scaleSets, variable } from '../../arc/fleet';
import { SECRET, SERVICE_ACCOUNT } from '../../manifest/kinds';
import type { ManifestObject } from '../../manifest/object';
import { listed } from '../../manifest/spelling';
import { each, rules } from '../rule';
import { accountOf } from './kubernetes-mode';

const TOKEN = 'github_token';
const [APP_ID, INSTALLATION_ID] = ['github_app_id', 'github_app_installation_id'];
const APP_KEYS = [APP_ID, INSTALLATION_ID, 'github_app_private_key'];

/** The name of the Secret with a fleet's GitHub credentials. With a vault, `githubConfigSecret` is a key in that. */
export function credentialsOf({ isScaleSet, config }: Fleet): Field | undefined {
  if (!isScaleSet) return config.get('githubAPICredentialsFrom', 'secretRef', 'name');
  return config.get('vaultConfig').isSet ? undefined : config.get('githubConfigSecret');
}

/** A key of a Secret, if it holds anything. No message may quote it. */
function entry(secret: ManifestObject, key: string): Field | undefined {
  return [secret.get('stringData', key), secret.get('data', key)].find(({ isSet, value }) => isSet && value !== '');
}

/** A Secret without any key is filled in by another controller. */
export const isFilled = (secret: ManifestObject) => !secret.get('data').isEmpty || !secret.get('stringData').isEmpty;

export function* credentialFaults(secret: ManifestObject, { isScaleSet, object }: Fleet): Iterable<Fault> {
  const missing = APP_KEYS.filter((key) => !entry(secret, key));
  const token = entry(secret, TOKEN);
  const consequence = `so ${object.title} cannot sign in to GitHub.`;
  if (!token && missing.length > 0) {
    yield secret.fault(
      `has no ${TOKEN}, and for an App lacks ${listed(missing, 'and')}, ${consequence}`,
      'Add the keys for one of the two.',
    );
  } else if (token && isScaleSet && missing.length === 0) {
    yield token.fault(
      `stands beside an App's keys, which the scale-set controller refuses, ${consequence}`,
      'Keep one of the two.',
    );
  }
  for (const id of [APP_ID, INSTALLATION_ID].flatMap((key) => entry(secret, key) ?? [])) {
    const text = id.parent?.key === 'data' ? Buffer.from(id.text ?? '', 'base64').toString() : (id.text ?? '');
    // Anything else may be encrypted, or a placeholder that is filled in later.
    if (id.number !== undefined)
      yield id.fault('is a number, but a Secret holds strings, so the API server refuses it.', 'Put it in quotes.');
    else if (/^\d(\.\d+)?e\+\d+$/.test(text))
      yield id.fault(`is a number that Helm writes with an exponent, ${consequence}`, 'Put it in quotes.');
    else if (/^\d+$/.test(text.trim()) && text !== text.trim() && !(isScaleSet && id.key === APP_ID)) {
      yield id.fault(
        `has white space around the number, which ARC does not trim, ${consequence}`,
        'Remove it: echo adds a newline unless it is given -n.',
      );
    }
  }
}

/** An unset variable in a template string leaves `undefined`, or nothing. */
const ROLE_ARN = {
  pattern: /^arn:[^:]+:iam::(?!undefined:)[^:]+:role\/(?!undefined$)./,
  example: 'arn:aws:iam::111122223333:role/ci',
};
const CLIENT_ID = {
  pattern: /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i,
  example: '00000000-0000-0000-0000-000000000000',
};
const EMAIL = { pattern: /.@(?!undefined\.)./, example: 'ci@PROJECT.iam.gserviceaccount.com' };

export const CREDENTIAL_RULES = rules({
  'identity-malformed': {
    summary:
      "A runner's `AWS_ROLE_ARN` is not a role's ARN, or the Google service account on its ServiceAccount is not an email address. A warning for an Azure client id that is not a UUID.",
    check: each(fleets, function* (fleet, manifests) {
      const account = manifests.find(SERVICE_ACCOUNT, accountOf(fleet).text, fleet.object);
      for (const [field, form] of [
        [variable(fleet.runner, 'AWS_ROLE_ARN')?.get('value'), ROLE_ARN],
        [account?.metadata.get('annotations', 'iam.gke.io/gcp-service-account'), EMAIL],
        [account?.metadata.get('annotations', 'azure.workload.identity/client-id'), CLIENT_ID],
      ] as const) {
        const { pattern, example } = form;
        // A variable, or the placeholder of a Pulumi Output, is filled in later.
        if (field?.text === undefined || pattern.test(field.text) || /[${<]|warmfleet-output-/.test(field.text))
          continue;
        yield field.fault(
          `is ${field.shown}, which the cloud cannot look up, so jobs get no identity.`,
          `Write it in full, as in ${example}.`,
          { warningOnly: form === CLIENT_ID },
        );
      }
    }),
  },
  'scale-set-credentials-missing': {
    summary: 'A scale set has no `githubConfigSecret`.',
    check: each(scaleSets, function* ({ config }) {
      const name = config.get('githubConfigSecret');
      if (name.isSet && name.value !== '') return;
      yield name.fault(
        'is not set, and the scale-set controller has no credentials of its own, so no listener starts.',
        'Name a Secret in the same namespace that holds a token or an App (on a RunnerScaleSet, the option credentials of its github).',
      );
    }),
  },
  'secret-keys': {
    summary:
      "A Secret in the input holds neither a token nor a whole App, holds both for a scale set, has a newline or an exponent in an id, or lacks a proxy's `username`.",
    *check(manifests) {
      const seen = new Set<string>();
      /** Many fleets may share a Secret, which is reported once for each use. */
      const once = (name: Field | undefined, { object }: Fleet, use: string): ManifestObject[] => {
        const secret = manifests.find(SECRET, name?.text, object);
        if (!secret || !isFilled(secret) || seen.has(`${secret.origin} ${secret.title} ${use}`)) return [];
        seen.add(`${secret.origin} ${secret.title} ${use}`);
        return [secret];
      };
      for (const fleet of fleets(manifests)) {
        for (const secret of once(credentialsOf(fleet), fleet, fleet.object.group))
          yield* credentialFaults(secret, fleet);
        const proxies = ['http', 'https'].map((scheme) => fleet.config.get('proxy', scheme, 'credentialSecretRef'));
        for (const secret of proxies.flatMap((name) => once(name, fleet, 'proxy'))) {
          if (entry(secret, 'username')) continue;
          yield secret.fault(
            `has no username, so ${fleet.object.title} cannot sign in to its proxy.`,
            'Use the keys username and password.',
          );
        }
      }
    },
  },
  'reference-in-other-namespace': {
    severity: 'warning',
    summary: "The input has a fleet's Secret or service account only in another namespace.",
    check: each(fleets, function* (fleet, manifests) {
      const { object } = fleet;
      for (const [kind, name] of [
        [SECRET, credentialsOf(fleet)],
        [SERVICE_ACCOUNT, accountOf(fleet)],
      ] as const) {
        if (name?.text === undefined || name.text === 'default' || manifests.find(kind, name.text, object)) continue;
        const [elsewhere] = manifests.named(kind, name.text);
        if (!elsewhere) continue;
        yield name.fault(
          `is ${name.shown}, which is here only as ${elsewhere.title}. Unless ${object.namespace} has one too, no runner starts.`,
          `Create it in ${object.namespace}.`,
        );
      }
    }),
  },
});
