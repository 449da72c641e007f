import { type Static, Type } from '@sinclair/typebox';
import { CACHE_POOL } from './kinds';
import { commonStatus, type CustomResource, duration, oneOf, READY_COLUMN } from './schema';

const Spec = Type.Object({
  storageClassName: Type.String(),
  namespaces: Type.Array(Type.String()),
  size: Type.Optional(Type.String()),
  placement: Type.Optional(oneOf(['Scheduler', 'WarmestFirst'])),
  detachWait: Type.Optional(duration()),
  maxIdle: Type.Optional(Type.Integer({ minimum: 0 })),
  idleTimeout: Type.Optional(duration()),
  maxAge: Type.Optional(duration()),
  epoch: Type.Optional(Type.String()),
  whenDeleted: Type.Optional(oneOf(['Delete', 'Retain'])),
});

const Status = Type.Object({ ...commonStatus });

export type CachePoolSpec = Static<typeof Spec>;
export type CachePoolStatus = Static<typeof Status>;

export const CACHE_POOL_RESOURCE: CustomResource = {
  ...CACHE_POOL,
  schema: Type.Object({ spec: Spec, status: Type.Optional(Status) }),
  columns: [READY_COLUMN],
};
