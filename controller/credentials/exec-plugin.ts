import type { Cluster } from '@kubernetes/client-node';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';

/** A kubeconfig user's `exec`. */
export interface ExecConfig {
  readonly apiVersion?: string;
  readonly command: string;
  readonly args?: readonly string[] | null;
  readonly env?: readonly { readonly name: string; readonly value: string }[] | null;
  readonly provideClusterInfo?: boolean;
}

interface ExecCredential {
  readonly status?: Partial<
    Record<'token' | 'clientCertificateData' | 'clientKeyData' | 'expirationTimestamp', string>
  >;
}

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

  async credential(exec: ExecConfig, cluster: Cluster): Promise<IssuedCredential> {
    const invocation = JSON.stringify([exec, cluster]);
    if (this.cached?.invocation === invocation && Date.now() < this.cached.credential.expiresAt) {
      return this.cached.credential;
    }
    const { token, clientCertificateData, clientKeyData, expirationTimestamp } = await run(exec, cluster);
    if (!token && !clientCertificateData) throw new Error(`${exec.command} gave neither a token nor a certificate`);
    const credential: IssuedCredential = {
      token,
      certData: clientCertificateData && btoa(clientCertificateData),
      keyData: clientKeyData && btoa(clientKeyData),
      expiresAt: expirationTimestamp ? Date.parse(expirationTimestamp) : Infinity,
      discard: () => {
        if (this.cached?.credential === credential) this.cached = undefined;
      },
    };
    this.cached = { invocation, credential };
    return credential;
  }
}

async function run(exec: ExecConfig, cluster: Cluster): Promise<NonNullable<ExecCredential['status']>> {
  const spec = { cluster: exec.provideClusterInfo ? clusterInfo(cluster) : undefined, interactive: false };
  const env = {
    ...process.env,
    ...Object.fromEntries(exec.env?.map(({ name, value }) => [name, value]) ?? []),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion: exec.apiVersion, spec }),
  };
  const running = promisify(execFile)(exec.command, exec.args ?? [], { env });
  running.child.stdin?.end();
  const { stdout } = await running;
  try {
    const answer: ExecCredential = JSON.parse(stdout);
    return answer.status ?? {};
  } catch {
    // The parser's own message would quote the output, which may be a token.
    throw new Error(`${exec.command} did not print an ExecCredential in JSON`);
  }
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
