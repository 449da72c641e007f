// The chart prints some values into its YAML without quotes, so that they can come out as something else.
import { isScalar, parseDocument, Scalar } from 'yaml';
import type { Field } from '../../manifest/field';
import { hasPlaceholder } from '../../manifest/placeholders';
import { plainScalar } from '../../manifest/scalars';

const UNQUOTED = `githubConfigUrl githubConfigSecret runnerGroup runnerScaleSetName namespaceOverride
  controllerServiceAccount.name controllerServiceAccount.namespace template.spec.serviceAccountName
  proxy.http.url proxy.http.credentialSecretRef proxy.https.url proxy.https.credentialSecretRef
  githubServerTLS.certificateFrom.configMapKeyRef.name githubServerTLS.certificateFrom.configMapKeyRef.key
  keyVault.azureKeyVault.url keyVault.azureKeyVault.tenantId keyVault.azureKeyVault.clientId
  keyVault.azureKeyVault.certificatePath`
  .split(/\s+/)
  .map((path) => path.split('.'));

/** What YAML makes of text after a key, or undefined if that is no single value. */
function reread(text: string): unknown {
  if (/^\w[\w./:@-]*\w$/.test(text)) return plainScalar(text);
  const document = parseDocument(`key: ${text.slice(0, 10_000)}\n`, { schema: 'failsafe' });
  const node = document.errors.length === 0 && document.get('key', true);
  return isScalar(node) ? (node.type === Scalar.PLAIN ? plainScalar(node.source ?? '') : node.value) : undefined;
}

/** Each text that does not come out as it went in. */
export function misprinted(values: Field): { readonly field: Field; readonly becomes: unknown }[] {
  return UNQUOTED.flatMap((path) => {
    const field = values.get(...path);
    const becomes = field.text === undefined || hasPlaceholder(field.text) ? field.value : reread(field.text);
    return becomes === field.value ? [] : { field, becomes };
  });
}

/** As Go prints a value. Helm reads every number as a float, so an id of seven digits gets an exponent. */
export function goText({ value, number }: Field): string {
  if (number !== undefined && Math.abs(number) >= 1e6) return number.toExponential().replace(/\+(\d)$/, '+0$1');
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean' ? String(value) : '';
}
