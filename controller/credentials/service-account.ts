import { readFile } from 'node:fs/promises';
import { isIPv6 } from 'node:net';
import type { CredentialSource } from '../kube/connection';

/** The pod's own cluster and ServiceAccount, as client-go's InClusterConfig finds them. */
export function fromServiceAccount(
  env = process.env,
  folder = '/var/run/secrets/kubernetes.io/serviceaccount',
): CredentialSource {
  function server(): string {
    const { KUBECONFIG, KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
    // Ignoring it would be to work on another cluster than the one that was meant.
    if (KUBECONFIG) {
      throw new Error(
        'KUBECONFIG is set, but the code in the ConfigMap reads none. Give WarmfleetController an image.',
      );
    }
    if (!host || !port) throw new Error('KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not both set.');
    return `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  }
  return {
    server,
    async load() {
      const [ca, token] = await Promise.all([readFile(`${folder}/ca.crt`), readFile(`${folder}/token`, 'utf8')]);
      return { server: server(), options: { ca, headers: { authorization: `Bearer ${token.trim()}` } } };
    },
  };
}
