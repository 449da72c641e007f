/** A CEL literal for a string or a list of strings. CEL reads every escape that JSON writes. */
export function cel(value: string | readonly string[]): string {
  return JSON.stringify(value);
}
