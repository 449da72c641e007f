// No variable holds a job's result, so it is read from the log of the runner's worker.
import type { JobReport } from '../../lib/api/job-report';

/** The worker logs this after each step. An empty state means no failure so far. */
const JOB_STATE = /^\[[^\]\n]* INFO StepsRunner\] Current state: job state = '(.*)'/gm;

/** It may log no further state after this line. */
const BACKGROUND = /^\[[^\]\n]* INFO BackgroundStepCoordinator\] Background steps reported result '(.*)'/gm;

const GOOD = ['', 'Succeeded', 'SucceededWithIssues', 'Skipped'];
const BAD = ['Failed', 'Canceled', 'Abandoned'];

export function resultIn(log: string): Exclude<JobReport['result'], 'started'> {
  const statesIn = (pattern: RegExp) => [...log.matchAll(pattern)].map(([, state = '']) => state);
  const [last] = statesIn(JOB_STATE).slice(-1);
  const states = [last ?? 'missing', ...statesIn(BACKGROUND)];
  if (states.some((state) => BAD.includes(state))) return 'failed';
  return states.every((state) => GOOD.includes(state)) ? 'passed' : 'unknown';
}
