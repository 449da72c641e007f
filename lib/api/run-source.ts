// How a Tekton step tells the program what its run builds. The values are a run's params, which can hold any text.
import type { EnvVar } from 'kubernetes-types/core/v1';

export interface RunSource {
  readonly repository?: string;
  readonly branch?: string;
  readonly defaultBranch?: string;
}

const VARIABLES = {
  repository: 'WARMFLEET_REPOSITORY',
  branch: 'WARMFLEET_BRANCH',
  defaultBranch: 'WARMFLEET_DEFAULT_BRANCH',
} as const;

/**
 * The kubelet expands `$(NAME)` and `$$` in a value, and Tekton cannot escape a param. So a branch called `$(BASE)` could
 * arrive as `main`. The kubelet leaves a reference to no variable as it is, up to its first `)`, so each value goes in one.
 */
const [OPEN, CLOSE] = ['$(=', ')'];

export function sourceVariables(source: RunSource): EnvVar[] {
  return (['repository', 'branch', 'defaultBranch'] as const).flatMap((field) =>
    source[field] === undefined ? [] : { name: VARIABLES[field], value: OPEN + source[field] + CLOSE },
  );
}

export function sourceIn(variables: Readonly<Record<string, string | undefined>>): RunSource {
  const read = (field: keyof RunSource) => variables[VARIABLES[field]]?.slice(OPEN.length, -CLOSE.length);
  return { repository: read('repository'), branch: read('branch'), defaultBranch: read('defaultBranch') };
}
