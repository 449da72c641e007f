/** The order in which Argo CD and Pulumi create objects. They delete in reverse. */
export const Wave = {
  /** The controller's namespace and the CRDs. */
  DEFINITIONS: -2,
  /** The controller outlives its pools, whose finalizers only it removes. */
  CONTROLLER: -1,
  /** Classes, accounts, roles and policies, beside users' own namespaces and Secrets, which carry no wave. */
  SUPPORT: 0,
  /** CachePools and ConcurrencyControls. */
  POOLS: 1,
  /** Runners go first, while their roles, credentials and pools are still there. */
  RUNNERS: 2,
  /** An autoscaler whose target is missing breaks ARC's webhook server for every fleet. */
  AUTOSCALERS: 3,
} as const;

export type Wave = (typeof Wave)[keyof typeof Wave];
