import type { InputNotice, Position } from '../../lib/manifest/yaml/notice';
import type { Finding } from '../../lib/rules';

export interface Report {
  /** How many objects were checked. */
  readonly checked: number;
  readonly findings: readonly (Position & Finding)[];
  readonly notices: readonly InputNotice[];
}
