import { IGNORE_RULES_ANNOTATION } from '../api/labels';
import { show } from '../manifest/field';
import type { ManifestObject } from '../manifest/object';
import { didYouMean } from '../manifest/spelling';
import { each, type Rule } from './rule';

/** The ids of the rules that are switched off for an object. */
export function ignoredBy(object: Pick<ManifestObject, 'metadata'>): string[] {
  return object.metadata.get('annotations', IGNORE_RULES_ANNOTATION).text?.match(/[^\s,]+/g) ?? [];
}

/** The rule that finds a misspelt id in the annotation. It needs the list of every other rule. */
export function unknownRule(others: readonly Pick<Rule, 'id'>[]): Rule {
  const id = 'unknown-rule';
  const ids = new Set([id, ...others.map((rule) => rule.id)]);
  return {
    id,
    severity: 'warning',
    summary: `The annotation \`${IGNORE_RULES_ANNOTATION}\` names a rule that does not exist.`,
    check: each(
      ({ all }) => all,
      (object) =>
        ignoredBy(object)
          .filter((ignored) => !ids.has(ignored))
          .map((ignored) =>
            object.metadata
              .get('annotations', IGNORE_RULES_ANNOTATION)
              .fault(
                `names ${show(ignored)}, which is no rule, so it switches nothing off.`,
                didYouMean(ignored, ids, 'Use the id that ends a finding.'),
              ),
          ),
    ),
  };
}
