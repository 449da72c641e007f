// Text that Terraform, Flux, Argo CD or a script replaces before Helm or kubectl reads the file.
import type { Field } from './field';

/** `${name}`, `%{ if … }`, `{{ name }}` and `{% if … %}`. Their braces can keep a file from being YAML. */
export const BRACED = /[$%]\{(?:[^{}\n]|\{[^{}\n]{0,200}\}){1,200}\}|\{\{[^\n]{1,200}?\}\}|\{%[^\n]{1,200}?%\}/g;

/** `$NAME` for envsubst, `__NAME__`, `<NAME>` and `#{name}#` for sed and its like, and what Argo CD and SOPS decrypt. */
const BARE = /\$[A-Z][A-Z0-9_]+|__[A-Z][A-Z0-9_]{0,80}__|<[A-Za-z][\w -]{1,80}>|#\{[^{}\n]{1,80}\}|<path:|^ENC\[/;

const PLACEHOLDER = new RegExp(`${BRACED.source}|${BARE.source}`);

export function hasPlaceholder(value: unknown): value is string {
  return typeof value === 'string' && PLACEHOLDER.test(value);
}

/** The fields below this one that hold a placeholder. A command may use the same signs for variables of its own. */
export function placeholdersIn(field: Field): Field[] {
  if (typeof field.value !== 'object') return hasPlaceholder(field.value) ? [field] : [];
  if ((field.key === 'command' || field.key === 'args') && Array.isArray(field.value)) return [];
  return [...field.members, ...field.items].flatMap(placeholdersIn);
}
