import { Counter, Histogram } from 'prom-client';
import type { Runtime } from '../kube/runtime';
import type { RunWrite } from './decide';
import type { Control } from './model/control';
import { type RunCounts, STUCK_REASONS } from './status';

/** Never a key or a group, of which there is no end. */
const LABELS = ['namespace', 'control'];

export interface ControlReading extends RunCounts {
  readonly control: Control;
}

/** Registers the metrics, and returns the function that counts a write. */
export function registerConcurrencyMetrics(
  runtime: Runtime,
  readings: () => ControlReading[],
): (write: RunWrite) => void {
  function gauge(name: string, help: string, value: (reading: ControlReading) => number): void {
    runtime.gauge(name, help, LABELS, () =>
      readings().map((reading) => [[reading.control.namespace, reading.control.name], value(reading)]),
    );
  }
  gauge('warmfleet_control_ready', 'Whether a control is enforced.', ({ control }) => Number(!control.invalidReason));
  gauge('warmfleet_runs_running', 'Runs that hold a slot.', ({ running }) => running);
  gauge('warmfleet_runs_waiting', 'Runs that wait for a slot.', ({ waiting }) => waiting);
  gauge('warmfleet_run_longest_wait_seconds', 'The age of the oldest waiting run.', (each) => each.longestWait / 1000);
  runtime.gauge(
    'warmfleet_runs_stuck',
    'Runs that never end, that refuse every change, or whose Pipeline cannot be read.',
    [...LABELS, 'reason'],
    () =>
      readings().flatMap(({ control, stuck }) =>
        STUCK_REASONS.map((reason): [string[], number] => [
          [control.namespace, control.name, reason],
          stuck.filter((each) => each.reason === reason).length,
        ]),
      ),
  );

  const registers = [runtime.metrics];
  const waits = new Histogram({
    name: 'warmfleet_run_wait_seconds',
    help: "The time from a Pending run's creation to its start.",
    labelNames: LABELS,
    buckets: [1, 5, 15, 60, 300, 900, 1800, 3600, 14_400],
    registers,
  });
  const cancellations = new Counter({
    name: 'warmfleet_run_cancellations_total',
    help: 'Runs that were cancelled.',
    labelNames: [...LABELS, 'reason'],
    registers,
  });
  return (write) => {
    const { run, memberships } = write.tracked;
    if (write.action === 'cancel') cancellations.labels(run.namespace, write.control, write.reason).inc();
    if (write.action !== 'start') return;
    const seconds = Math.max(0, Date.now() - run.created) / 1000;
    for (const { control } of memberships) waits.labels(run.namespace, control.name).observe(seconds);
  };
}
