import * as cdk8s from 'cdk8s';
import { transformSync } from 'esbuild';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { compileFunction } from 'node:vm';
import { parseAllDocuments } from 'yaml';
import * as warmfleet from '../../constructs';
import { scratchFolder } from '../support/processes';

export const EXAMPLES = readdirSync('examples').filter((file) => file.endsWith('.ts'));

/** Runs an example with `app` in place of the App that it makes, and stops short of its synthesis. */
export function buildExample(file: string, app: cdk8s.App) {
  const source = readFileSync(join('examples', file), 'utf8').replace('new App()', 'given').replace('app.synth();', '');
  const { code } = transformSync(source, { loader: 'ts', format: 'cjs' });
  compileFunction(code, ['require', 'given'])((id: string) => (id === 'warmfleet' ? warmfleet : require(id)), app);
}

/** The objects in the folder that an app writes, read as Argo CD and Flux read them. */
export function manifestsOf(build: (app: cdk8s.App) => void) {
  const app = new cdk8s.App({ outdir: scratchFolder() });
  build(app);
  app.synth();
  return readdirSync(app.outdir).flatMap((file) => {
    const objects = parseAllDocuments(readFileSync(join(app.outdir, file), 'utf8')).map((each) => each.toJS());
    if (file.endsWith('.yaml') && objects.every((each) => each?.apiVersion && each.kind)) return objects;
    throw new Error(`${file} holds something that is not a manifest.`);
  });
}
