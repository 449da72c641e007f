import type { IConstruct } from 'constructs';
import { parseFlags } from '../../lib/controller-flags';
import { propError } from '../core/props';
import { fromTokens } from '../core/tokens';

const DEFAULT_PORT = 8080;

const LOOPBACK = /^(localhost$|127\.|::1$)/;

/** The kubelet fills `$(NAME)` in from the container's environment, so such a value cannot be judged here. */
const FROM_ENVIRONMENT = /^--(?!listen=|namespace=)[\w-]+=.*\$\(/;

/** The container's arguments, and what the controller will make of them. */
export interface ControllerArgs {
  readonly flags: readonly string[];
  readonly port: number;
  readonly leaseNamespace: string;
}

/** Reads `args` with the controller's own flag table, so that a flag that it would exit on stops the synthesis. */
export function readArgs(
  scope: IConstruct | string,
  { namespace, concurrency }: { readonly namespace: string; readonly concurrency: boolean },
  args: readonly string[] = [],
): ControllerArgs {
  const ours = [`--namespace=${namespace}`, `--listen=:${DEFAULT_PORT}`, ...(concurrency ? [] : ['--no-concurrency'])];
  const refuse = (problem: string) => propError(scope, `args is ${JSON.stringify(args)}, ${problem}`);
  const flags = [...ours, ...args];
  const known = typeof scope === 'string' ? args : fromTokens(scope, (read) => args.map(read));
  let parsed;
  try {
    parsed = parseFlags([`--listen=:${DEFAULT_PORT}`, ...known].filter((flag) => !FROM_ENVIRONMENT.test(flag)));
  } catch (error) {
    const cause = (error instanceof Error ? error.message : String(error)).replace(/\.?$/, '.');
    throw refuse(`so the controller would exit at once: ${cause} See \`warmfleet controller --help\`.`);
  }
  const { host = '', port } = parsed.listen;
  if (parsed.help) throw refuse('so the controller would print its usage and exit. Remove --help.');
  if (LOOPBACK.test(host) || port === 0) {
    throw refuse('so the kubelet could not reach the probes, and would restart the pods for ever. Use --listen=:PORT.');
  }
  const namesNamespace = known.some((flag) => /^--namespace(=|$)/.test(flag));
  return { flags, port, leaseNamespace: namesNamespace ? parsed.namespace : namespace };
}
