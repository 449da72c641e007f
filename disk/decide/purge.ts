import { EVERYTHING, type Purges } from '../../lib/api/purges';
import { repositoryIdOf, type ScopeRecord } from './records';
import { isSharedScope } from './scope';

/** Whether a scope may hold files from before a purge. One that repositories share goes with any purge. */
export function isPurged({ id, repository, purge = 0 }: ScopeRecord, purges: Purges): boolean {
  const subjects = [EVERYTHING, String(repositoryIdOf(id)), repository?.toLowerCase()];
  return Object.entries(purges).some(
    ([subject, number]) => number > purge && (isSharedScope(id) || subjects.includes(subject)),
  );
}
