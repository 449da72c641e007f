import { type Static, Type } from '@sinclair/typebox';
import { CACHE_POOL } from './kinds';
import { WHEN_ABSENT } from './pool-defaults';
import { commonStatus, type CustomResource, duration, stringEnum, READY_COLUMN, validations } from './schema';

const POSITIVE = validations({ rule: "duration(self) > duration('0s')", message: 'must be longer than 0s' });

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
      description: 'Who may use the disks. A volume that was last claimed from any other namespace is left alone.',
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
          'Who picks a disk for a pod. Scheduler, the default, can never block a job. With WarmestFirst, a pod that has the scheduling gate warmfleet.dev/cache gets the most recently used disk that it can reach.',
      }),
    ),
    detachWait: Type.Optional(
      duration({
        description: `With WarmestFirst, how long a pod waits for a disk that is just coming back from a job, when none is idle. The default is ${WHEN_ABSENT.detachWait}.`,
        ...validations({
          rule: "duration(self) <= duration('10s')",
          message: 'must be at most 10s, because every gate is lifted after 15s',
        }),
      }),
    ),
    scheduleTimeout: Type.Optional(
      duration({
        description: `With WarmestFirst, how long a pod may be unschedulable beside its reserved disk before it gives the disk up. The default is ${WHEN_ABSENT.scheduleTimeout}.`,
        ...POSITIVE,
      }),
    ),
    maxIdle: Type.Optional(
      Type.Integer({
        description: 'The most disks that may wait for a job. The least recently used go first. Absent means no limit.',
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
    whenDeleted: Type.Optional(
      stringEnum(['Delete', 'Retain'], {
        description: 'What happens to the disks when this pool is deleted. The default is Retain.',
      }),
    ),
  },
  { description: 'Which volumes are pooled, who may use them, and when they are deleted.' },
);

const count = (description: string) => Type.Optional(Type.Integer({ description }));

const Peak = Type.Object({
  disks: Type.Integer({ description: 'How many disks were busy at once.' }),
  until: Type.String({ format: 'date-time', description: 'When that was last so, rounded up.' }),
});

const Status = Type.Object(
  {
    ...commonStatus,
    inUse: count('Disks that a claim holds.'),
    returning: count('Disks whose job has ended, and that are not yet offered again.'),
    idle: count('Disks that wait for a job.'),
    warmStarts: count('Jobs that got a used disk.'),
    coldStarts: count('Jobs that got a new disk.'),
    warm: Type.Optional(Type.String({ description: 'The share of jobs that got a used disk, such as 97%.' })),
    epoch: Type.Optional(Type.String({ description: 'The epoch that the controller last saw.' })),
    epochChanged: Type.Optional(
      Type.String({ format: 'date-time', description: 'When it saw the epoch change. Older disks are deleted.' }),
    ),
    demand: Type.Optional(Type.Array(Peak, { description: 'Recent peaks of demand, which idleTimeout shrinks to.' })),
  },
  { description: 'What the controller last saw, at most 5 seconds behind.' },
);

export type CachePoolSpec = Static<typeof Spec>;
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
    { name: 'Reason', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].reason', priority: 1 },
    { name: 'Class', type: 'string', jsonPath: '.spec.storageClassName', priority: 1 },
    { name: 'Placement', type: 'string', jsonPath: '.spec.placement', priority: 1 },
  ],
};
