import type { Cluster } from '@kubernetes/client-node';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { Field } from '../../lib/manifest/field';

export interface IssuedCredential {
  readonly token?: string;
  /** In base64, as in a kubeconfig. */
  readonly certData?: string;
  readonly keyData?: string;
  readonly expiresAt: number;
  /** Has the plugin run again for the next request. */
  readonly discard: () => void;
}

/**
 * Runs a credential plugin as client-go does: with KUBERNETES_EXEC_INFO set, and again only when its answer has
 * expired or the API server has refused it. client-node sets no such variable, and keeps no answer that never expires.
 */
export class ExecPlugin {
  private cached?: { readonly invocation: string; readonly credential: IssuedCredential };

  /** @param exec a kubeconfig user's `exec` */
  async credential(exec: Field, cluster: Cluster): Promise<IssuedCredential> {
    const invocation = JSON.stringify([exec.value, cluster]);
    if (this.cached?.invocation === invocation && Date.now() < this.cached.credential.expiresAt) {
      return this.cached.credential;
    }
    const status = await run(exec, cluster);
    const base64 = (field: string) => btoa(status.get(field).text ?? '');
    const expiry = status.get('expirationTimestamp').text;
    const credential: IssuedCredential = {
      token: status.get('token').text,
      certData: base64('clientCertificateData'),
      keyData: base64('clientKeyData'),
      expiresAt: expiry ? Date.parse(expiry) : Infinity,
      discard: () => {
        if (this.cached?.credential === credential) this.cached = undefined;
      },
    };
    this.cached = { invocation, credential };
    return credential;
  }
}

/** Resolves to the `status` of the plugin's ExecCredential. */
async function run(exec: Field, cluster: Cluster): Promise<Field> {
  const command = exec.get('command').text;
  if (!command) throw new Error("the kubeconfig's exec has no command");
  const args = exec.get('args').items.map(({ value }) => String(value));
  const spec = { cluster: exec.get('provideClusterInfo').value ? clusterInfo(cluster) : undefined, interactive: false };
  const env = { ...process.env };
  for (const each of exec.get('env').items) env[String(each.get('name').value)] = String(each.get('value').value);
  env.KUBERNETES_EXEC_INFO = JSON.stringify({ kind: 'ExecCredential', apiVersion: exec.get('apiVersion').text, spec });

  const running = promisify(execFile)(command, args, { env });
  running.child.stdin?.end();
  const { stdout } = await running;
  try {
    const status = new Field(JSON.parse(stdout)).get('status');
    if (status.get('token').text ?? status.get('clientCertificateData').text) return status;
  } catch {
    // The parser's own message would quote the output, which may be a token.
  }
  throw new Error(`${command} did not print an ExecCredential with a token or a certificate`);
}

function clusterInfo({ server, tlsServerName, skipTLSVerify, caData, caFile, proxyUrl }: Cluster) {
  return {
    server,
    'tls-server-name': tlsServerName,
    'insecure-skip-tls-verify': skipTLSVerify || undefined,
    'certificate-authority-data': caData ?? (caFile && readFileSync(caFile, 'base64')),
    'proxy-url': proxyUrl,
  };
}
