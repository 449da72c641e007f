// The entry point of the bundle in the ConfigMap, which has no room for a kubeconfig loader.
import { fromServiceAccount } from './credentials/service-account';
import { runController } from './run';

runController(fromServiceAccount());
