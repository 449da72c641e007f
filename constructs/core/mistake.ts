import type { Construct } from 'constructs';

/**
 * An error for props that cannot be turned into a manifest at all. The message gives the value, the consequence
 * and the remedy. Whatever shows in the finished manifest is left to the rules, which also see overrides.
 *
 * @param place a construct, or the name of a call that comes before there is one
 */
export function propError(place: Construct | string, message: string): Error {
  return new Error(`${typeof place === 'string' ? place : place.node.path}: ${message}`);
}
