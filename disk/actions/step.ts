// One stage of an action's step, as the table sees it, and what the table may do to it.
import { type KeptPaths, SWITCH } from '../../lib/api/disk';
import type { Grant } from '../protocol';

export type Variables = Readonly<Record<string, string | undefined>>;

/** Runs the action itself. Resolves to its exit status. */
export type Run = (options?: {
  /** Variables to add. */
  readonly env?: Variables;
  /** It is run again if it fails, so its errors are shown as plain lines. */
  readonly mayFail?: boolean;
  readonly onLine?: (line: string) => void;
}) => Promise<number>;

export interface Change {
  /** For the step's log. It has none of the workflow's text. */
  readonly says: string;
  /** They hold in the post stage too. */
  readonly inputs?: Readonly<Record<string, string>>;
  readonly outputs?: Readonly<Record<string, string>>;
  /** Neither stage runs. */
  readonly skips?: boolean;
  /** Work before or after this stage. Resolves to the stage's exit status. */
  readonly around?: (run: Run) => Promise<number>;
}

export const HOW_TO_STOP = `To leave this step as it is, set ${SWITCH}: false in its env.`;

export const inputVariable = (name: string) => `INPUT_${name.toUpperCase()}`;

export const isWithin = (inner: string, outer: string) => `${inner}/`.startsWith(`${outer}/`);

export class Step {
  readonly home: string;

  constructor(
    readonly env: Variables,
    private readonly kept: KeptPaths,
    readonly grant: Pick<Grant, 'folders' | 'isKept'>,
  ) {
    this.home = env.HOME ?? '';
  }

  /** The runner sets every input that an action declares, so one that this version lacks is undefined. */
  input(name: string): string | undefined {
    return this.env[inputVariable(name)]?.trim();
  }

  isOn(name: string): boolean {
    return this.input(name)?.toLowerCase() === 'true';
  }

  /** Where this step sees a kept folder. Docker's store is kept, but may be nowhere in sight. */
  pathsOf(folder: string): readonly string[] | undefined {
    return this.kept[folder];
  }

  /** The kept folder that a path is in. */
  folderOf(path = ''): string | undefined {
    return Object.entries(this.kept).find(([, tops]) => tops.some((top) => isWithin(path, top)))?.[0];
  }

  /** Whether the path is in a folder that held an earlier job's files as this job began. */
  isWarm(path: string | undefined): boolean {
    return this.grant.folders?.includes(this.folderOf(path) ?? '') ?? false;
  }
}
