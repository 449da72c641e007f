import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { generatedFiles } from '../../scripts/docs';
import { blocksOf, PAGES } from './pages';

test('the references and the report of the public API are what `npm run docs` writes', async () => {
  for (const [file, text] of await generatedFiles()) assert.equal(readFileSync(file, 'utf8'), text, `${file} is stale`);
});

const anchorsOf = (page: string) =>
  readFileSync(page, 'utf8')
    .match(/^#+ .*/gm)
    .map((heading) =>
      heading
        .replace(/^#+ /, '')
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );

for (const page of PAGES) {
  test(`${page} has no broken link and no broken YAML`, () => {
    for (const [link, path, anchor] of readFileSync(page, 'utf8').matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]+))?\)/g)) {
      const target = path ? join(dirname(page), path) : page;
      assert.ok(existsSync(target) && (!anchor || anchorsOf(target).includes(anchor)), link);
    }
    const documents = blocksOf(page, 'yaml').flatMap(({ code }) => parseAllDocuments(code));
    assert.deepEqual(
      documents.flatMap(({ errors }) => errors),
      [],
    );
  });
}
