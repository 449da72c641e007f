// Stands in for the runner's worker: runs the steps of the job in /job/job.json, and writes /job/bytes.json. It knows
// JavaScript actions and `run`, and as much of the expressions as these workflows and their actions' defaults use.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { runInNewContext } from 'node:vm';
import { parse } from 'yaml';
import { startContainers } from './container';
import { startServices } from './services';

const { RUNNER_TEMP: temp, GITHUB_WORKSPACE: workspace } = process.env;
const job = JSON.parse(fs.readFileSync('/job/job.json', 'utf8'));
const FILES = ['ENV', 'PATH', 'OUTPUT', 'STATE', 'STEP_SUMMARY'];

const renamed = (values: object, rename: (name: string) => string) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [rename(name), value]));

/** Lines of `NAME=value`, and blocks from `NAME<<MARK` to `MARK`. */
function pairsIn(text: string) {
  const [lines, pairs] = [text.split('\n'), {}];
  while (lines.length > 0) {
    const [, name, sign, rest] = /^(.+?)(=|<<)(.*)/.exec(lines.shift()) ?? [];
    if (name)
      pairs[name] =
        sign === '='
          ? rest
          : lines
              .splice(0, lines.indexOf(rest) + 1)
              .slice(0, -1)
              .join('\n');
  }
  return pairs;
}

async function main() {
  const { url, bytes } = await startServices('/github');
  const runner = {
    ...process.env,
    // The cache's client takes any other host for GitHub Enterprise Server, which has version 1 of the service.
    GITHUB_SERVER_URL: 'http://github.localhost',
    // The port changes from job to job, and actions/checkout empties a workspace whose origin is another.
    GIT_CONFIG_PARAMETERS: `'url.${url}/.insteadOf'='http://github.localhost/'`,
    GITHUB_API_URL: url,
    PLAYWRIGHT_DOWNLOAD_HOST: `${url}/download`,
  };
  const service = { ACTIONS_RESULTS_URL: `${url}/`, ACTIONS_CACHE_SERVICE_V2: 'True', ACTIONS_RUNTIME_TOKEN: TOKEN };
  const event = JSON.parse(fs.readFileSync(process.env.GITHUB_EVENT_PATH, 'utf8'));
  const github = { ...renamed(runner, (name) => name.replace('GITHUB_', '').toLowerCase()), token: 'made-up', event };
  const contexts = { github, runner: { os: 'Linux' }, job: { status: 'success' }, steps: {} };
  const functions = {
    matrix: null,
    toJSON: JSON.stringify,
    hashFiles: (file: string) =>
      createHash('sha256')
        .update(fs.readFileSync(join(workspace, file)))
        .digest('hex'),
  };
  const lookUp = (path: string) =>
    JSON.stringify(path.split('.').reduce((value, key) => value?.[key], contexts) ?? null);
  const evaluate = (code: string) =>
    runInNewContext(
      code.replace(/'[^']*'|[a-z]+(\.[\w-]+)+/g, (word, isPath) => (isPath ? `(${lookUp(word)})` : word)),
      functions,
    );
  const filled = (text?: string | number | boolean) =>
    String(text ?? '').replace(/\$\{\{(.*?)\}\}/g, (_, code) => evaluate(code) ?? '');

  const inContainer = await startContainers(job);
  const exported = { ...job.env };
  let path = process.env.PATH;

  async function execute(title: string, line: string[], own: object) {
    console.log(`--- ${title}`);
    const folder = fs.mkdtempSync(join(temp, 'step-'));
    const files = Object.fromEntries(FILES.map((name) => [`GITHUB_${name}`, join(folder, name)]));
    for (const file of Object.values(files)) fs.writeFileSync(file, '');
    const env = { ...runner, ...exported, ...own, ...files, PATH: path };
    const [command, ...args] = inContainer(line, env);
    const start = performance.now();
    const [status] = await once(spawn(command, args, { cwd: workspace, env, stdio: 'inherit' }), 'exit');
    console.log(`--- ${title}: status ${status} after ${((performance.now() - start) / 1000).toFixed(2)} s`);
    if (status !== 0) process.exit(1);
    const read = (name: string) => fs.readFileSync(join(folder, name), 'utf8');
    Object.assign(exported, pairsIn(read('ENV')));
    path = [...read('PATH').split('\n').filter(Boolean).reverse(), path].join(':');
    return { outputs: pairsIn(read('OUTPUT')), state: pairsIn(read('STATE')) };
  }

  /** As the runner does, it reads action.yml again for each stage. */
  function stage(name: 'main' | 'post', step, state = {}) {
    const [, repository, below, ref] = /^([^/]+\/[^/@]+)([^@]*)@(.+)/.exec(step.uses);
    const folder = join(dirname(temp), '_actions', repository, ref, below);
    const { inputs = {}, runs } = parse(fs.readFileSync(join(folder, 'action.yml'), 'utf8'));
    if (!runs[name]) return undefined;
    const given = Object.keys(inputs).map((input) => [
      `INPUT_${input.toUpperCase()}`,
      filled(step.with?.[input] ?? inputs[input].default),
    ]);
    return execute(`${name} ${step.uses}`, [process.execPath, join(folder, runs[name])], {
      ...step.env,
      ...Object.fromEntries(given),
      ...renamed(state, (key) => `STATE_${key}`),
      ...service,
      GITHUB_ACTION: `__${repository.replace('/', '_')}`,
      GITHUB_ACTION_REPOSITORY: repository,
    });
  }

  const posts = [];
  for (const step of job.steps) {
    if (step.if && !evaluate(step.if)) continue;
    const result = await (step.uses
      ? stage('main', step)
      : execute(step.run, ['bash', '-ec', filled(step.run)], step.env));
    contexts.steps[step.id] = result;
    if (step.uses) posts.unshift(() => stage('post', step, result.state));
  }
  for (const post of posts) await post();
  fs.writeFileSync('/job/bytes.json', JSON.stringify(bytes));
  process.exit(0);
}

/** Some clients read their scopes from it. Nothing checks it. */
const TOKEN = [{ alg: 'none' }, { ac: '[{"Scope":"refs/heads/main","Permission":3}]', nbf: 0, exp: 2 ** 33 }, {}]
  .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
  .join('.');

void main();
