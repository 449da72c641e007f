/** Annotation on any object: the ids of the rules that are not applied to it, separated by commas. */
export const IGNORE_RULES = 'warmfleet.dev/ignore-rules';

export const SYNC_WAVE = 'argocd.argoproj.io/sync-wave';
export const SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';
export const FLUX_PRUNE = 'kustomize.toolkit.fluxcd.io/prune';
export const FLUX_FORCE = 'kustomize.toolkit.fluxcd.io/force';
