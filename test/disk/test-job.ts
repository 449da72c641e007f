// A job that keeps every preset in a scratch folder, with stand-ins for its actions.
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { CacheFolder } from '../../constructs/cache/folders/cache-folder';
import { adapt } from '../../disk/actions/adapt';
import { repointActions, repointLaterActions } from '../../disk/actions/repoint';
import { inputVariable } from '../../disk/actions/step';
import { scratchFolder } from '../support/processes';
import { write } from './test-disk';

export const inputsOf = (inputs: object) =>
  Object.fromEntries(Object.entries(inputs).map(([name, value]) => [inputVariable(name), value]));

const MANIFEST = `inputs:\r\n  main:\r\n    default: a\r\nruns:\r\n  using: 'node24'\r\n  main: "dist/index.js" # bundled\r\n  post: dist/index.js\r\n  post-if: success()\r\n`;

const pairsIn = (file: string) =>
  Object.fromEntries(Array.from(fs.readFileSync(file, 'utf8').matchAll(/^(.+?)=(.*)$/gm), (match) => match.slice(1)));

export class TestJob {
  readonly top = scratchFolder();
  readonly home = join(this.top, 'home/runner');
  readonly workspace = join(this.top, 'work/api/api');
  readonly program = join(this.top, 'disk.cjs');
  readonly variables: Record<string, string>;
  private readonly grant;

  constructor(warm: string[]) {
    const presets = Object.values(CacheFolder);
    const here = (text: string) => text.replace(/^\//, `${this.top}/`);
    const kept = presets.flatMap(({ mounts, alias }) =>
      mounts.map(({ folder, path }) => [folder, [path, ...(alias ? [alias] : [])].map(here)] as const),
    );
    const tools = presets.flatMap(({ env }) => Object.entries(env).map(([name, value]) => [name, here(value)]));
    this.grant = { warm: warm.length > 0, folders: warm, isKept: true, lines: [] };
    this.variables = {
      ...Object.fromEntries(tools),
      PATH: process.env.PATH,
      HOME: this.home,
      WARMFLEET_FOLDERS: JSON.stringify(Object.fromEntries(kept)),
      RUNNER_TEMP: join(this.top, 'work/_temp'),
      GITHUB_WORKSPACE: this.workspace,
      GITHUB_REPOSITORY: 'example-org/api',
      GITHUB_REPOSITORY_ID: '101',
      GITHUB_SHA: 'abcdef0'.padEnd(40, '1'),
      GITHUB_RUN_ID: '4242',
      GITHUB_RUN_NUMBER: '17',
      ...Object.fromEntries(['STATE', 'OUTPUT', 'EVENT_PATH'].map((name) => [`GITHUB_${name}`, join(this.top, name)])),
    };
    const folders = [...kept.flatMap(([, paths]) => paths), ...Object.values(this.variables)];
    for (const path of folders.filter((each) => each.startsWith(`${this.top}/`) && /\/[^A-Z]+$/.test(each))) {
      fs.mkdirSync(path, { recursive: true });
    }
    write(
      this.variables.GITHUB_EVENT_PATH,
      JSON.stringify({ pull_request: { head: { sha: '0123456789'.repeat(4) } } }),
    );
    write(join(this.top, 'grant.json'), JSON.stringify(this.grant));
    write(this.program, fs.readFileSync(require.resolve('#disk'), 'utf8').replaceAll('/warmfleet/job', this.top));
  }

  /**
   * Runs both stages of an action that is two shell scripts. `main` and `post` are the inputs that were changed in each,
   * or undefined if it was skipped.
   */
  async step(action: string, inputs: object, env = {}, scripts: Record<string, string> = {}) {
    const { GITHUB_STATE, GITHUB_OUTPUT } = this.variables;
    for (const file of [GITHUB_STATE, GITHUB_OUTPUT]) write(file, '');
    const [lines, statuses] = [[], []];
    const stage = async (name: string) => {
      const state = Object.entries(pairsIn(GITHUB_STATE)).map(([key, value]) => [`STATE_${key}`, value]);
      const variables = { ...this.variables, ...env, ...inputsOf(inputs), ...Object.fromEntries(state) };
      const [script, ran] = [join(this.top, 'action.cjs'), join(this.top, 'ran')];
      const shell = ['-ec', `touch ${ran}\n${scripts[name] ?? ''}`];
      write(
        script,
        `process.exit(require('child_process').spawnSync('sh', ${JSON.stringify(shell)}, { stdio: "inherit" }).status)`,
      );
      fs.rmSync(ran, { force: true });
      const verdict = await adapt({
        action,
        name,
        script,
        variables,
        grant: this.grant,
        say: (line) => lines.push(line),
      });
      statuses.push(verdict.status ?? spawnSync('sh', shell, { env: { ...variables, ...verdict.env } }).status);
      const changed = Object.keys(inputs).map((input) => [input, verdict.env?.[inputVariable(input)]]);
      return fs.existsSync(ran) ? Object.fromEntries(changed.filter(([, value]) => value !== undefined)) : undefined;
    };
    const main = await stage('main');
    if (scripts.between) execFileSync('sh', ['-ec', scripts.between], { env: this.variables });
    return { main, post: await stage('post'), outputs: pairsIn(GITHUB_OUTPUT), lines, statuses };
  }

  /** An action that prints its input `cache`, and whether it is the main module. */
  download(path: string, manifest = MANIFEST) {
    const folder = join(this.top, 'work/_actions', path);
    write(join(folder, 'action.yml'), manifest);
    write(join(folder, 'dist/index.js'), 'console.log(process.env.INPUT_CACHE, require.main === module)');
    return folder;
  }

  repoint = () => repointActions(this.variables, this.program);

  watch = () => repointLaterActions(this.variables, this.program);

  /** Returns what the main stage printed. */
  launch(folder: string, env: object) {
    const [, main] = /^ {2}main: "?([\w./-]+)/m.exec(fs.readFileSync(join(folder, 'action.yml'), 'utf8'));
    return execFileSync(process.execPath, [join(folder, main)], {
      env: { ...this.variables, ...env },
      encoding: 'utf8',
    });
  }
}
