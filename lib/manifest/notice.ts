import type { Key } from './field';

export interface Position {
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

/** Where something is written, and the keys that lead to it there. */
export interface Written extends Position {
  readonly path: readonly Key[];
}

/** Something about the input itself, where a finding is about an object in it. */
export interface InputNotice extends Partial<Position> {
  readonly id: 'unreadable' | 'invalid-yaml' | 'helm-template' | 'duplicate-key' | 'nothing-to-check' | 'not-judged';
  /** An error means that something could not be checked. A note never fails a check. */
  readonly severity: 'error' | 'warning' | 'note';
  readonly message: string;
}

export const isError = ({ severity }: Pick<InputNotice, 'severity'>) => severity === 'error';
