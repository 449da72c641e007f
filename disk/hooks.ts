// What warmfleet does before and after a job, in the runner's container and as the runner's user.
import { once } from 'node:events';
import { appendFileSync, readdirSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { SCOPE_COLD_REASONS } from '../lib/api/cold-reasons';
import { parsePlan, UNSYNCED } from '../lib/api/disk';
import { type JobReport, parseJson, readJob } from '../lib/api/job-report';
import { resultIn } from './decide/result';
import { eventOf, scopeOf, withholdsDocker } from './decide/scope';
import { summaryOf } from './decide/warmth';
import { flush } from './files/flush';
import { statOf } from './files/folder';
import { readNote, readText, syncFolder, writeNote } from './files/notes';
import { GRANT, type Grant, PLAN, readGrant, SOCKET, TICKET } from './protocol';

/** The kubelet starts serve-cache just after the runner. */
const LONGEST_START = 60_000;

/** A note that names the job for which the hook was first run. */
const FIRST_JOB = 'first-job';

const NO_SCOPE: Grant = {
  warm: false,
  why: 'NoScope',
  isKept: false,
  lines: [`cold cache: ${SCOPE_COLD_REASONS.NoScope}.`],
};

export interface Runner {
  /** The folder that the job can write, and the one that it cannot. */
  readonly notes: string;
  readonly jobFolder: string;
  readonly variables: Readonly<Record<string, string | undefined>>;
  readonly report: (job: JobReport) => void;
  readonly say: (line: string) => void;
}

/** Resolves to whether the job may run. It may not if it could reach another job's files, or find half a folder. */
export async function jobStarted(runner: Runner): Promise<boolean> {
  const { notes, variables, say } = runner;
  const ticket = readNote(join(notes, TICKET));
  const job = ['REPOSITORY_ID', 'RUN_ID', 'RUN_ATTEMPT'].map((name) => variables[`GITHUB_${name}`]).join();
  if (ticket === '') {
    if (readNote(join(notes, FIRST_JOB)) === job) return true;
    say(
      'this pod has had a job before, whose cache is still mounted. Let each runner end with its job, and its pod too.',
    );
    return false;
  }
  rmSync(join(notes, TICKET));
  try {
    report(runner, 'started');
    writeNote(join(notes, FIRST_JOB), job);
  } catch (error) {
    // The job would run after this error too, and a fork's with dockerd.
    say(String(error));
  }

  // The event holds a pull request's title and text too, and may be large, so only what decides the scope is sent on.
  const { defaultBranch, headId } = eventOf({}, parseJson(readText(variables.GITHUB_EVENT_PATH)));
  const payload = { repository: { default_branch: defaultBranch }, pull_request: { head: { repo: { id: headId } } } };
  const github = Object.entries(variables).filter(([name]) => name.startsWith('GITHUB_'));
  const answer = await ask(runner, { ticket, variables: Object.fromEntries(github), payload }, LONGEST_START);
  if (answer !== 'refused' && answer !== 'done') {
    say(`serve-cache could not hand this job its cache, which may be incomplete: ${answer || 'it was killed'}.`);
    return false;
  }
  if (answer === 'refused' && mustLoseDocker(runner)) {
    say("serve-cache is not running, so dockerd cannot be stopped for this fork's job. Run the job again.");
    return false;
  }
  for (const line of grantOf(runner).lines) say(line);
  report(runner, 'started');
  return true;
}

/** Whether this is a fork's job, for which serve-cache has to stop dockerd. */
export function mustLoseDocker({ jobFolder, variables }: Runner): boolean {
  const plan = parsePlan(readNote(join(jobFolder, PLAN)));
  const event = eventOf(variables, parseJson(readText(variables.GITHUB_EVENT_PATH)));
  return plan !== undefined && withholdsDocker(scopeOf(event, plan), plan);
}

/** @param root the runner's folder, which has its log */
export async function jobCompleted(runner: Runner, root: string, otherHooksPassed: boolean): Promise<void> {
  const { notes } = runner;
  const result = resultIn(workerLog(root));
  const { isKept } = grantOf(runner);
  // The first flush does most of the writing, while serve-cache tidies.
  await Promise.all([ask(runner, { leave: true }, 0), isKept && flush(notes)]);
  if (isKept) {
    await flush(notes);
    rmSync(join(notes, UNSYNCED), { force: true });
    syncFolder(notes);
  }
  const grant = grantOf(runner);
  report(runner, otherHooksPassed ? result : 'failed', grant);
  if (runner.variables.GITHUB_STEP_SUMMARY) appendFileSync(runner.variables.GITHUB_STEP_SUMMARY, summaryOf(grant));
}

/** What the runner in this folder has logged of its job. */
export function workerLog(root: string): string {
  const logs = join(root, '_diag');
  const names = statOf(logs)?.isDirectory() ? readdirSync(logs).filter((name) => /^Worker_.*\.log$/.test(name)) : [];
  return names
    .sort()
    .map((name) => readText(join(logs, name)))
    .join('\n');
}

export function grantOf({ jobFolder }: Runner): Grant {
  return readGrant(parseJson(readNote(join(jobFolder, GRANT)))) ?? NO_SCOPE;
}

function report(runner: Runner, result: JobReport['result'], { folders, ...grant } = grantOf(runner)): void {
  const { GITHUB_RUN_ID, GITHUB_RUN_ATTEMPT, GITHUB_JOB: job } = runner.variables;
  const began = result === 'started' ? undefined : statOf(join(runner.notes, FIRST_JOB))?.mtimeMs;
  const seconds = began && Math.round((Date.now() - began) / 1000);
  const own = { result, run: Number(GITHUB_RUN_ID), attempt: Number(GITHUB_RUN_ATTEMPT), job, seconds };
  runner.report(readJob({ ...grant, ...own, folders: folders?.slice(0, 20) }) ?? { result });
}

/** Resolves to serve-cache's answer, which is also `refused` if it was not reached. */
async function ask({ jobFolder }: Runner, request: object, patience: number): Promise<string> {
  const path = join(jobFolder, SOCKET);
  const deadline = performance.now() + patience;
  while (!((statOf(path)?.mode ?? 0) & 0o002) && performance.now() < deadline) await setTimeout(10);
  const socket = connect(path);
  try {
    await once(socket, 'connect');
  } catch {
    return 'refused';
  }
  socket.write(`${JSON.stringify(request)}\n`);
  return text(socket).catch(() => '');
}
