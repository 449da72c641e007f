import { randomUUID } from 'node:crypto';
import { eventually } from '../../support/eventually';
import { exportsOf } from '../../support/job-events';
import type { JobQueue, Runner, ScaleSet } from './jobs';

export interface Call {
  /** What the route's pattern captured. */
  readonly params: string[];
  readonly query: Record<string, string>;
  readonly headers: Record<string, string | string[]>;
  readonly body: string;
  /** Resolves when the client has hung up. */
  readonly closed: Promise<unknown>;
}

/** A status and a body. An object is sent as JSON. */
type Answer = [number, unknown?];

/** By a pattern for the method and the path. */
export type Routes = Record<string, (call: Call) => Answer | Promise<Answer>>;

const withId = (queue: JobQueue, id: string) => [...queue.runners.values()].find((runner) => runner.id === Number(id));

/** The part of GitHub's REST API that ARC's legacy controller uses. Every job belongs to the repository `api`. */
export const restRoutes = (queue: JobQueue): Routes => ({
  'POST .*/actions/runners/registration-token': () => [201, { token: 'mock', expires_at: new Date(Date.now() + 36e5) }],
  'GET .*/actions/runners': () => {
    const runners = [...queue.runners.values()]
      .filter(({ labels }) => labels)
      .map(({ id, name, job }) => ({ id, name, status: 'online', busy: Boolean(job) }));
    return [200, { total_count: runners.length, runners }];
  },
  'DELETE .*/actions/runners/(\\d+)': ({ params: [id] }) => {
    const runner = withId(queue, id);
    if (!runner) return [404, { message: 'Not Found' }];
    return queue.remove(runner) ? [204] : [422, { message: `Runner "${runner.name}" is still running a job` }];
  },
  'GET /repos/[^/]+/([^/]+)/actions/runs': ({ params: [repository], query: { status } }) => {
    const runs = queue.jobs.filter(({ state }) => repository === 'api' && state === status);
    return [200, { total_count: runs.length, workflow_runs: runs.map(({ id }) => ({ id, status })) }];
  },
  'GET /repos/.*/actions/runs/(\\d+)/jobs': ({ params: [run] }) => {
    const { id, state, label } = queue.jobs.find((job) => job.id === Number(run));
    return [200, { total_count: 1, jobs: [{ id, run_id: id, status: state, labels: ['self-hosted', label] }] }];
  },
});

const SETS = '/service/_apis/runtime/runnerscalesets';
const AGENTS = '/service/_apis/distributedtask/pools/0/agents';

/** A listener drops idle runners only after empty polls, which take GitHub 50 s. */
const POLL_MS = 5000;

const base64 = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
const listOf = (value: unknown[]): Answer => [200, { count: value.length, value }];
const asSet = ({ id, name, labels }: ScaleSet) => ({ id, name, labels, runnerGroupId: 1, runnerGroupName: 'Default' });
const asAgent = ({ id, name, scaleSet }: Runner) => ({ id, name, runnerScaleSetId: scaleSet?.id });

/** The Actions service, which ARC's scale-set controller and its listeners use. */
export function scaleSetRoutes(queue: JobQueue): Routes {
  const statisticsOf = (set: ScaleSet) => ({ totalAssignedJobs: queue.assignedTo(set).length });
  const onSet =
    (answer: (set: ScaleSet, call: Call) => Answer | Promise<Answer>) =>
    (call: Call): Answer | Promise<Answer> => {
      const set = queue.scaleSets.get(Number(call.params[0]));
      return set ? answer(set, call) : [404, { typeName: 'RunnerScaleSetNotFoundException' }];
    };
  return {
    'POST /actions/runner-registration': () => {
      const token = `${base64({ alg: 'HS256' })}.${base64({ exp: Math.floor(Date.now() / 1000) + 86_400 })}.mock`;
      return [200, { url: 'https://github.com/service/', token }];
    },
    'GET /service/_apis/runtime/runnergroups': ({ query }) => listOf([{ id: 1, name: query.groupName }]),
    [`GET ${SETS}`]: ({ query }) =>
      listOf([...queue.scaleSets.values()].filter(({ name }) => name === query.name).map(asSet)),
    [`POST ${SETS}`]: ({ body }) => {
      const set = { ...JSON.parse(body), id: queue.newId(), messages: [] };
      queue.scaleSets.set(set.id, set);
      return [200, asSet(set)];
    },
    [`(?:GET|PATCH) ${SETS}/(\\d+)`]: onSet((set) => [200, asSet(set)]),
    [`DELETE ${SETS}/(\\d+)`]: ({ params: [id] }) => {
      queue.scaleSets.delete(Number(id));
      return [204];
    },
    [`POST ${SETS}/(\\d+)/sessions`]: onSet((set) => [
      200,
      {
        sessionId: randomUUID(),
        runnerScaleSet: asSet(set),
        messageQueueUrl: `https://github.com/messages/${set.id}`,
        messageQueueAccessToken: 'mock',
        statistics: statisticsOf(set),
      },
    ]),
    [`DELETE (?:${SETS}/\\d+/sessions|/messages)/.*`]: () => [204],
    'GET /messages/(\\d+)': onSet(async (set, { headers, closed }) => {
      set.capacity = Number(headers['x-scalesetmaxcapacity']);
      queue.dispatch();
      const news = eventually(() => set.messages.length > 0, { within: POLL_MS }).catch(() => false);
      if ((await Promise.race([news, closed])) !== true) return [202];
      const body = JSON.stringify(set.messages.splice(0));
      const messageType = 'RunnerScaleSetJobMessages';
      return [200, { messageId: queue.newId(), messageType, statistics: statisticsOf(set), body }];
    }),
    [`POST ${SETS}/(\\d+)/generatejitconfig`]: onSet((scaleSet, { body }) => {
      const runner = { id: queue.newId(), name: JSON.parse(body).name, scaleSet };
      queue.runners.set(runner.name, runner);
      return [200, { runner: asAgent(runner), encodedJITConfig: runner.name }];
    }),
    [`GET ${AGENTS}`]: ({ query }) => listOf([queue.runners.get(query.agentName)].filter(Boolean).map(asAgent)),
    [`GET ${AGENTS}/(\\d+)`]: ({ params: [id] }) =>
      withId(queue, id) ? [200, asAgent(withId(queue, id))] : [404, { typeName: 'AgentNotFoundException' }],
    [`DELETE ${AGENTS}/(\\d+)`]: ({ params: [id] }) =>
      queue.remove(withId(queue, id)) ? [204] : [400, { typeName: 'JobStillRunningException' }],
  };
}

/** What the stand-in runner uses in place of GitHub's own protocol. */
export const runnerRoutes = (queue: JobQueue): Routes => ({
  'GET /runner/(.+)/register': ({ params: [name], query }) => {
    queue.runners.set(name, { id: queue.newId(), name, labels: query.labels.split(',') });
    return [200];
  },
  'GET /runner/(.+)/remove': ({ params: [name] }) => [queue.remove(queue.runners.get(name)) ? 200 : 422],
  'GET /runner/(.+)/take': ({ params: [name], closed }) => {
    const runner = queue.runners.get(name);
    if (!runner) return [200];
    return new Promise((resolve) => {
      const lines = (steps = []) => steps.map((step) => `${Buffer.from(step).toString('base64')}\n`).join('');
      runner.take = (job) => resolve([200, lines(job && [exportsOf(job.event), ...job.steps])]);
      void closed.then(() => delete runner.take);
      queue.dispatch();
    });
  },
  'GET /runner/(.+)/alive': async ({ params: [name], closed }) => {
    const runner = queue.runners.get(name);
    await closed;
    if (runner?.job) queue.complete(runner, 'Lost');
    return [200];
  },
  'POST /runner/(.+)/finish': ({ params: [name], query, body }) => {
    queue.complete(queue.runners.get(name), query.result, body);
    return [200];
  },
});

/** ARC's own /mutate-runner-set-pod panics on every pod, since nothing sets its decoder. This does what it would. */
export const webhookRoutes: Routes = {
  'POST /mutate-runner-set-pod': ({ body }) => {
    const { apiVersion, kind, request } = JSON.parse(body);
    const { metadata, spec } = request.object;
    const path = `/spec/containers/${spec.containers.findIndex(({ name }) => name === 'runner')}/env/-`;
    const operations = [
      { op: 'add', path, value: { name: 'RUNNER_NAME', value: metadata.name } },
      { op: 'add', path, value: { name: 'RUNNER_TOKEN', value: 'mock' } },
      { op: 'add', path: '/spec/restartPolicy', value: 'Never' },
    ];
    const patch = Buffer.from(JSON.stringify(operations)).toString('base64');
    return [200, { apiVersion, kind, response: { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch } }];
  },
};
