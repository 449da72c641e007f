// What the commands that read files have in common.
import { parseArgs, type ParseArgsConfig } from 'node:util';
import { ARC_VERSION } from '../lib/arc/names';
import { pairsIn } from '../lib/arc/values';
import { isArcVersion } from '../lib/arc/version';
import type { Given } from '../lib/input/given';
import { type InputNotice, isError } from '../lib/manifest/notice';
import { didYouMean } from '../lib/manifest/spelling';

export type Output = Pick<Console, 'log' | 'error'>;

type Parsed<Flags extends ParseArgsConfig['options']> = ReturnType<
  typeof parseArgs<{ options: Flags; allowPositionals: true }>
>;

interface CommandLine<Flags extends ParseArgsConfig['options']> {
  readonly flags: Parsed<Flags>['values'];
  readonly paths: string[];
  /** Says what is wrong with the command line, and returns the exit code for that. */
  readonly refuse: (why: string) => 2;
}

/** The flags and the other arguments, or the exit code if they are wrong or ask for help. */
export function readCommandLine<Flags extends ParseArgsConfig['options']>(
  command: { readonly name: string; readonly usage: string; readonly flags: Flags },
  args: string[],
  output: Output,
): CommandLine<Flags> | 0 | 2 {
  const refuse = (why: string): 2 => {
    output.error(`warmfleet ${command.name}: ${why}\n\n${command.usage}`);
    return 2;
  };
  try {
    const { values, positionals } = parseArgs({ args, options: command.flags, allowPositionals: true });
    if (!Object.hasOwn(values, 'help')) return { flags: values, paths: positionals, refuse };
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    const [unknown, flag] = /^Unknown option '(.*?)'/.exec(error.message) ?? [];
    const known = Object.keys(command.flags ?? {}).map((name) => `--${name}`);
    return refuse(flag ? `${unknown}. ${didYouMean(flag, known, 'These are the options:')}` : error.message);
  }
  output.log(command.usage);
  return 0;
}

export const INPUT_FLAGS = {
  name: { type: 'string' },
  namespace: { type: 'string', short: 'n' },
  'arc-version': { type: 'string' },
  values: { type: 'string', short: 'f', multiple: true },
  set: { type: 'string', multiple: true },
  help: { type: 'boolean', short: 'h' },
} as const;

export const INPUT_USAGE = `  --name NAME            the Helm release's name, if the input does not say
  --namespace NAMESPACE  the namespace of whatever names none
  --arc-version VERSION  the version of the scale-set controller, in place of the input's
  -f, --values FILE      a values file that is laid over the others, as by Helm; may be repeated
  --set KEY=VALUE        a value that your helm command sets; may be repeated`;

/** What the flags add to the input, or else what is wrong with them. */
export function givenBy({ 'arc-version': arcVersion, ...flags }: Parsed<typeof INPUT_FLAGS>['values']): Given | string {
  const set = flags.set?.flatMap(pairsIn);
  if (set?.some((pair) => !/^[^=]+=/.test(pair)))
    return 'write each --set as KEY=VALUE, and a comma within a value as \\,.';
  if (arcVersion === undefined || isArcVersion(arcVersion)) return { ...flags, set, arcVersion };
  return `"${arcVersion}" is not a version of the scale-set controller. Write it like ${ARC_VERSION}, without a v.`;
}

export const NO_INPUT = 'name a file, a folder, or - for standard input.';

/** Prints what is wrong with the input, and says whether all of it was read. */
export function isAllRead(notices: readonly InputNotice[], output: Output): boolean {
  for (const notice of notices) output.error(asText(notice));
  return !notices.some(isError);
}

/** A name in a manifest must not be able to start a line of its own, or to steer the terminal. */
export function printable(text: string): string {
  return text.replaceAll(/\p{Cc}/gu, (character) => encodeURIComponent(character));
}

/** As a compiler writes it, so that editors can link it. */
export function asText({ file = 'warmfleet', line, column, severity, message }: Omit<InputNotice, 'id'>): string {
  return printable(`${line === undefined ? file : `${file}:${line}:${column}`}: ${severity}: ${message}`);
}

export const CLUSTER_FLAGS = {
  kubeconfig: { type: 'string' },
  context: { type: 'string' },
  help: { type: 'boolean', short: 'h' },
} as const;

export const CLUSTER_USAGE = `  --kubeconfig FILE, --context NAME  as for kubectl, which must be on PATH`;
