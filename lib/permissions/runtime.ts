import type { Permission } from './permission';

export const RUNTIME_PERMISSIONS: readonly Permission[] = [
  {
    where: 'own',
    group: 'coordination.k8s.io',
    resource: 'leases',
    verbs: ['list', 'watch', 'create', 'patch'],
    why: 'Elect one replica for each pool, and one for concurrency.',
    risk: "Stall any leader election in the controller's namespace.",
  },
  {
    where: 'cluster',
    group: 'apiextensions.k8s.io',
    resource: 'customresourcedefinitions',
    verbs: ['list', 'watch'],
    why: 'Notice when Tekton or our own resources are installed, without polling.',
    risk: 'See which CRDs the cluster has.',
  },
  {
    where: 'cluster',
    group: '',
    resource: 'events',
    verbs: ['create'],
    why: 'Tell people what happened to a disk or a run.',
    risk: 'Write misleading events.',
  },
];
