/** One RBAC rule of the controller. The generated roles and the table in the security page both come from these. */
export interface Permission {
  /**
   * `pool` is each namespace that a pool names, `own` is the controller's namespace. So is `snapshots`, which only
   * pools that take or clone snapshots need.
   */
  readonly where: 'cluster' | 'pool' | 'own' | 'snapshots';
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

const RUNTIME_PERMISSIONS: readonly Permission[] = [
  {
    where: 'own',
    group: 'coordination.k8s.io',
    resource: 'leases',
    verbs: ['list', 'watch', 'create', 'patch'],
    why: 'Elect one replica for each pool, and one for concurrency.',
    risk: "Stall any leader election in the controller's namespace.",
  },
  {
    where: 'cluster',
    group: 'apiextensions.k8s.io',
    resource: 'customresourcedefinitions',
    verbs: ['list', 'watch'],
    why: 'Notice when Tekton or our own resources are installed, without polling.',
    risk: 'See which CRDs the cluster has.',
  },
  {
    where: 'cluster',
    group: '',
    resource: 'events',
    verbs: ['create'],
    why: 'Tell people what happened to a disk or a run.',
    risk: 'Write misleading events.',
  },
];

export const VOLUME_PERMISSIONS: readonly Permission[] = [
  {
    where: 'cluster',
    group: 'warmfleet.dev',
    resource: 'cachepools',
    verbs: ['list', 'watch', 'patch'],
    why: 'Read the pools, and keep a finalizer on those that delete their disks.',
    risk: "Change any pool's limits or namespaces.",
  },
  {
    where: 'cluster',
    group: 'warmfleet.dev',
    resource: 'cachepools/status',
    verbs: ['patch'],
    why: "Report each pool's state.",
    risk: 'Report a false state.',
  },
  {
    where: 'cluster',
    group: '',
    resource: 'persistentvolumes',
    verbs: ['list', 'watch', 'patch'],
    why: 'Offer, reserve and retire the disks of pools.',
    risk: 'Hand any volume to any claim, or have its driver destroy its disk.',
  },
  {
    where: 'cluster',
    group: '',
    resource: 'persistentvolumeclaims',
    verbs: ['list', 'watch'],
    why: 'See which claims hold or wait for a disk.',
    risk: 'See every claim.',
  },
  {
    where: 'cluster',
    group: '',
    resource: 'pods',
    verbs: ['list', 'watch'],
    why: 'See whether a live pod still names a claim, which pods wait for a disk, and which nodes have room.',
    risk: 'Read every pod spec, with any value written into its environment.',
  },
  {
    where: 'cluster',
    group: '',
    resource: 'nodes',
    verbs: ['list', 'watch'],
    why: 'See which disks a pod can reach, and which have lost their node.',
    risk: 'See every node.',
  },
  {
    where: 'cluster',
    group: 'apps',
    resource: 'statefulsets',
    verbs: ['list', 'watch'],
    why: "See when the runner that a RunnerSet's claim was made for is gone.",
    risk: 'Read every StatefulSet.',
  },
  {
    where: 'cluster',
    group: 'storage.k8s.io',
    resource: 'storageclasses',
    verbs: ['list', 'watch'],
    why: 'Check that a class belongs to its pool and retains its disks.',
    risk: 'See every class and its parameters.',
  },
  {
    where: 'cluster',
    group: 'storage.k8s.io',
    resource: 'volumeattachments',
    verbs: ['list', 'watch'],
    why: 'See on which node a disk is, and wait until it is detached.',
    risk: 'See which disk is on which node.',
  },
  {
    where: 'cluster',
    group: 'storage.k8s.io',
    resource: 'csidrivers',
    verbs: ['list', 'watch'],
    why: 'Report a driver that is missing, and know which ones never attach.',
    risk: 'See which drivers are installed.',
  },
  {
    where: 'cluster',
    group: 'authorization.k8s.io',
    resource: 'selfsubjectaccessreviews',
    verbs: ['create'],
    why: "Report rights that are missing in a pool's namespace.",
    risk: 'Nothing: every account may ask about itself.',
  },
  {
    where: 'cluster',
    group: 'tekton.dev',
    resource: 'pipelineruns',
    verbs: ['get', 'list', 'watch'],
    tekton: true,
    why: 'See when the run that holds a warm workspace is done.',
    risk: 'Read every run and its parameters.',
  },
  {
    where: 'pool',
    group: '',
    resource: 'pods',
    verbs: ['patch', 'delete'],
    why: 'Lift the scheduling gate, steer a pod to its disk, tell it of a clone, and finish deleting one that has exited.',
    risk: "Delete a pod in a pool's namespace, or change its image and so read its Secrets.",
  },
  {
    where: 'pool',
    group: '',
    resource: 'persistentvolumeclaims',
    verbs: ['patch', 'delete'],
    why: 'Mark and free the claims that runners and runs leave behind, and give up a reserved disk.',
    risk: "Delete any claim in a pool's namespace.",
  },
  {
    where: 'snapshots',
    group: '',
    resource: 'persistentvolumeclaims',
    verbs: ['create', 'patch', 'delete'],
    why: 'Make the helper claims through which a disk is snapshotted or cloned.',
    risk: "Have disks made, and delete any claim in the controller's namespace.",
  },
  {
    where: 'snapshots',
    group: 'snapshot.storage.k8s.io',
    resource: 'volumesnapshots',
    verbs: ['list', 'watch', 'create', 'patch', 'delete'],
    why: 'Take snapshots, and delete the old ones.',
    risk: "Delete any pool's snapshots, or clone them for another pool.",
  },
];

const CONCURRENCY_PERMISSIONS: readonly Permission[] = [
  {
    where: 'cluster',
    group: 'tekton.dev',
    resource: 'concurrencycontrols',
    verbs: ['get', 'list', 'watch'],
    tekton: true,
    why: 'Know the limits, and make sure that a control is gone before cancelling its waiting runs.',
    risk: 'Read the limits.',
  },
  {
    where: 'cluster',
    group: 'tekton.dev',
    resource: 'concurrencycontrols/status',
    verbs: ['patch'],
    tekton: true,
    why: 'Report how many runs are running and waiting.',
    risk: 'Report wrong numbers.',
  },
  {
    where: 'cluster',
    group: 'tekton.dev',
    resource: 'pipelineruns',
    verbs: ['get', 'list', 'watch', 'patch'],
    tekton: true,
    why: 'Start and cancel runs, and note on each its group and why it waits.',
    risk: "Read any run's params, and start, cancel or relabel it. Tekton's webhook refuses other changes to its spec.",
  },
  {
    where: 'cluster',
    group: 'tekton.dev',
    resource: 'taskruns',
    verbs: ['list'],
    tekton: true,
    why: "Keep a deleted run's slot taken while one of its TaskRuns can still start a pod.",
    risk: 'Read every TaskRun, with its params and results.',
  },
  {
    where: 'cluster',
    group: 'tekton.dev',
    resource: 'pipelines',
    verbs: ['get'],
    tekton: true,
    why: 'Read the default of a param that a run leaves out.',
    risk: 'Read a Pipeline whose name is known.',
  },
  {
    where: 'cluster',
    group: '',
    resource: 'pods',
    verbs: ['list', 'watch'],
    tekton: true,
    why: "Keep a run's slot taken until its pods have stopped.",
    risk: 'Read pod specs, with any values written into their environment.',
  },
];

export const PERMISSIONS = [...RUNTIME_PERMISSIONS, ...VOLUME_PERMISSIONS, ...CONCURRENCY_PERMISSIONS];
