import type { Permission } from './permission';

export const CONCURRENCY_PERMISSIONS: readonly Permission[] = [
  {
    where: 'cluster',
    group: 'tekton.dev',
    resource: 'concurrencycontrols',
    verbs: ['get', 'list', 'watch'],
    tekton: true,
    why: 'Know the limits, and make sure that a control is gone before cancelling its waiting runs.',
    risk: 'Read the limits.',
  },
  {
    where: 'cluster',
    group: 'tekton.dev',
    resource: 'concurrencycontrols/status',
    verbs: ['patch'],
    tekton: true,
    why: 'Report how many runs are running and waiting.',
    risk: 'Report wrong numbers.',
  },
  {
    where: 'cluster',
    group: 'tekton.dev',
    resource: 'pipelineruns',
    verbs: ['get', 'list', 'watch', 'patch'],
    tekton: true,
    why: 'Start and cancel runs, and note on each its group and why it waits.',
    risk: "Read any run's params, and start, cancel or relabel it. Tekton's webhook refuses other changes to its spec.",
  },
  {
    where: 'cluster',
    group: 'tekton.dev',
    resource: 'pipelines',
    verbs: ['get'],
    tekton: true,
    why: 'Read the default of a param that a run leaves out.',
    risk: 'Read a Pipeline whose name is known.',
  },
  {
    where: 'cluster',
    group: '',
    resource: 'pods',
    verbs: ['list', 'watch'],
    tekton: true,
    why: "Keep a run's slot taken until its pods have stopped.",
    risk: 'Read pod specs, with any values written into their environment.',
  },
];
