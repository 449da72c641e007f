import { FOLDERS_VARIABLE, type KeptPaths } from '../../../lib/api/disk';
import { propError } from '../../core/props';
import { CacheFolder } from '../folders/cache-folder';
import type { CachePlan, PodPart } from './plan';
import { literal } from './volumes';

/** Tells the job's steps where the kept folders are, which is what lets the program in the pod adapt their actions. */
export function actions({ owner, folders, program, adaptsActions }: CachePlan): PodPart {
  if (!adaptsActions) {
    if (!folders.keep.includes(CacheFolder.GIT)) return {};
    throw propError(
      owner,
      'cache keeps CacheFolder.GIT, but adaptActions is false, so actions/checkout would never use it. Remove one.',
    );
  }
  const seen = folders.seenBy(folders.runner);
  const paths: KeptPaths = Object.fromEntries(
    program.folders.map(({ name }) => [name, seen.filter(({ folder }) => folder === name).map(({ path }) => path)]),
  );
  const env = [{ name: FOLDERS_VARIABLE, value: literal(JSON.stringify(paths)) }];
  return { changes: [{ name: folders.runner.name, env }] };
}
