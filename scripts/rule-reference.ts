// Writes docs/rules.md from the table of rules.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { IGNORE_RULES } from '../lib/api/common-names';
import { TOPICS } from '../lib/rules/table';

export const REFERENCE_FILE = join(__dirname, '../docs/rules.md');

const INTRODUCTION = `<!-- Written by scripts/rule-reference.ts. Change the rules, then run that. -->

# Rules

\`cdk8s synth\`, the Pulumi adapter and [\`warmfleet check\`](check.md) apply these rules to finished manifests, so
overrides and your own objects are judged too. An **error** will not work, and stops synthesis. A **warning** works
badly, or depends on something outside the input. [Some mistakes](check.md#what-manifests-do-not-show) show in no manifest.

To switch rules off for one object, give their ids to its construct as \`ignoreRules\`, or annotate the object that the
finding names:

\`\`\`yaml
metadata:
  annotations:
    ${IGNORE_RULES}: platform-labels-missing,schedule-not-utc
\`\`\`
`;

export async function ruleReference(): Promise<string> {
  const sections = Object.entries(TOPICS).map(([topic, rules]) => {
    const rows = rules.map(({ id, severity, summary }) => `| \`${id}\` | ${severity} | ${summary} |`);
    return [`## ${topic}\n`, '| Rule | Severity | When |', '|---|---|---|', ...rows, ''].join('\n');
  });
  return format([INTRODUCTION, ...sections].join('\n'), {
    ...(await resolveConfig(REFERENCE_FILE)),
    parser: 'markdown',
  });
}

if (require.main === module) void ruleReference().then((text) => writeFileSync(REFERENCE_FILE, text));
