import { createHash } from 'node:crypto';

/** Choices that follow from a seed. */
export function diceFor(seed: string) {
  let rolls = 0;
  const below = (limit: number) => createHash('sha256').update(`${seed} ${rolls++}`).digest().readUInt32BE() % limit;
  return { below, pick: <T>(choices: T[]) => choices[below(choices.length)] };
}

export type Dice = ReturnType<typeof diceFor>;
