// The package's index would pull every API class into the bundle.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { Field } from '../../lib/manifest/field';
import type { CredentialSource, Credentials } from '../kube/connection';
import { ExecPlugin } from './exec-plugin';

/** `KUBECONFIG`, then `~/.kube/config`, then the pod's ServiceAccount. */
function loadDefault(): KubeConfig {
  const config = new KubeConfig();
  config.loadFromDefault();
  return config;
}

/** The current context of a kubeconfig, which is read anew for each load. */
export function fromKubeconfig(read: () => KubeConfig = loadDefault): CredentialSource {
  const plugin = new ExecPlugin();

  function current() {
    const config = read();
    const cluster = config.getCurrentCluster();
    // With no kubeconfig and no ServiceAccount, client-node makes this context up, and points it at localhost:8080.
    if (config.currentContext === 'loaded-context' || !cluster) {
      throw new Error('There is no cluster to work on. Set KUBECONFIG, or choose a context with kubectl.');
    }
    return { config, cluster };
  }

  async function load(): Promise<Credentials> {
    const { config, cluster } = current();
    const user = config.getCurrentUser();
    const exec = [new Field(user?.exec), new Field(user?.authProvider).get('config', 'exec')].find(
      ({ isSet }) => isSet,
    );
    const issued = exec && (await plugin.credential(exec, cluster));
    if (user && issued) {
      // client-node sees only the plugin's answer, so it does not run the plugin itself.
      const { token, certData, keyData } = issued;
      const certificate = certData && { certData, keyData, certFile: undefined, keyFile: undefined };
      config.users = [
        { ...user, exec: undefined, authProvider: undefined, token: user.token ?? token, ...certificate },
      ];
    }
    const options: Credentials['options'] = { headers: {} };
    await config.applyToHTTPSOptions(options);
    if (cluster.server.startsWith('https:') && !cluster.proxyUrl) delete options.agent;
    return { server: cluster.server, options, expiresAt: issued?.expiresAt, onUnauthorized: issued?.discard };
  }

  return { server: () => current().cluster.server, load };
}
