import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { buildExample, manifestsOf } from '../gitops/examples';
import { keyOf } from '../support/cluster';

const released = JSON.parse(readFileSync(`${__dirname}/fixtures/object-names.json`, 'utf8'));

// To Argo CD, an object with a new name is a deletion and a creation.
for (const example of Object.keys(released)) {
  test(`${example} still gives every object that it has given, under the same name`, () => {
    const names = manifestsOf((app) => buildExample(example, app)).map((object) => `${object.kind} ${keyOf(object)}`);
    assert.deepEqual(
      released[example].filter((name) => !names.includes(name)),
      [],
    );
  });
}
