// Each fixture marks the lines that must not compile. They share one program, since starting the compiler is the slow part.
import assert from 'node:assert/strict';
import { resolve } from 'node:path';
import { test } from 'node:test';
import ts from 'typescript';

const FIXTURES = {
  'wrong input is a compile error, and the same props compile for every kind': 'test/runners/fixtures/wrong-input.ts',
  'a renamed param is a compile error': 'test/concurrency/fixtures/wrong-params.ts',
};

const options = { strict: true, module: ts.ModuleKind.Node20, target: ts.ScriptTarget.ES2023, types: [] };
const program = ts.createProgram(
  Object.values(FIXTURES).map((file) => resolve(file)),
  options,
);

for (const [title, file] of Object.entries(FIXTURES)) {
  test(title, () => {
    const source = program.getSourceFile(resolve(file));
    assert.ok(source);
    assert.equal(ts.formatDiagnostics(program.getSemanticDiagnostics(source), ts.createCompilerHost(options)), '');
  });
}
