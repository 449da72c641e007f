// The package's index would pull every API class into the bundle.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';

/** `KUBECONFIG`, then `~/.kube/config`, then the pod's service account. */
export function loadKubeconfig(): KubeConfig {
  const config = new KubeConfig();
  config.loadFromDefault();
  // With none of those, client-node makes this context up, and points it at localhost:8080.
  if (config.currentContext === 'loaded-context' || !config.getCurrentCluster()) {
    throw new Error('There is no cluster to work on. Set KUBECONFIG, or choose a context with kubectl.');
  }
  return config;
}
