import type { Field } from './field';

/** Each right that one rule of a Role gives, as text that can be compared. */
export function rightsIn(rule: Field): string[] {
  const listOf = (key: string) => rule.get(key).texts;
  const names = listOf('resourceNames').toSorted().join();
  const resources = listOf('apiGroups').flatMap((group) => listOf('resources').map((each) => `${group}/${each}`));
  return resources.flatMap((resource) => listOf('verbs').map((verb) => `${verb} ${resource} ${names}`));
}
