// Every label, annotation, scheduling gate and finalizer that warmfleet reads or writes.

// On volumes, claims and pools.

/**
 * Label whose value is a pool's name. On a StorageClass it hands the class to that pool, and on a Tekton workspace's
 * claim it lets us free the claim. On a volume it is our stamp: an idle one has no claim left to show whose it is.
 */
export const POOL_LABEL = 'warmfleet.dev/pool';

/** Label on whatever `warmfleet doctor --probe` makes, whose value names that probe. */
export const PROBE_LABEL = 'warmfleet.dev/probe';

/** Scheduling gate that holds a pod until the controller has reserved a warm disk for it. */
export const CACHE_GATE = 'warmfleet.dev/cache';

/** Annotation that a person sets to "true" on a volume or a snapshot, to have it deleted as soon as nothing uses it. */
export const DISCARD_ANNOTATION = 'warmfleet.dev/discard';

/** Annotation on a volume: the pool's epoch when the disk was made. */
export const EPOCH_ANNOTATION = 'warmfleet.dev/epoch';

/** Annotation on a volume: when its last job ended. */
export const LAST_USED_ANNOTATION = 'warmfleet.dev/last-used';

/** Annotation on a volume: the uid of the claim that we, and not the scheduler, chose it for. */
export const RESERVED_FOR_ANNOTATION = 'warmfleet.dev/reserved-for';

/** Annotation on a volume: when we last changed it only to make the scheduler look at it. Nothing reads it. */
export const OFFERED_AGAIN_ANNOTATION = 'warmfleet.dev/offered-again';

/** Annotation on a volume: why we switched it to Delete. */
export const RETIRED_ANNOTATION = 'warmfleet.dev/retired';

/** Annotation that a person sets to "true" on a volume, to have a snapshot taken as soon as no job uses it. */
export const SNAPSHOT_ANNOTATION = 'warmfleet.dev/snapshot';

/** Annotation on a volume that no job has left files on: "true", or the uid of the claim that it was made for. */
export const UNUSED_ANNOTATION = 'warmfleet.dev/unused';

/** Annotation on a volume, with the value "true": its last job was cut short, so that job's files will be dropped. */
export const CUT_SHORT_ANNOTATION = 'warmfleet.dev/cut-short';

/** Annotation on a volume: the fleet or Pipeline of its last job, as `namespace/name`. */
export const LAST_FLEET_ANNOTATION = 'warmfleet.dev/last-fleet';

/** Annotation on a volume: the node on which every container of its last pod exited. It may still be attached there. */
export const LAST_NODE_ANNOTATION = 'warmfleet.dev/last-node';

/** Annotation on a volume: what its last pod reported of the disk and of the repositories on it. */
export const DISK_ANNOTATION = 'warmfleet.dev/disk';

/** Annotation on a volume: how many jobs have been recorded on it. */
export const JOB_COUNT_ANNOTATION = 'warmfleet.dev/jobs';

/** With a digit, annotations on a volume: the records of its last ten jobs. */
export const JOB_ANNOTATION_PREFIX = 'warmfleet.dev/job-';

/** Annotation that `warmfleet purge` writes on a pool: its last purge. On a pod it makes the kubelet refresh the list. */
export const PURGE_ANNOTATION = 'warmfleet.dev/purge';

/** Annotation on a volume: how the job of a claim went, as `UID/RESULT`. */
export const RESULT_ANNOTATION = 'warmfleet.dev/result';

/** Annotation on a volume: when pods could not start on it since its last job, at most two times with a comma between. */
export const FAILED_STARTS_ANNOTATION = 'warmfleet.dev/failed-starts';

/** Annotation on a clone that no job has used, and on its helper claim: the name of its VolumeSnapshot. */
export const SOURCE_SNAPSHOT_ANNOTATION = 'warmfleet.dev/source-snapshot';

/** Annotation on a clone, on its helper claim and on its first pod: when the snapshot was taken. */
export const CLONED_FROM_ANNOTATION = 'warmfleet.dev/cloned-from';

/** Annotation on a parked volume and on its snapshot: the bytes that it holds of each repository, as `ID=BYTES,...`. */
export const CONTENTS_ANNOTATION = 'warmfleet.dev/contents';

/** Annotation on a helper claim: the claim that it was made for, as `namespace/name`. */
export const FOR_CLAIM_ANNOTATION = 'warmfleet.dev/for-claim';

/** Label on a RunnerSet's claim: the StatefulSet that it was made for. */
export const STATEFUL_SET_LABEL = 'warmfleet.dev/stateful-set';

/** Finalizer that keeps a pool until its disks are deleted. */
export const DISKS_FINALIZER = 'warmfleet.dev/disks';

/** Label that ARC puts in the selector of each runner's StatefulSet, from where it is copied to the claims. */
export const RUNNER_SET_NAME_LABEL = 'runnerset-name';

/** Label that ARC puts on a volume whose claimRef it means to clear. */
export const PENDING_CLEANUP_LABEL = 'pending-cleanup';

// On PipelineRuns and their pods.

/** Label on a PipelineRun: the name of the control that it opts in to. */
export const CONTROL_LABEL = 'tekton.dev/concurrency';

/** What Tekton's experimental controller wrote in that label to mark a run as handled. It names no control. */
export const NO_CONTROL = 'true';

/** Label on a run: its key, shortened if need be. It is for people, and decides nothing. */
export const KEY_LABEL = 'tekton.dev/concurrency-key';

/** Annotation on a run whose key does not fit in a label: the key in full. */
export const FULL_KEY_ANNOTATION = 'warmfleet.dev/concurrency-key';

/** Annotation on a run: why it waits or was cancelled, and behind which run. */
export const REASON_ANNOTATION = 'warmfleet.dev/concurrency-reason';

/** Annotation on a run: its groups and its place in line. Only the controller writes it. */
export const RECORD_ANNOTATION = 'warmfleet.dev/concurrency-record';

/** Label on a Pending run that a selector covers: it is ours to start, and not kept Pending by its author. */
export const QUEUED_LABEL = 'warmfleet.dev/queued';

/** The label with which Tekton's experimental webhook said the same. */
export const OK_TO_START_LABEL = 'tekton.dev/ok-to-start';

/** Label that Tekton puts on a run when it first looks at it, which is after admission. */
export const PIPELINE_LABEL = 'tekton.dev/pipeline';

/** Labels that Tekton puts on a run's pods. Older releases set only the name. */
export const RUN_NAME_LABEL = 'tekton.dev/pipelineRun';
export const RUN_UID_LABEL = 'tekton.dev/pipelineRunUID';
export const TASK_RUN_LABEL = 'tekton.dev/taskRun';

// On any object.

/** Annotation on any object: the ids of the rules that are not applied to it, separated by commas. */
export const IGNORE_RULES_ANNOTATION = 'warmfleet.dev/ignore-rules';

export const SYNC_WAVE = 'argocd.argoproj.io/sync-wave';
export const SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';
export const FLUX_PRUNE = 'kustomize.toolkit.fluxcd.io/prune';
export const FLUX_FORCE = 'kustomize.toolkit.fluxcd.io/force';

/**
 * Argo CD can track objects by one of these. ARC copies labels to objects that have no owner, such as a scale set's
 * listener, which Argo CD then takes for its own and prunes, again and again.
 */
export const TRACKING_LABELS = ['app.kubernetes.io/instance', 'argocd.argoproj.io/instance'];

/** On a pool's StorageClass: a digest of its manifest, by which Argo CD sees that a field was removed. */
export const DIGEST_ANNOTATION = 'warmfleet.dev/digest';
