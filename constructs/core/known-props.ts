import type { Construct } from 'constructs';
import { didYouMean } from '../../lib/rules/spelling';
import { mistake } from './mistake';

/** The name of every prop. The compiler refuses a list that lacks one, or has one too many. */
export type KnownProps<Props> = Readonly<Record<keyof Props, true>>;

/** tsx and plain JavaScript run without checking types, and a misspelt prop would then be silently ignored. */
export function refuseUnknownProps<Props extends object>(
  construct: Construct,
  props: Props,
  known: KnownProps<Props>,
): void {
  for (const [prop, value] of Object.entries(props)) {
    if (value === undefined || Object.hasOwn(known, prop)) continue;
    const remedy = didYouMean(prop, Object.keys(known), `The props are ${Object.keys(known).sort().join(', ')}.`);
    throw mistake(
      construct,
      `${prop} is not a prop of ${construct.constructor.name}, so it would do nothing. ${remedy}`,
    );
  }
}
