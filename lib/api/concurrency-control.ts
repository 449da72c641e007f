import { Type } from '@sinclair/typebox';
import { CONCURRENCY_CONTROL } from './kinds';
import { commonStatus, type CustomResource, READY_COLUMN } from './schema';

export const CONCURRENCY_CONTROL_RESOURCE: CustomResource = {
  ...CONCURRENCY_CONTROL,
  schema: Type.Object({ spec: Type.Object({}), status: Type.Optional(Type.Object({ ...commonStatus })) }),
  columns: [READY_COLUMN],
};
