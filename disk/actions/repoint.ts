// Points `main` and `post` of each known action at a launcher. The runner reads action.yml again for every step.
import { existsSync, readdirSync, readFileSync, watch } from 'node:fs';
import { dirname, join } from 'node:path';
import { FOLDERS_VARIABLE, isSwitchedOff, parseKeptPaths } from '../../lib/api/disk';
import { writeNote } from '../files/notes';
import type { Variables } from './step';
import { ACTIONS } from './table';

/** `OWNER/REPOSITORY/REF`, where a ref may have slashes. */
const MOST_DEPTH = 5;

const RUNS = /^runs:\s*\n(?:[ \t#].*\r?\n?|\r?\n)*/m;
const SCRIPT = /^([ \t]+(main|post):[ \t]*)(['"]?)([\w./-]+)\3(?=[ \t]*(?:#.*)?\r?$)/gm;

/**
 * It runs on whichever Node the action asks for, and also in job containers that have nothing of ours. So it is in old
 * syntax, and starts the action as it is unless it gets a verdict.
 */
const launcher = (program: string, action: string, stage: string, script: string) => `// Written by warmfleet.
var script = require('path').resolve(__dirname, ${JSON.stringify(script)});
function start(verdict) {
  if (verdict.status !== undefined) return (process.exitCode = verdict.status);
  Object.assign(process.env, verdict.env);
  process.argv[1] = script;
  require('module').runMain();
}
new Promise(function (resolve) {
  var isNew = parseInt(process.versions.node, 10) >= 20;
  resolve(isNew ? require(${JSON.stringify(program)}).step(${JSON.stringify(action)}, ${JSON.stringify(stage)}, script) : {});
}).then(
  function (verdict) { setImmediate(start, verdict); },
  function () { setImmediate(start, {}); }
);
`;

function repoint(manifest: string, action: string, program: string): void {
  const text = readFileSync(manifest, 'utf8');
  const [runs = ''] = RUNS.exec(text) ?? [];
  const scripts = [...runs.matchAll(SCRIPT)];
  const isUnderstood =
    /^\s+using:\s*['"]?node\d/m.test(runs) && scripts.length === runs.match(/^\s+(main|post):/gm)?.length;
  if (!isUnderstood || runs.includes('warmfleet-')) return;
  for (const [, , stage = '', , script = ''] of scripts) {
    writeNote(join(dirname(manifest), `warmfleet-${stage}.cjs`), launcher(program, action, stage, script));
  }
  writeNote(
    manifest,
    text.replace(RUNS, () => runs.replace(SCRIPT, '$1warmfleet-$2.cjs')),
  );
}

/** Calls `visit` on each folder that leads to a known action, before it looks inside. */
function scan(
  variables: Variables,
  program: string,
  isWhole: (path: string) => boolean,
  visit?: (path: string) => void,
): void {
  const kept = parseKeptPaths(variables[FOLDERS_VARIABLE]);
  const known = Object.entries(ACTIONS).flatMap(([action, { needs }]) => (!needs || needs in kept ? action : []));

  function walk(path: string, parts: readonly string[]): void {
    const prefix = `${parts.slice(0, 2).join('/').toLowerCase()}/`;
    const actions = known.filter((action) => parts.length === 0 || `${action}/`.startsWith(prefix));
    if (actions.length === 0 || parts.length > MOST_DEPTH) return;
    const manifests = (parts.length > 2 ? actions : []).flatMap((action) =>
      ['action.yml', 'action.yaml']
        .map((name) => ({ action, manifest: join(path, action.slice(prefix.length), name) }))
        .filter(({ manifest }) => existsSync(manifest)),
    );
    if (manifests.length > 0) {
      if (isWhole(path)) for (const { action, manifest } of manifests) repoint(manifest, action, program);
      return;
    }
    visit?.(path);
    // A link leads to a copy that other runners share, and is no directory here.
    for (const entry of readdirSync(path, { withFileTypes: true })) {
      try {
        if (entry.isDirectory()) walk(join(path, entry.name), [...parts, entry.name]);
      } catch {
        // This action stays as it is.
      }
    }
  }
  walk(actionsFolder(variables), []);
}

const actionsFolder = ({ RUNNER_TEMP = '' }: Variables) => join(dirname(RUNNER_TEMP), '_actions');

/** Neither the fleet nor the job has switched the changes to its steps off. */
export const wantsAdapting = (variables: Variables) =>
  Boolean(variables[FOLDERS_VARIABLE]) && !isSwitchedOff(variables);

/** For the actions that the runner has downloaded before the job-started hook. Returns whether this job is adapted. */
export function repointActions(variables: Variables, program: string): boolean {
  if (!wantsAdapting(variables) || !existsSync(actionsFolder(variables))) return false;
  scan(variables, program, () => true);
  return true;
}

/**
 * The actions that a composite in the repository uses are downloaded only when its step begins. One that starts before
 * this has seen it runs as it is. Resolves when the runner removes its actions.
 */
export function repointLaterActions(variables: Variables, program: string): Promise<void> {
  const watchers = new Map<string, ReturnType<typeof watch>>();
  return new Promise((resolve) => {
    const visit = (path: string) => watchers.has(path) || watchers.set(path, watch(path, look).on('error', look));
    function look(): void {
      try {
        // The runner writes this mark once an action is unpacked.
        scan(variables, program, (path) => existsSync(`${path}.completed`), visit);
      } catch {
        for (const watcher of watchers.values()) watcher.close();
        resolve();
      }
    }
    look();
  });
}
