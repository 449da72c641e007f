// Tekton and warmfleet fill in only `$(...)`. A variable in another tool's braces stays the same text on every run.

const BRACED = /\$?\{\{ *([\w.-]+) *\}\}|\$\{([\w.-]+)\}/g;
const KNOWN_ONLY_TO_A_RUN = /^(params|tt\.params|body|header|extensions|github)\./;

/**
 * The variables in braces that were meant to differ from run to run, such as `{{ params.branch }}`. Any other, such
 * as `${CLUSTER}`, is taken for a placeholder that is replaced before the manifest is applied.
 */
export function bracedVariablesIn(text: string | undefined, params: readonly string[]): string[] {
  return [...(text ?? '').matchAll(BRACED)].flatMap(([variable, doubled, single]) => {
    const name = doubled ?? single ?? '';
    return KNOWN_ONLY_TO_A_RUN.test(name) || params.includes(name) ? variable : [];
  });
}
