import assert from 'node:assert/strict';
import { cpSync, readdirSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { test } from 'node:test';
import * as cdk8s from 'cdk8s';
import { Secret } from 'cdk8s-plus-27';
import {
  ArcController,
  ArgoCdApplication,
  CacheFolder,
  CachePool,
  CloudIdentity,
  DiskType,
  GitHub,
  RunnerScaleSet,
  WarmfleetController,
} from '../../constructs';
import { scratchFolder } from '../support/processes';

const { App, Chart, Lazy, YamlOutputType } = cdk8s;
const arc = new ArcController({ version: '0.14.2' });
const chartIn = (app = new App(), namespace = 'ci') => new Chart(app, namespace, { namespace });

function scaleSet(chart, props = {}, id = 'build') {
  const credentials = Secret.fromSecretName(chart, `${id}-app`, 'github');
  return new RunnerScaleSet(chart, id, {
    arc,
    github: GitHub.organization(chart.namespace, { credentials }),
    ...props,
  });
}

test('toJson() gives plain JSON, however often and whenever it is called', () => {
  const chart = chartIn();
  const { apiObject } = scaleSet(chart, { env: { UMASK: '0o022' }, podLabels: { '0o7': 'a', constructor: 'b' } });
  const seen = [apiObject.toJson()];
  chart.node.addValidation({ validate: () => (seen.push(apiObject.toJson()), []) });
  const yaml = chart.node.root.synthYaml();
  seen.push(chart.toJson().at(-1));
  for (const json of seen) {
    assert.deepEqual(JSON.parse(JSON.stringify(json)), json);
    assert.deepEqual(structuredClone(json), seen[0]);
    assert.deepEqual(json.spec.template.spec.containers[0].env.at(-1), { name: 'UMASK', value: '0o022' });
    assert.deepEqual(json.spec.template.metadata.labels, { '0o7': 'a', constructor: 'b' });
  }
  assert.match(yaml, /value: "0o022"/);
});

test("a disk's parameters are quoted for kubectl too", () => {
  const chart = chartIn();
  const disk = DiskType.custom({ provisioner: 'csi.example', parameters: { mode: '0o755' } });
  new CachePool(chart, 'builds', { controller: WarmfleetController.existing(), disk, size: cdk8s.Size.gibibytes(1) });
  assert.match(chart.node.root.synthYaml(), /mode: "0o755"/);
});

test('a Lazy value can be a variable', () => {
  const { apiObject } = scaleSet(chartIn(), { env: { A: Lazy.any({ produce: () => 'late' }) } });
  assert.deepEqual(apiObject.toJson().spec.template.spec.containers[0].env.at(-1), { name: 'A', value: 'late' });
});

test('an App from a second copy of cdk8s gives the same manifests, and the same errors', () => {
  const modules = join(scratchFolder(), 'node_modules');
  for (const name of ['cdk8s', 'constructs'])
    cpSync(resolve('node_modules', name), join(modules, name), { recursive: true, dereference: true });
  symlinkSync(resolve('node_modules/yaml'), join(modules, 'yaml'));
  const second = require(join(modules, 'cdk8s'));
  assert.notEqual(second.App, App);
  const synthesize = (library, props = {}) => {
    const app = new library.App();
    const controller = new WarmfleetController(new library.Chart(app, 'warmfleet'), 'controller');
    const chart = new library.Chart(app, 'ci', { namespace: 'ci' });
    const pool = new CachePool(chart, 'builds', { controller, disk: DiskType.ebs(), size: library.Size.gibibytes(1) });
    scaleSet(chart, {
      cache: { pool, keep: [CacheFolder.NPM] },
      env: { UMASK: '0o022' },
      gracefulStop: library.Duration.minutes(5),
      ...props,
    });
    return app.synthYaml();
  };
  assert.equal(synthesize(second), synthesize(cdk8s));
  assert.throws(() => synthesize(second, { tolerations: [{ value: 'a' }] }), /pod-refused/);
});

test('no output type writes one object over another', () => {
  const synthesize = (yamlOutputType, sameChart = false) => {
    const app = new App({ yamlOutputType, outdir: scratchFolder() });
    const ci = chartIn(app);
    scaleSet(ci);
    if (sameChart) scaleSet(ci, { name: 'build', namespace: 'cd', scaleSetName: 'cd' }, 'second');
    else scaleSet(chartIn(app, 'cd'));
    app.synth();
    return readdirSync(app.outdir, { recursive: true }).filter((file) => file.includes('AutoscalingRunnerSet'));
  };
  assert.throws(
    () => synthesize(YamlOutputType.FILE_PER_RESOURCE),
    /cd\/build\/Resource: .* ci\/build\/Resource .* AutoscalingRunnerSet.build/,
  );
  assert.equal(synthesize(YamlOutputType.FOLDER_PER_CHART_FILE_PER_RESOURCE).length, 2);
  assert.throws(() => synthesize(YamlOutputType.FOLDER_PER_CHART_FILE_PER_RESOURCE, true), /one would be lost/);
});

test("scale sets are held to the app's controller, and to each other", (t) => {
  const newer = new ArcController({ version: '0.15.0' });
  const synthesize = (add) => () => {
    const chart = chartIn();
    scaleSet(chart);
    add(chart);
    return chart.toJson();
  };
  assert.throws(
    synthesize((chart) => newer.argoCdApplication(chart, 'arc')),
    /installs version 0.15.0.*\[scale-set-version\]/,
  );
  assert.throws(
    synthesize((chart) => scaleSet(chart, { arc: newer }, 'second')),
    /a controller of version 0.15.0 deletes.*\[scale-set-version\]/,
  );
  const warn = t.mock.method(console, 'warn', () => {});
  synthesize((chart) =>
    scaleSet(chart, { arc: new ArcController({ version: '0.15.0', namespace: 'next' }) }, 'second'),
  )();
  assert.match(warn.mock.calls[0].arguments[0], /a controller of version 0.15.0 deletes/);
});

test('a value that only looks right is an error', () => {
  const synthesize = (props) => () => scaleSet(chartIn(), props).node.root.synthYaml();
  for (const role of ['my-role', 'arn:aws:iam::undefined:role/ci'])
    assert.throws(synthesize({ identity: CloudIdentity.aws(role) }), /identity-malformed/);
  assert.throws(synthesize({ arc: new ArcController({ version: '0.13.1' }), labels: ['gpu'] }), /field-newer-than-arc/);
  for (const repoUrl of ['acme/ci', 'https:///ci'])
    assert.throws(() => new ArgoCdApplication(chartIn(), 'a', { repoUrl }), /names no host/);
  for (const repoUrl of ['git@git.example:acme/ci.git', 'ssh://git@git.example/ci'])
    new ArgoCdApplication(chartIn(), 'a', { repoUrl });
});

test("a version like the legacy controller's is a warning, since the scale-set controller will reach it", (t) => {
  const warn = t.mock.method(console, 'warn', () => {});
  scaleSet(chartIn(), { arc: new ArcController({ version: '0.23.7' }) }).node.root.synthYaml();
  assert.match(warn.mock.calls[0].arguments[0], /legacy controller.*\[scale-set-version\]/);
});
