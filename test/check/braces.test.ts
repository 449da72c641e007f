import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CONTROL_LABEL } from '../../lib/api/labels';
import { checkFiles } from './command';

const control = (key: string, params = '[{name: branch}]') => `apiVersion: tekton.dev/v1alpha1
kind: ConcurrencyControl
metadata: {name: checks}
spec: {params: ${params}, key: '${key}'}`;

const trigger = (value: string, bound = '$(body.ref)') => `apiVersion: triggers.tekton.dev/v1beta1
kind: Trigger
metadata: {name: push}
spec:
  bindings: [{name: ref, value: '${bound}'}]
  template:
    spec:
      params: [{name: ref}]
      resourcetemplates:
        - kind: PipelineRun
          metadata: {labels: {${CONTROL_LABEL}: checks}}
          spec: {params: [{name: branch, value: '${value}'}]}`;

async function said(...documents: string[]) {
  const { findings } = await checkFiles({ 'a.yaml': documents.join('\n---\n') });
  return findings.map(({ severity, rule, field }) => `${severity} ${rule} ${field}`);
}

const KEYED = control('$(params.branch)');

test("a variable in braces in a control's key is reported once, and a placeholder is not", async () => {
  const expected = ['warning key-undeclared-param spec.key'];
  for (const key of ['{{ params.branch }}', '${params.branch}', '{{branch}}', '${{ github.ref }}'])
    assert.deepEqual(await said(control(key)), expected, key);
  assert.deepEqual(await said(control('{{ params.branch }}', '[]')), expected);
  assert.deepEqual(await said(control('${CLUSTER}-{{ region }}-$(params.branch)')), []);
});

test("a variable in braces that a trigger passes on to a run's group is reported, and a placeholder is not", async () => {
  const inRun = 'warning group-key-unfilled spec.template.spec.resourcetemplates[0].spec.params[0].value';
  for (const value of ['{{ tt.params.ref }}', '${ref}'])
    assert.deepEqual(await said(KEYED, trigger(value)), [inRun], value);
  assert.deepEqual(await said(KEYED, trigger('$(tt.params.ref)', '{{ body.ref }}')), [
    'warning group-key-unfilled spec.bindings[0].value',
  ]);
  assert.deepEqual(await said(KEYED, trigger('${CLUSTER}-$(tt.params.ref)', '${REGION}-$(body.ref)')), []);
});

test('a run outside a trigger may have braces, which Pipelines-as-Code fills in', async () => {
  const run = `apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: a, labels: {${CONTROL_LABEL}: checks}}
spec: {params: [{name: branch, value: '{{ body.ref }}'}]}`;
  assert.deepEqual(await said(KEYED, run), []);
});
