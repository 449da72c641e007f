import type { Construct } from 'constructs';

/**
 * An error for props that cannot be turned into a manifest at all. The message gives the value, the consequence
 * and the remedy. Whatever shows in the finished manifest is left to the rules, which also see overrides.
 */
export function mistake(construct: Construct, message: string): Error {
  return new Error(`${construct.node.path}: ${message}`);
}
