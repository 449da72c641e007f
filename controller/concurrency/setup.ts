import { RUN_NAME_LABEL } from '../../lib/api/labels';
import { failedWith } from '../kube/errors';
import { wait, type Wait } from '../kube/requeue';
import { keyOf, PODS } from '../kube/resource';
import type { Runtime } from '../kube/runtime';
import type { SharedInformers } from '../informers';
import { RUNS } from '../runs';
import { StatusWriter } from '../status';
import { RunReconciler } from './reconcile';
import { registerConcurrencyMetrics, type ControlReading } from './metrics';
import { type Control, CONTROLS, toControl } from './model/control';
import { toTaskPod } from './model/pod';
import { INDEXES, RunIndex, type Enqueue } from './state/run-index';
import { readinessOf, controlStatusOf, countRuns } from './status';

const LEASE = 'concurrency';

/** A control's status is written at most this often, however busy its groups are. */
const STATUS_EVERY = 1000;

/** No event tells that Tekton has come or gone, so its informer's state is polled. That takes no request. */
const TEKTON_POLL = { absent: 1000, present: 60_000 };

/** Holds Tekton's runs to their ConcurrencyControls. */
export function setUpConcurrency(runtime: Runtime, runs: NonNullable<SharedInformers['runs']>): void {
  const { client, clock, events, leases } = runtime;
  const now = () => clock.now();
  const pods = runtime.informer({
    resource: PODS,
    labelSelector: RUN_NAME_LABEL,
    transform: toTaskPod,
    indexes: INDEXES.pods,
  });
  const controls = runtime.informer({
    resource: CONTROLS,
    transform: toControl,
    indexes: INDEXES.controls,
    optional: true,
  });
  const statuses = new StatusWriter<Control>(controls, clock, STATUS_EVERY);
  const hasTekton = () => runs.state !== 'absent';

  const enqueue: Enqueue = {
    run: (uid) => runQueue.add(uid),
    group: (key) => groupQueue.add(key),
    control: (key) => controlQueue.addAfter(key, statuses.delay(key)),
  };
  const index = new RunIndex({ runs, pods, controls }, enqueue, now);
  const reconciler: RunReconciler = new RunReconciler(index, {
    runs,
    pods,
    controls,
    client,
    holdsLease: () => leases.holds(LEASE),
    now,
    recordEvent: (run, notice) => events.record(RUNS, run, notice),
    countWrite: registerConcurrencyMetrics(runtime, readings),
  });

  const uids = () => index.all().map(({ run }) => run.uid);
  const groups = () => controls.all().flatMap((control) => index.groupsOf(control));
  const runQueue = runtime.queue('runs', (uid) => reconciler.reconcileRun(uid), uids);
  const groupQueue = runtime.queue('groups', (key) => reconciler.reconcileGroup(key), groups);
  const controlQueue = runtime.queue('controls', report, () => controls.all().map(keyOf));
  leases.campaign(LEASE, { onAcquired: () => void reconciler.takeOver() });

  function readings(): ControlReading[] {
    return (reconciler.leading ? controls.all() : []).map((control) => ({
      ...countRuns(index, control, now()),
      control,
    }));
  }

  async function report(key: string): Promise<Wait> {
    const control = controls.get(key);
    if (!control || !reconciler.leading) return wait();
    const counts = countRuns(index, control, now());
    for (const { tracked, reason, why } of counts.stuck) {
      if (reason === 'Overdue')
        events.record(RUNS, tracked.run, { type: 'Warning', reason, message: `This run ${why}` });
    }
    if (control.invalidReason)
      events.record(CONTROLS, control, { type: 'Warning', ...readinessOf(control, hasTekton()) });
    const written = await statuses
      .write(control, controlStatusOf(control, counts, hasTekton(), now()))
      .catch((error: unknown) => {
        // Older API servers hold a spec that predates the CRD's rules to them even here. The event has to do.
        if (control.invalidReason && failedWith(error, 422)) return wait();
        throw error;
      });
    return wait(written.until, counts.changesAt, now() + TEKTON_POLL[hasTekton() ? 'present' : 'absent']);
  }
}
