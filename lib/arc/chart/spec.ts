// The spec of the chart's AutoscalingRunnerSet.
import { type Field, isMap } from '../../manifest/field';
import { hasPlaceholder } from '../../manifest/placeholders';
import { podSpec } from './pod';
import { causedBy, extended } from './traced';

/** The keys of `resourceMeta` that go into the spec, and their names there. */
export const METADATA_BLOCKS = {
  autoscalingListener: 'autoscalingListener',
  listenerServiceAccount: 'listenerServiceAccountMetadata',
  listenerRole: 'listenerRoleMetadata',
  listenerRoleBinding: 'listenerRoleBindingMetadata',
  listenerConfigSecret: 'listenerConfigSecretMetadata',
  ephemeralRunnerSet: 'ephemeralRunnerSetMetadata',
  ephemeralRunner: 'ephemeralRunnerMetadata',
  ephemeralRunnerConfigSecret: 'ephemeralRunnerConfigSecretMetadata',
};

/** The value if a Go template takes it for true, which it does for nothing that is empty, zero or false. */
export function truthy(field: Field): Field | undefined {
  return field.isEmpty || !field.value ? undefined : field;
}

/** Only these keys of a map, and only if the map has anything in it. */
function pick(map: Field, keys: readonly string[], more: object = {}): unknown {
  return (
    truthy(map) && extended(map, { ...Object.fromEntries(keys.map((key) => [key, truthy(map.get(key))])), ...more })
  );
}

const asList = (field: Field) => (Array.isArray(field.value) ? truthy(field) : undefined);

/** The chart drops a count that is not a number. A placeholder may become one. */
function count(field: Field): unknown {
  if (field.number !== undefined) return causedBy(field, Math.trunc(field.number));
  return causedBy(field, hasPlaceholder(field.value) ? field.value : undefined);
}

export function scaleSetSpec(values: Field, secretName: unknown, serviceAccountName: unknown): unknown {
  const url = values.get('githubConfigUrl');
  const [tls, proxy, vault] = [values.get('githubServerTLS'), values.get('proxy'), values.get('keyVault')];
  const template = values.get('template');
  const server = (scheme: string) => pick(proxy.get(scheme), ['url', 'credentialSecretRef']);
  const blocks = Object.entries(METADATA_BLOCKS).map(([key, field]): [string, unknown] => [
    field,
    pick(values.get('resourceMeta', key), ['labels', 'annotations']),
  ]);
  const certificate = tls.get('certificateFrom');
  return {
    githubConfigUrl: causedBy(url, url.text?.replace(/\/$/, '') ?? truthy(url)),
    githubConfigSecret: secretName,
    runnerGroup: truthy(values.get('runnerGroup')),
    runnerScaleSetName: truthy(values.get('runnerScaleSetName')),
    runnerScaleSetLabels: asList(values.get('scaleSetLabels')),
    githubServerTLS: pick(tls, [], {
      certificateFrom: pick(certificate, [], {
        configMapKeyRef: pick(certificate.get('configMapKeyRef'), ['name', 'key']),
      }),
    }),
    vaultConfig:
      truthy(vault.get('type')) &&
      pick(vault, ['type', 'proxy'], {
        azureKeyVault: pick(vault.get('azureKeyVault'), ['url', 'tenantId', 'clientId', 'certificatePath']),
      }),
    proxy: pick(proxy, [], { http: server('http'), https: server('https'), noProxy: asList(proxy.get('noProxy')) }),
    maxRunners: count(values.get('maxRunners')),
    minRunners: count(values.get('minRunners')),
    listenerTemplate: truthy(values.get('listenerTemplate')),
    listenerMetrics: truthy(values.get('listenerMetrics')),
    ...Object.fromEntries(blocks),
    template: extended(template, {
      metadata: isMap(template.get('metadata').value)
        ? pick(template.get('metadata'), ['labels', 'annotations'])
        : undefined,
      spec: podSpec(values, serviceAccountName),
    }),
  };
}
