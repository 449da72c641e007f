import { TEKTON_CASES } from '../../concurrency/rule-cases';
import type { Cases } from '../findings';
import { BESIDE_CASES } from './beside';
import { DRIFT_CASES } from './drift';
import { LEGACY_CASES } from './legacy';
import { POD_CASES } from './pods';
import { SCALE_SET_CASES } from './scale-sets';
import { SCALING_CASES } from './scaling';
import { SHAPE_CASES } from './shape';
import { SNAPSHOT_CASES } from './snapshots';
import { STORAGE_CASES } from './storage';
import { VERSION_CASES } from './versions';
import { WIRING_CASES } from './wiring';

export const CASES: Cases = {
  ...SHAPE_CASES,
  ...POD_CASES,
  ...LEGACY_CASES,
  ...SCALING_CASES,
  ...SCALE_SET_CASES,
  ...VERSION_CASES,
  ...WIRING_CASES,
  ...BESIDE_CASES,
  ...DRIFT_CASES,
  ...STORAGE_CASES,
  ...SNAPSHOT_CASES,
  ...TEKTON_CASES,
};
