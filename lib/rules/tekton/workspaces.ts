import { POOL_LABEL } from '../../api/labels';
import { poolsByClass } from '../../arc/claim';
import type { Field } from '../../manifest/field';
import { CONFIG_MAP } from '../../manifest/kinds';
import type { Manifests } from '../../manifest/manifests';
import { each, type Rule } from '../rule';
import { runsIn } from './templates';

/** Only Tekton's default mode, an affinity assistant for each workspace, refuses a task with two claims. */
function allowsTwoClaims(manifests: Manifests): boolean {
  return manifests
    .named(CONFIG_MAP, 'feature-flags')
    .some((flags) => (flags.get('data', 'coschedule').text ?? 'workspaces') !== 'workspaces');
}

function isPooled(workspace: Field, manifests: Manifests): boolean {
  const template = workspace.get('volumeClaimTemplate');
  return (
    template.get('metadata', 'labels', POOL_LABEL).isSet ||
    poolsByClass(manifests).has(template.get('spec', 'storageClassName').text ?? '')
  );
}

/** Whether a task binds a workspace. An embedded task also gets those that its steps mention. */
function uses(task: Field, workspace: Field): boolean {
  const name = workspace.get('name').text;
  const bindings = task.get('workspaces').items;
  if (bindings.some((one) => (one.get('workspace').text ?? one.get('name').text) === name)) return true;
  const isLocalName = bindings.some((one) => one.get('name').text === name);
  return !isLocalName && JSON.stringify(task.get('taskSpec').value ?? '').includes(`$(workspaces.${name}.`);
}

export const WORKSPACE_RULE: Rule = {
  id: 'workspace-beside-claim',
  severity: 'warning',
  summary: "A task can get a pool's workspace and a second claim, which Tekton's default `coschedule` mode refuses.",
  check: each(runsIn, function* ({ run, pipeline }, manifests) {
    const claims = run
      .get('spec', 'workspaces')
      .items.filter((one) => one.get('volumeClaimTemplate').isSet || one.get('persistentVolumeClaim').isSet);
    if (claims.length < 2 || allowsTwoClaims(manifests)) return;
    const spec = pipeline?.spec ?? run.get('spec', 'pipelineSpec');
    const tasks = [...spec.get('tasks').items, ...spec.get('finally').items];
    for (const cache of claims.filter((one) => isPooled(one, manifests))) {
      const others = claims.filter((one) => one !== cache);
      const task = tasks.find((one) => uses(one, cache) && others.some((other) => uses(one, other)));
      if (spec.isSet && !task) continue;
      yield cache.fault(
        `is a pool's claim, and ${task ? `the task ${task.get('name').shown} has` : 'a task of the Pipeline may have'} a second claim, so with Tekton's default coschedule mode that task fails.`,
        "Bind the pool's claim once and keep the source in a subPath of it, or set coschedule to pipelineruns in Tekton's feature-flags.",
      );
      return;
    }
  }),
};
