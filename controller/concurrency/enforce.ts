import { isDeepStrictEqual } from 'node:util';
import { RUN_NAME_LABEL } from '../../lib/api/labels';
import { failedWith } from '../kube/api-error';
import { keyOf, PODS } from '../kube/resource';
import type { Runtime } from '../kube/runtime';
import { RUNS } from '../runs';
import { Enforcer } from './enforcer';
import { measure, type Reading } from './metrics';
import { type Control, CONTROLS, trimControl, trimPod, trimRun } from './observed';
import { INDEXES, Roster, type Wake } from './roster';
import { readinessOf, statusOf, tallyOf } from './status';

const LEASE = 'concurrency';

/** A control's status is written at most this often, however busy its groups are. */
const STATUS_EVERY = 1000;

/** No event tells that Tekton has come or gone, so its cache is glanced at. That takes no request. */
const TEKTON_GLANCE = { absent: 1000, present: 60_000 };

/** Holds Tekton's runs to their ConcurrencyControls. */
export function enforceConcurrency(runtime: Runtime): void {
  const { client, events, leases } = runtime;
  // The enforcer waits for its own lists, so that pools need not.
  const runs = runtime.informer({ resource: RUNS, trim: trimRun, dispensable: true });
  const pods = runtime.informer({
    resource: PODS,
    labelSelector: RUN_NAME_LABEL,
    trim: trimPod,
    indexes: INDEXES.pods,
  });
  const controls = runtime.informer({
    resource: CONTROLS,
    trim: trimControl,
    indexes: INDEXES.controls,
    dispensable: true,
  });
  const hasTekton = () => runs.state !== 'absent';

  const wake: Wake = {
    run: (uid) => runQueue.add(uid),
    group: (key) => groupQueue.add(key),
    control: (key) => controlQueue.addAfter(key, STATUS_EVERY),
  };
  const roster = new Roster({ runs, pods, controls }, wake, Date.now);
  const enforcer: Enforcer = new Enforcer(roster, {
    runs,
    pods,
    controls,
    client,
    holdsLease: () => leases.holds(LEASE),
    now: Date.now,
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
      ...tallyOf(roster, control, Date.now()),
      control,
    }));
  }

  async function report(key: string): Promise<number | undefined> {
    const control = controls.get(key);
    if (!control || !enforcer.leading) return undefined;
    const now = Date.now();
    const tally = tallyOf(roster, control, now);
    for (const { member, reason, why } of tally.stuck) {
      if (reason === 'Overdue')
        events.record(RUNS, member.run, { type: 'Warning', reason, message: `This run ${why}` });
    }
    if (control.flaw) events.record(CONTROLS, control, { type: 'Warning', ...readinessOf(control, hasTekton()) });
    await writeStatus(control, statusOf(control, tally, hasTekton(), now));
    return Math.min(tally.changesAt - now, TEKTON_GLANCE[hasTekton() ? 'present' : 'absent']);
  }

  async function writeStatus(control: Control, status: Control['status']): Promise<void> {
    try {
      if (!isDeepStrictEqual(status, control.status))
        await controls.patch(control, { status: { stuck: null, ...status } });
    } catch (error) {
      // Older API servers hold a spec that predates the CRD's rules to them even here. The event has to do.
      if (!(control.flaw && failedWith(error, 422))) throw error;
    }
  }
}
