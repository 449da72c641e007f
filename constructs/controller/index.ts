export type { DashboardOptions } from './dashboard';
export type { ControllerDeploymentOptions } from './deployment';
export type { MonitoringOptions } from './monitoring';
export type { ControllerOptions, IWarmfleetController } from './reference';
export { WarmfleetController, type WarmfleetControllerProps } from './warmfleet-controller';
