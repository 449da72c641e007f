import { toRun } from './concurrency/model/run';
import type { Runtime } from './kube/runtime';
import { RUNS } from './runs';

export type SharedInformers = ReturnType<typeof createSharedInformers>;

/** The informers that both pools and concurrency limits read. PipelineRuns are the largest objects that we watch. */
export function createSharedInformers(runtime: Runtime, { tekton }: { readonly tekton: boolean }) {
  // Optional, so that a Tekton that is broken holds up no pool.
  return { runs: tekton ? runtime.informer({ resource: RUNS, transform: toRun, optional: true }) : undefined };
}
