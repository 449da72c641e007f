import { IGNORE_RULES_ANNOTATION } from '../../lib/api/labels';
import { TOPICS } from '../../lib/rules/table';
import { code, table } from './markdown';

const INTRODUCTION = `<!-- Written by \`npm run docs\` from the table of rules. -->

# Rules

\`cdk8s synth\`, the Pulumi adapter and [\`warmfleet check\`](check.md) apply these rules to finished manifests, so
overrides and your own objects are judged too. An **error** will not work, and stops synthesis. A **warning** works
badly, or depends on something outside the input. [Some mistakes](limits.md#what-manifests-do-not-show) show in no manifest.

To switch rules off for one object, give their ids to its construct as \`ignoreRules\`, or annotate the object that the
finding names:

\`\`\`yaml
metadata:
  annotations:
    ${IGNORE_RULES_ANNOTATION}: platform-labels-missing,schedule-not-utc
\`\`\`
`;

export function ruleReference(): string {
  const sections = Object.entries(TOPICS).flatMap(([topic, rules]) => {
    const rows = rules.map(({ id, severity, summary }) => [code(id), severity, summary]);
    return [`## ${topic}`, table(['Rule', 'Severity', 'When'], rows)];
  });
  return [INTRODUCTION, ...sections].join('\n\n');
}
