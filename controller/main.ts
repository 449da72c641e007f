// The entry point of `warmfleet controller` and of the image.
import { fromKubeconfig } from './credentials/kubeconfig';
import { runController } from './run';

runController(fromKubeconfig());
