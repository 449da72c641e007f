export interface Position {
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

/** Something about the input itself, where a finding is about an object in it. */
export interface InputNotice extends Partial<Position> {
  readonly id: 'unreadable' | 'invalid-yaml' | 'helm-template' | 'duplicate-key' | 'nothing-to-check';
  /** An error means that something could not be checked. */
  readonly severity: 'error' | 'warning';
  readonly message: string;
}
