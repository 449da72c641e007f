// A model of how often a job finds its scope on the disk that it gets. It runs no job. A disk serves 1,000 jobs, which come
// at random: 30% for default branches, 65% for other branches and 5% for a protected one. All scopes are of one size.
import { evictionOrder } from '../disk/decide/evict';
import { eventOf, scopeOf } from '../disk/decide/scope';
import { diceFor } from '../test/soak/dice';
import { API, push } from '../test/support/job-events';
import { report } from './report';

const [DISKS, JOBS] = [50, 1000];
const dice = diceFor('scopes');

function pick(weights: number[]) {
  let left = (dice.below(1e6) / 1e6) * weights.reduce((sum, weight) => sum + weight);
  return weights.findIndex((weight) => (left -= weight) < 0);
}

function warmShare(popularity: number[], room: number) {
  let warm = 0;
  for (let disk = 0; disk < DISKS; disk++) {
    const scopes = new Map();
    for (let lastUsed = 0; lastUsed < JOBS; lastUsed++) {
      const branch = ['main', 'change', 'v1'][pick([30, 65, 5])];
      const job = push({ ...API, id: pick(popularity) + 1 }, branch, {
        GITHUB_REF_PROTECTED: String(branch !== 'change'),
      });
      const { id, base } = scopeOf(eventOf(job.variables, job.payload), { shared: false, discards: false });
      const source = [id, base].find((each) => scopes.has(each));
      if (source) warm++;
      for (const used of [source ?? id, id]) scopes.set(used, { id: used, lastUsed });
      if (scopes.size > room) scopes.delete(evictionOrder([...scopes.values()])[0].id);
    }
  }
  return `${((100 * warm) / (DISKS * JOBS)).toFixed(0)}%`;
}

for (const [repositories, room] of [
  [5, 10],
  [10, 20],
  [40, 20],
  [40, 40],
  [40, 80],
]) {
  const byRank = Array.from({ length: repositories }, (_, rank) => 1 / (rank + 1));
  report({
    measure: `Warm jobs in a model of ${repositories} repositories, with room for ${room} scopes`,
    ours: `${warmShare(byRank, room)} if the nth has 1/n of the first one's jobs`,
    baseline: `${warmShare(
      byRank.map(() => 1),
      room,
    )} if all are equally busy`,
  });
}
