// A Git store for actions/checkout. The new repository borrows the store's objects, so the server sends only the rest.
// It then gets its own copy of them, and is as it would have been without a store.
import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { scratchOf } from './copy';
import type { Change, Run, Step } from './step';

/** Nothing of Git's outlives the step, and the store has few files. */
const SETTINGS = [
  'core.hooksPath=/dev/null',
  'gc.autoDetach=false',
  'maintenance.autoDetach=false',
  'gc.pruneExpire=now',
  'fetch.unpackLimit=1',
].flatMap((setting) => ['-c', setting]);

const git = (repository: string, ...args: string[]) =>
  execFileSync('git', [...SETTINGS, `--git-dir=${repository}`, ...args], { stdio: ['ignore', 'ignore', 'pipe'] });

const remove = (path: string) => rmSync(path, { recursive: true, force: true });

const isShallow = (repository: string) => existsSync(join(repository, 'shallow'));

export function useGitStore(step: Step): Change | undefined {
  const { GITHUB_REPOSITORY = '', GITHUB_REPOSITORY_ID = '', GITHUB_WORKSPACE = '', GIT_TEMPLATE_DIR } = step.env;
  const [folder] = step.pathsOf('git') ?? [];
  if (folder === undefined || !/^\d+$/.test(GITHUB_REPOSITORY_ID)) return undefined;
  const store = join(folder, `${GITHUB_REPOSITORY_ID}.git`);
  const repository = resolve(GITHUB_WORKSPACE, step.input('path') ?? '', '.git');
  const isFull = !(Number(step.input('fetch-depth') || 1) >= 1);
  const isPlain =
    step.input('repository')?.toLowerCase() === GITHUB_REPOSITORY.toLowerCase() &&
    // Submodules would take the same template, and a partial clone lacks objects.
    ['submodules', 'filter', 'sparse-checkout', 'github-server-url'].every((name) =>
      /^(false)?$/i.test(step.input(name) ?? ''),
    ) &&
    // Git follows each tag whose commit it has, and with a store it has more of them.
    (isFull || !step.isOn('fetch-tags'));
  const isOurs = statSync(folder).uid === process.getuid?.() && !GIT_TEMPLATE_DIR && !existsSync(repository);
  const isWarm = existsSync(store);
  if (!isPlain || !isOurs || !(isWarm || step.grant.isKept)) return undefined;

  async function borrowing(run: Run): Promise<number> {
    try {
      if ((await run({ env: { GIT_TEMPLATE_DIR: templateFor(store, scratchOf(step)) }, mayFail: true })) === 0) {
        dissociate(repository);
        if (!isFull || !isShallow(repository)) return 0;
      }
    } catch {
      // The store is the first suspect for this, as for a checkout that fails.
    }
    console.log('warmfleet: that did not work, so the Git store is dropped and the checkout starts again without it.');
    try {
      remove(repository);
      remove(store);
    } catch {
      // The next job tries again.
    }
    return run();
  }

  return {
    says: isWarm
      ? 'only what the Git store on the disk lacks is fetched'
      : 'this checkout fills the Git store on the disk',
    async around(run) {
      const status = await (isWarm ? borrowing(run) : run());
      if (status === 0 && step.grant.isKept && existsSync(repository)) fill(store, repository);
      return status;
    },
  };
}

function templateFor(store: string, template: string): string {
  git(template, 'init', '--bare');
  for (const name of ['HEAD', 'config']) remove(join(template, name));
  writeFileSync(join(template, 'objects/info/alternates'), `${store}/objects\n`);
  // Without this, Git would tell the server that it has the whole history of the store's commits.
  if (isShallow(store)) copyFileSync(join(store, 'shallow'), join(template, 'shallow'));
  return template;
}

function dissociate(repository: string): void {
  git(repository, 'repack', '-a', '-d', '-n', '--window=0');
  remove(join(repository, 'objects/info/alternates'));
  // This takes the store's commits out of the file `shallow`.
  git(repository, 'prune');
}

/** From the workspace, which needs no token. */
function fill(store: string, repository: string): void {
  const whole = ['+refs/remotes/*:refs/remotes/*', '+refs/tags/*:refs/tags/*'];
  const [depth, refs] = isShallow(repository)
    ? [['--update-shallow'], []]
    : [['--prune', ...(isShallow(store) ? ['--unshallow'] : [])], whole];
  try {
    if (!existsSync(store)) git(store, 'init', '--bare', '--template=');
    git(store, 'fetch', '--no-tags', ...depth, repository, '+HEAD:refs/last', ...refs);
  } catch (error) {
    remove(store);
    throw error;
  }
}
