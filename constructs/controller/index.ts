export type { ControllerOptions, IWarmfleetController } from './reference';
export { WarmfleetController, type WarmfleetControllerProps } from './warmfleet-controller';
