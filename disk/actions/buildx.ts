// docker/setup-buildx-action, whose builder would be thrown away with its state.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { parseJson } from '../../lib/api/job-report';
import { isMap } from '../../lib/manifest/field';
import { readText } from '../files/notes';
import type { Change, Run, Step } from './step';

const STORES = ['docker', 'docker-rootless'];

// By itself BuildKit takes up to 80% of the disk. And it would keep 20% free by emptying this builder, while scopes
// that nobody uses stay. A version that does not know these keys ignores them.
const BUILDER_LIMITS = '[worker.oci]\nreservedSpace = "10%"\nmaxUsedSpace = "30%"\nminFreeSpace = "10%"';

export function keepBuilder(step: Step): Change | undefined {
  const isKept = STORES.some((store) => step.pathsOf(store));
  const isPlain = ['name', 'endpoint', 'append'].every((name) => step.input(name) === '');
  if (
    !isKept ||
    !isPlain ||
    !usesOwnDockerd(step) ||
    (step.input('driver') || 'docker-container') !== 'docker-container'
  )
    return undefined;
  const name = takeName(step);
  const says = `the builder is named ${name}, and its state stays on the disk`;
  const inputs = { name, 'keep-state': 'true' };
  const around = STORES.some((store) => step.grant.folders?.includes(store)) ? startingAfresh(step, name) : undefined;
  // A version without keep-state would take the limits alone.
  if (configuresBuildKit(step) || step.input('keep-state') === undefined) return { says, inputs, around };
  return { says: `${says}, up to 30% of it`, inputs: { ...inputs, 'buildkitd-config-inline': BUILDER_LIMITS }, around };
}

const dockerConfig = (step: Step) => step.env.DOCKER_CONFIG ?? join(step.home, '.docker');

/** On a daemon outside the pod, other repositories' jobs would share a builder of this name. */
function usesOwnDockerd(step: Step): boolean {
  const { DOCKER_HOST = '', DOCKER_CONTEXT } = step.env;
  const config = parseJson(readText(join(dockerConfig(step), 'config.json')));
  const context = DOCKER_CONTEXT || (isMap(config) && config.currentContext) || 'default';
  return context === 'default' && /^$|^unix:|^tcp:\/\/(localhost|127\.0\.0\.1):/.test(DOCKER_HOST);
}

/** Two steps with one name would share a builder. And one BuildKit image may not read another's state. */
function takeName(step: Step): string {
  const image = /\bimage=\S+/.exec(step.input('driver-opts') ?? '')?.[0];
  const suffix = image ? `-${createHash('sha256').update(image).digest('hex').slice(0, 8)}` : '';
  const taken = join(step.env.RUNNER_TEMP ?? '', 'warmfleet-builders');
  let number = 1;
  while (mkdirSync(join(taken, `${number}${suffix}`), { recursive: true }) === undefined) number++;
  return `warmfleet-${number}${suffix}`;
}

/** A state on which BuildKit cannot start would fail every later job on this disk. */
const startingAfresh = (step: Step, name: string) => async (run: Run) => {
  if ((await run({ mayFail: true })) === 0) return 0;
  console.log("warmfleet: that did not work, so the builder's state is dropped and the step starts again without it.");
  spawnSync('docker', ['buildx', 'rm', '--force', name], { env: step.env, stdio: 'ignore', timeout: 60_000 });
  return run();
};

function configuresBuildKit(step: Step): boolean {
  const { BUILDX_CONFIG = join(dockerConfig(step), 'buildx') } = step.env;
  return (
    ['buildkitd-config', 'buildkitd-config-inline', 'config', 'config-inline'].some((name) => step.input(name)) ||
    /--config\b|-gc\b/.test(step.input('buildkitd-flags') ?? '') ||
    existsSync(join(BUILDX_CONFIG, 'buildkitd.default.toml'))
  );
}
