import type { InputNotice, Position } from '../manifest/notice';
import type { Finding } from '.';

export interface Report {
  /** How many objects were checked. */
  readonly checked: number;
  readonly findings: readonly (Position & Finding)[];
  readonly notices: readonly InputNotice[];
}
