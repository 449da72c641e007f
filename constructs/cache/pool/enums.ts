/** How a runner gets its disk. */
export enum Placement {
  /**
   * The scheduler picks a node, then takes an idle disk that the node can reach or has a new one made. The controller
   * gates no pod, but across zones new disks are made while warm ones sit idle.
   */
  SCHEDULER = 'Scheduler',

  /**
   * The pod waits at a scheduling gate until the controller has reserved the most recently used disk that it can
   * reach. While no replica of the controller runs, new runners wait.
   */
  WARMEST_FIRST = 'WarmestFirst',
}

/** What happens to a disk when its job ends. */
export enum AfterJob {
  /** It goes on to the next job, however this one went. */
  REUSE = 'Reuse',

  /**
   * It goes on only if the job passed, or if its runner never got a job. A job whose result is unknown did not pass.
   */
  REUSE_IF_PASSED = 'ReuseIfPassed',

  /** It is deleted, even if its runner never got a job. With `cloneFrom` or `snapshots`, each job runs on a new clone. */
  DISCARD = 'Discard',
}

/** Whose jobs share their files. A fork's, a branch's and the default branch's stay apart either way. */
export enum CacheScope {
  /** Each repository has its own scopes, as in GitHub's own cache. */
  REPOSITORY = 'Repository',

  /** All repositories share theirs, so each can read the others' private packages and change what they run. */
  POOL = 'Pool',
}
