// Applies the table to one stage of a step. The launcher that repoint.ts writes calls this first.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { FOLDERS_VARIABLE, isSwitchedOff, parseKeptPaths } from '../../lib/api/disk';
import { parseJson } from '../../lib/api/job-report';
import { isMap } from '../../lib/manifest/field';
import type { Grant } from '../protocol';
import { type Change, HOW_TO_STOP, inputVariable, type Run, Step, type Variables } from './step';
import { ACTIONS } from './table';

/** What the launcher does next: start the action with these variables added, or end with this status. */
export interface Verdict {
  readonly env?: Variables;
  readonly status?: number;
}

export interface Stage {
  readonly action: string;
  readonly name: string;
  /** The action's own script. */
  readonly script: string;
  readonly variables: Variables;
  readonly grant: Grant;
  readonly say: (line: string) => void;
}

/** The main stage's verdict, which the runner hands to the post stage. So the two cannot disagree. */
const STATE = 'warmfleet';

export async function adapt({ action, name, script, variables, grant, say }: Stage): Promise<Verdict> {
  const isPost = name === 'post';
  const earlier = isPost ? verdictIn(variables[`STATE_${STATE}`]) : {};
  if (!earlier || (!isPost && isSwitchedOff(variables))) return {};
  if (earlier.status !== undefined) return earlier;

  const step = new Step({ ...variables, ...earlier.env }, parseKeptPaths(variables[FOLDERS_VARIABLE]), grant);
  const proposed = ACTIONS[action]?.[isPost ? 'post' : 'main']?.(step) || undefined;
  const inputs = Object.entries(proposed?.inputs ?? {}).filter(([input]) => step.input(input) !== undefined);
  // A version that has none of the inputs is not the action that the row describes.
  const change = proposed?.inputs && inputs.length === 0 ? undefined : proposed;
  const env = { ...earlier.env, ...Object.fromEntries(inputs.map(([input, value]) => [inputVariable(input), value])) };
  const verdict = change?.skips ? { status: 0 } : { env };

  if (!isPost) appendFileSync(variables.GITHUB_STATE ?? '', `${STATE}=${JSON.stringify(verdict)}\n`);
  if (!change) return verdict;
  for (const [output, value] of Object.entries(change.outputs ?? {})) {
    appendFileSync(variables.GITHUB_OUTPUT ?? '', `${output}=${value}\n`);
  }
  say(`${change.says}. ${HOW_TO_STOP}`);
  return change.around
    ? { env, status: await runAround(change.around, script, { ...variables, ...env }, say) }
    : verdict;
}

function verdictIn(json = ''): Verdict | undefined {
  const verdict = parseJson(json);
  if (!isMap(verdict)) return undefined;
  const env = Object.entries(isMap(verdict.env) ? verdict.env : {}).map(
    ([key, value]) => [key, String(value)] as const,
  );
  return verdict.status === 0 ? { status: 0 } : { env: Object.fromEntries(env) };
}

/** Whatever goes wrong in our part, the status is the action's own. It is undefined if the action has yet to run. */
async function runAround(
  around: NonNullable<Change['around']>,
  script: string,
  variables: Variables,
  say: Stage['say'],
): Promise<number | undefined> {
  let status: number | undefined;
  const run: Run = async ({ env, mayFail = false, onLine } = {}) => {
    const stdout = mayFail || onLine ? 'pipe' : 'inherit';
    const child = spawn(process.execPath, [script], {
      env: { ...variables, ...env },
      stdio: ['ignore', stdout, 'inherit'],
    });
    const show = (line: string) => {
      onLine?.(line);
      // The runner would put each error on the page of a job that goes on to pass.
      console.log(mayFail ? line.replace(/^::error.*?::/, '') : line);
    };
    if (child.stdout) createInterface(child.stdout).on('line', show);
    await once(child, 'close');
    status = child.exitCode ?? 1;
    return status;
  };
  try {
    return await around(run);
  } catch (error) {
    say(`that was not finished: ${String(error).split('\n')[0]}`);
    return status;
  }
}
