import { distance } from 'fastest-levenshtein';

/** The candidate that a word is most likely a misspelling of, if any is near enough. */
export function likeliest(word: string, candidates: Iterable<string>): string | undefined {
  let best: string | undefined;
  let limit = Math.max(1, Math.min(4, Math.floor((word.length + 1) / 3)));
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - word.length) > limit) continue;
    const edits = distance(word.toLowerCase(), candidate.toLowerCase());
    if (edits <= limit) [best, limit] = [candidate, edits - 1];
  }
  return best;
}

/** Asks whether the likeliest candidate was meant, or else gives the other remedy. */
export function didYouMean(word: string, candidates: Iterable<string>, otherwise: string): string {
  const meant = likeliest(word, candidates);
  return meant === undefined ? otherwise : `Did you mean ${meant}?`;
}

/** Such as `a, b or c`. */
export function listed(words: readonly string[], conjunction: 'and' | 'or'): string {
  return words.length < 2 ? words.join('') : `${words.slice(0, -1).join(', ')} ${conjunction} ${words.at(-1)}`;
}
