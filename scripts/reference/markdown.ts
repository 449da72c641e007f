/** Text as one table cell. */
function cell(text: string): string {
  return text.replaceAll('|', '\\|').replace(/\s+/g, ' ');
}

export function code(text: string): string {
  return text.includes('`') ? `\`\` ${text} \`\`` : `\`${text}\``;
}

export function table(header: readonly string[], rows: readonly (readonly string[])[]): string {
  return [header, header.map(() => '---'), ...rows].map((row) => `| ${row.map(cell).join(' | ')} |`).join('\n');
}

/** Replaces what stands between `<!-- name -->` and `<!-- /name -->` in a page. */
export function fill(page: string, parts: Readonly<Record<string, string>>): string {
  return Object.entries(parts).reduce((text, [name, part]) => {
    const region = new RegExp(`(<!-- ${name} -->)[^]*(<!-- /${name} -->)`);
    if (!region.test(text)) throw new Error(`the page has no <!-- ${name} --> region`);
    return text.replace(region, (_, open: string, close: string) => `${open}\n\n${part}\n\n${close}`);
  }, page);
}
