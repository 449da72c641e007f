// Removes from a folder what one job must not pass on to the next.
import { lchownSync, lstatSync, type PathLike, type Stats, unlinkSync } from 'node:fs';
import { type Folder, inside, isFolder, MOST_DEPTH, someEntry, statOf, type Work } from './folder';
import { readNote } from './notes';

/** An entry that a job may have added or changed. `path` is from the top of the kept folder. */
interface Change {
  readonly path: string;
  readonly name: string;
  readonly stats: Stats;
  readonly parent: Folder;
}

interface Rule {
  /** The folders in which a tool rewrites files, which the folder's own time does not show. */
  readonly rewritten?: RegExp;
  readonly isHarmful: (change: Change) => boolean;
}

/** Takes a folder away. */
type Discard = (path: PathLike) => Work;

/** By the name of the kept folder. */
const RULES: Readonly<Record<string, Rule>> = {
  // npm writes each request's URL into its logs and index, with any password in it. Packages are found by their hash.
  npm: {
    rewritten: /_cacache\/index-v5\//,
    isHarmful: ({ path, name, parent }) =>
      path === '_logs' || (path.includes('_cacache/index-v5/') && /:\/\/[^/"]*@/.test(readNote(parent.pathOf(name)))),
  },
  // Maven notes that an artifact was missing, and would not ask again for a day. And it marks each file that `mvn install`
  // wrote with an empty repository, so that another branch would be built against it.
  maven: {
    isHarmful: ({ name, stats, parent }) =>
      stats.isDirectory()
        ? />=\r?$/m.test(readNote(parent.pathOf(`${name}/_remote.repositories`)))
        : /\.lastUpdated$|^resolver-status\.properties$|^maven-metadata-local\.xml$/.test(name),
  },
  // The key to the secrets in a build's configuration cache.
  'gradle-caches': { isHarmful: ({ path }) => /^([^/]+\/)?cc-keystore$/.test(path) },
};

/** What tools write into an empty cache, before any job has put something there. */
const BOOKKEEPING = /^(README|trim\.txt|CACHEDIR\.TAG|\.gitignore|_update-notifier-last-checked|\.?lock|.*\.lock)$/;

/**
 * Gives what root left, by sudo or from a container, to the folder's owner, and applies the folder's rule. Only folders
 * that have changed since the given time are read file by file.
 */
export function* tidy(top: string, name: string, since: number, discard: Discard): Work {
  const owner = lstatSync(top);
  const rule = Object.hasOwn(RULES, name) ? RULES[name] : undefined;

  function* visit(location: PathLike, path: string, stats: Stats, depth: number): Work {
    if (depth > MOST_DEPTH) throw new Error(`its folders are nested more than ${MOST_DEPTH} deep`);
    const isChanged = stats.ctimeMs >= since || rule?.rewritten?.test(path);
    // A folder with two links has no folder in it.
    if (!isChanged && stats.nlink === 2) return;
    yield* inside(location, function* (parent) {
      for (const entry of parent.entries()) {
        yield;
        if (!isChanged && !entry.isDirectory()) continue;
        const child = parent.pathOf(entry.name);
        const found = statOf(child);
        if (!found) continue;
        const change = { path: path + entry.name, name: entry.name, stats: found, parent };
        if (found.ctimeMs >= since && rule?.isHarmful(change)) {
          if (found.isDirectory()) yield* discard(child);
          else unlinkSync(child);
          continue;
        }
        if (found.uid !== owner.uid) lchownSync(child, owner.uid, owner.gid);
        if (found.isDirectory()) yield* visit(child, `${change.path}/`, found, depth + 1);
      }
    });
  }

  yield* visit(top, '', owner, 0);
  if (name === 'tools') yield* dropChangedTools(top, discard, 2);
}

/**
 * The tool cache holds TOOL/VERSION/ARCH, which is also where `npm install --global` and `pip install` write, and where
 * npm keeps global settings. The setup actions write ARCH.complete last, so whatever is newer came from a job.
 */
function dropChangedTools(path: PathLike, discard: Discard, levels: number): Work {
  return inside(path, function* (folder) {
    for (const { name } of [...folder.entries()].filter((entry) => entry.isDirectory())) {
      const [below, mark] = [folder.pathOf(name), folder.pathOf(`${name}.complete`)];
      if (levels > 0) yield* dropChangedTools(below, discard, levels - 1);
      const installed = levels === 0 ? statOf(mark)?.mtimeMs : undefined;
      if (installed === undefined) continue;
      const isNewer = (entry: string, parent: Folder) =>
        lstatSync(parent.pathOf(entry)).mtimeMs > installed + 1 &&
        // Python adds a __pycache__ beside any module that it imports, which is no change.
        (entry === 'site-packages' ||
          !lstatSync(parent.pathOf(entry)).isDirectory() ||
          !isFolder(parent.pathOf(`${entry}/__pycache__`)));
      const isChanged =
        isNewer(name, folder) ||
        (yield* someEntry(below, (entry, parent) =>
          entry.name === '__pycache__' ? 'skip' : isNewer(entry.name, parent),
        ));
      if (!isChanged) continue;
      yield* discard(below);
      unlinkSync(mark);
    }
  });
}

/** Reads the folders while the job runs, so that on a cloud's disk tidying does not wait for each of them at its end. */
export function* readAhead(tops: readonly string[]): Work {
  for (const top of tops) {
    try {
      yield* someEntry(
        top,
        (entry, parent) => entry.isDirectory() && statOf(parent.pathOf(entry.name))?.nlink === 2 && 'skip',
      );
    } catch {
      // The job has changed it meanwhile.
    }
  }
}

/** Whether a job has left a file in a folder since the given time. */
export function holdsFiles(path: string, since = 0): Work<boolean> {
  return someEntry(
    path,
    (entry, parent) =>
      entry.isFile() && !BOOKKEEPING.test(entry.name) && (statOf(parent.pathOf(entry.name))?.ctimeMs ?? 0) >= since,
  );
}
