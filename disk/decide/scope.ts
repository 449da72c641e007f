// Which scope a job gets. A ref alone says nothing of trust: pull_request_target runs on the default branch, and so
// does a pull request once it is merged. So the event and the ref decide together.
import { createHash } from 'node:crypto';
import type { Plan } from '../../lib/api/disk';
import { asCount, asRepository } from '../../lib/api/job-report';
import type { RunSource } from '../../lib/api/run-source';
import { isMap } from '../../lib/manifest/field';

/** What the runner tells its job-started hook. No workflow can change any of it. */
export interface JobEvent {
  readonly name: string;
  readonly ref: string;
  readonly isProtected: boolean;
  readonly server: string;
  readonly repository: string | undefined;
  readonly repositoryId: number | undefined;
  readonly defaultBranch: string | undefined;
  /** The repository that has a pull request's head branch. */
  readonly headId: number | undefined;
}

export interface Scope {
  /** Its folder on the disk, as `REPOSITORY.LEVEL`. A throwaway scope has none. */
  readonly id: string | undefined;
  readonly level: string;
  /** The scope whose files it starts from. */
  readonly base: string | undefined;
  /** Whether what the job writes is kept. */
  readonly isKept: boolean;
  /** The job runs a fork's workflow, or may. */
  readonly isFork: boolean;
}

const DEFAULT = 'default';
const EVERY_REPOSITORY = 'pool';

/** The scope that gets the folders of a disk from before there were scopes, if repositories share theirs. */
export const SHARED_DEFAULT = `${EVERY_REPOSITORY}.${DEFAULT}`;

export const SCOPE_ID = /^[\w-]{1,60}\.[\w-]{1,60}$/;

export const isForkScope = (id: string) => id.includes('.fork-');
export const isSharedScope = (id: string) => id.startsWith(`${EVERY_REPOSITORY}.`);
export const isDefaultScope = (id: string) => id.endsWith(`.${DEFAULT}`);

/** The events that GitHub lets write the default branch's cache. Only someone who may push can cause them. */
const TRUSTED_EVENTS = [
  'push',
  'workflow_dispatch',
  'repository_dispatch',
  'schedule',
  'delete',
  'registry_package',
  'page_build',
];

/** The events whose workflow comes from the pull request itself. */
const PULL_REQUEST_EVENTS = ['pull_request', 'pull_request_review', 'pull_request_review_comment'];

export function eventOf(variables: Readonly<Record<string, unknown>>, payload: unknown): JobEvent {
  const text = (value: unknown) => (typeof value === 'string' && value !== '' ? value : undefined);
  const variable = (name: string) => text(variables[`GITHUB_${name}`]) ?? '';
  const field = (...path: string[]) => path.reduce((value, key) => (isMap(value) ? value[key] : undefined), payload);
  const id = variable('REPOSITORY_ID');
  return {
    name: variable('EVENT_NAME'),
    ref: variable('REF'),
    isProtected: variable('REF_PROTECTED') === 'true',
    server: variable('SERVER_URL'),
    repository: asRepository(variable('REPOSITORY')),
    repositoryId: /^[1-9]\d{0,14}$/.test(id) ? Number(id) : undefined,
    defaultBranch: text(field('repository', 'default_branch')),
    headId: asCount(field('pull_request', 'head', 'repo', 'id')),
  };
}

export function scopeOf(event: JobEvent, { shared, discards }: Pick<Plan, 'shared' | 'discards'>): Scope {
  const { name, headId, repositoryId, server } = event;
  const isFork = PULL_REQUEST_EVENTS.includes(name) && (headId === undefined || headId !== repositoryId);
  // Where nothing is kept, no job can harm the default branch's files, so each works in them with no copy.
  const level = discards ? DEFAULT : levelOf(event, isFork);
  if (level === undefined || repositoryId === undefined) {
    return { id: undefined, level: 'throwaway', base: undefined, isKept: false, isFork };
  }
  // Each GitHub server counts its repositories from 1.
  const own = server === 'https://github.com' ? repositoryId : `${repositoryId}-${digest(server).slice(0, 16)}`;
  const repository = shared ? EVERY_REPOSITORY : own;
  // The default branch's files may hold private packages, which a fork's author must not read.
  const base = level === DEFAULT || isFork ? undefined : `${repository}.${DEFAULT}`;
  return { id: `${repository}.${level}`, level, base, isKept: !discards, isFork };
}

/** For a Tekton run, whose params are all that is known of it. So each branch has a scope of its own. */
export function scopeOfRun(
  { repository, branch, defaultBranch }: RunSource,
  { shared, discards }: Pick<Plan, 'shared' | 'discards'>,
): Scope {
  const kept = { base: undefined, isKept: true, isFork: false };
  if (shared) return { ...kept, id: SHARED_DEFAULT, level: DEFAULT };
  if (!repository || !branch) return { ...kept, id: undefined, level: 'throwaway', isKept: false };
  const idOf = (level: string) => `tekton-${digest(repository).slice(0, 32)}.${level}`;
  if (branch === defaultBranch || (discards && defaultBranch)) return { ...kept, id: idOf(DEFAULT), level: DEFAULT };
  const level = `branch-${digest(branch).slice(0, 32)}`;
  return { ...kept, id: idOf(level), level, base: defaultBranch ? idOf(DEFAULT) : undefined };
}

/** Whether the job's dockerd must be stopped before the job runs. */
export const withholdsDocker = ({ isFork }: Scope, { dockerd, dockerForForks }: Plan) =>
  isFork && dockerd !== undefined && !dockerForForks;

function levelOf({ name, ref, isProtected, defaultBranch, headId }: JobEvent, isFork: boolean): string | undefined {
  if (name === 'pull_request') return !isFork ? 'branches' : headId === undefined ? undefined : `fork-${headId}`;
  if (name === 'merge_group') return 'queue';
  if (!TRUSTED_EVENTS.includes(name) || !ref.startsWith('refs/heads/') || defaultBranch === undefined) return undefined;
  if (ref === `refs/heads/${defaultBranch}`) return DEFAULT;
  return isProtected ? `protected-${digest(ref).slice(0, 32)}` : 'branches';
}

const digest = (text: string) => createHash('sha256').update(text).digest('hex');
