import { readdirSync, readFileSync } from 'node:fs';

export const PAGES = [
  'README.md',
  'CHANGELOG.md',
  'CONTRIBUTING.md',
  'ARCHITECTURE.md',
  ...readdirSync('docs').map((file) => `docs/${file}`),
];

/** The fenced blocks of one language in a page, each with the line that it starts on. */
export function blocksOf(page: string, language: string) {
  const text = readFileSync(page, 'utf8');
  return [...text.matchAll(new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\`$`, 'gm'))].map((match) => ({
    line: text.slice(0, match.index).split('\n').length,
    code: match[1],
  }));
}
