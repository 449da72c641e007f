import { type Static, Type } from '@sinclair/typebox';
import { CACHE_POOL } from './kinds';
import { POOL_DEFAULTS, POOL_LIMITS, WORK_CLASS_SUFFIX } from './pool-defaults';
import { commonStatus, type CustomResource, duration, stringEnum, READY_COLUMN, validations } from './schema';

const POSITIVE = validations({ rule: "duration(self) > duration('0s')", message: 'must be longer than 0s' });

const atMost = (longest: string) =>
  validations({ rule: `duration(self) <= duration('${longest}')`, message: `must be at most ${longest}` });

const poolName = (description?: string) => Type.String({ description, minLength: 1, maxLength: 63 });

const Snapshots = Type.Object(
  {
    className: Type.String({
      description: 'The VolumeSnapshotClass. Its deletionPolicy should be Delete, or old snapshots stay on the bill.',
      minLength: 1,
      maxLength: 253,
    }),
    every: Type.Optional(
      duration({
        description: `The shortest time between two snapshots. The default is ${POOL_DEFAULTS.snapshotEvery}.`,
        ...POSITIVE,
      }),
    ),
    keep: Type.Optional(
      Type.Integer({
        description: `How many ready snapshots are kept. The default is ${POOL_DEFAULTS.snapshotsKept}.`,
        minimum: 1,
      }),
    ),
    allowedPools: Type.Optional(
      Type.Array(poolName(), {
        description: 'The other pools that may clone these snapshots. Their jobs can read all that is in them.',
        maxItems: 256,
        'x-kubernetes-list-type': 'set',
      }),
    ),
  },
  {
    description: `Snapshot the disk of a job that passed. It needs a second StorageClass, named like the first with ${WORK_CLASS_SUFFIX} at its end.`,
  },
);

const Spec = Type.Object(
  {
    storageClassName: Type.String({
      description:
        'The class whose volumes are pooled. Its reclaim policy must be Retain, and its label warmfleet.dev/pool must name this pool.',
      minLength: 1,
      maxLength: 253,
      ...validations({ rule: 'self == oldSelf', message: 'cannot be changed, as that would strand the disks' }),
    }),
    namespaces: Type.Array(Type.String({ maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$' }), {
      description: 'Who may use the disks. When a namespace is taken out, the disks that its jobs hold are deleted.',
      minItems: 1,
      maxItems: 256,
      'x-kubernetes-list-type': 'set',
    }),
    size: Type.Optional(
      Type.String({
        description: 'Disks smaller than this quantity, such as 100Gi, are deleted.',
        maxLength: 32,
        ...validations({
          rule: "isQuantity(self) && quantity(self).isGreaterThan(quantity('0'))",
          message: 'must be a quantity above 0, such as 100Gi',
        }),
      }),
    ),
    placement: Type.Optional(
      stringEnum(['Scheduler', 'WarmestFirst'], {
        description:
          'Who picks a disk for a pod. With Scheduler, the default, the controller gates no pod. With WarmestFirst, a pod that has the scheduling gate warmfleet.dev/cache gets the most recently used disk that it can reach.',
      }),
    ),
    detachWait: Type.Optional(
      duration({
        description: `With WarmestFirst, how long a pod waits for a disk that is just coming back from a job, when none is idle. Each time that all waits add up to this, the pool grows by a disk. The default is ${POOL_DEFAULTS.detachWait}.`,
        ...atMost(POOL_LIMITS.detachWait),
      }),
    ),
    scheduleTimeout: Type.Optional(
      duration({
        description: `With WarmestFirst, how long a pod may be unschedulable beside its reserved disk before it gives the disk up, while no other node has room. The default is ${POOL_DEFAULTS.scheduleTimeout}.`,
        ...POSITIVE,
      }),
    ),
    maxIdle: Type.Optional(
      Type.Integer({
        description:
          'The most disks that may wait for a job. Those that no job has used or whose job was cut short go first, and then the least recently used. Absent means no limit.',
        minimum: 0,
      }),
    ),
    idleTimeout: Type.Optional(
      duration({
        description:
          'How long a disk may go unneeded before it is deleted, such as 96h. The pool shrinks to the most disks that were busy at once in this time. Absent means no limit.',
        ...POSITIVE,
      }),
    ),
    maxAge: Type.Optional(
      duration({
        description: 'The age at which a disk is deleted, however busy, such as 720h. Absent means no limit.',
        ...POSITIVE,
      }),
    ),
    epoch: Type.Optional(
      Type.String({
        description: 'Any text. Change it to throw every cache away. A disk in use goes when its job ends.',
        maxLength: 253,
      }),
    ),
    afterJob: Type.Optional(
      stringEnum(['Reuse', 'ReuseIfPassed', 'Discard'], {
        description:
          'Whether a disk goes on to the next job. The default is Reuse. With ReuseIfPassed, a job whose result is unknown did not pass.',
      }),
    ),
    snapshots: Type.Optional(Snapshots),
    cloneFrom: Type.Optional(
      poolName(
        'The pool whose newest ready snapshot new disks start from. Its snapshots.allowedPools must name this pool. The default is this pool, if it has snapshots.',
      ),
    ),
    spares: Type.Optional(
      Type.Integer({
        description:
          'Clones are made ahead of demand until this many warm disks are idle. It needs size. The default is 0.',
        minimum: 0,
      }),
    ),
    cloneTimeout: Type.Optional(
      duration({
        description: `How long a claim whose dataSourceRef names the pool waits for a clone before it gets a blank disk. The default is ${POOL_DEFAULTS.cloneTimeout}.`,
        ...atMost(POOL_LIMITS.cloneTimeout),
      }),
    ),
    whenDeleted: Type.Optional(
      stringEnum(['Delete', 'Retain'], {
        description: 'What happens to the disks and snapshots when this pool is deleted. The default is Retain.',
      }),
    ),
  },
  { description: 'Which volumes are pooled, who may use them, and when they are deleted.' },
);

const count = (description: string) => Type.Optional(Type.Integer({ description }));

const seconds = (description: string) => Type.Optional(Type.Number({ description }));
const time = (description: string) => Type.Optional(Type.String({ format: 'date-time', description }));

const Peak = Type.Object({
  disks: Type.Integer({ description: 'How many disks were busy at once.' }),
  until: Type.String({ format: 'date-time', description: 'When that was last so, rounded up.' }),
});

const FailedStart = Type.Object({
  fleet: Type.String({ description: "The pod's fleet, or else its namespace." }),
  disk: Type.String({ description: 'The PersistentVolume.' }),
  time: Type.String({ format: 'date-time', description: 'When the pod got its node.' }),
  snapshot: Type.Optional(Type.String({ description: 'The snapshot that this failure counts against.' })),
  blank: Type.Optional(Type.Boolean({ description: 'No job had used the disk, and it was no clone.' })),
});

const Status = Type.Object(
  {
    ...commonStatus,
    inUse: count('Disks that a claim holds.'),
    returning: count('Disks whose job has ended, and that are not yet offered again.'),
    idle: count('Disks that wait for a job.'),
    warmStarts: count("Jobs that found an earlier job's files."),
    coldStarts: count('Jobs that found none.'),
    coldReasons: Type.Optional(
      Type.Unsafe<Record<string, number>>({
        type: 'object',
        additionalProperties: { type: 'integer' },
        description: 'The cold starts by their reason.',
      }),
    ),
    gatedPods: count('Pods that waited at the scheduling gate.'),
    gateWaitSeconds: seconds('How long those pods waited, added up.'),
    clones: count('Clones that were made, for waiting claims or as spares.'),
    cloneWaits: count('Claims that waited for a clone.'),
    cloneWaitSeconds: seconds('How long those claims waited, added up.'),
    cloneFallbacks: count('Claims that got a blank disk because their clone was late.'),
    snapshots: count('The ready snapshots that this pool can clone.'),
    newestSnapshot: time('When the newest of those was taken.'),
    lastSnapshotStarted: time('When this pool last began a snapshot, whatever came of it.'),
    failedStarts: Type.Optional(
      Type.Array(FailedStart, {
        description: 'Recent pods that could not start. Two clones of one snapshot here set that snapshot aside.',
      }),
    ),
    servedNamespaces: Type.Optional(
      Type.Array(Type.String(), { description: 'The namespaces that have been in spec.namespaces, now or earlier.' }),
    ),
    warm: Type.Optional(Type.String({ description: 'The share of jobs that were warm, such as 97%.' })),
    epoch: Type.Optional(Type.String({ description: 'The epoch that the controller last saw.' })),
    epochChanged: time('When it saw the epoch change. Older disks are deleted.'),
    demand: Type.Optional(Type.Array(Peak, { description: 'Recent peaks of demand, which idleTimeout shrinks to.' })),
  },
  { description: 'What the controller last saw, at most 5 seconds behind.' },
);

export type CachePoolSpec = Static<typeof Spec>;
export type FailedStart = Static<typeof FailedStart>;
export type CachePoolStatus = Static<typeof Status>;

export const CACHE_POOL_RESOURCE: CustomResource = {
  ...CACHE_POOL,
  schema: Type.Object(
    { spec: Spec, status: Type.Optional(Status) },
    {
      description: 'Disks of one StorageClass that pass from job to job, so that build caches stay warm.',
      ...validations({
        rule: 'self.metadata.name.size() <= 63',
        message: 'the name must be at most 63 characters, because it is the value of the label warmfleet.dev/pool',
      }),
    },
  ),
  columns: [
    READY_COLUMN,
    { name: 'In use', type: 'integer', jsonPath: '.status.inUse' },
    { name: 'Idle', type: 'integer', jsonPath: '.status.idle' },
    { name: 'Warm', type: 'string', jsonPath: '.status.warm' },
    { name: 'Snapshot', type: 'date', jsonPath: '.status.newestSnapshot' },
    { name: 'Clones', type: 'integer', jsonPath: '.status.clones', priority: 1 },
    { name: 'Fallbacks', type: 'integer', jsonPath: '.status.cloneFallbacks', priority: 1 },
    { name: 'Reason', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].reason', priority: 1 },
    { name: 'Class', type: 'string', jsonPath: '.spec.storageClassName', priority: 1 },
    { name: 'Placement', type: 'string', jsonPath: '.spec.placement', priority: 1 },
  ],
};
