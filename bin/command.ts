// What the commands that read files have in common.
import { parseArgs, type ParseArgsConfig } from 'node:util';
import type { InputNotice } from '../lib/manifest/yaml/notice';

export type Output = Pick<Console, 'log' | 'error'>;

type Parsed<Flags extends ParseArgsConfig['options']> = ReturnType<
  typeof parseArgs<{ options: Flags; allowPositionals: true }>
>;

/** The flags and the other arguments, or what is wrong with them. */
export function parseFlags<Flags extends ParseArgsConfig['options']>(
  args: string[],
  options: Flags,
): Parsed<Flags> | TypeError {
  try {
    return parseArgs({ args, options, allowPositionals: true });
  } catch (error) {
    if (error instanceof TypeError) return error;
    throw error;
  }
}

/** Says what is wrong with the command line, and returns the exit code for that. */
export function refusal(command: string, usage: string, output: Output): (why: string) => 2 {
  return (why) => {
    output.error(`warmfleet ${command}: ${why}\n\n${usage}`);
    return 2;
  };
}

/** A name in a manifest must not be able to start a line of its own, or to steer the terminal. */
export function printable(text: string): string {
  return text.replaceAll(/\p{Cc}/gu, (character) => encodeURIComponent(character));
}

/** As a compiler writes it, so that editors can link it. */
export function asText({ file = 'warmfleet', line, column, severity, message }: Omit<InputNotice, 'id'>): string {
  return printable(`${line === undefined ? file : `${file}:${line}:${column}`}: ${severity}: ${message}`);
}
