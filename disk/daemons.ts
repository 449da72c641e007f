// A daemon holds its store open, so it is stopped while the files move. shell/daemon.sh obeys these orders.
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { readNote, writeNote } from './files/notes';

/** `start-empty` follows a `start` that failed on the scope's store. `tidy` comes when the job is over. */
type Order = 'stop' | 'start' | 'start-empty' | 'tidy';

/** `unused` is a dockerd whose store has no image and no build cache. */
const ANSWERS = ['done', 'unused', 'failed'] as const;

export type Answer = (typeof ANSWERS)[number];

/** Resolves to nothing if the daemon's container does not answer in time. */
export type Daemons = (container: string, order: Order) => Promise<Answer | undefined>;

/** In seconds. daemon.sh itself gives a start 90. */
const PATIENCE = { stop: 60, start: 150, 'start-empty': 150, tidy: 60 };

/** Orders go to a folder that the job's containers cannot write, and answers come to one that they can. */
export function daemonsIn(orders: string, answers: string): Daemons {
  return async (container, order) => {
    writeNote(join(orders, `${container}.order`), `${order}\n`);
    for (
      const deadline = performance.now() + PATIENCE[order] * 1000;
      performance.now() < deadline;
      await setTimeout(10)
    ) {
      const note = readNote(join(answers, `${container}.answer`));
      const answer = ANSWERS.find((each) => note === `${order} ${each}\n`);
      if (answer) return answer;
    }
    return undefined;
  };
}
