import { RUN_NAME_LABEL } from '../../lib/api/labels';
import { failedWith } from '../kube/errors';
import { wait, type Wait } from '../kube/requeue';
import { keyOf, PODS } from '../kube/resource';
import type { Runtime } from '../kube/runtime';
import type { SharedInformers } from '../informers';
import { RUNS } from '../runs';
import { StatusWriter } from '../status';
import { Enforcer } from './enforcer';
import { measure, type Reading } from './metrics';
import { type Control, CONTROLS, trimControl, trimPod } from './observed';
import { INDEXES, Roster, type Wake } from './roster';
import { readinessOf, statusOf, tallyOf } from './status';

const LEASE = 'concurrency';

/** A control's status is written at most this often, however busy its groups are. */
const STATUS_EVERY = 1000;

/** No event tells that Tekton has come or gone, so its cache is glanced at. That takes no request. */
const TEKTON_GLANCE = { absent: 1000, present: 60_000 };

/** Holds Tekton's runs to their ConcurrencyControls. */
export function enforceConcurrency(runtime: Runtime, runs: NonNullable<SharedInformers['runs']>): void {
  const { client, clock, events, leases } = runtime;
  const now = () => clock.now();
  const pods = runtime.informer({
    resource: PODS,
    labelSelector: RUN_NAME_LABEL,
    transform: trimPod,
    indexes: INDEXES.pods,
  });
  const controls = runtime.informer({
    resource: CONTROLS,
    transform: trimControl,
    indexes: INDEXES.controls,
    optional: true,
  });
  const statuses = new StatusWriter<Control>(controls, clock, STATUS_EVERY);
  const hasTekton = () => runs.state !== 'absent';

  const wake: Wake = {
    run: (uid) => runQueue.add(uid),
    group: (key) => groupQueue.add(key),
    control: (key) => controlQueue.addAfter(key, statuses.delay(key)),
  };
  const roster = new Roster({ runs, pods, controls }, wake, now);
  const enforcer: Enforcer = new Enforcer(roster, {
    runs,
    pods,
    controls,
    client,
    holdsLease: () => leases.holds(LEASE),
    now,
    tell: (run, notice) => events.record(RUNS, run, notice),
    wrote: measure(runtime, readings),
  });

  const uids = () => roster.all().map(({ run }) => run.uid);
  const groups = () => controls.all().flatMap((control) => roster.groupsOf(control));
  const runQueue = runtime.queue('runs', (uid) => enforcer.reconcileRun(uid), uids);
  const groupQueue = runtime.queue('groups', (key) => enforcer.reconcileGroup(key), groups);
  const controlQueue = runtime.queue('controls', report, () => controls.all().map(keyOf));
  leases.campaign(LEASE, { onAcquired: () => void enforcer.takeOver() });

  function readings(): Reading[] {
    return (enforcer.leading ? controls.all() : []).map((control) => ({
      ...tallyOf(roster, control, now()),
      control,
    }));
  }

  async function report(key: string): Promise<Wait> {
    const control = controls.get(key);
    if (!control || !enforcer.leading) return wait();
    const tally = tallyOf(roster, control, now());
    for (const { member, reason, why } of tally.stuck) {
      if (reason === 'Overdue')
        events.record(RUNS, member.run, { type: 'Warning', reason, message: `This run ${why}` });
    }
    if (control.flaw) events.record(CONTROLS, control, { type: 'Warning', ...readinessOf(control, hasTekton()) });
    const written = await statuses
      .write(control, statusOf(control, tally, hasTekton(), now()))
      .catch((error: unknown) => {
        // Older API servers hold a spec that predates the CRD's rules to them even here. The event has to do.
        if (control.flaw && failedWith(error, 422)) return wait();
        throw error;
      });
    return wait(written.until, tally.changesAt, now() + TEKTON_GLANCE[hasTekton() ? 'present' : 'absent']);
  }
}
