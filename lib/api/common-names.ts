/** Annotation on any object: the ids of the rules that are not applied to it, separated by commas. */
export const IGNORE_RULES = 'warmfleet.dev/ignore-rules';

export const SYNC_WAVE = 'argocd.argoproj.io/sync-wave';
export const SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';
export const FLUX_PRUNE = 'kustomize.toolkit.fluxcd.io/prune';
export const FLUX_FORCE = 'kustomize.toolkit.fluxcd.io/force';

/**
 * Argo CD can track objects by one of these. ARC copies labels to objects that have no owner, such as a scale set's
 * listener, which Argo CD then takes for its own and prunes, again and again.
 */
export const TRACKING_LABELS = ['app.kubernetes.io/instance', 'argocd.argoproj.io/instance'];
