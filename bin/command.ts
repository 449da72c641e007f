// What the commands that read files have in common.
import { parseArgs, type ParseArgsConfig } from 'node:util';
import type { InputNotice } from '../lib/manifest/notice';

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
    if (error instanceof TypeError) return refuse(error.message);
    throw error;
  }
  output.log(command.usage);
  return 0;
}

/** A name in a manifest must not be able to start a line of its own, or to steer the terminal. */
export function printable(text: string): string {
  return text.replaceAll(/\p{Cc}/gu, (character) => encodeURIComponent(character));
}

/** As a compiler writes it, so that editors can link it. */
export function asText({ file = 'warmfleet', line, column, severity, message }: Omit<InputNotice, 'id'>): string {
  return printable(`${line === undefined ? file : `${file}:${line}:${column}`}: ${severity}: ${message}`);
}
