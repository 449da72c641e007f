import { IGNORE_RULES_ANNOTATION } from '../api/labels';
import { show, type Subject } from './field';
import { each, type Rule } from './rule';
import { didYouMean } from './spelling';

/** The ids of the rules that are switched off for an object. */
export function ignoredBy(subject: Subject): string[] {
  return subject.metadata.get('annotations', IGNORE_RULES_ANNOTATION).text?.match(/[^\s,]+/g) ?? [];
}

/** The rule that knows the other rules. */
export function unknownRule(others: readonly Rule[]): Rule {
  const id = 'unknown-rule';
  const ids = new Set([id, ...others.map((rule) => rule.id)]);
  return {
    id,
    severity: 'warning',
    summary: `The annotation \`${IGNORE_RULES_ANNOTATION}\` names a rule that does not exist.`,
    check: each(
      ({ all }) => all,
      (subject) =>
        ignoredBy(subject)
          .filter((ignored) => !ids.has(ignored))
          .map((ignored) =>
            subject.metadata
              .get('annotations', IGNORE_RULES_ANNOTATION)
              .fault(
                `names ${show(ignored)}, which is no rule, so it switches nothing off.`,
                didYouMean(ignored, ids, 'Use the id that ends a finding.'),
              ),
          ),
    ),
  };
}
