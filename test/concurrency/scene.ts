import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { CONTROL_LABEL, REASON_ANNOTATION, RECORD_ANNOTATION } from '../../lib/api/labels';
import { PENDING } from '../../lib/api/tekton';
import type { Cluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { isDone, type Tekton } from '../support/tekton';

export const BY_ENV = { params: [{ name: 'env' }], key: '$(params.env)' };
export const QUEUE = { ...BY_ENV, strategy: 'Queue' };

const task = (name: string) => [{ name, taskSpec: { steps: [{ name, image: 'tools.invalid/step' }] } }];
export const ONE_TASK = { tasks: task('work') };
export const WITH_FINALLY = { ...ONE_TASK, finally: task('tidy') };

export const fixture = (name: string) =>
  parseAllDocuments(readFileSync(join(__dirname, 'fixtures', `${name}.yaml`), 'utf8')).map((each) => each.toJS());

/** A Pending run of the control `deploys` for the env `prod`, unless the options say otherwise. */
export function runObject(namespace: string, name: string, options: Record<string, unknown> = {}) {
  const {
    control = 'deploys',
    params = { env: 'prod' },
    pending = true,
    labels,
    annotations,
    metadata,
    spec,
  } = options;
  return {
    kind: 'PipelineRun',
    apiVersion: options.apiVersion,
    metadata: {
      name,
      namespace,
      labels: { ...(control && { [CONTROL_LABEL]: control }), ...Object(labels) },
      annotations,
      ...Object(metadata),
    },
    spec: {
      status: pending ? PENDING : undefined,
      params: Object.entries(params).map(([name, value]) => ({ name, value })),
      ...(!Object(spec).pipelineRef && { pipelineSpec: ONE_TASK }),
      ...Object(spec),
    },
  };
}

let scenes = 0;

/** A namespace of its own, with these controls by name. */
export async function openScene(cluster: Cluster, tekton: Tekton, controls = {}, namespace = `scene-${++scenes}`) {
  await cluster.apply([{ kind: 'Namespace', metadata: { name: namespace } }]);
  const key = (name: string) => `${namespace}/${name}`;
  const starts = () => tekton.starts.filter((start) => start.namespace === namespace);
  let sentinels = 0;

  const scene = {
    namespace,
    key,
    starts,
    /** The runs that have had a pod, in order. */
    order: (): string[] => starts().flatMap(({ name }) => (name.startsWith('sentinel') ? [] : [name])),
    control: (name: string, spec) =>
      cluster.apply([{ kind: 'ConcurrencyControl', metadata: { name, namespace }, spec }]),
    create: (object) => cluster.create({ ...object, metadata: { ...object.metadata, namespace } }),
    run: (name: string, options = {}) => cluster.create(runObject(namespace, name, options)),
    async runs(names: string[], options = {}) {
      for (const name of names) await scene.run(name, options);
    },
    get: (name: string) => cluster.get('PipelineRun', key(name)),
    patch: (name: string, patch, options = {}) => cluster.patch('PipelineRun', key(name), patch, options),
    delete: (name: string) => cluster.delete('PipelineRun', key(name)),
    finish: (name: string, options = {}) => tekton.finish(key(name), options),
    started: (...names: string[]) => eventually(() => assert.deepEqual(scene.order().toSorted(), names.toSorted())),
    done: (name: string) => eventually(async () => isDone(await scene.get(name))),
    recorded: (name: string) =>
      eventually(async () => {
        const run = await scene.get(name);
        assert.equal(JSON.parse(run.metadata.annotations[RECORD_ANNOTATION]).uid, run.metadata.uid);
        return run;
      }),
    /** Waits until a run has this `spec.status` and gives this reason. */
    is: (name: string, status: string, reason: RegExp) =>
      eventually(async () => {
        const run = await scene.get(name);
        assert.equal(run.spec.status, status);
        assert.match(run.metadata.annotations[REASON_ANNOTATION], reason);
        return run;
      }),
    waits: (name: string, ahead: string) => scene.is(name, PENDING, new RegExp(`^Waiting .* behind ${ahead}\\.$`)),
    event: (name: string, reason: string) =>
      eventually(async () => {
        const events = await cluster.list('Event', namespace, {
          fieldSelector: `involvedObject.name=${name},reason=${reason}`,
        });
        return events[0] ?? false;
      }),
    /** Waits until a control's status has these fields. */
    reports: (fields, name = 'deploys') =>
      eventually(async () => {
        const { status, metadata } = await cluster.get('ConcurrencyControl', key(name));
        assert.deepEqual({ ...status, ...fields, observedGeneration: metadata.generation }, status);
        return status;
      }),
    /** Resolves once the controller has seen to a later run, and so has had its chance with all before. */
    async settled() {
      const name = `sentinel-${++sentinels}`;
      await scene.control('sentinel', QUEUE);
      await scene.run(name, { control: 'sentinel', params: { env: name } });
      await scene.finish(name);
    },
    async stillPending(...names: string[]) {
      await scene.settled();
      for (const name of names) assert.equal((await scene.get(name)).spec.status, PENDING, name);
    },
    /** Lets each run finish, and asserts that they started in this order, each alone. */
    async oneAtATime(...names: string[]) {
      for (const name of names) await scene.finish(name);
      assert.deepEqual(scene.order(), names);
      for (const { name, beside } of starts()) {
        if (names.includes(name))
          assert.deepEqual(
            beside.filter((other) => names.includes(other)),
            [],
            name,
          );
      }
    },
  };
  for (const [name, spec] of Object.entries(controls)) await scene.control(name, spec);
  return scene;
}
