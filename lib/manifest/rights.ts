import type { Field } from './field';

/** Each right that one rule of a Role gives, as text that can be compared. */
export function rightsIn(rule: Field): string[] {
  const listOf = (key: string) => rule.get(key).texts;
  const names = listOf('resourceNames');
  const resources = listOf('apiGroups').flatMap((group) => listOf('resources').map((each) => `${group}/${each}`));
  const targets = resources.flatMap((each) => (names.length > 0 ? names.map((name) => `${each} ${name}`) : each));
  return [...targets, ...listOf('nonResourceURLs')].flatMap((target) =>
    listOf('verbs').map((verb) => `${verb} ${target}`),
  );
}
