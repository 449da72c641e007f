import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import ts from 'typescript';

test('wrong input is a compile error, and the same props compile for every kind', () => {
  const file = join(__dirname, 'fixtures/wrong-input.ts');
  const options = { strict: true, module: ts.ModuleKind.Node20, target: ts.ScriptTarget.ES2023, types: [] };
  const program = ts.createProgram([file], options);
  const problems = program.getSemanticDiagnostics(program.getSourceFile(file));
  assert.equal(ts.formatDiagnostics(problems, ts.createCompilerHost(options)), '');
});
