import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Cluster } from './cluster';
import { eventually } from './eventually';
import { installCrds, TEKTON_KINDS } from './upstream-crds';

export const TEKTON_USER = 'system:serviceaccount:tekton-pipelines:tekton-pipelines-controller';

/** An annotation for a run whose pods, once deleted, keep terminating until `stopPods`. */
export const LINGER = 'test.warmfleet.dev/linger';

/** A run that is created with this finalizer is held, once deleted, until a test removes it, as by Tekton Chains. */
export const CHAINS = 'chains.tekton.dev/pipelinerun';

const PENDING = 'PipelineRunPending';
const STATUSES = ['', PENDING, 'Cancelled', 'CancelledRunFinally', 'StoppedRunFinally'];
const AS_TEKTON = { as: TEKTON_USER };

const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`;
const now = () => new Date().toISOString().replace(/\.\d+/, '');
export const isDone = (run) => ['True', 'False'].includes(run.status?.conditions?.[0]?.status);

/**
 * Stands in for Tekton's controller and webhook. Each run has one task, and a finally task if its Pipeline has any.
 * A task's pod lives until `finish`, or for the milliseconds that `runFor(run)` gives, and then ends as `phaseFor(run)` says.
 * If the first task has `retries`, a failed pod is followed by another, once `beforeRetry(run)` has resolved.
 */
export async function startTekton(
  cluster: Cluster,
  {
    runFor = (_run): number | undefined => undefined,
    phaseFor = (_run): string => 'Succeeded',
    beforeRetry = async (_run) => {},
  } = {},
) {
  await installCrds(cluster, TEKTON_KINDS);
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' };
  const subjects = [{ apiGroup: roleRef.apiGroup, kind: 'User', name: TEKTON_USER }];
  await cluster.apply([{ kind: 'ClusterRoleBinding', metadata: { name: 'tekton' }, roleRef, subjects }]);
  const frozen = new Set<string>();
  const webhook = await startWebhook(cluster, frozen);

  /** By uid. A pod's `outcome` is set before the API server hears of it, so nobody can know of its end sooner. */
  const states = new Map();
  const starts = [];
  let stopped = false;
  const persist = (request) => eventually(() => stopped || request(), { within: 180_000, every: 200 });
  const unless =
    (...codes) =>
    (error) => {
      if (!codes.includes(error.code)) throw error;
    };
  const isLive = ({ pods }) => Object.values<{ outcome?: string }>(pods).some(({ outcome }) => !outcome);
  const stateOf = (key: string) => [...states.values()].findLast(({ run }) => keyOf(run) === key);

  /** A reply can come after the watch has told of a later write. */
  function see(state, run) {
    if (Number(run.metadata.resourceVersion) > Number(state.run.metadata.resourceVersion)) state.run = run;
  }

  function look(state) {
    state.work = state.work.then(() =>
      persist(() =>
        reconcile(state).catch(async (error) => {
          const run = await cluster.get('PipelineRun', keyOf(state.run));
          if (run?.metadata.uid === state.run.metadata.uid) see(state, run);
          else state.gone = true;
          throw error;
        }),
      ),
    );
  }

  async function reconcile(state) {
    const { run, pods } = state;
    const { metadata, spec } = run;
    if (state.gone) return collectGarbage(state);
    // A TaskRun has a controller of its own, which goes on while a finalizer holds the deleted run.
    for (const task in pods) await reconcileTaskRun(state, task);
    if (
      metadata.deletionTimestamp ||
      isDone(run) ||
      (spec.managedBy ?? 'tekton.dev/pipeline') !== 'tekton.dev/pipeline'
    )
      return;
    const write = async (patch) => {
      const guarded = {
        ...patch,
        metadata: { ...patch.metadata, resourceVersion: state.run.metadata.resourceVersion },
      };
      see(state, await cluster.patch('PipelineRun', keyOf(run), guarded, AS_TEKTON));
    };
    const report = async (status: string, reason: string) => {
      if (run.status?.conditions?.[0].reason === reason) return;
      const childReferences = Object.keys(pods).map((task) => ({ kind: 'TaskRun', name: `${metadata.name}-${task}` }));
      await write({
        status: {
          conditions: [{ type: 'Succeeded', status, reason }],
          ...(reason !== PENDING && { startTime: run.status?.startTime ?? now() }),
          ...(status !== 'Unknown' && { completionTime: now() }),
          ...(childReferences.length > 0 && { childReferences, pipelineSpec: state.pipeline?.spec }),
        },
      });
    };

    const name = spec.pipelineRef?.name;
    if (spec.status !== PENDING && spec.status !== 'Cancelled') {
      state.pipeline ??= name
        ? await cluster.get('Pipeline', `${metadata.namespace}/${name}`)
        : { spec: spec.pipelineSpec };
    }
    // A Pipeline's labels reach a run only once it has started.
    const labels = {
      ...state.pipeline?.metadata?.labels,
      ...metadata.labels,
      'tekton.dev/pipeline': name ?? metadata.generateName?.replace(/-$/, '') ?? metadata.name,
    };
    if (!isDeepStrictEqual(labels, metadata.labels)) await write({ metadata: { labels } }).catch(unless(400));

    if (spec.status === PENDING) return report('Unknown', PENDING);
    if (spec.status === 'Cancelled') {
      // The run is done while its pods are still terminating.
      for (const task in pods) await endTaskRun(state, task, 'TaskRunCancelled');
      await report('False', 'Cancelled');
      return deletePods(state);
    }
    // Pods come before the status, which is why a run cannot be held once it exists.
    if (!spec.status || pods.task) await createPod(state, 'task');
    if (spec.status === 'CancelledRunFinally' && pods.task) {
      await endTaskRun(state, 'task', 'TaskRunCancelled');
      await deletePod(state, 'task');
    }
    const busy = (task: string) => pods[task] && !pods[task].taskRunEnded;
    if (!busy('task') && state.pipeline?.spec?.finally) await createPod(state, 'finally');
    if (busy('task') || busy('finally')) return report('Unknown', spec.status?.replace('Run', 'Running') || 'Running');
    if (spec.status) return report('False', 'Cancelled');
    return pods.task.outcome === 'Succeeded' ? report('True', 'Succeeded') : report('False', 'Failed');
  }

  async function reconcileTaskRun(state, task: string) {
    const pod = state.pods[task];
    if (pod.taskRunEnded) return;
    if (!pod.created) return createPod(state, task);
    if (!pod.outcome) return;
    const retries = (task === 'task' && state.pipeline?.spec?.tasks?.[0]?.retries) || 0;
    if (pod.outcome !== 'Failed' || pod.retry >= retries) return endTaskRun(state, task, pod.outcome);
    if (pod.mayRetry) {
      state.pods[task] = { key: `${keyOf(state.run)}-${task}-pod-retry${pod.retry + 1}`, retry: pod.retry + 1 };
      return createPod(state, task);
    }
    pod.pause ??= beforeRetry(state.run).then(() => ((pod.mayRetry = true), look(state)));
  }

  async function endTaskRun({ run, pods }, task: string, reason: string) {
    if (pods[task].taskRunEnded) return;
    const conditions = [{ type: 'Succeeded', status: reason === 'Succeeded' ? 'True' : 'False', reason }];
    await cluster
      .patch('TaskRun', `${keyOf(run)}-${task}`, { status: { conditions, podName: '' } }, AS_TEKTON)
      .catch(unless(404));
    pods[task].taskRunEnded = true;
  }

  async function collectGarbage(state) {
    for (const task in state.pods) await cluster.delete('TaskRun', `${keyOf(state.run)}-${task}`);
    await deletePods(state);
  }

  async function createPod(state, task: string) {
    const { run, pods } = state;
    if (pods[task]?.created || pods[task]?.taskRunEnded) return;
    const { name, namespace, uid, labels, annotations } = run.metadata;
    if (Object.keys(pods).length === 0) {
      const beside = [...states.values()].filter(
        (other) => other.run.metadata.namespace === namespace && isLive(other),
      );
      starts.push({ namespace, name, run, beside: beside.map((other) => other.run.metadata.name) });
    }
    pods[task] ??= { key: `${namespace}/${name}-${task}-pod`, retry: 0 };
    const ownerReferences = [{ apiVersion: 'tekton.dev/v1', kind: 'PipelineRun', name, uid, controller: true }];
    const volumes = [];
    for (const { name: workspace, volumeClaimTemplate: template } of run.spec.workspaces ?? []) {
      if (!template) continue;
      const hash = createHash('sha256').update(`${workspace}${uid}`).digest('hex').slice(0, 10);
      const claimName = `${template.metadata?.name ?? 'pvc'}-${hash}`;
      const metadata = { ...template.metadata, name: claimName, namespace, ownerReferences };
      await cluster
        .create({ kind: 'PersistentVolumeClaim', metadata, spec: template.spec }, AS_TEKTON)
        .catch(unless(409));
      volumes.push({ name: workspace, persistentVolumeClaim: { claimName } });
    }
    const metadata = {
      name: `${name}-${task}`,
      namespace,
      labels: {
        ...labels,
        'tekton.dev/pipelineRun': name,
        'tekton.dev/pipelineRunUID': uid,
        'tekton.dev/taskRun': `${name}-${task}`,
      },
      annotations,
      ownerReferences,
    };
    const taskRun = await cluster
      .create({ kind: 'TaskRun', metadata, spec: {} }, AS_TEKTON)
      .catch((error) => unless(409)(error) ?? cluster.get('TaskRun', keyOf({ metadata })));
    const podMetadata = {
      ...metadata,
      name: pods[task].key.split('/')[1],
      ownerReferences: [{ ...ownerReferences[0], kind: 'TaskRun', name: metadata.name, uid: taskRun.metadata.uid }],
      finalizers: annotations?.[LINGER] && [LINGER],
    };
    const spec = {
      restartPolicy: 'Never',
      terminationGracePeriodSeconds: 1,
      containers: [{ name: 'step', image: 'tools.invalid/step' }],
      volumes,
    };
    await cluster.create({ kind: 'Pod', metadata: podMetadata, spec }, AS_TEKTON).catch(unless(409));
    const pod = Object.assign(pods[task], { created: true });
    const lifetime = runFor(run);
    if (lifetime !== undefined) void sleep(lifetime, 0, { ref: false }).then(() => endPod(state, pod, phaseFor(run)));
  }

  async function deletePod({ run, pods }, task: string) {
    const pod = pods[task];
    if (!pod || pod.deleted) return;
    if (!run.metadata.annotations?.[LINGER]) pod.outcome ??= 'Failed';
    await cluster.delete('Pod', pod.key, { gracePeriodSeconds: 0 });
    pod.deleted = true;
  }

  async function deletePods(state) {
    for (const task in state.pods) if (state.gone || !state.pods[task].outcome) await deletePod(state, task);
  }

  async function endPod(state, pod, phase: string) {
    if (pod.outcome) return;
    pod.outcome = phase;
    await persist(async () => {
      await cluster.patch('Pod', pod.key, { status: { phase } }).catch(unless(404));
      if (!state.run.metadata.annotations?.[LINGER]) return;
      await cluster.patch('Pod', pod.key, { metadata: { finalizers: null } }).catch(unless(404));
    });
    look(state);
  }

  const stopWatching = await cluster.watch('PipelineRun', (run, type) => {
    const { uid } = run.metadata;
    const state = states.get(uid) ?? states.set(uid, { run, pods: {}, work: Promise.resolve() }).get(uid);
    see(state, run);
    state.gone ||= type === 'DELETED';
    look(state);
  });

  return {
    /** Each run that got a pod, in order: `{ namespace, name, run, beside }`, with the runs that then had live pods. */
    starts,
    /** The `namespace/name` of runs whose every update is refused, as after a change to Tekton's default pod template. */
    frozen,
    /** Which of `task` and `finally` a run has had a pod for. */
    tasksOf: (key: string) => Object.keys(stateOf(key)?.pods ?? {}),
    /** How often a run's task has been retried. */
    retriesOf: (key: string) => stateOf(key)?.pods.task?.retry,
    /** Ends the pod of a run's task, once there is one. */
    async finish(key: string, { task = 'task', phase = 'Succeeded' } = {}) {
      await eventually(() => stateOf(key)?.pods[task]?.created === true);
      await endPod(stateOf(key), stateOf(key).pods[task], phase);
    },
    /** Ends every pod of a run, as the kubelet does at last for those that linger. */
    async stopPods(key: string) {
      for (const pod of Object.values(stateOf(key).pods)) await endPod(stateOf(key), pod, 'Failed');
    },
    stop() {
      stopped = true;
      stopWatching();
      webhook.close().closeAllConnections();
    },
  };
}

export type Tekton = Awaited<ReturnType<typeof startTekton>>;

/** Why Tekton's webhook would refuse this write, if it would. */
function refusal({ object, oldObject }, frozen: Set<string>) {
  const { status = '', ...spec } = object.spec;
  if (!STATUSES.includes(status)) return `invalid value: ${status}: spec.status`;
  if (!oldObject) return undefined;
  const { status: was = '', ...oldSpec } = oldObject.spec;
  if (status === PENDING && oldObject.status?.startTime) return 'PipelineRun cannot be Pending after it is started';
  const same = isDeepStrictEqual(spec, oldSpec);
  if (isDone(oldObject))
    return same && status === was ? undefined : 'Once the PipelineRun is complete, no updates are allowed';
  return same && !frozen.has(keyOf(object))
    ? undefined
    : 'Once the PipelineRun has started, only status updates are allowed';
}

/** Serves with the API server's own certificate, which is valid for loopback. */
async function startWebhook(cluster: Cluster, frozen: Set<string>) {
  const cert = readFileSync(cluster.caFile);
  const key = readFileSync(cluster.caFile.replace(/crt$/, 'key'));
  const server = createServer({ cert, key, keepAliveTimeout: 0 }, (incoming, outgoing) => {
    const answer = ({ apiVersion, kind, request }) => {
      const message = refusal(request, frozen);
      const status = message && { code: 400, message: `validation failed: ${message}` };
      outgoing.setHeader('content-type', 'application/json');
      outgoing.end(JSON.stringify({ apiVersion, kind, response: { uid: request.uid, allowed: !message, status } }));
    };
    json(incoming).then(answer, () => outgoing.destroy());
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `https://127.0.0.1:${Object(server.address()).port}`;
  const runs = { apiGroups: ['tekton.dev'], apiVersions: ['*'], resources: ['pipelineruns'] };
  const webhook = {
    name: 'validation.webhook.pipeline.tekton.dev',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { url, caBundle: cert.toString('base64') },
    rules: [{ ...runs, operations: ['CREATE', 'UPDATE'] }],
  };
  await cluster.apply([{ kind: 'ValidatingWebhookConfiguration', metadata: { name: 'tekton' }, webhooks: [webhook] }]);
  const probe = { kind: 'PipelineRun', metadata: { name: 'probe', namespace: 'default' }, spec: { status: 'Probe' } };
  await eventually(() =>
    cluster.create(probe, { dryRun: true }).then(
      () => false,
      ({ code }) => code === 400,
    ),
  );
  return server;
}
