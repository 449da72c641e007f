export { isGitHubsImage, RUNNER_ID, stockUserOf } from './images';
export { AUTOSCALER, RUNNER_DEPLOYMENT, RUNNER_SET, SCALE_SET } from './kinds';
export { ARC_VERSION, BUSY_METRIC, CLEANUP, CLEANUP_FINALIZER, QUEUE_METRIC, VERSION_LABEL } from './names';
