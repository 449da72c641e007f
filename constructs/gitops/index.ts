export type { ApplicationProps } from './application';
export type { ArcApplicationProps, ArcChartValues } from './arc-application';
export { ArgoCdApplication, type ArgoCdApplicationProps } from './argo-cd-application';
