export interface Position {
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

/** Something about the input itself, where a finding is about an object in it. */
export interface InputNotice extends Partial<Position> {
  readonly id: 'unreadable' | 'invalid-yaml' | 'helm-template' | 'duplicate-key' | 'nothing-to-check' | 'not-judged';
  /** An error means that something could not be checked. A note never fails a check. */
  readonly severity: 'error' | 'warning' | 'note';
  readonly message: string;
}
