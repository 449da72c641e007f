import assert from 'node:assert/strict';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { ApiObject, App, Chart, JsonPatch, Lazy, Testing } from 'cdk8s';
import { Manifest } from '../../constructs/core/manifest';
import { declareArcController } from '../../constructs/core/validation';
import { autoscaler, deployment, managedScaleSet, POD } from './objects';

function appWith(body = deployment(), options = {}, outdir?) {
  const app = new App({ outdir });
  const chart = new Chart(app, 'ci');
  return { app, chart, fleet: new Manifest(chart, 'build', body, options) };
}

function scratch(t) {
  const folder = mkdtempSync(join(tmpdir(), 'warmfleet-synth-'));
  t.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

test("an error stops synthesis before anything is written, with the construct's path", (t) => {
  const outdir = scratch(t);
  const { app } = appWith(deployment({ 'spec.replicas': -1 }), {}, outdir);
  assert.throws(
    () => app.synth(),
    /ci\/build: spec.replicas is -1, which is out of range, so .+\. Make it at least 0\. \[invalid-value\]/,
  );
  assert.deepEqual(readdirSync(outdir), []);
});

test("overrides and the user's own objects in other charts are judged, however the app is rendered", () => {
  const { app, chart, fleet } = appWith();
  fleet.addJsonPatch(JsonPatch.add('/spec/replicas', 2));
  new ApiObject(new Chart(app, 'own'), 'scaler', autoscaler({ 'spec.minReplicas': 0 }));
  for (const render of [() => app.synthYaml(), () => Testing.synth(chart)]) {
    assert.throws(render, /ci\/build: .*\[replicas-with-autoscaler\]\n.*own\/scaler: .*\[autoscaler-stuck-at-zero\]$/);
  }
});

test('a tree that changes between two syntheses is judged again', () => {
  const { app, fleet } = appWith();
  assert.match(app.synthYaml(), /RunnerDeployment/);
  fleet.addJsonPatch(JsonPatch.add('/spec/replica', 2));
  assert.throws(() => app.synthYaml(), /unknown-field/);
  fleet.addJsonPatch(JsonPatch.move('/spec/replica', '/spec/replicas'));
  assert.match(app.synthYaml(), /replicas: 2/);
});

test('with many charts, the rules run once and a warning is printed once', (t) => {
  const warn = t.mock.method(console, 'warn', () => {});
  const { app, fleet } = appWith(deployment({ [`${POD}.resources.limits.memory`]: '1024Mi' }), { wave: 2 }, scratch(t));
  for (let index = 0; index < 20; index++)
    new Manifest(new Chart(app, `team-${index}`), 'build', deployment({ 'metadata.name': `build-${index}` }));
  const toJson = t.mock.method(fleet, 'toJson');
  app.synth();
  assert.equal(toJson.mock.callCount(), 2, 'once for the rules, and once for the file');
  app.synthYaml();
  assert.equal(warn.mock.callCount(), 1);
  assert.match(warn.mock.calls[0].arguments[0], /^warning: ci\/build: .*\[quantity-rewritten\]$/);
});

test('a lazy value is produced once, so what is written is what was judged', () => {
  let produced = 0;
  const body = deployment();
  body.spec.replicas = Lazy.any({ produce: () => ++produced });
  assert.match(appWith(body).app.synthYaml(), /replicas: 1\n/);
});

test('ignoreRules lets an object through', () => {
  const { app } = appWith(deployment({ [`${POD}.labels`]: ['a,b'] }), { ignoreRules: ['label-with-comma'] });
  assert.match(app.synthYaml(), /- a,b/);
});

test('text that is quoted for the YAML writer is plain text to the rules', () => {
  const { app } = appWith(deployment({ [`${POD}.env`]: [{ name: 'MODE', value: '0o755' }] }));
  assert.match(app.synthYaml(), /value: "0o755"/);
});

test('two objects with one name are an error, across charts too', () => {
  const { app } = appWith();
  new Manifest(new Chart(app, 'other'), 'build', deployment());
  assert.throws(() => app.synthYaml(), /other\/build: metadata.name is "build".*\[duplicate-object\]/);
});

test("a scale set's version is held against the controller that its own app declares", () => {
  const build = () => {
    const [first, ...rest] = managedScaleSet({ 'metadata.labels': { 'app.kubernetes.io/version': '0.13.1' } });
    const made = appWith(first);
    for (const body of rest) new ApiObject(made.chart, body.kind, body);
    return made;
  };
  const [declared, undeclared] = [build(), build()];
  declareArcController(declared.fleet, '0.13.1');
  assert.match(declared.app.synthYaml(), /0\.13\.1/);
  assert.throws(() => undeclared.app.synthYaml(), /scale-set-version/);
});
