/** One RBAC rule of the controller. The generated roles and the table in the security page both come from these. */
export interface Permission {
  /** `pool` is each namespace that a pool names, `own` is the controller's namespace. */
  readonly where: 'cluster' | 'pool' | 'own';
  readonly group: string;
  readonly resource: string;
  readonly verbs: readonly ('get' | 'list' | 'watch' | 'create' | 'patch' | 'delete')[];
  /** Needed only for Tekton, so `concurrency: false` leaves it out. */
  readonly tekton?: true;
  /** What the controller does with it. */
  readonly why: string;
  /** What someone who took over the controller could do with it. */
  readonly risk: string;
}
