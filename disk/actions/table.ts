// What warmfleet does to each action that it knows. A row that returns nothing leaves the step as it is.
//
// A row asks for a tool's folder by the step's own variables, so a workflow that moves the folder keeps its cache.
import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { readNote } from '../files/notes';
import { keepBuilder } from './buildx';
import { copyAfterRestore, copyBeforeSave, skipIfWarm } from './cache';
import { sparing } from './copy';
import { useGitStore } from './git';
import { isKeyRead } from './keys';
import { beforeSave, restoreFromDisk } from './rust';
import type { Change, Step } from './step';

type Rule = (step: Step) => Change | false | undefined;

export interface Row {
  readonly main?: Rule;
  readonly post?: Rule;
  /** Without this kept folder, the action's files are not touched. */
  readonly needs?: string;
}

/** With its cache off an action sets no `cache-hit`, and a step with `if: cache-hit == 'false'` must still run. */
const cacheOff = (tool: string, inputs: Readonly<Record<string, string>>): Change => ({
  says: `${tool}'s folder is warm on the disk, so this action's own cache is off`,
  inputs,
  outputs: { 'cache-hit': 'false' },
});

const inWorkspace = (step: Step, ...path: string[]) => resolve(step.env.GITHUB_WORKSPACE ?? '', ...path);

const NODE_CACHES = { npm: /^npm_config_cache$/i, pnpm: /^p?npm_config_store_dir$/i, yarn: /^yarn_cache_folder$/i };

const setupNode: Rule = (step) => {
  const named = () =>
    /"packageManager"\s*:[^}]*?"\^?(npm|pnpm|yarn)[@"]/.exec(readNote(inWorkspace(step, 'package.json')));
  const manager = step.input('cache') || (step.isOn('package-manager-cache') && named()?.[1]);
  const [name, variable] = Object.entries(NODE_CACHES).find(([each]) => each === manager) ?? [];
  const paths = Object.entries(step.env).flatMap(([key, path]) => (variable?.test(key) ? [path] : []));
  const isWarm = name !== undefined && paths.length > 0 && paths.every((path) => step.isWarm(path));
  return isWarm && !isKeyRead(step) && cacheOff(name, { cache: '', 'package-manager-cache': 'false' });
};

const inGradleHome = (step: Step, name: string) => join(step.env.GRADLE_USER_HOME ?? join(step.home, '.gradle'), name);

const setupJava: Rule = (step) => {
  // The JDK's own cache follows `cache` unless it is set.
  const inputs = { cache: '', 'cache-jdk': step.input('cache-jdk') || 'true' };
  if (step.input('cache-path') || isKeyRead(step)) return undefined;
  if (step.input('cache') === 'gradle') return step.isWarm(inGradleHome(step, 'caches')) && cacheOff('Gradle', inputs);
  return step.input('cache') === 'maven' && step.isWarm(join(step.home, '.m2/repository')) && cacheOff('Maven', inputs);
};

const gradle: Row = {
  main(step) {
    const caches = inGradleHome(step, 'caches');
    if (!step.folderOf(caches) || step.isOn('cache-disabled') || step.isOn('cache-overwrite-existing'))
      return undefined;
    if (step.isWarm(caches)) return cacheOff('Gradle', { 'cache-disabled': 'true' });
    // The action takes a folder that exists for one that is warm, and a mount point always exists.
    const says = "Gradle's folder is blank, so this action's own cache may fill it";
    return readdirSync(caches).length === 0 && { says, inputs: { 'cache-overwrite-existing': 'true' } };
  },
  post(step) {
    const kept = ['caches', 'wrapper'].map((name) => inGradleHome(step, name)).filter((path) => step.folderOf(path));
    const saves =
      step.isOn('cache-overwrite-existing') && !step.isOn('cache-disabled') && !step.isOn('cache-read-only');
    const says = "what this action deletes from Gradle's folders as it saves them is put back";
    return saves && step.grant.isKept && kept.length > 0 && { says, around: sparing(step, kept) };
  },
};

const setupUv: Rule = (step) => {
  const folder = step.env.UV_CACHE_DIR;
  if (!step.isOn('enable-cache') || step.input('cache-local-path') || step.isOn('cache-python')) return undefined;
  const off = cacheOff('uv', { 'enable-cache': 'false' });
  if (step.isWarm(folder)) return off;
  const says = "this action's own cache is off, as it would prune uv's folder on the disk";
  return step.isOn('prune-cache') && step.grant.isKept && step.folderOf(folder) !== undefined && { ...off, says };
};

const pnpm: Row = {
  main: (step) =>
    step.isOn('cache') && step.isWarm(step.env.pnpm_config_store_dir) && cacheOff('pnpm', { cache: 'false' }),
  // pnpm takes a file with one link for unused, and cannot link from the disk into the workspace.
  post: (step) =>
    !/^(null|false|)$/.test(step.input('run_install') ?? '') &&
    step.folderOf(step.env.pnpm_config_store_dir) !== undefined && {
      says: "pnpm's store on the disk is not pruned",
      inputs: { run_install: 'null' },
    },
};

// The action points npm at ~/.npm, whatever the pod says.
const cypress: Rule = (step) => {
  const has = (file: string) => existsSync(inWorkspace(step, step.input('working-directory') ?? '', file));
  const isNpm = has('package-lock.json') && !has('yarn.lock') && !has('pnpm-lock.yaml');
  const isCached = step.input('package-manager-cache') !== 'false' && step.input('install') !== 'false';
  return (
    isNpm && isCached && step.isWarm(join(step.home, '.npm')) && cacheOff('npm', { 'package-manager-cache': 'false' })
  );
};

/** By the action's name in lower case, with its folder if it has one. */
export const ACTIONS: Readonly<Record<string, Row>> = {
  'actions/checkout': { main: useGitStore, needs: 'git' },
  'actions/cache': { main: (step) => skipIfWarm(step) ?? copyAfterRestore(step), post: copyBeforeSave },
  'actions/cache/restore': { main: copyAfterRestore },
  'actions/cache/save': { main: copyBeforeSave },
  'actions/setup-go': {
    main: (step) =>
      step.isOn('cache') &&
      [step.env.GOMODCACHE, step.env.GOCACHE].every((path) => step.isWarm(path)) &&
      cacheOff('Go', { cache: 'false' }),
  },
  'actions/setup-node': { main: setupNode },
  // For poetry and pipenv it caches virtual environments, which are not kept.
  'actions/setup-python': {
    main: (step) =>
      step.input('cache') === 'pip' && step.isWarm(step.env.PIP_CACHE_DIR) && cacheOff('pip', { cache: '' }),
  },
  'actions/setup-java': { main: setupJava },
  'actions/setup-dotnet': {
    main: (step) => step.isOn('cache') && step.isWarm(step.env.NUGET_PACKAGES) && cacheOff('NuGet', { cache: 'false' }),
  },
  'astral-sh/setup-uv': { main: setupUv },
  'pnpm/action-setup': pnpm,
  'cypress-io/github-action': { main: cypress },
  'swatinem/rust-cache': { main: restoreFromDisk, post: beforeSave },
  'gradle/actions/setup-gradle': gradle,
  'gradle/actions/dependency-submission': gradle,
  'docker/setup-buildx-action': { main: keepBuilder },
};
