// Takes a disk like a pool's through its whole life. Nothing else shows that the driver lacks its IAM role or its KMS key.
import { RESTORE_CLASS_SUFFIX } from '../../lib/api/pool-defaults';
import { KubectlError } from '../kubectl';
import { probeObjects, type ProbePlan } from './probe-objects';
import { ProbeRun } from './probe-run';
import { Steps } from './probe-steps';
import { fail, type Result, skip, type Verdict } from './result';
import { Denied, KINDS, resourceOf, type Survey } from './survey';

export interface ProbeOptions {
  readonly namespace: string | undefined;
  readonly image: string;
  /** Of each step, in milliseconds. */
  readonly timeout: number;
  /** Ends the probe, which then cleans up. */
  readonly signal: AbortSignal;
}

/** One for each pool. It throws if the caller lacks a right, so that a probe never makes what it could not delete. */
export async function planProbes(survey: Survey, { image, ...options }: ProbeOptions): Promise<ProbePlan[]> {
  const namespace = options.namespace ?? (await defaultNamespace(survey));
  const plans: ProbePlan[] = [];
  for (const pool of await survey.pools()) {
    const view = await survey.view(pool);
    if (!view) continue;
    const { storageClass, driver } = view;
    const className = pool.spec.get('snapshots', 'className').text;
    const snapshots = className !== undefined && (await survey.serves(KINDS.snapshot));
    plans.push({
      pool: pool.name,
      driver,
      size: pool.spec.get('size').text ?? '1Gi',
      storageClass,
      restoreClass: (await survey.find(KINDS.storageClass, storageClass.name + RESTORE_CLASS_SUFFIX)) ?? storageClass,
      snapshotClass: snapshots ? await survey.find(KINDS.snapshotClass, className) : undefined,
      placement: (await survey.fleetsOn(view))[0]?.pod,
      namespace,
      image,
      openShift: await survey.isOpenShift(),
    });
  }
  await requireRights(
    survey,
    namespace,
    plans.some(({ snapshotClass }) => snapshotClass),
  );
  return plans;
}

/** The controller's, where no job can restore the probe's snapshot, unless that has yet to be made. */
async function defaultNamespace(survey: Survey): Promise<string> {
  const { namespace } = (await survey.controller()) ?? {};
  const account = namespace && `/api/v1/namespaces/${encodeURIComponent(namespace)}/serviceaccounts/default`;
  return account && (await survey.kubectl.get(account)) ? namespace : 'default';
}

async function requireRights({ kubectl }: Survey, namespace: string, snapshots: boolean): Promise<void> {
  const own = [KINDS.pod, KINDS.claim, ...(snapshots ? [KINDS.snapshot] : [])];
  const shared = [KINDS.storageClass, ...(snapshots ? [KINDS.snapshotClass] : [])];
  const rights = [
    ...[...own, ...shared].flatMap((kind) => ['create', 'get', 'delete'].map((verb) => ({ verb, kind }))),
    ...[KINDS.event, KINDS.volume, KINDS.attachment].map((kind) => ({ verb: 'list', kind })),
    { verb: 'get', kind: KINDS.csiNode },
  ];
  const lacking = await Promise.all(
    rights.map(async ({ verb, kind }) => {
      const where = [...own, KINDS.event].includes(kind) ? namespace : undefined;
      const right = `${verb} ${resourceOf(kind)}${where ? ` in namespace ${where}` : ''}`;
      return (await kubectl.may(verb, resourceOf(kind), where)) ? [] : right;
    }),
  );
  if (lacking.flat().length > 0) throw new Denied(`${lacking.flat().join(', ')}, which --probe needs`);
}

/** Whether a check was skipped only because it takes a probe to tell. */
export const isLeftToProbe = ({ outcome, message }: Result) => outcome === 'skip' && message.includes('--probe');

/** Runs the probes side by side, and lets each clean up before it throws. */
export async function probeAll(
  survey: Survey,
  plans: readonly ProbePlan[],
  checks: readonly Result[],
  options: ProbeOptions,
  report: (result: Result) => void,
): Promise<void> {
  const driverless = checks.filter(({ check, outcome }) => check === 'driver' && outcome === 'fail');
  const probes = plans.map(async (plan) => {
    if (!driverless.some(({ subject }) => subject === plan.pool)) return probe(survey, plan, options, report);
    return report({ check: 'probe-provision', subject: plan.pool, ...skip('There is no driver to try.') });
  });
  await Promise.allSettled(probes);
  await Promise.all(probes);
}

/** Reports each step as it ends, stops at the first that does not pass, and always cleans up. */
async function probe(
  survey: Survey,
  plan: ProbePlan,
  { timeout, signal }: ProbeOptions,
  report: (result: Result) => void,
): Promise<void> {
  const { labels, blank, snapshotClass, snapshot, clone } = probeObjects(plan);
  const run = new ProbeRun(survey.kubectl, labels, timeout, signal);
  const steps = new Steps(run, survey, plan.driver);
  const all: Readonly<Record<string, () => Promise<Verdict>>> = {
    'probe-provision': () => steps.provision(blank, 'made a disk'),
    'probe-mount': () => steps.mount(blank, 'A pod mounted the disk and wrote to it.'),
    ...(plan.snapshotClass && {
      'probe-snapshot': () => steps.snapshot(snapshotClass, snapshot),
      'probe-restore': () => steps.provision(clone, 'restored the snapshot'),
      'probe-read': () => steps.mount(clone, 'A pod read the file from the restored disk.'),
    }),
  };
  const say = (check: string, verdict: Verdict) => report({ check, subject: plan.pool, ...verdict });
  try {
    let passed = true;
    for (const [check, step] of Object.entries(all)) {
      const verdict: Verdict = passed
        ? await step().catch((error: unknown) => verdictOn(error, signal))
        : skip('The step before it did not pass.');
      passed = verdict.outcome === 'ok';
      say(check, verdict);
    }
  } finally {
    say('probe-cleanup', await run.cleanUp());
  }
}

function verdictOn(error: unknown, signal: AbortSignal): Verdict {
  if (signal.aborted) return skip('The probe was interrupted.');
  if (!(error instanceof KubectlError)) throw error;
  return fail(`The cluster refused the probe. Another --probe-namespace or --probe-image may do: ${error.message}`);
}
