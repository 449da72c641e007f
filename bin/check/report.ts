import type { Finding } from '../../lib/rules';

export interface Position {
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

/** Something about the input itself, where a finding is about an object in it. */
export interface Notice extends Partial<Position> {
  readonly id: 'unreadable' | 'invalid-yaml' | 'helm-template' | 'duplicate-key' | 'nothing-to-check';
  /** An error means that something could not be checked. */
  readonly severity: Finding['severity'];
  readonly message: string;
}

export interface Report {
  /** How many objects were judged. */
  readonly checked: number;
  readonly findings: readonly (Position & Finding)[];
  readonly notices: readonly Notice[];
}
