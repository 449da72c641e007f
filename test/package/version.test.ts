import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { PAGES } from '../docs/pages';

const { version } = JSON.parse(readFileSync('package.json', 'utf8'));

test("each tarball and image that a page or a file names has the package's version", () => {
  const named = [...PAGES, 'controller/Dockerfile', 'examples/pulumi/package.json'].flatMap((file) =>
    [...readFileSync(file, 'utf8').matchAll(/(?:warmfleet[-:]|image\.version=")(\d+\.\d+\.\d+)/g)].map(
      ([, found]) => `${file}: ${found}`,
    ),
  );
  assert.ok(named.length > 0);
  assert.deepEqual(
    named.filter((each) => !version.startsWith(each.split(': ')[1])),
    [],
  );
});
