import { examine } from '../cluster/doctor/examine';
import { isLeftToProbe, planProbes, probeAll } from '../cluster/doctor/probe';
import type { Outcome, Result } from '../cluster/doctor/result';
import { Survey } from '../cluster/doctor/survey';
import { Kubectl } from '../cluster/kubectl';
import { parseDuration } from '../lib/duration';
import { load } from '../lib/input/load';
import {
  CLUSTER_FLAGS,
  CLUSTER_USAGE,
  givenBy,
  INPUT_FLAGS,
  INPUT_USAGE,
  isAllRead,
  type Output,
  printable,
  readCommandLine,
} from './command';

const FLAGS = {
  ...INPUT_FLAGS,
  ...CLUSTER_FLAGS,
  format: { type: 'string', default: 'text' },
  strict: { type: 'boolean' },
  probe: { type: 'boolean' },
  'probe-image': { type: 'string', default: 'docker.io/library/busybox:1.37' },
  'probe-namespace': { type: 'string' },
  timeout: { type: 'string', default: '5m' },
} as const;

const USAGE = `Usage: warmfleet doctor [flags] [FILE|DIR|- ...]

Says whether these manifests will work on the cluster, before or after they are applied. With none, it judges the
cluster's own pools and fleets. Only --probe writes.

  --probe                make, mount, snapshot, restore and delete a disk like each pool's
  --probe-image IMAGE    a BusyBox that the cluster can pull (default ${FLAGS['probe-image'].default})
  --probe-namespace NS   where the probe runs (default: the controller's, or default until that exists)
  --timeout DURATION     how long each step of the probe may take (default ${FLAGS.timeout.default})
  --strict               also exit 1 for a warning or a skipped check
  --format FORMAT        text or json (default text)
${INPUT_USAGE}
${CLUSTER_USAGE}

Exits 1 if a check fails, 0 if none does, and 2 when the cluster cannot be reached or refuses, or the usage is wrong.`;

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

const INTERRUPTED = 130;

const asLine = ({ outcome, check, subject, message }: Result) =>
  printable(
    `${(outcome === 'fail' ? 'FAIL' : outcome).padEnd(6)}${subject ? `${subject}: ` : ''}${message.replaceAll(/\s+/g, ' ')} [${check}]`,
  );

/** Runs `warmfleet doctor`, and returns its exit code. */
export async function runDoctor(args: string[], output: Output = console): Promise<number> {
  const line = readCommandLine({ name: 'doctor', usage: USAGE, flags: FLAGS }, args, output);
  if (typeof line === 'number') return line;
  const { flags, paths, refuse } = line;
  const [given, timeout] = [givenBy(flags), parseDuration(flags.timeout)];
  if (typeof given === 'string') return refuse(given);
  if (!timeout) return refuse(`--timeout is "${flags.timeout}". Write it like 90s or 5m.`);
  if (!['text', 'json'].includes(flags.format))
    return refuse(`there is no format "${flags.format}". Use text or json.`);
  const input = paths.length > 0 || given.values ? await load(paths, given) : undefined;
  if (input && !isAllRead(input.notices, output)) return 2;
  if (input?.setup.all.length === 0) return refuse('the input holds no Kubernetes object.');

  const survey = new Survey(new Kubectl(flags), input?.setup);
  const results: Result[] = [];
  const report = (result: Result) => {
    results.push(result);
    if (flags.format === 'text') output.log(asLine(result));
  };
  const stop = new AbortController();
  const options = { namespace: flags['probe-namespace'], image: flags['probe-image'], timeout, signal: stop.signal };
  const checks = await examine(survey);
  const plans = flags.probe ? await planProbes(survey, options) : [];
  checks.filter((result) => !(flags.probe && isLeftToProbe(result))).forEach(report);

  // The handlers stay until the end, since npx passes Ctrl-C on a second time.
  const interrupt = () => {
    output.error('Deleting what the probe has made.');
    stop.abort();
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  await probeAll(survey, plans, checks, options, report).finally(() => {
    for (const signal of SIGNALS) process.off(signal, interrupt);
  });

  const count = (outcome: Outcome) => results.filter((each) => each.outcome === outcome).length;
  output.log(
    flags.format === 'json'
      ? JSON.stringify({ results }, undefined, 2)
      : `\n${count('ok')} ok, ${count('fail')} failed, ${count('warn')} with a warning, ${count('skip')} skipped.`,
  );
  if (stop.signal.aborted) return INTERRUPTED;
  return Number(flags.strict ? count('ok') < results.length : count('fail') > 0);
}
