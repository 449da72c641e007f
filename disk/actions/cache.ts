// actions/cache, whose paths the workflow chooses.
import { appendFileSync, existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { readNote } from '../files/notes';
import { copyMissing } from './copy';
import { type Change, inputVariable, isWithin, type Step } from './step';

/** Where in the home a workflow expects a tool's cache, and the variable with which a preset has moved it. */
const USUAL_PATHS = {
  '.npm': 'npm_config_cache',
  '.local/share/pnpm/store': 'pnpm_config_store_dir',
  '.cache/yarn': 'YARN_CACHE_FOLDER',
  '.bun/install/cache': 'BUN_INSTALL_CACHE_DIR',
  '.cache/ms-playwright': 'PLAYWRIGHT_BROWSERS_PATH',
  '.cache/Cypress': 'CYPRESS_CACHE_FOLDER',
  'go/pkg/mod': 'GOMODCACHE',
  '.cache/go-build': 'GOCACHE',
  '.cache/pip': 'PIP_CACHE_DIR',
  '.cache/uv': 'UV_CACHE_DIR',
  '.nuget/packages': 'NUGET_PACKAGES',
  '.cache/composer': 'COMPOSER_CACHE_DIR',
  '.composer/cache': 'COMPOSER_CACHE_DIR',
  '.cache/sccache': 'SCCACHE_DIR',
  '.cache/bazelisk': 'BAZELISK_HOME',
};

/** With any other input in use, such as `fail-on-cache-miss` or one of a later version, the entry itself matters. */
const PLAIN_INPUTS = ['path', 'key', 'restore-keys', 'upload-chunk-size', 'save-always'].map(inputVariable);

/** What a job installs into these folders is not kept, so an entry for a part of one holds what the disk does not. */
const TIDIED = ['maven', 'tools'];

/** Each pattern's folder, up to its first wildcard. */
function namedPaths(step: Step): string[] {
  const lines = (step.input('path') ?? '').split('\n').map((line) => line.trim());
  return lines
    .filter((line) => /^[^!#]/.test(line))
    .map((line) => line.replace(/^~(?=\/|$)/, () => step.home).replace(/[^/]*[*?[].*/, ''))
    .map((line) => resolve(step.env.GITHUB_WORKSPACE ?? '', line));
}

/** The caches that the step names at their usual paths, while their tools use a kept folder elsewhere. */
function movedCaches(step: Step): { usual: string; kept: string }[] {
  const named = namedPaths(step);
  return Object.entries(USUAL_PATHS)
    .map(([path, variable]) => ({ usual: join(step.home, path), kept: step.env[variable] ?? '' }))
    .filter(({ usual, kept }) => step.folderOf(kept) !== undefined && step.folderOf(usual) === undefined)
    .filter(({ usual }) => named.some((path) => isWithin(path, usual) || isWithin(usual, path)));
}

/** A key with the commit or the run in it passes one job's results to another. */
function carriesResults(step: Step): boolean {
  const { GITHUB_SHA = '', GITHUB_RUN_ID, GITHUB_RUN_NUMBER, GITHUB_EVENT_PATH = '' } = step.env;
  const key = step.input('key') ?? '';
  // A pull request's head is another commit than the job's.
  const commits = [GITHUB_SHA, ...(readNote(GITHUB_EVENT_PATH).match(/\b[0-9a-f]{40}\b/g) ?? [])];
  return (
    commits.some((commit) => key.includes(commit.slice(0, 7))) ||
    key.split(/[^0-9a-z]/i).some((word) => word === GITHUB_RUN_ID || word === GITHUB_RUN_NUMBER)
  );
}

export function skipIfWarm(step: Step): Change | undefined {
  const isPlain = Object.entries(step.env).every(
    ([name, value = '']) => !name.startsWith('INPUT_') || PLAIN_INPUTS.includes(name) || /^(false)?$/i.test(value),
  );
  const moved = movedCaches(step);
  const paths = namedPaths(step).map((path) => {
    const cache = moved.find(({ usual }) => isWithin(path, usual));
    return cache ? cache.kept + path.slice(cache.usual.length) : path;
  });
  const isOnDisk = (path: string) => {
    const folder = step.folderOf(path) ?? '';
    return step.isWarm(path) && existsSync(path) && (!TIDIED.includes(folder) || step.pathsOf(folder)?.includes(path));
  };
  if (!isPlain || paths.length === 0 || !paths.every(isOnDisk) || carriesResults(step)) return undefined;
  // The disk may lack what this key stands for, so the steps that a miss would run must run.
  return {
    says: 'these paths are warm on the disk, so nothing is restored or saved',
    skips: true,
    outputs: { 'cache-hit': 'false' },
  };
}

/** The step's paths stay as they are spelt, since they are part of an entry's name on every runner. */
export function copyAfterRestore(step: Step): Change | undefined {
  const moved = movedCaches(step);
  if (moved.length === 0 || step.isOn('lookup-only')) return undefined;
  return {
    says: `what this step restores is copied to ${moved.map(({ kept }) => step.folderOf(kept)).join(', ')} on the disk, where its tool looks`,
    async around(run) {
      const status = await run();
      try {
        for (const { usual, kept } of moved) copyMissing(usual, kept);
      } catch (error) {
        appendFileSync(step.env.GITHUB_OUTPUT ?? '', 'cache-hit=false\n');
        throw error;
      }
      return status;
    },
  };
}

export function copyBeforeSave(step: Step): Change | undefined {
  const { STATE_CACHE_KEY: wanted, STATE_CACHE_RESULT: found } = step.env;
  const moved = movedCaches(step);
  if (moved.length === 0 || (found && found === wanted)) return undefined;
  return {
    says: `${moved.map(({ kept }) => step.folderOf(kept)).join(', ')} is copied from the disk to the path that this step saves`,
    around(run) {
      for (const { usual, kept } of moved) copyMissing(kept, usual);
      return run();
    },
  };
}
